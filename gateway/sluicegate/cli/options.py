"""Arguments and options that several commands take."""

from enum import StrEnum
from typing import Annotated, Any

import typer

NEGATIVE_ANSWER, UNUSABLE_INPUT = 1, 2

# The fields of a request whose option has another name.
REQUEST_OPTIONS = {
    "clientID": "client-id",
    "commonName": "common-name",
    "subjectAltNames": "subject-alt-name",
    "contentType": "content-type",
    "groups": "group",
    "claims": "claim",
    "properties": "property",
    "virtualHost": "virtual-host",
}


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


def option(name: str, help: str, metavar: str | None = None, short: str | None = None) -> Any:
    """`--some-name`, which is also read from SLUICEGATE_SOME_NAME."""
    variable = "SLUICEGATE_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", *filter(None, [short]), envvar=variable, help=help, metavar=metavar)


Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Manifests: files, directories, or - for standard input.")
]
Endpoint = Annotated[str | None, option("endpoint", "Picks one of several endpoints.", "NAME")]
OUTPUT = option("output", "The form of the answer.", short="-o")
