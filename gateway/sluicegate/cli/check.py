"""`sluicegate check`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, UNUSABLE_INPUT, Endpoint, Paths, option
from sluicegate.cli.terminal import count, say, say_json
from sluicegate.resources.faults import InvalidInput

if TYPE_CHECKING:
    from sluicegate.analysis.check import Finding

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def check(
    paths: Paths,
    strict: Annotated[bool, option("strict", "Exit 1 on warnings too.")] = False,
    endpoint: Endpoint = None,
    output: Annotated[Format, OUTPUT] = Format.TEXT,
) -> None:
    """Find faults in manifests, and policies that are shadowed, too broad or easy to get around.

    Exits 2 on invalid input, and 1 on a missing reference.

    Example: sluicegate check examples/air-traffic --strict
    """
    from sluicegate.analysis import check as checking
    from sluicegate.resources.loading import load

    manifests = load(paths)
    try:
        findings = checking.check(manifests, endpoint)
    except InvalidInput as invalid:
        findings = [checking.Finding(checking.Code.INVALID, fault) for fault in invalid.faults]

    is_invalid = any(finding.code is checking.Code.INVALID for finding in findings)
    if output is Format.JSON:
        say_json({"findings": [finding.as_json() for finding in findings]})
    elif output is Format.SARIF:
        from sluicegate.analysis.check.sarif import sarif

        say_json(sarif(findings, str(paths[0])))
    else:
        _show(findings, len(manifests.resources), is_invalid)
    if is_invalid:
        raise typer.Exit(UNUSABLE_INPUT)
    if any(finding.severity == "error" or (strict and finding.severity == "warning") for finding in findings):
        raise typer.Exit(NEGATIVE_ANSWER)


def _show(findings: list["Finding"], resources: int, is_invalid: bool) -> None:
    for finding in findings:
        say((f"{finding.severity}: ", _COLOURS[finding.severity]), str(finding), err=is_invalid)
    if not is_invalid:
        severities = [finding.severity for finding in findings]
        counts = [count(severities.count(severity), severity) for severity in _COLOURS if severity in severities]
        say(f"{count(resources, 'resource')}: ", ", ".join(counts) or ("no findings", "green"))
