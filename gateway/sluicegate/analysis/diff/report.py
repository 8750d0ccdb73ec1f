"""The findings of a comparison."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from sluicegate.analysis.tracing import applicant
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Action, Protocol, Space

Section = Literal["gained", "lost", "changed", "undecided", "disconnects"]
SECTIONS: tuple[Section, ...] = get_args(Section)


@dataclass(frozen=True, slots=True)
class Entry:
    section: Section
    endpoint: str
    message: str
    policy: str | None = None
    example: Request | None = None  # the engine has confirmed it
    widens: bool = False  # something passes, or may pass, that did not before
    narrows: bool = False  # something that passed is stopped, or may be

    def as_json(self) -> dict[str, object]:
        return {
            "endpoint": self.endpoint,
            "policy": self.policy,
            "message": self.message,
            "example": self.example.manifest() if self.example else None,
            "widens": self.widens,
            "narrows": self.narrows,
        }


@dataclass(slots=True)
class Difference:
    entries: list[Entry] = field(default_factory=list)

    def add(self, entries: Iterable[Entry]) -> None:
        self.entries += entries

    def of(self, section: Section) -> list[Entry]:
        return [entry for entry in self.entries if entry.section == section]

    @property
    def widens(self) -> bool:
        return any(entry.widens for entry in self.entries)

    @property
    def narrows(self) -> bool:
        return any(entry.narrows for entry in self.entries)

    def as_json(self) -> dict[str, object]:
        return {section: [entry.as_json() for entry in self.of(section)] for section in SECTIONS}


def request_for(
    revisions: Iterable[Revision],
    asked: tuple[Space, Action] | None,
    client: Client,
    name: str,
    exchange: str = TOPIC_EXCHANGE,
    durable: bool = False,
) -> Request:
    """The request as a user would write it: protocol and listener are left out if no revision needs them."""
    fields: dict[str, Any] = {
        "action": str(asked[1]) if asked else "Connect",
        "client_id": client.id,
        "user": client.user,
        "groups": tuple(dict.fromkeys(client.groups)),
        "common_name": client.common_name,
        "subject_alt_names": client.alt_names,
        "fingerprint": client.fingerprint or None,
        "claims": dict(client.claims),
        "address": str(client.address) if client.address else None,
        "virtual_host": client.virtual_host or None,
        "exchange": None if exchange == TOPIC_EXCHANGE else exchange,
        "durable": durable,
        "properties": {},
    }
    if asked:
        fields[asked[0].value] = name
    request = Request.model_construct(**fields)
    defaults = [applicant(revision.spec, request) for revision in revisions]
    if all((each.protocol, each.listener) == (client.protocol, client.listener) for each in defaults):
        return request
    return request.model_copy(update={"protocol": Protocol(client.protocol), "listener": client.listener or None})
