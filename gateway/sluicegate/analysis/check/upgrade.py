"""Notes on valid manifests that the previous release read differently. CHANGELOG.md has a row for each."""

from collections.abc import Callable, Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.check.upgrade_filters import changed_filters, changed_uses_of_filters
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault


def notes(revision: Revision) -> Iterator[Finding]:
    for changes in _CHANGES:
        for fault in changes(revision):
            yield Finding(Code.MEANING_CHANGED, fault)


_CHANGES: tuple[Callable[[Revision], Iterator[Fault]], ...] = (
    changed_filters,
    changed_uses_of_filters,
)
