"""From the protocol header to `connection.open-ok`.

A client sees the broker's own greeting and terms. Its password is checked before it names its virtual host, so it is
admitted in two steps: as far as that is possible before the broker sees the password, and wholly before it is opened.
"""

from dataclasses import replace

from sluicegate.cache import Cache
from sluicegate.dialects.base import Unsupported
from sluicegate.enforcement import admission
from sluicegate.engine.decisions import Cause, Refusal, denied, failed
from sluicegate.engine.login import Credentials, Login
from sluicegate.protocols.amqp.codec import (
    LARGEST_FRAME_MAX,
    PROTOCOL_HEADER,
    SMALLEST_FRAME_MAX,
    Command,
    Reader,
    method_frame,
)
from sluicegate.protocols.amqp.context import Context
from sluicegate.protocols.amqp.fields import Table, decode_table, encode_table, sized, string_in, table_in
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.amqp.operations import name_of, text_of
from sluicegate.protocols.errors import Closed, Hangup, ProtocolError
from sluicegate.protocols.session import BROKER_UNAVAILABLE

LARGEST_LOGIN = 64 * 2**10  # of a frame before the sizes have been agreed
_MOST_CHANNELS = 65_535
_TRUE = b"t\x01"
_TURN = "handshake"  # the hold on the client's input, while it is the broker's turn

# The properties with which each broker last greeted, so that a client without credentials costs it no connection.
Greetings = Cache[tuple[str, int], bytes]


def start_ok(login: Credentials, properties: Table) -> bytes:
    """The gateway needs to hear of a refused login and of a cancelled consumer, whether or not its client does."""
    wanted = {b"authentication_failure_close": _TRUE, b"consumer_cancel_notify": _TRUE}
    capabilities = sized(b"F", encode_table(table_in(properties.get(b"capabilities")) | wanted))
    name, password = (login.name or "").encode(errors="replace"), login.password or b""
    if b"\0" in name + password:
        raise ProtocolError("AMQP takes no credentials with a NUL", Code.ACCESS_REFUSED)
    mechanism, response = (b"ANONYMOUS", b"") if login.name is None else (b"PLAIN", b"\0%s\0%s" % (name, password))
    table = encode_table(properties | {b"capabilities": capabilities})
    return method_frame(0, Method.CONNECTION_START_OK, table, mechanism, response, b"en_US")


