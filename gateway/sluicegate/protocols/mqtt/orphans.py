"""Deliveries of a resumed session that are for no subscription which this gateway knows.

Its record may be lost, or older than what the client did on another replica. Such a subscription may have rules or
filters, so its messages wait, unacknowledged, until the client subscribes again.
"""

from sluicegate.enforcement.backlog import Backlog, Entry
from sluicegate.engine.decisions import Cause, Outcome, Refusal, failed
from sluicegate.protocols.mqtt.context import Context

_STALE_SECONDS = 5.0  # for a client that was told that its session is present to subscribe all the same
_GIVE_UP_SECONDS = 60.0  # after the last subscription, as what is held fills the broker's window for the others too

ORPHAN = Refusal(Outcome.DISCARDED, "it is for a subscription that the gateway has no record of; subscribe again")
_STALE = failed("the session was changed on another gateway; connect and subscribe again", Cause.UNAVAILABLE)


class Orphans:
    def __init__(self, context: Context, has_record: bool) -> None:
        self._context, self.has_record = context, has_record
        self.held: Backlog[bytes] = Backlog(context.principal)
        self.seen = False  # since the subscriptions last changed
        self.is_due = False  # to be judged again
        self.given_up = False

    def note(self) -> None:
        if self.has_record and not self.seen:
            self._context.set_timer("orphans", _STALE_SECONDS, self._end_connection)
        self.seen = True

    def subscriptions_changed(self) -> None:
        self.is_due = True
        if not self.has_record:
            self._context.set_timer("orphans", _GIVE_UP_SECONDS, self._give_up)

    def release(self) -> list[Entry[bytes]]:
        self.is_due, self.seen = False, self.given_up and self.seen
        return self.held.drain()

    def _give_up(self) -> None:
        self.is_due = self.given_up = True

    def _end_connection(self) -> None:
        """The record goes with it, so that the client is then told that no session is present."""
        if self.seen:
            raise self._context.refuse(_STALE)
