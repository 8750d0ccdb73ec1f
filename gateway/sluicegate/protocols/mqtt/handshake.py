"""From CONNECT to CONNACK. Nothing else that the client sends is looked at until the broker has accepted the login."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from secrets import token_hex

from sluicegate.enforcement import admission
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.subscribing import is_bounded, restore
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.engine.login import RESERVED_ID_PREFIX, Credentials, Login
from sluicegate.protocols.context import ignore
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.operations import code_of
from sluicegate.protocols.mqtt.packets import Ack, Connack, Connect, Will
from sluicegate.protocols.mqtt.properties import Properties, Property, with_numbers
from sluicegate.protocols.mqtt.wills import Wills
from sluicegate.protocols.session import BROKER_UNAVAILABLE, WINDOW_SLACK
from sluicegate.state.records import NEVER, SessionRecord, StoreFailure

LARGEST_CONNECT = 512 * 2**10  # all of its fields at their longest fit
MOST_ALIASES = 64
DEFAULT_WINDOW = 1024  # of deliveries to a client that names none

_OLD_CODES: dict[int, int] = {
    Code.UNSUPPORTED_VERSION: 1,
    Code.BAD_CLIENT_ID: 2,
    Code.BAD_CREDENTIALS: 4,
    **dict.fromkeys((Code.NOT_AUTHORIZED, Code.BANNED, Code.BAD_AUTHENTICATION_METHOD, Code.BAD_PAYLOAD), 5),
}
_OLD_UNAVAILABLE = 3
_LOGIN_REFUSED = {
    True: (Code.BAD_CREDENTIALS, Code.NOT_AUTHORIZED, Code.BANNED),
    False: (4, 5),
}  # by `broker_v5`


@dataclass(frozen=True, slots=True)
class Agreement:
    """What the handshake settled, beyond what it wrote into the context."""

    asked: Connect
    offer: Properties  # of the broker's CONNACK
    session_present: bool
    subscriptions: tuple[Subscription, ...] | None  # of a durable session, unless it is resumed without a record
    tagged: bool

    @property
    def broker_keep_alive(self) -> int:
        return self.offer.number(Property.SERVER_KEEP_ALIVE, self.asked.keep_alive)


class Handshake:
    _asked: Connect  # as the client sent it
    _sent: Connect  # as the broker gets it
    _has_id: bool  # the client ID is nobody else's

    def __init__(self, context: Context, wills: Wills, agreed: Callable[[Agreement], None]) -> None:
        self._context, self._wills, self._agreed = context, wills, agreed
        self._answered = False  # the client has had its CONNACK
        self.broker_accepted = False
        context.up.limit = min(LARGEST_CONNECT, context.principal.revision.spec.limits.max_message_size)

    @property
    def begun(self) -> bool:
        return bool(self._context.level)

    def from_client(self, packet: bytes) -> None:
        context = self._context
        if not context.level and packet[0] == codec.CONNECT:
            self._connect(packet)
        elif context.level and packet[0] == codec.AUTH:
            context.to_broker.append(packet)  # only under enhanced authentication is the client heard this early
        elif context.level and packet[0] == codec.DISCONNECT:
            # Without its properties, which could lengthen the session past what the policy allows.
            context.to_broker.append(Ack(codec.DISCONNECT, 0, Ack.parse(packet, True).code).encode(True))
        else:
            raise ProtocolError("the client did not log in first", Code.PROTOCOL_ERROR)

    def broker_opened(self) -> None:
        sent = self._sent
        if not self._has_id:
            brief = with_numbers(sent.properties, (Property.SESSION_EXPIRY, 0))
            sent = replace(sent, client_id=RESERVED_ID_PREFIX + token_hex(6), clean=True, properties=brief, will=None)
        self._context.to_broker.append(sent.encode())
        if self._is_enhanced():
            self._context.up.held = False
            self._context.up.feed(b"")

    def from_broker(self, packet: bytes) -> None:
        if packet[0] == codec.CONNACK:
            self._connack(Connack.parse(packet))
        elif packet[0] == codec.AUTH and self._is_enhanced():
            self._context.to_client.append(packet)
        else:
            raise ProtocolError("the answer to CONNECT is not CONNACK")

    def refuse(self, hangup: Hangup) -> None:
        """Tell the client why it is not let in, as far as its version can."""
        context, self._agreed = self._context, ignore
        unavailable = hangup.refusal.cause in (Cause.UNAVAILABLE, Cause.SHUTTING_DOWN)
        code = hangup.code or (Code.UNAVAILABLE if unavailable else code_of(hangup.refusal))
        if self._answered or not (context.level or code == Code.UNSUPPORTED_VERSION):
            return
        if context.client_v5:
            reason = context.reason(hangup.reason, always=True)
            context.to_client.append(context.for_client(Connack(code, False, reason)))
        elif code in _OLD_CODES or not isinstance(hangup, ProtocolError):
            context.to_client.append(Connack(_OLD_CODES.get(code, _OLD_UNAVAILABLE)).encode(False))

    def _is_enhanced(self) -> bool:
        return Property.AUTHENTICATION_METHOD in self._asked.properties

    def _connect(self, packet: bytes) -> None:
        context = self._context
        context.up.held = True
        try:
            asked = self._asked = Connect.parse(packet)
        except ProtocolError:
            context.level = Connect.level_of(packet)
            context.client_v5 = context.level == 5
            raise
        context.level, context.client_v5 = asked.level, asked.level == 5
        context.client_largest = asked.properties.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET)
        context.explains = bool(asked.properties.number(Property.REQUEST_PROBLEM_INFORMATION, 1))
        context.principal.identify(Login(context.principal.login.peer, asked.client_id))

        broker = context.principal.revision.spec.broker.mqtt
        context.broker_v5 = broker is not None and broker.version == "5"
        if context.client_v5 and not context.broker_v5:
            raise self._failure(Code.UNSUPPORTED_VERSION, "the broker speaks only MQTT 3.1.1")
        if asked.is_bridge and not context.broker_v5:  # the bridge then tries again as an ordinary client
            raise self._failure(Code.UNSUPPORTED_VERSION, "a bridge with try_private needs MQTT 5 at the broker")
        if not asked.client_id and (context.level == 3 or (context.level == 4 and not asked.clean)):
            raise self._failure(Code.BAD_CLIENT_ID, "this kind of session needs a client ID")
        context.log_in(Credentials(asked.user, asked.password), self._identified)

    def _identified(self, shown: Credentials) -> None:
        principal, asked = self._context.principal, self._asked
        if self._is_enhanced():  # the broker checks some other name, so the one in CONNECT proves nothing
            principal.identify(replace(principal.login, name=""))
        self._wills.given = asked.will
        self._admit(partial(self._admitted, shown))

    def _admitted(self, shown: Credentials, will: Will | None) -> None:
        context, principal, asked = self._context, self._context.principal, self._asked
        self._wills.held = will
        context.session_expiry = admission.session_expiry(principal, self._wanted_expiry())

        context.delivering.window = window = asked.properties.number(Property.RECEIVE_MAXIMUM, DEFAULT_WINDOW)
        offered = min(window + WINDOW_SLACK, codec.WIDEST_WINDOW)
        if is_bounded(principal):
            offered = codec.WIDEST_WINDOW
        elif context.session_expiry:  # a broker may restore only as many unfinished QoS 2 exchanges as it would allow
            offered = asked.properties.number(Property.RECEIVE_MAXIMUM, 0)
        properties = with_numbers(
            asked.properties,
            (Property.SESSION_EXPIRY, context.session_expiry),
            (Property.RECEIVE_MAXIMUM, offered),
            (Property.TOPIC_ALIAS_MAXIMUM, 0),  # every delivery is judged by its topic, so each must carry it
            (Property.MAXIMUM_PACKET_SIZE, 0),  # the size that counts is the one after filters
        )
        level, client_id = 5 if context.broker_v5 else 4, principal.login.broker_id
        self._sent = Connect(
            level, client_id, asked.clean, asked.keep_alive, properties, will, shown.name, shown.password
        )
        context.reserve_id(self._dial)

    def _dial(self, has_id: bool) -> None:
        """Without the ID, the broker only checks the credentials."""
        context, self._has_id = self._context, has_id
        context.down.held = False
        if not has_id:
            context.dial()
            return
        if context.id_hold and context.id_hold.follows_another and not context.id_hold.takes:
            self._sent = replace(self._sent, clean=True)
        self._wills.end_predecessor(context.dial)

    def _wanted_expiry(self) -> int:
        asked = self._asked
        return asked.properties.number(Property.SESSION_EXPIRY, 0) if asked.level == 5 else 0 if asked.clean else NEVER

    def _admit(self, then: Callable[[Will | None], None]) -> None:
        """Judge the client and its will, and go on with the will to hand on."""
        self._context.admit(durable=self._wanted_expiry() > 0)
        judged = self._wills.judge()
        if isinstance(judged, Refusal):
            code = Code.NOT_AUTHORIZED if judged.outcome is Outcome.DENIED else Code.BAD_PAYLOAD
            raise self._context.refuse(judged, code, self._asked.will.topic if self._asked.will else "")
        if isinstance(judged, Asking):
            self._context.wait(judged.pending, lambda _: self._admit(then))
        else:
            then(judged)

    def _connack(self, connack: Connack) -> None:
        context, principal, wills = self._context, self._context.principal, self._wills
        context.up.held = context.down.held = True
        if connack.code:
            self._broker_refused(connack)
            return
        if not self._has_id:
            context.broker.close()
            context.insist_on_id(partial(self._dial, True))
            return
        self.broker_accepted = True
        context.host.enforcer.observe_broker(connack.is_like_rabbitmqs)
        assigned = None if self._asked.client_id else connack.properties.text(Property.ASSIGNED_CLIENT_ID)
        if assigned or not principal.is_current:
            login = principal.login
            principal.identify(replace(login, client_id=assigned, assigned=True) if assigned else login)
            wills.withdrawn = True  # unless it passes again, just as the broker holds it
            self._admit(partial(self._readmitted, connack))
        else:
            self._find_session(connack)

    def _readmitted(self, connack: Connack, will: Will | None) -> None:
        wills = self._wills
        wills.withdrawn = will is not None and wills.held is not None and will.payload != wills.held.payload
        self._find_session(connack)

    def _find_session(self, connack: Connack) -> None:
        context, principal = self._context, self._context.principal
        if not principal.revision.dialect.reports_sessions:  # so it may have resumed any that it was asked to
            connack.session_present = not self._sent.clean
        if connack.session_present:
            context.host.sessions.load(principal.login.broker_id, context.then(self._accept, connack))
            return
        if principal.login.broker_id and not context.session_expiry:
            context.host.sessions.forget(principal.login.broker_id)
        self._accept(connack, None)

    def _broker_refused(self, connack: Connack) -> None:
        context, will = self._context, self._sent.will
        if connack.code == Code.QOS_NOT_SUPPORTED and not context.client_v5 and will and will.qos:
            # An MQTT 3 client cannot know the broker's Maximum QoS. Directly, its will would be downgraded.
            self._sent = replace(self._sent, will=replace(will, qos=will.qos - 1))
            context.broker.close()
            context.down.held = False
            context.dial()
            return
        if context.broker_v5 and (connack.code < Code.UNSPECIFIED or connack.code == Code.UNSUPPORTED_VERSION):
            raise self._failure(
                Code.UNAVAILABLE, 'the broker does not speak MQTT 5; set broker.mqtt.version to "3.1.1"'
            )
        if context.principal.login.token and connack.code in _LOGIN_REFUSED[context.broker_v5]:
            context.refuse(failed(admission.own_login_refused(context.principal.revision)))
            raise Hangup(BROKER_UNAVAILABLE)
        if context.client_v5 == context.broker_v5:
            context.to_client.append(context.for_client(connack))
            self._answered = True
        reason = f"the broker refused the login with code 0x{connack.code:02x}"
        raise context.refuse(denied(reason), connack.code)

    def _accept(self, connack: Connack, record: SessionRecord | StoreFailure | None) -> None:
        context, terms = self._context, connack.properties
        is_new_and_durable = context.session_expiry and not connack.session_present
        subscriptions: tuple[Subscription, ...] | None = () if is_new_and_durable else None
        if isinstance(record, SessionRecord):
            try:
                subscriptions = tuple(map(restore, record.subscriptions))
            except ValueError as error:  # such as a rule whose plugin this gateway lacks
                record = StoreFailure(str(error))
        if isinstance(record, StoreFailure):
            self._wills.withdrawn = True
            raise self._failure(Code.UNAVAILABLE, f"the session's state cannot be read: {record.reason}")
        context.session_expiry = terms.number(Property.SESSION_EXPIRY, context.session_expiry)
        context.confirm_id(context.session_expiry)
        context.broker_largest = terms.number(Property.MAXIMUM_PACKET_SIZE, codec.LARGEST_PACKET)
        context.aliases = min(terms.number(Property.TOPIC_ALIAS_MAXIMUM, 0), MOST_ALIASES)
        agreement = Agreement(
            self._asked, terms, connack.session_present, subscriptions, bool(record and record.tagged)
        )
        if context.client_v5:
            largest = min(context.broker_largest, context.principal.revision.spec.limits.max_message_size)
            connack.properties = with_numbers(
                terms, (Property.MAXIMUM_PACKET_SIZE, largest), (Property.TOPIC_ALIAS_MAXIMUM, context.aliases)
            )
            if context.session_expiry != self._wanted_expiry():
                connack.properties = connack.properties.replace({Property.SESSION_EXPIRY: context.session_expiry})
        else:
            context.publishing.window = terms.number(Property.RECEIVE_MAXIMUM, context.publishing.window)
        connack.session_present &= record is not None and context.level != 3  # MQTT 3.1 has no such flag
        context.to_client.append(context.for_client(connack))
        self._answered = True
        self._agreed(agreement)

    def _failure(self, code: int, reason: str) -> Hangup:
        return self._context.refuse(failed(reason), code)
