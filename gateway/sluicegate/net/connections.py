"""The sessions that are alive, and the bounds on those whose clients have yet to say who they are."""

from collections.abc import Callable, Iterator

from sluicegate.engine.login import Ingress
from sluicegate.net.sessions import Session
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.tasks import in_turns

MOST_UNAUTHENTICATED = 10_000  # past it the oldest is closed
MOST_UNAUTHENTICATED_BYTES = 64 * 2**20  # sent by them all; past it the one that began to send first is closed


class Connections:
    def __init__(self) -> None:
        self._unauthenticated: dict[Session, Ingress | None] = {}
        self._counted: dict[Session, Ingress | None] = {}  # against `maxConnections`
        self._sent_by: dict[Session, int] = {}
        self._sent = 0
        self.withdrawn_wills = WithdrawnWills()

    @property
    def count(self) -> int:
        return len(self._counted)

    @property
    def total(self) -> int:
        """The count of all the gateway's processes."""
        return len(self._counted)

    def __iter__(self) -> Iterator[Session]:
        return iter([*self._unauthenticated, *self._counted])

    def __contains__(self, session: Session) -> bool:
        return session in self._counted or session in self._unauthenticated

    @property
    def is_empty(self) -> bool:
        return not (self._counted or self._unauthenticated)

    def is_counted(self, session: Session) -> bool:
        return session in self._counted

    def ingress_of(self, session: Session) -> Ingress | None:
        return self._counted.get(session) or self._unauthenticated.get(session)

    def add(self, session: Session, ingress: Ingress | None) -> None:
        if len(self._unauthenticated) >= MOST_UNAUTHENTICATED:
            next(iter(self._unauthenticated)).shut_down()
        self._unauthenticated[session] = ingress

    def charge(self, session: Session, size: int) -> bool:
        """Count what an unauthenticated client has sent, as it may all be in memory. False for any other."""
        if session not in self._unauthenticated:
            return False
        self._sent_by[session] = self._sent_by.get(session, 0) + size
        self._sent += size
        while self._sent > MOST_UNAUTHENTICATED_BYTES:
            first = next(iter(self._sent_by))
            self._sent -= self._sent_by.pop(first)
            first.shut_down()
        return True

    def reserve(self, session: Session, most: int) -> bool:
        """Count a client that is logging in, unless there are `most` already."""
        if self.total >= most:
            return False
        self._counted[session] = self._unauthenticated.pop(session, None)
        self._sent -= self._sent_by.pop(session, 0)
        return True

    def release(self, session: Session) -> None:
        self._unauthenticated.pop(session, None)
        self._counted.pop(session, None)
        self._sent -= self._sent_by.pop(session, 0)

    async def for_each(self, action: Callable[[Session], None]) -> None:
        async for session in in_turns(self):
            action(session)
