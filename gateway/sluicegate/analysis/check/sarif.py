"""Findings as SARIF 2.1.0, which code review tools show beside the lines that they are about."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from sluicegate import __version__
from sluicegate.analysis.check.findings import MEANINGS, Finding


def sarif(findings: Sequence[Finding]) -> dict[str, object]:
    rules = [{"id": str(code), "shortDescription": {"text": meaning}} for code, meaning in MEANINGS.items()]
    tool = {"driver": {"name": "sluicegate", "version": __version__, "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": [_result(finding) for finding in findings]}],
    }


def _result(finding: Finding) -> dict[str, object]:
    fault = finding.fault
    # In SARIF's messages, square brackets begin a link.
    text = str(replace(fault, file="")).replace("[", r"\[").replace("]", r"\]")
    result: dict[str, object] = {"ruleId": str(finding.code), "level": finding.severity, "message": {"text": text}}
    if fault.file:
        region = {"region": {"startLine": fault.line}} if fault.line else {}
        result["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": _uri(Path(fault.file))}, **region}}]
    return result


def _uri(path: Path) -> str:
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
