"""`sluicegate import`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import OUTPUT, Output, option
from sluicegate.cli.terminal import say, say_json

if TYPE_CHECKING:
    from sluicegate.importers.conversion import Conversion

File = Annotated[str, typer.Argument(metavar="FILE", help="The file to convert, or - for standard input.")]

importing = typer.Typer(help="Print another system's access rules as manifests, and warn of what does not carry over.")


@importing.command()
def mosquitto(
    file: File,
    generalize: Annotated[
        bool, option("generalize", "Let users with like lines share policies, by ${UserID}.")
    ] = False,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Convert Mosquitto's acl_file.

    Example: sluicegate import mosquitto /etc/mosquitto/acl > policies.yaml
    """
    from sluicegate.importers.conversion import read_source
    from sluicegate.importers.mosquitto import convert

    show_manifests(convert(read_source(file), generalize), output)


@importing.command()
def messagesight(file: File, output: Annotated[Output, OUTPUT] = Output.TEXT) -> None:
    """Convert the JSON configuration of IBM MessageSight or Eclipse Amlen.

    Example: sluicegate import messagesight configuration.json > policies.yaml
    """
    from sluicegate.importers.conversion import read_source
    from sluicegate.importers.messagesight import convert

    show_manifests(convert(read_source(file)), output)


@importing.command()
def rabbitmq(file: File, output: Annotated[Output, OUTPUT] = Output.TEXT) -> None:
    """Convert the permissions in RabbitMQ's exported definitions.

    Example: sluicegate import rabbitmq definitions.json > policies.yaml
    """
    from sluicegate.importers.conversion import read_source
    from sluicegate.importers.rabbitmq import convert

    show_manifests(convert(read_source(file)), output)


def show_manifests(conversion: "Conversion", output: Output, beside: dict[str, object] | None = None) -> None:
    if output is Output.JSON:
        warnings = [warning.as_json() for warning in conversion.warnings]
        listed = {"apiVersion": "v1", "kind": "List", "items": conversion.manifests}
        say_json({**listed, "warnings": warnings, **(beside or {})})
        return
    print(conversion.as_yaml(), end="")
    for warning in conversion.warnings:
        say(("warning: ", "yellow"), str(warning), err=True)
