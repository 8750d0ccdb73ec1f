"""Conditions: their vocabulary, and merging new ones into an object's status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Self

from sluicegate.resources.faults import Fault
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Object

LONGEST_MESSAGE = 1024


class ConditionType(StrEnum):
    ACCEPTED = "Accepted"
    RESOLVED_REFS = "ResolvedRefs"
    PROGRAMMED = "Programmed"
    ATTACHED = "Attached"
    READY = "Ready"


@cache
def condition_types(kind: str) -> tuple[ConditionType, ...]:
    """Those that every resource of the kind has. A policy is also Attached or not, if it names endpoints."""
    lacking = {
        kinds.ENDPOINT.name: (),
        kinds.MESSAGING_POLICY.name: (ConditionType.PROGRAMMED,),
        kinds.CLIENT_BLOCK.name: (ConditionType.PROGRAMMED,),
    }.get(kind, (ConditionType.PROGRAMMED, ConditionType.RESOLVED_REFS))
    return tuple(each for each in ConditionType if each not in (*lacking, ConditionType.ATTACHED))


class Reason(StrEnum):
    """Why a condition is not True. A condition that is True has its type as its reason."""

    INVALID = "Invalid"
    CONFLICTED = "Conflicted"
    TOO_LARGE = "TooLarge"
    BACKEND_NOT_FOUND = "BackendNotFound"
    WRITE_FAILED = "WriteFailed"
    PENDING = "Pending"
    NO_GATEWAYS = "NoGateways"
    UNREACHABLE = "Unreachable"
    RELOAD_FAILED = "ReloadFailed"
    RESTART_REQUIRED = "RestartRequired"
    BROKER_EXPOSED = "BrokerExposed"
    UNUSED = "Unused"
    NO_SUCH_ENDPOINT = "NoSuchEndpoint"
    NOT_DELEGATED = "NotDelegated"
    OUTSIDE_DELEGATION = "OutsideDelegation"
    OVER_QUOTA = "OverQuota"


# The ordinary stages of a rollout, which deserve no Warning event.
_UNREMARKABLE = (Reason.PENDING, Reason.UNUSED, Reason.NO_GATEWAYS)


@dataclass(frozen=True, slots=True)
class Problem:
    reason: Reason
    message: str
    certain: bool = True  # False while the operator has yet to find out

    @classmethod
    def invalid(cls, faults: Iterable[Fault]) -> Self:
        return cls(Reason.INVALID, "\n".join(map(str, faults)))


@dataclass(frozen=True, slots=True)
class Status:
    """What the operator has to say of one generation of a resource."""

    generation: int
    problems: dict[ConditionType, Problem | None]
    details: Object = field(default_factory=dict)


_WHEN_TRUE = {
    ConditionType.ACCEPTED: "The spec is valid.",
    ConditionType.RESOLVED_REFS: "Everything that it refers to exists and is usable.",
    ConditionType.PROGRAMMED: "The ConfigMap is current.",
    ConditionType.ATTACHED: "Every endpoint that it names has taken it.",
    ConditionType.READY: "This generation is in force on every gateway.",
}


def stored_status(obj: Object) -> Object:
    """The object's status. One that was restored from a backup may name a generation that this object never had."""
    status: Object = obj.get("status", {})
    restored = status.get("observedGeneration", 0) > obj["metadata"]["generation"]
    return status | {"observedGeneration": 0} if restored else status


def merge(existing: Object, status: Status, now: str) -> Object | None:
    """The `status` field to write, or None if it would change nothing or overwrite a newer generation's."""
    if existing.get("observedGeneration", 0) > status.generation:
        return None
    conditions = {condition["type"]: condition for condition in existing.get("conditions", ())}
    if ConditionType.ATTACHED not in status.problems:
        conditions.pop(ConditionType.ATTACHED, None)
    same_revision = existing.get("revision") == status.details.get("revision")
    details = status.details
    for kind, problem in status.problems.items():
        before = conditions.get(kind, {})
        if problem and not problem.certain and same_revision and before.get("observedGeneration") == status.generation:
            details = {}  # a new leader keeps what the last one found out until it knows better
        else:
            conditions[kind] = _condition(kind, problem, status.generation, before, now)
    merged = existing | details | {"observedGeneration": status.generation, "conditions": list(conditions.values())}
    return None if {name: value for name, value in merged.items() if value is not None} == existing else merged


def _condition(kind: ConditionType, problem: Problem | None, generation: int, before: Object, now: str) -> Object:
    state = "True" if problem is None else "False" if problem.certain else "Unknown"
    message = problem.message if problem else _WHEN_TRUE[kind]
    return {
        "type": kind.value,
        "status": state,
        "reason": (problem.reason if problem else kind).value,
        "message": message if len(message) <= LONGEST_MESSAGE else message[: LONGEST_MESSAGE - 3] + "...",
        "observedGeneration": generation,
        "lastTransitionTime": before["lastTransitionTime"] if before.get("status") == state else now,
    }


def transitions(before: Object, after: Object) -> Sequence[Object]:
    """The conditions that deserve an event: each new trouble once, each recovery, and becoming Ready."""
    earlier = {condition["type"]: condition for condition in before.get("conditions", ())}
    by_reason: dict[str, Object] = {}
    for condition in after["conditions"]:
        was = earlier.get(condition["type"], {})
        if was.get("reason") == condition["reason"] or condition["reason"] in _UNREMARKABLE:
            continue
        if condition["status"] == "False" or was.get("status") == "False" or condition["type"] == ConditionType.READY:
            by_reason.setdefault(condition["reason"], condition)
    return list(by_reason.values())


def enumerate_briefly(words: Sequence[str], most: int = 10) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
