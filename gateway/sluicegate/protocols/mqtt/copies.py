"""Telling the copies of one message apart from new messages.

On an MQTT 5 link a broker may send a copy for each overlapping subscription, where an MQTT 3 client expects one in all.
The copies come one after the other. A message that was really published twice comes twice for the same subscription, so
it is never taken for a copy, provided that every delivery is noted, those that are withheld too.
"""

from sluicegate.enforcement.delivery import Match
from sluicegate.protocols.mqtt.packets import Publish

NOT_PASSED = -1  # in place of a QoS


class Copies:
    """What has come of the latest message."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._mark, self._qos = 0, NOT_PASSED
        self._tags: tuple[int, ...] = ()

    def note(self, publish: Publish, taker: Match | None) -> int:
        """Note a delivery, with no `taker` if it is withheld. Returns the highest QoS at which it has passed before."""
        tags = publish.properties.identifiers
        if not tags or publish.retain or (taker and _is_shared(taker)):
            return NOT_PASSED
        mark = hash((publish.topic, publish.payload))
        if mark != self._mark or any(tag in self._tags for tag in tags):
            self._mark, self._qos, self._tags = mark, NOT_PASSED, ()
        before = self._qos
        self._tags += tags
        self._qos = max(before, publish.qos) if taker else before
        return before

    def may_come_higher(self, publish: Publish, matches: tuple[Match, ...]) -> bool:
        """Whether the delivery just noted may be followed by a copy at a higher QoS than any so far."""
        tags = publish.properties.identifiers
        if not tags or publish.retain or tags[0] not in self._tags:
            return False
        return any(
            match.subscription and match.subscription.options & 3 > self._qos and not _is_shared(match)
            for match in matches
            if not any(tag in self._tags for tag in match.tags)
        )


def _is_shared(match: Match) -> bool:
    return match.subscription is not None and match.subscription.subject.share is not None
