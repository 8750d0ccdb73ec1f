"""`sluicegate run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sluicegate.cli.options import Endpoint, option

_STATE = "Keeps sessions' state: a directory, by default $XDG_STATE_HOME/sluicegate/ENDPOINT, or a redis:// URL."


class LogLevel(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def run(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Manifests: files, or directories of them.")],
    endpoint: Endpoint = None,
    bind: Annotated[
        str, option("bind", "For listeners without an address; * is every address.", "ADDRESS")
    ] = "127.0.0.1",
    admin: Annotated[str, option("admin", "Serves probes, status and metrics.", "HOST:PORT")] = "127.0.0.1:9464",
    secrets: Annotated[Path | None, option("secrets", "Holds Secrets as DIR/NAME/KEY.", "DIR")] = None,
    state: Annotated[str | None, option("state", _STATE, "DIR|URL")] = None,
    access_log: Annotated[
        Path | None, option("access-log", "Takes the endpoint's accessLog, in place of standard output.", "FILE")
    ] = None,
    workers: Annotated[str, option("workers", "Processes that serve clients; auto is one a core.", "N|auto")] = "1",
    log_level: Annotated[LogLevel, option("log-level", "Refusals are warnings.")] = LogLevel.INFO,
) -> None:
    """Run the gateway, and follow changes to its manifests. SIGTERM drains it.

    Example: sluicegate run examples/air-traffic
    """
    from sluicegate.net import addresses
    from sluicegate.resources.workers import parse_workers
    from sluicegate.server import cores, gateway, running
    from sluicegate.telemetry import logs

    try:
        admin_address = addresses.parse_host_and_port(admin)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--admin") from None
    try:
        count = parse_workers(workers) or cores.automatic_workers()
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--workers") from None
    if "-" in paths:
        raise typer.BadParameter("standard input cannot be watched for changes; name a file", param_hint="PATH")
    logs.configure_logging(log_level)
    running.run(gateway.Options(paths, endpoint, bind, admin_address, secrets, state, access_log, count))
