"""Whose a client ID is: one row for each ID, and how a connection changes it. docs/formats.md describes the row."""

from dataclasses import dataclass, field, replace

import orjson

from sluicegate.identity import holder_name
from sluicegate.state.backend import Row
from sluicegate.state.records import FOREVER, NEVER, StoredSession

DUE = "holding-due"  # a label, whose time is when the row is to be deleted
MQTT_SESSION = ""  # as a name in `Holding.durable`; the others are those of STOMP subscriptions

# A row outlasts its ID's session, since the broker's timer is coarse and the session's record is deleted late.
_GRACE_SECONDS, _GRACE_SHARE = 5.0, 0.1


def key_of(client_id: str) -> str:
    return f"holding:{client_id}"


def held_at(gateway: str) -> str:
    return f"holding-at:{gateway}"


@dataclass(frozen=True, slots=True)
class Holding:
    holder: str  # as `holder_name` spells it
    gateways: dict[str, bool] = field(default_factory=dict)  # where it is connected (True), or only logging in
    durable: dict[str, int] = field(default_factory=dict)  # for how many seconds each session outlives `left`
    left: float = 0  # when a connection last ended

    @classmethod
    def read(cls, value: bytes | None) -> "Holding | None":
        """None if there is no value, or it is damaged."""
        try:
            stored = orjson.loads(value or b"")
            durable = {name: int(seconds) for name, seconds in stored["durable"].items()}
            return cls(str(stored["holder"]), dict(stored["gateways"]), durable, float(stored["left"]))
        except (ValueError, TypeError, KeyError, AttributeError):
            return None

    @classmethod
    def implied_by(cls, session: StoredSession, name: str, now: float, asking: str = "") -> "Holding | None":
        """For a session that was stored before IDs had rows of their own. `asking` is the holder that wants it."""
        record, absence = session.record, session.absence
        left = absence.since + absence.doubt if absence else now
        holder = (
            ""
            if record.login.token
            else holder_name(record.login.name, record.login.peer.common_name, record.login.peer.alt_names)
        )
        if asking.startswith("user:") and holder.endswith(asking.removeprefix("user")):
            holder = asking  # the record has RabbitMQ's `VHOST:USER`
        return cls(holder, {}, {name: record.expiry}, left) if holder else None

    @property
    def ends(self) -> float:
        longest = max(self.durable.values(), default=0)
        return FOREVER if longest == NEVER else self.left + longest

    def is_firm(self, now: float) -> bool:
        """Whether the holder has more than a login that the broker may yet refuse."""
        return any(self.gateways.values()) or (bool(self.durable) and self.ends > now)

    def without(self, gateway: str) -> dict[str, bool]:
        return {name: connected for name, connected in self.gateways.items() if name != gateway}

    def row(self) -> Row | None:
        if not (self.gateways or self.left):
            return None
        labels = {held_at(gateway): self.left for gateway in self.gateways}
        if not labels and self.ends < FOREVER:
            labels[DUE] = self.ends + _GRACE_SECONDS + _GRACE_SHARE * (self.ends - self.left)
        return Row(orjson.dumps(self), labels)


@dataclass(frozen=True, slots=True)
class Change:
    """What one connection has to say about its client ID."""

    holder: str  # "" for a client that can hold none
    claims: bool = False  # it wants the ID if nobody has it
    proven: bool = False  # the broker has accepted its credentials, so it goes before those still logging in
    takes: bool = False  # it gets the ID whoever has it
    leaves: bool = False
    durable: dict[str, int] = field(default_factory=dict)  # 0 ends a session

    def is_barred_by(self, holding: Holding | None, now: float) -> bool:
        if holding is None or holding.holder == self.holder or self.takes:
            return False
        return holding.is_firm(now) or (bool(holding.gateways) and not (self.proven and self.holder))

    def applied(self, holding: Holding | None, gateway: str, presence: bool | None, now: float) -> Holding | None:
        """`presence` is what the gateway's entry should be for this holder, or None for no entry."""
        if holding is None or holding.holder != self.holder:
            if not self.claims or self.is_barred_by(holding, now):
                return holding
            if not self.holder:
                return Holding("", left=now) if holding and (self.takes or holding.durable) else holding
            holding = Holding(self.holder, left=now if holding else 0)
        elif not self.holder:
            return holding
        durable = (holding.durable if holding.is_firm(now) else {}) | self.durable
        return replace(
            holding,
            gateways=holding.without(gateway) | ({} if presence is None else {gateway: presence}),
            durable={name: seconds for name, seconds in durable.items() if seconds},
            left=now if self.leaves or self.durable else holding.left,
        )
