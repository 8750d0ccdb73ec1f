"""`sluicegate diff`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, REQUEST_OPTIONS, Endpoint, Output
from sluicegate.cli.terminal import say, say_json
from sluicegate.resources.faults import Fault, InvalidInput

if TYPE_CHECKING:
    from sluicegate.analysis.diff import Difference
    from sluicegate.resources.policy_test import Request

_MARKS = {"gained": ("+", "red"), "lost": ("-", "green"), "changed": ("~", "yellow"), "undecided": ("?", "magenta")}


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A file, a directory, or - for standard input.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same, after the change.")],
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Show the access that a change adds and takes away, each with an example, and changed filters and limits.

    Exits 1 if something passes, or may pass, that did not before.

    Example: git show main:policies.yaml | sluicegate diff - policies.yaml
    """
    from sluicegate.analysis.diff import compare_manifests
    from sluicegate.resources.loading import load

    if old == new == "-":
        raise InvalidInput([Fault("standard input can be only one of OLD and NEW", "name a file for the other")])
    difference = compare_manifests(load([old]), load([new]), endpoint)
    if output is Output.JSON:
        say_json(difference.as_json())
    else:
        _show(difference)
    if difference.widens:
        raise typer.Exit(NEGATIVE_ANSWER)


def _show(difference: "Difference") -> None:
    from sluicegate.analysis.diff.report import SECTIONS

    for section in SECTIONS:
        if entries := difference.of(section):
            say(section.capitalize())
        for entry in entries:
            caution = " (may let more through)" if entry.widens and section == "changed" else ""
            say("  ", _MARKS[section], f" {entry.endpoint}: {entry.message}{caution}")
            if entry.example:
                say(f"    for example: {shlex.join(explain_options(entry.example))}")
    counts = [f"{len(difference.of(section))} {section}" for section in SECTIONS]
    say(", ".join(counts) if difference.entries else "No change in meaning.")


def explain_options(request: "Request") -> list[str]:
    """The request as `explain` takes it."""
    options: list[str] = []
    for field, value in request.manifest().items():
        name = f"--{REQUEST_OPTIONS.get(field, field)}"
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, values in value.items() for each in values]
        for each in value if isinstance(value, list) else [value]:
            options += [name] if each is True else [name, each]
    return options
