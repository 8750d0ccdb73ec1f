"""Notes on valid manifests that the previous release read differently. CHANGELOG.md has a row for each."""

from collections.abc import Callable, Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault


def notes(revision: Revision) -> Iterator[Finding]:
    for changes in _CHANGES:
        for fault in changes(revision):
            yield Finding(Code.MEANING_CHANGED, fault)


def _final_line_breaks(revision: Revision) -> Iterator[Fault]:
    for found in revision.bundle.filters:
        if found.spec.type in ("Contains", "Regex") and found.spec.query.endswith("\n"):
            hint = "to look for a line break, use a Regex with \\n"
            yield found.fault(("query",), "its final line break is no longer part of what is looked for", hint)


_CHANGES: tuple[Callable[[Revision], Iterator[Fault]], ...] = (_final_line_breaks,)
