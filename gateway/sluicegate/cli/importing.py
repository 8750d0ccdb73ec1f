"""`sluicegate import`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import OUTPUT, Output
from sluicegate.cli.terminal import say, say_json

if TYPE_CHECKING:
    from sluicegate.importers.conversion import Conversion

File = Annotated[str, typer.Argument(metavar="FILE", help="The file to convert, or - for standard input.")]

importing = typer.Typer(help="Print another system's access rules as manifests, and warn of what does not carry over.")


@importing.command()
def mosquitto(file: File, output: Annotated[Output, OUTPUT] = Output.TEXT) -> None:
    """Convert Mosquitto's acl_file.

    Example: sluicegate import mosquitto /etc/mosquitto/acl > policies.yaml
    """
    from sluicegate.importers.conversion import read_source
    from sluicegate.importers.mosquitto import convert

    _show(convert(read_source(file)), output)


@importing.command()
def messagesight(file: File, output: Annotated[Output, OUTPUT] = Output.TEXT) -> None:
    """Convert the JSON configuration of IBM MessageSight or Eclipse Amlen.

    Example: sluicegate import messagesight configuration.json > policies.yaml
    """
    from sluicegate.importers.conversion import read_source
    from sluicegate.importers.messagesight import convert

    _show(convert(read_source(file)), output)


def _show(conversion: "Conversion", output: Output) -> None:
    if output is Output.JSON:
        warnings = [warning.as_json() for warning in conversion.warnings]
        say_json({"apiVersion": "v1", "kind": "List", "items": conversion.manifests, "warnings": warnings})
        return
    print(conversion.as_yaml(), end="")
    for warning in conversion.warnings:
        say(("warning: ", "yellow"), str(warning), err=True)
