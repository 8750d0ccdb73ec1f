"""`sluicegate diff`."""

import shlex
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.logs import reading
from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, REQUEST_OPTIONS, Endpoint, Output, option
from sluicegate.cli.terminal import count, say, say_json
from sluicegate.resources.faults import Fault, InvalidInput

if TYPE_CHECKING:
    from sluicegate.analysis.diff import Difference
    from sluicegate.analysis.diff.traffic import TrafficChanges
    from sluicegate.resources.policy_test import Request

_MARKS = {
    "gained": ("+", "red"),
    "lost": ("-", "green"),
    "changed": ("~", "yellow"),
    "undecided": ("?", "magenta"),
    "disconnects": ("!", "red"),
}
_WHAT, _WHO = ("exchange", "topic", "queue", "subscription"), ("client", "user", "commonName")
_MOST_SHOWN = 50  # recorded requests, the most frequent first


class FailOn(StrEnum):
    GAINED = "gained"
    LOST = "lost"
    ANY = "any"


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A file, a directory, or - for standard input.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same, after the change.")],
    traffic: Annotated[list[str] | None, option("traffic", "An access log to replay; repeatable.", "LOG")] = None,
    fail_on: Annotated[FailOn, option("fail-on", "The changes that make it exit 1.")] = FailOn.GAINED,
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Show the access that a change adds and takes away, each with an example, and changed filters and limits.

    Exits 1 if a recorded request would fare otherwise, and by default if something may pass that did not before.

    Example: git show main:policies.yaml | sluicegate diff - policies.yaml
    """
    from sluicegate.analysis.diff import compare_manifests, endpoint_pairs
    from sluicegate.resources.loading import load

    if [old, new, *(traffic or ())].count("-") > 1:
        raise InvalidInput([Fault("standard input can be only one of OLD, NEW and LOG", "name a file for the other")])
    before, after = load([old]), load([new])
    difference = compare_manifests(before, after, endpoint)
    document, changes = difference.as_json(), None
    if traffic:
        from sluicegate.analysis.diff.traffic import replay_traffic

        with reading(traffic) as log:
            changes = replay_traffic(list(endpoint_pairs(before, after, endpoint)), log)
        document |= {"traffic": changes.changed, "undecidedTraffic": changes.undecided, "log": log.as_json()}
    if output is Output.JSON:
        say_json(document)
    else:
        _show(difference)
        if changes:
            _show_traffic(changes)
    fails = {FailOn.GAINED: difference.widens, FailOn.LOST: difference.narrows, FailOn.ANY: bool(difference.entries)}
    if fails[fail_on] or (changes and changes.changed):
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
    counts = [f"{len(difference.of(section))} {section}" for section in SECTIONS if section != "disconnects"]
    drops = "; it would drop connections" if difference.of("disconnects") else ""
    say(", ".join(counts) + drops if difference.entries else "No change in meaning.")


def _show_traffic(changes: "TrafficChanges") -> None:
    sections = {"Recorded traffic": changes.changed, "Recorded traffic that would meet new checks": changes.undecided}
    for heading, entries in sections.items():
        if entries:
            say(heading)
        for entry in sorted(entries, key=lambda entry: -entry["count"])[:_MOST_SHOWN]:
            what, who = (" ".join(f"{key} {entry[key]}" for key in keys if entry.get(key)) for keys in (_WHAT, _WHO))
            request = " ".join(filter(None, ["Delivery" if entry.get("stage") == "deliver" else entry["action"], what]))
            change = f"{entry['before']} -> {entry['after']}" if entries is changes.changed else entry["before"]
            say(f"  {entry['count']} x {request}, {who or 'a nameless client'}: ", (change, "yellow"))
            if "afterReason" in entry:
                say(f"    {entry['afterReason']}")
        if len(entries) > _MOST_SHOWN:
            say(f"  and {len(entries) - _MOST_SHOWN} more, which --output json lists")
    changed = sum(entry["count"] for entry in changes.changed)
    say(f"Of {count(changes.replayed, 'recorded request')}, {changed or 'none'} would have another outcome.")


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
