"""A session's row in the store: its key, and the labels by which it is found. Both are part of the stored format."""

from collections.abc import Callable, Iterable

from sluicegate.dialects.subscriptions import share_name
from sluicegate.state.backend import Row
from sluicegate.state.database import Database, Keep
from sluicegate.state.format import decode, encode
from sluicegate.state.records import FOREVER, StoredSession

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


def row_of(session: StoredSession) -> Row | None:
    """None if nothing is left to remember. Raises ValueError if the session has no stored form."""
    record, absence, ends = session.record, session.absence, session.ends
    if not record.expiry and (absence or not record.subscriptions):
        return None
    labels = {ABSENT: absence.noted} if absence else {connected_to(session.gateway): session.saved}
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
    return Row(encode(session), labels)


async def read_sessions(database: Database, keys: Iterable[str]) -> dict[str, StoredSession]:
    """Those that exist and are readable."""
    return {key: session for key, value in (await database.read(keys)).items() if (session := decode(value))}


async def edit_sessions(
    database: Database, keys: Iterable[str], edit: Callable[[str, StoredSession], StoredSession | None]
) -> list[str]:
    """Edit those that exist and are readable, and return the keys of those for which `edit` gave a new form."""

    def edit_row(key: str, value: bytes | None) -> Row | Keep | None:
        edited = edit(key, session) if (session := decode(value)) else None
        return row_of(edited) if edited else Keep.AS_IT_IS

    return await database.update(keys, edit_row)


class Changes:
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