class Handshake:
    def __init__(self, context: Context, greetings: Greetings) -> None:
        self._context, self._greetings = context, greetings
        link = context.principal.revision.spec.broker.amqp
        self._broker = (link.host, link.port) if link else ("", 0)
        self.begun = False
        self.speaks_amqp = False  # the client's protocol header was the right one
        self.heartbeat = 0  # seconds
        self._due = Method.CONNECTION_START_OK  # from the client
        self._is_dialled = self._is_greeted = self._is_own_login = False
        self._start_ok = self._tune_ok = b""  # for the broker

    def take_protocol_header(self, reader: Reader) -> bool:
        """Whether frames may follow."""
        if self.speaks_amqp:
            return True
        if not PROTOCOL_HEADER.startswith(reader.data[: len(PROTOCOL_HEADER)]):
            raise ProtocolError("the client does not speak AMQP 0-9-1")
        if len(reader.data) >= len(PROTOCOL_HEADER):
            reader.at, self.speaks_amqp, self._context.unsettled = len(PROTOCOL_HEADER), True, True
            if (properties := self._greetings.get(self._broker)) is None:
                self._context.holds.add(_TURN)
                self._dial()
            else:
                self._greet(properties)
        return self.speaks_amqp and not self._context.holds

    def from_client(self, command: Command) -> None:
        if command.method is Method.CONNECTION_CLOSE:
            self._context.to_client.append(method_frame(0, Method.CONNECTION_CLOSE_OK))
            raise Closed
        if command.number or command.method is not self._due:
            raise ProtocolError(f"{self._due.label} was due, and not {command.method.label}", Code.COMMAND_INVALID)
        try:
            if command.method is Method.CONNECTION_START_OK:
                self._log_in(*command.values[:3])
            elif command.method is Method.CONNECTION_TUNE_OK:
                self._agree(*command.values)
            else:
                self._open(command)
        except Unsupported as error:
            raise self._context.refuse(denied(str(error), Cause.MALFORMED)) from None

    def broker_opened(self) -> None:
        self._context.to_broker.append(PROTOCOL_HEADER)

    def from_broker(self, command: Command) -> bool:
        """True once the connection is open."""
        context, method = self._context, command.method
        if method is Method.CONNECTION_START and not self._is_greeted:
            self._is_greeted = True
            self._greetings.put(self._broker, command.values[2])
            context.to_broker.append(self._start_ok) if self.begun else self._greet(command.values[2])
        elif method is Method.CONNECTION_TUNE and self._start_ok and self._due is Method.CONNECTION_START_OK:
            channel_max, frame_max, heartbeat = command.values
            context.broker_channel_max = channel_max or _MOST_CHANNELS
            context.frame_max = min(frame_max or LARGEST_FRAME_MAX, LARGEST_FRAME_MAX)
            context.to_client.append(method_frame(0, method, channel_max, context.frame_max, heartbeat))
            self._due = Method.CONNECTION_TUNE_OK
            context.holds.discard(_TURN)
        elif method is Method.CONNECTION_OPEN_OK and self._due is Method.CONNECTION_OPEN and context.holds:
            context.admit()  # by the revision now in force
            context.pass_back(command)
            context.holds.discard(_TURN)
            return True
        elif method is Method.CONNECTION_CLOSE:
            context.to_broker.append(method_frame(0, Method.CONNECTION_CLOSE_OK))
            raise self._refused_by_broker(command)
        else:
            raise ProtocolError(f"{method.label} came out of turn")
        return False

    def _dial(self) -> None:
        self._is_dialled = True
        self._context.dial()

    def _greet(self, properties: bytes) -> None:
        context = self._context
        mechanisms = b"PLAIN AMQPLAIN" + (b" EXTERNAL" if context.principal.login.peer.is_named else b"")
        context.to_client.append(method_frame(0, Method.CONNECTION_START, 0, 9, properties, mechanisms, b"en_US"))
        context.holds.discard(_TURN)

    def _log_in(self, encoded: bytes, mechanism: bytes, response: bytes) -> None:
        context, principal, self.begun = self._context, self._context.principal, True
        context.holds.add(_TURN)
        properties, peer = decode_table(encoded), principal.login.peer
        context.takes_cancels = table_in(properties.get(b"capabilities")).get(b"consumer_cancel_notify") == _TRUE
        client_id = text_of(string_in(properties.get(b"connection_name")) or b"", "connection_name")
        by_certificate = mechanism == b"EXTERNAL" and peer.is_named
        principal.identify(Login(peer, client_id, by_certificate=by_certificate))

        def identified(shown: Credentials) -> None:
            self._is_own_login = by_certificate or principal.login.token is not None
            login = context.host.own_login() if by_certificate else shown
            if isinstance(login, Refusal):
                context.refuse(login)
                raise Hangup(BROKER_UNAVAILABLE)
            if refusal := admission.admit_before_virtual_host(principal):
                raise Hangup(refusal)
            self._start_ok = start_ok(login, properties)
            if self._is_greeted:
                context.to_broker.append(self._start_ok)
            elif not self._is_dialled:
                self._dial()

        context.log_in(Credentials() if by_certificate else _credentials(mechanism, response), identified)

    def _agree(self, channel_max: int, frame_max: int, heartbeat: int) -> None:
        context = self._context
        if (
            channel_max > context.broker_channel_max
            or not SMALLEST_FRAME_MAX <= (frame_max or context.frame_max) <= context.frame_max
        ):
            raise ProtocolError("channel_max or frame_max is out of the range that was offered", Code.NOT_ALLOWED)
        context.client_channel_max = channel_max or context.broker_channel_max
        context.frame_max, self.heartbeat = frame_max or context.frame_max, heartbeat
        # The channels that the client does not want are there for the gateway's own questions.
        self._tune_ok = method_frame(0, self._due, context.broker_channel_max, context.frame_max, heartbeat)
        self._due = Method.CONNECTION_OPEN

    def _open(self, command: Command) -> None:
        context, principal = self._context, self._context.principal
        context.virtual_host = command.values[0]
        if not context.virtual_host:
            raise Unsupported("the name of the virtual host is empty; the usual one is /")
        principal.identify(replace(principal.login, virtual_host=name_of(context.virtual_host, "the virtual host")))
        context.admit()
        context.holds.add(_TURN)
        context.to_broker += self._tune_ok, command.unchanged()

    def _refused_by_broker(self, close: Command) -> Hangup:
        context, code = self._context, close.values[0]
        if self._is_own_login and self._due is Method.CONNECTION_START_OK:
            context.refuse(failed(admission.own_login_refused(context.principal.revision)))
            return Hangup(BROKER_UNAVAILABLE)
        hangup = context.refuse(denied(f"the broker refused the login with the code {code}"))
        if self._is_own_login:  # the broker's words may name that login
            return hangup
        context.pass_back(close)
        return Closed()


def _credentials(mechanism: bytes, response: bytes) -> Credentials:
    if mechanism == b"PLAIN" and len(parts := response.split(b"\0")) == 3:
        name, password = parts[1:]
    elif mechanism == b"AMQPLAIN":
        table = decode_table(response)
        name, password = (string_in(table.get(key)) or b"" for key in (b"LOGIN", b"PASSWORD"))
    else:
        raise Unsupported("log in with PLAIN or AMQPLAIN, or with EXTERNAL and a client certificate")
    return Credentials(text_of(name, "the user name"), password)
