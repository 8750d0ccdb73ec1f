"""`sluicegate run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class LogLevel(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def run(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Manifests: files, or directories of them.")],
    endpoint: Annotated[
        str | None, typer.Option(envvar="SLUICEGATE_ENDPOINT", metavar="NAME", help="Picks one of several endpoints.")
    ] = None,
    bind: Annotated[
        str,
        typer.Option(
            envvar="SLUICEGATE_BIND", metavar="ADDRESS", help="For listeners without an address; * is every address."
        ),
    ] = "127.0.0.1",
    admin: Annotated[
        str, typer.Option(envvar="SLUICEGATE_ADMIN", metavar="HOST:PORT", help="Serves probes, status and metrics.")
    ] = "127.0.0.1:9464",
    secrets: Annotated[
        Path | None, typer.Option(envvar="SLUICEGATE_SECRETS", metavar="DIR", help="Holds Secrets as DIR/NAME/KEY.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(
            envvar="SLUICEGATE_STATE",
            metavar="DIR|URL",
            help="Keeps durable sessions' state: a directory, or a redis:// URL.",
            show_default="$XDG_STATE_HOME/sluicegate/ENDPOINT",
        ),
    ] = None,
    log_level: Annotated[
        LogLevel, typer.Option(envvar="SLUICEGATE_LOG_LEVEL", help="Refusals are warnings.")
    ] = LogLevel.INFO,
) -> None:
    """Run the gateway, and follow changes to its manifests. SIGTERM drains it.

    Example: sluicegate run examples/air-traffic
    """
    from sluicegate.net import addresses
    from sluicegate.server import gateway, logs

    try:
        admin_address = addresses.parse_host_and_port(admin)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--admin") from None
    if "-" in paths:
        raise typer.BadParameter("standard input cannot be watched for changes; name a file", param_hint="PATH")
    logs.configure_logging(log_level)
    gateway.run(gateway.Options(paths, endpoint, bind, admin_address, secrets, state))
