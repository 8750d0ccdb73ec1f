"""From CONNECT to CONNACK. Nothing else that the client sends is looked at until the broker has accepted the login."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sluicegate.guard.login import Login
from sluicegate.guard.routes import Outcome, Refusal
from sluicegate.protocols.login import Entry, log_in
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, Hangup, ProtocolError
from sluicegate.protocols.mqtt.grants import restore
from sluicegate.protocols.mqtt.link import Link
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Will
from sluicegate.protocols.mqtt.parting import judge_will
from sluicegate.protocols.mqtt.properties import Property, with_numbers
from sluicegate.protocols.mqtt.subscriptions import Subscription
from sluicegate.protocols.ports import Credentials, Session
from sluicegate.protocols.state import NEVER, SessionRecord, StoreFailure
from sluicegate.resources.vocabulary import Protocol

LARGEST_CONNECT = 512 * 2**10  # all of its fields at their longest fit
MOST_ALIASES = 64
DEFAULT_WINDOW = 1024  # of deliveries to a client that names none
_WINDOW_SLACK = 256  # beyond the client's own, so that a `maxMessages` that comes later has something to work on

_OLD_CODES: dict[int, int] = {
    Code.UNSUPPORTED_VERSION: 1,
    Code.BAD_CLIENT_ID: 2,
    Code.BAD_CREDENTIALS: 4,
    **dict.fromkeys((Code.NOT_AUTHORIZED, Code.BANNED, Code.BAD_AUTHENTICATION_METHOD, Code.BAD_PAYLOAD), 5),
}
_OLD_UNAVAILABLE = 3


@dataclass(slots=True)
class Agreement:
    """What the handshake settled, beyond what it wrote into the link."""

    client_keep_alive: int
    broker_keep_alive: int
    aliases: int
    highest_qos: int
    broker_largest: int
    broker_has_identifiers: bool
    broker_has_sharing: bool
    session_present: bool
    subscriptions: tuple[Subscription, ...] | None  # of a resumed session that has a record
    tagged: bool


class Handshake:
    __slots__ = ("_agreed", "_asked", "_link", "_sent", "_session", "answered", "broker_accepted")
    _asked: Connect  # as the client sent it
    _sent: Connect  # as the broker gets it

    def __init__(self, link: Link, session: Session, agreed: Callable[[Agreement], None]) -> None:
        self._link, self._session, self._agreed = link, session, agreed
        self.answered = False  # the client has had its CONNACK
        self.broker_accepted = False
        link.up.limit = min(LARGEST_CONNECT, link.host.gate.revision.spec.limits.max_message_size)

    def from_client(self, packet: bytes) -> None:
        link = self._link
        if not link.level and packet[0] == codec.CONNECT:
            self._connect(packet)
        elif link.level and packet[0] == codec.AUTH:
            link.to_broker.append(packet)  # only under enhanced authentication is the client heard this early
        elif link.level and packet[0] == codec.DISCONNECT:
            # Without its properties, which could lengthen the session past what the policy allows.
            link.to_broker.append(Ack(codec.DISCONNECT, 0, Ack.parse(packet, True).code).encode(True))
        else:
            raise ProtocolError("the client did not log in first", Code.PROTOCOL_ERROR)

    def broker_opened(self) -> None:
        self._link.to_broker.append(self._sent.encode())
        if self._is_enhanced():
            self._link.up.held = False
            self._link.up.feed(b"")

    def from_broker(self, packet: bytes) -> None:
        if packet[0] == codec.CONNACK:
            self._connack(Connack.parse(packet))
        elif packet[0] == codec.AUTH and self._is_enhanced():
            self._link.to_client.append(packet)
        else:
            raise ProtocolError("the answer to CONNECT is not CONNACK")

    def refuse(self, hangup: Hangup) -> None:
        """Tell the client why it is not let in, as far as its version can."""
        link = self._link
        if self.answered or not (link.level or hangup.code == Code.UNSUPPORTED_VERSION):
            return
        if link.client_v5:
            link.to_client.append(link.for_client(Connack(hangup.code, False, link.reason(hangup.reason, always=True))))
        elif hangup.code in _OLD_CODES or not isinstance(hangup, ProtocolError):
            link.to_client.append(Connack(_OLD_CODES.get(hangup.code, _OLD_UNAVAILABLE)).encode(False))

    def abandon(self) -> None:
        del self._session, self._agreed

    def _is_enhanced(self) -> bool:
        return Property.AUTHENTICATION_METHOD in self._asked.properties

    def _connect(self, packet: bytes) -> None:
        link, host = self._link, self._link.host
        link.up.held = True
        try:
            asked = self._asked = Connect.parse(packet)
        except ProtocolError:
            link.level = Connect.level_of(packet)
            link.client_v5 = link.level == 5
            raise
        link.level, link.client_v5 = asked.level, asked.level == 5
        link.client_largest = asked.properties.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET)
        link.explains = bool(asked.properties.number(Property.REQUEST_PROBLEM_INFORMATION, 1))
        link.login = Login(link.login.peer, asked.client_id)

        broker = host.gate.revision.spec.broker.mqtt
        link.broker_v5 = broker is not None and broker.version == "5"
        if link.client_v5 and not link.broker_v5:
            raise self._failure(Code.UNSUPPORTED_VERSION, "the broker speaks only MQTT 3.1.1")
        if not asked.client_id and (link.level == 3 or (link.level == 4 and not asked.clean)):
            raise self._failure(Code.BAD_CLIENT_ID, "this kind of session needs a client ID")
        if not host.seat(self._session):
            raise self._failure(Code.QUOTA_EXCEEDED, "the gateway has as many clients as limits.maxConnections allows")
        offered = Credentials(asked.user, asked.password)
        if entry := log_in(host, link.login.peer, asked.client_id, offered, link.then(self._logged_in)):
            self._logged_in(entry)

    def _identify(self, login: Login) -> None:
        self._link.login, self._link.guard = login, self._link.host.gate.guard(login)

    def _logged_in(self, entry: Entry | Refusal) -> None:
        link, asked = self._link, self._asked
        if isinstance(entry, Refusal):
            raise self._refusal(Code.BAD_CREDENTIALS if entry.outcome is Outcome.DENIED else Code.UNAVAILABLE, entry)
        # Under enhanced authentication the broker checks some other name, so the one in CONNECT proves nothing.
        self._identify(replace(entry.login, name="") if self._is_enhanced() else entry.login)
        will = self._admit()
        link.will = (asked.will, will.payload) if asked.will and will else None
        link.session_expiry = link.guard.session_expiry(self._wanted_expiry())

        link.delivering.window = window = asked.properties.number(Property.RECEIVE_MAXIMUM, DEFAULT_WINDOW)
        buffered = link.guard.revision.buffering.first(link.guard.client) is not None
        offered = codec.WIDEST_WINDOW if buffered else min(window + _WINDOW_SLACK, codec.WIDEST_WINDOW)
        properties = with_numbers(
            asked.properties,
            (Property.SESSION_EXPIRY, link.session_expiry),
            (Property.RECEIVE_MAXIMUM, offered),
            (Property.TOPIC_ALIAS_MAXIMUM, 0),  # every delivery is judged by its topic, so each must carry it
            (Property.MAXIMUM_PACKET_SIZE, 0),  # the size that counts is the one after filters
        )
        level, shown = 5 if link.broker_v5 else 4, entry.for_broker
        self._sent = Connect(
            level, link.login.broker_id, asked.clean, asked.keep_alive, properties, will, shown.name, shown.password
        )
        # The broker would publish the will of the connection that this one takes over, so that one leaves first.
        if predecessor := link.host.withdrawn_wills.get(link.login.broker_id):
            predecessor.shut_down()
        link.host.dial(Protocol.MQTT, self._session)

    def _wanted_expiry(self) -> int:
        asked = self._asked
        return asked.properties.number(Property.SESSION_EXPIRY, 0) if asked.level == 5 else 0 if asked.clean else NEVER

    def _admit(self) -> Will | None:
        """Judge the client and its will, and return the will to hand on."""
        link, will = self._link, self._asked.will
        if refusal := link.guard.admit(durable=self._wanted_expiry() > 0):
            raise self._refusal(Code.NOT_AUTHORIZED, refusal)
        if will is None:
            return None
        judged = judge_will(link, will)
        if isinstance(judged, Refusal):
            code = Code.NOT_AUTHORIZED if judged.outcome is Outcome.DENIED else Code.BAD_PAYLOAD
            raise self._refusal(code, judged, will.topic)
        return judged

    def _connack(self, connack: Connack) -> None:
        link = self._link
        link.up.held = link.down.held = True
        if connack.code:
            self._broker_refused(connack)
            return
        self.broker_accepted = True
        assigned = None if self._asked.client_id else connack.properties.text(Property.ASSIGNED_CLIENT_ID)
        if assigned or link.guard.revision is not link.host.gate.revision:
            self._identify(replace(link.login, client_id=assigned or link.login.client_id, assigned=bool(assigned)))
            link.will_withdrawn = True  # unless it passes again, just as the broker holds it
            will = self._admit()
            link.will_withdrawn = will is not None and link.will is not None and will.payload != link.will[1]
        if connack.session_present:
            link.host.sessions.load(link.login.broker_id, link.then(self._accept, connack))
            return
        if link.login.broker_id:
            link.host.sessions.forget(link.login.broker_id)
        self._accept(connack, None)

    def _broker_refused(self, connack: Connack) -> None:
        link, will = self._link, self._sent.will
        if connack.code == Code.QOS_NOT_SUPPORTED and not link.client_v5 and link.broker and will and will.qos:
            # An MQTT 3 client cannot know the broker's Maximum QoS. Directly, its will would be downgraded.
            self._sent = replace(self._sent, will=replace(will, qos=will.qos - 1))
            link.broker.close()
            link.broker = None
            link.down.held = False
            link.host.dial(Protocol.MQTT, self._session)
            return
        if link.broker_v5 and (connack.code < Code.UNSPECIFIED or connack.code == Code.UNSUPPORTED_VERSION):
            raise self._failure(
                Code.UNAVAILABLE, 'the broker does not speak MQTT 5; set broker.mqtt.version to "3.1.1"'
            )
        if link.client_v5 == link.broker_v5:
            link.to_client.append(link.for_client(connack))
            self.answered = True
        reason = f"the broker refused the login with code 0x{connack.code:02x}"
        raise self._refusal(connack.code, Refusal(Outcome.DENIED, reason))

    def _accept(self, connack: Connack, record: SessionRecord | StoreFailure | None) -> None:
        link, terms = self._link, connack.properties
        subscriptions = None
        if isinstance(record, SessionRecord):
            try:
                subscriptions = tuple(map(restore, record.subscriptions))
            except ValueError as error:  # such as a rule whose plugin this gateway lacks
                record = StoreFailure(str(error))
        if isinstance(record, StoreFailure):
            link.will_withdrawn = True
            raise self._failure(Code.UNAVAILABLE, f"the session's state cannot be read: {record.reason}")
        link.session_expiry = terms.number(Property.SESSION_EXPIRY, link.session_expiry)
        broker_keep_alive = terms.number(Property.SERVER_KEEP_ALIVE, self._asked.keep_alive)
        agreement = Agreement(
            client_keep_alive=broker_keep_alive if link.client_v5 else self._asked.keep_alive,
            broker_keep_alive=broker_keep_alive,
            aliases=min(terms.number(Property.TOPIC_ALIAS_MAXIMUM, 0), MOST_ALIASES),
            highest_qos=terms.number(Property.MAXIMUM_QOS, 2),
            broker_largest=terms.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET),
            broker_has_identifiers=link.broker_v5 and bool(terms.number(Property.SUBSCRIPTION_IDS_AVAILABLE, 1)),
            broker_has_sharing=bool(terms.number(Property.SHARED_SUBSCRIPTIONS_AVAILABLE, 1)),
            session_present=connack.session_present,
            subscriptions=subscriptions,
            tagged=record is not None and record.tagged,
        )
        if link.client_v5:
            largest = min(agreement.broker_largest, link.guard.revision.spec.limits.max_message_size)
            connack.properties = with_numbers(
                terms, (Property.MAXIMUM_PACKET_SIZE, largest), (Property.TOPIC_ALIAS_MAXIMUM, agreement.aliases)
            )
            if link.session_expiry != self._wanted_expiry():
                connack.properties = connack.properties.replace({Property.SESSION_EXPIRY: link.session_expiry})
        else:
            link.publishing.window = terms.number(Property.RECEIVE_MAXIMUM, link.publishing.window)
        connack.session_present &= link.level != 3  # MQTT 3.1 has no such flag
        link.to_client.append(link.for_client(connack))
        self.answered = True
        self._agreed(agreement)

    def _refusal(self, code: int, refusal: Refusal, destination: str = "") -> Hangup:
        self._link.report(refusal, destination)
        return Hangup(code, refusal.reason)

    def _failure(self, code: int, reason: str) -> Hangup:
        return self._refusal(code, Refusal(Outcome.FAILED, reason))
