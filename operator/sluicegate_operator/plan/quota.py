"""Bounds the specs of one namespace, so that it cannot take the memory that the operator needs for the others."""

from collections.abc import Iterable, Mapping

from sluicegate.resources.faults import Fault
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan.conditions import Reason
from sluicegate_operator.plan.validation import Key, Validation, is_block

# A full namespace has a quarter more for blocks and edits of this size, so that a client can always be shut out.
_SMALL = 4096
_ADVICE = "delete some, or raise the chart's maxNamespaceMiB along with the operator's memory"


class Quota:
    """Its objects are packed, as in the cache."""

    def __init__(self, mebibytes: int) -> None:
        self._limit = mebibytes * 2**20
        self._with_reserve = self._limit * 5 // 4
        self._problem = f"the specs in this namespace would take more than {mebibytes} MiB"

    def refusal(self, key: Key, obj: Object, old: Object | None, stored: Iterable[Object]) -> Validation | None:
        """Why the namespace has no room for a write."""
        growth = len(obj["spec"]) - (len(old["spec"]) if old else 0)
        room = self._with_reserve if (old or is_block(key)) and growth <= _SMALL else self._limit
        if growth <= 0 or sum(len(each["spec"]) for each in stored) + growth <= room:
            return None
        return self.too_large(key)

    def excess(self, resources: Mapping[Key, Object]) -> set[Key]:
        """What gives way where more was stored than the webhook allows: large specs, the newest first."""
        surplus = sum(len(obj["spec"]) for obj in resources.values()) - self._with_reserve
        if surplus <= 0:
            return set()

        def rank(key: Key) -> tuple[bool, str, Key]:
            return len(resources[key]["spec"]) > _SMALL, resources[key]["metadata"].get("creationTimestamp", ""), key

        excess = set()
        for key in sorted(resources, key=rank, reverse=True):
            if surplus > 0:
                excess.add(key)
                surplus -= len(resources[key]["spec"])
        return excess

    def too_large(self, key: Key) -> Validation:
        return Validation(None, (Fault(self._problem, _ADVICE, key),), Reason.TOO_LARGE)
