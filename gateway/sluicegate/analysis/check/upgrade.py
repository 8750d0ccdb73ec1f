"""Notes on valid manifests that the previous release read differently. CHANGELOG.md has a row for each."""

from collections.abc import Callable, Iterator

from sluicegate.analysis.check.findings import Code, Finding
from sluicegate.analysis.check.upgrade_filters import changed_filters, changed_uses_of_filters
from sluicegate.analysis.check.upgrade_identities import changed_criteria
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault


def notes(revision: Revision) -> Iterator[Finding]:
    for changes in _CHANGES:
        for fault in changes(revision):
            yield Finding(Code.MEANING_CHANGED, fault)


def _brokers_own_destinations(revision: Revision) -> Iterator[Fault]:
    for found, policy in revision.sourced_policies:
        pattern = policy.destination
        names = () if pattern.variables else ((own, own.text + end) for own in policy.unreached for end in ("", "x"))
        if own := next((own for own, name in names if own.holds(name) and pattern.matches(name)), None):
            hint = f"if its clients need them, add a policy whose {policy.space} begins with {own.opening}"
            yield found.fault(policy.field, f"it no longer matches the broker's own, as in {own.text}", hint)


_CHANGES: tuple[Callable[[Revision], Iterator[Fault]], ...] = (
    _brokers_own_destinations,
    changed_criteria,
    changed_filters,
    changed_uses_of_filters,
)
