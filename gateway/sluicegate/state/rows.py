"""A session as it is stored: JSON of the dataclasses below, and the labels by which it is found.

Their field names, and those of the records and logins within them, are the stored format.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter, ValidationError

from sluicegate.dialects.subscriptions import share_name
from sluicegate.state.backend import FOREVER, Row
from sluicegate.state.database import Database, Keep
from sluicegate.state.records import NEVER, SessionRecord

_PREFIX = "session:"
# A record must outlast the broker's session, whose timer is coarse, or that session would resume without its rules.
_GRACE_SECONDS, _GRACE_SHARE = 3.0, 0.1

# Labels, and what their times mean
DUE = "due"  # when the row is to be deleted
ABSENT = "absent"  # when its absence was written
ABSENT_MEMBER = "absent-member"  # likewise, while the broker has it in some group
UNREPORTED = "unreported"  # when the session ends


def connected_to(gateway: str) -> str:
    return f"at:{gateway}"


def holding(shared_filter: str) -> str:
    """Its time is when the session ends."""
    return f"holds:{shared_filter}"


def member_of(name: str) -> str:
    """Its time is when the session ends. A member that is out of its group has this label too."""
    return f"member:{name}"


def key_of(client_id: str) -> str:
    return _PREFIX + client_id


@dataclass(frozen=True, slots=True)
class Absence:
    since: float
    noted: float  # when it was written, or last changed in a way that other gateways must look at
    doubt: float = 0  # seconds by which the broker may have seen the connection end later
    counts: Mapping[str, int] = field(default_factory=dict)  # of messages, for each subscription's key
    unreported: bool = False
    visited_until: float = 0  # until then, one gateway has the right to log in as this session


@dataclass(frozen=True, slots=True)
class StoredSession:
    record: SessionRecord
    gateway: str  # that wrote the record
    saved: float
    absence: Absence | None = None

    @property
    def ends(self) -> float:
        if self.absence is None or self.record.expiry == NEVER:
            return FOREVER
        return self.absence.since + self.absence.doubt + self.record.expiry

    def row(self) -> Row | None:
        """None if nothing is left to remember."""
        record, absence, ends = self.record, self.absence, self.ends
        if not record.subscriptions or (absence and not record.expiry):
            return None
        labels = {ABSENT: absence.noted} if absence else {connected_to(self.gateway): self.saved}
        if ends < FOREVER:
            labels[DUE] = ends + _GRACE_SECONDS + _GRACE_SHARE * record.expiry
        if absence and absence.unreported:
            labels[UNREPORTED] = ends
        for subscription in record.subscriptions:
            if (name := share_name(subscription.key)) is None:
                continue
            labels[member_of(name)] = ends
            if subscription.targets and not subscription.ended:
                labels[holding(subscription.key)] = ends
            if subscription.targets and absence:
                labels[ABSENT_MEMBER] = absence.noted
        return Row(_json().dump_json(self), labels)


@cache
def _json() -> TypeAdapter[StoredSession]:
    """Built when first needed, as that takes a noticeable part of starting up."""
    return TypeAdapter(StoredSession)


def decode(value: bytes | None) -> StoredSession | None:
    """None if there is no value, or it is damaged."""
    try:
        return _json().validate_json(value) if value else None
    except ValidationError:
        return None


async def read_sessions(database: Database, keys: Iterable[str]) -> dict[str, StoredSession]:
    """Those that exist and are readable."""
    return {key: session for key, value in (await database.read(keys)).items() if (session := decode(value))}


async def edit_sessions(
    database: Database, keys: Iterable[str], edit: Callable[[str, StoredSession], StoredSession | None]
) -> list[str]:
    """Edit those that exist and are readable, and return the keys of those for which `edit` gave a new form."""

    def edit_row(key: str, value: bytes | None) -> Row | Keep | None:
        edited = edit(key, session) if (session := decode(value)) else None
        return edited.row() if edited else Keep.AS_IT_IS

    return await database.update(keys, edit_row)


class Feed:
    """Tells which sessions have got a label since it was last asked."""

    _OVERLAP_SECONDS = 10.0  # a write lands some time after the moment that it names

    def __init__(self, database: Database, label: str) -> None:
        self._database, self._label = database, label
        self._earliest = 0.0
        self._recent: dict[str, float] = {}

    async def news(self) -> list[str]:
        """At first, all that have the label."""
        earliest = self._database.now() - self._OVERLAP_SECONDS
        found = await self._database.find(self._label, self._earliest)
        news = [key for key, time in found.items() if self._recent.get(key) != time]
        self._earliest, self._recent = earliest, {key: time for key, time in found.items() if time >= earliest}
        return news
