"""What `check` reports."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from sluicegate.resources.faults import Fault

Severity = Literal["error", "warning", "note"]


class Code(StrEnum):
    INVALID = "invalid"
    MISSING_REFERENCE = "missing-reference"
    NOT_ATTACHED = "not-attached"
    OVERLAPPING_DELEGATION = "overlapping-delegation"
    SHADOWED = "shadowed"
    BROAD_WILDCARD = "broad-wildcard"
    UNBOUND_CLIENT_ID = "unbound-client-id"
    FILTER_BYPASS = "filter-bypass"
    LOSSY_FILTER = "lossy-filter"
    NO_IDENTITY = "no-identity"
    NO_LISTENER = "no-listener"
    FOREIGN_VARIABLE = "foreign-variable"
    WRAPPED_TOPIC = "wrapped-topic"
    UNUSED = "unused"
    UNDECIDED = "undecided"
    MEANING_CHANGED = "meaning-changed"


MEANINGS = {
    Code.INVALID: "The input cannot be used.",
    Code.MISSING_REFERENCE: "A listed resource does not exist.",
    Code.NOT_ATTACHED: "A policy names an endpoint that does not take it.",
    Code.OVERLAPPING_DELEGATION: "Two namespaces are given the same name.",
    Code.SHADOWED: "Earlier policies always win.",
    Code.BROAD_WILDCARD: "A wildcard lets clients into each other's destinations.",
    Code.UNBOUND_CLIENT_ID: "A policy trusts a client ID that any client may choose.",
    Code.FILTER_BYPASS: "A message can get around a filter.",
    Code.LOSSY_FILTER: "A filter drops messages that no other consumer will then get.",
    Code.NO_IDENTITY: "Criteria need an identity that the endpoint cannot establish.",
    Code.NO_LISTENER: "Criteria name a listener or protocol that the endpoint does not have.",
    Code.FOREIGN_VARIABLE: "What looks like a variable is taken as plain text.",
    Code.WRAPPED_TOPIC: "A prefix leads to other topics, past their own policies.",
    Code.UNUSED: "A resource has no effect.",
    Code.UNDECIDED: "It could not be worked out whether a policy is shadowed.",
    Code.MEANING_CHANGED: "The previous release read this manifest differently.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    fault: Fault
    refuses_clients: bool = False

    @property
    def severity(self) -> Severity:
        if self.refuses_clients or self.code in (Code.INVALID, Code.MISSING_REFERENCE, Code.NOT_ATTACHED):
            return "error"
        return "note" if self.code in (Code.UNDECIDED, Code.MEANING_CHANGED) else "warning"

    def __str__(self) -> str:
        return f"{self.fault} [{self.code}]"

    def as_json(self) -> dict[str, object]:
        return {"code": str(self.code), "severity": self.severity, **self.fault.as_json()}
