"""`sluicegate test`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, Endpoint, Paths
from sluicegate.cli.terminal import count, printable, say, say_json

if TYPE_CHECKING:
    from sluicegate.analysis.policy_tests import Report, Result


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    JUNIT = "junit"


def test(paths: Paths, endpoint: Endpoint = None, output: Annotated[Format, OUTPUT] = Format.TEXT) -> None:
    """Run the PolicyTests among the manifests, and name the policies that no case reached.

    Exits 1 if a case fails.

    Example: sluicegate test examples/air-traffic
    """
    from sluicegate.analysis.policy_tests import run_tests
    from sluicegate.resources.loading import load

    report = run_tests(load(paths), endpoint)
    {Format.TEXT: _show, Format.JSON: _show_json, Format.JUNIT: _show_junit}[output](report)
    if report.failures:
        raise typer.Exit(NEGATIVE_ANSWER)


def _unreached(report: "Report") -> list[str]:
    return [f"No case reached, in {endpoint}: {', '.join(names)}" for endpoint, names in report.unreached.items()]


def _not_run(result: "Result") -> str:
    return f"not run, as the case has no content: {', '.join(result.not_run)}"


def _show(report: "Report") -> None:
    for result in report.results:
        say(("FAIL", "red") if result.failure else ("ok  ", "green"), f" {result.test}: {result.case.name}")
        if result.failure:
            say(f"     {result.file}:{result.line}: {result.failure}")
        if result.not_run:
            say((f"     {_not_run(result)}", "yellow"))
    for line in _unreached(report):
        say((line, "yellow"))
    say(f"{count(len(report.results), 'case')}, {len(report.failures)} failed")


def _show_json(report: "Report") -> None:
    cases = [
        {
            "test": result.test,
            "name": result.case.name,
            "passed": not result.failure,
            "expected": result.case.expect,
            "outcome": result.outcome,
            "message": result.failure,
            "notRun": result.not_run,
            "file": result.file,
            "line": result.line,
        }
        for result in report.results
    ]
    unreached = [{"endpoint": each, "resource": name} for each, names in report.unreached.items() for name in names]
    failed = len(report.failures)
    say_json({"passed": len(cases) - failed, "failed": failed, "cases": cases, "unreached": unreached})


def _show_junit(report: "Report") -> None:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites", name="sluicegate", tests=str(len(report.results)), failures=str(len(report.failures)))
    for name in dict.fromkeys(result.test for result in report.results):
        results = [result for result in report.results if result.test == name]
        failures = sum(bool(result.failure) for result in results)
        suite = SubElement(root, "testsuite", name=name, tests=str(len(results)), failures=str(failures), errors="0")
        for result in results:
            place = {"file": printable(result.file), "line": str(result.line), "time": f"{result.seconds:.6f}"}
            case = SubElement(suite, "testcase", place, classname=name, name=printable(result.case.name))
            if result.failure:
                SubElement(case, "failure", message=printable(result.failure))
            if result.not_run:
                SubElement(case, "system-out").text = _not_run(result)
    if report.unreached:
        SubElement(root[-1], "system-out").text = "\n".join(_unreached(report))
    indent(root)
    print('<?xml version="1.0" encoding="UTF-8"?>', tostring(root).decode(), sep="\n")
