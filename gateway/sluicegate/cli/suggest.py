"""`sluicegate suggest`."""

from typing import Annotated

import typer

from sluicegate.cli.importing import show_manifests
from sluicegate.cli.logs import reading
from sluicegate.cli.options import OUTPUT, Endpoint, Output, option
from sluicegate.resources.faults import Fault, InvalidInput


def suggest(
    logs: Annotated[
        list[str], typer.Argument(metavar="LOG...", help="Access logs: files, directories, or - for standard input.")
    ],
    base: Annotated[list[str] | None, option("base", "Manifests to add to; repeatable.", "PATH")] = None,
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Print manifests that grant what an access log shows as forwarded, and little more.

    Example: sluicegate suggest access.jsonl --base audit.yaml > policies.yaml
    """
    from sluicegate.analysis import suggest as suggesting
    from sluicegate.resources.loading import load

    if [*logs, *(base or ())].count("-") > 1:
        raise InvalidInput([Fault("standard input can be only one of LOG and --base", "name a file for the other")])
    with reading(logs) as log:
        suggestion = suggesting.suggest(log, load(base) if base else None, endpoint)
    show_manifests(suggestion, output, {"log": log.as_json()})
