"""Findings as SARIF 2.1.0, which code review tools show beside the lines that they are about."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from sluicegate import __version__
from sluicegate.analysis.check.findings import MEANINGS, Finding

# In SARIF's messages, square brackets begin a link and braces a placeholder.
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})
_DESCRIPTIONS = ("shortDescription", "fullDescription", "help")  # GitHub asks for all three


def sarif(findings: Sequence[Finding], first_path: str) -> dict[str, object]:
    """GitHub refuses a file in which one result has no location, so a finding about no file is put at `first_path`."""
    rules = [
        {"id": str(code), **{key: {"text": meaning} for key in _DESCRIPTIONS}} for code, meaning in MEANINGS.items()
    ]
    tool = {"driver": {"name": "sluicegate", "version": __version__, "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": [_result(finding, first_path) for finding in findings]}],
    }


def _result(finding: Finding, first_path: str) -> dict[str, object]:
    fault = finding.fault
    place = {
        "artifactLocation": {"uri": _uri(Path(fault.file or first_path))},
        "region": {"startLine": fault.line or 1},
    }
    return {
        "ruleId": str(finding.code),
        "level": finding.severity,
        "message": {"text": str(replace(fault, file="")).translate(_ESCAPES)},
        "locations": [{"physicalLocation": place}],
    }


def _uri(path: Path) -> str:
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
