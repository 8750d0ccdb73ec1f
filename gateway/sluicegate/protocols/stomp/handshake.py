"""From CONNECT to CONNECTED. Nothing else from the client is looked at until the broker has accepted the login."""

import re
from functools import partial

from sluicegate.dialects.base import Unsupported
from sluicegate.dialects.stomp import StompDialect
from sluicegate.enforcement.admission import own_login_refused
from sluicegate.engine.decisions import denied, failed
from sluicegate.engine.login import Credentials, Login
from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.session import BROKER_UNAVAILABLE
from sluicegate.protocols.stomp.codec import Frame, Version, escape_all
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.heart_beats import Intervals
from sluicegate.protocols.stomp.operations import dialect_of
from sluicegate.resources.virtual_hosts import has_virtual_hosts

# ActiveMQ trims these from the values of a CONNECT, so " ana" must be judged as "ana".
_PADDING = "".join(map(chr, range(0x21)))
_VERSION_SEPARATOR = re.compile(r"\s*,\s*")


def connect_frame(dialect: StompDialect, credentials: Credentials, headers: dict[str, str]) -> Frame:
    """The CONNECT for a broker. Raises ProtocolError."""
    try:
        password = None if credentials.password is None else credentials.password.decode()
        (credentials.name or "").encode()
    except UnicodeError:
        raise ProtocolError("STOMP takes only credentials that are UTF-8") from None
    name = credentials.name
    if "\0" in f"{name}{password}" or (name and name != name.strip(_PADDING)):
        raise ProtocolError("STOMP takes no credentials with a NUL, and no name that begins or ends with a space")
    given = {"accept-version": Version.V1_2.value, "login": name, "passcode": password, **headers}
    values = {header: value for header, value in given.items() if value is not None}
    if dialect.escapes_login:
        return Frame("CONNECT", escape_all(values))
    if any("\n" in value or "\r" in value for value in values.values()):
        raise ProtocolError(f"{dialect.name} takes no line break in a login")
    return Frame("CONNECT", values)


class Handshake:
    _asked: Frame
    _shown: Credentials
    _for_broker: bytes
    _has_id: bool
    heart_beats: Intervals  # the client's

    def __init__(self, context: Context) -> None:
        self._context = context
        self.begun = False

    def from_client(self, frame: Frame) -> None:
        context = self._context
        if frame.command not in ("CONNECT", "STOMP"):
            raise ProtocolError("the client did not log in first")
        self._asked, self.begun = frame, True
        context.holds += 1
        offered = _VERSION_SEPARATOR.split(frame.headers.get("accept-version", Version.V1_0).strip())
        versions = [version for version in Version if version in offered]
        if not versions:
            raise ProtocolError(f"the supported versions of STOMP are {', '.join(Version)}")
        context.version = context.receipts.version = versions[-1]
        self.heart_beats = Intervals.parse(None if context.version is Version.V1_0 else frame.get("heart-beat"))

        client_id, name, password = self._value("client-id") or "", self._value("login"), frame.get("passcode")
        if password and context.version is Version.V1_0:
            password = password.lstrip(" ")
        host = self._value("host") if has_virtual_hosts(context.principal.revision.spec.broker) else None
        named = host if host and host != "/" else ""
        context.principal.identify(Login(context.principal.login.peer, client_id, virtual_host=named))
        try:
            context.dialect = dialect_of(context.principal.revision)
        except Unsupported as error:
            raise context.refuse(failed(str(error))) from None
        context.log_in(Credentials(name, None if password is None else password.encode()), self._identified)

    def broker_opened(self) -> None:
        self._context.to_broker.append(self._for_broker)

    def from_broker(self, frame: Frame) -> Intervals | None:
        """Take the answer to CONNECT, and return the broker's heart-beats. None if it is to be asked again."""
        context = self._context
        if frame.command == "ERROR":
            said = (frame.get("message") or "no reason given")[:200]
            # The broker's words may name the gateway's own login, which is no business of a token's holder.
            if context.principal.login.token:
                context.refuse(failed(f"{own_login_refused(context.principal.revision)} ({said})"))
                raise Hangup(BROKER_UNAVAILABLE)
            context.refuse(denied("the broker refused the login"))
            raise Hangup(f"the broker refused the login: {said}")
        if frame.command != "CONNECTED" or frame.headers.get("version") != Version.V1_2:
            raise context.refuse(failed("the broker does not speak STOMP 1.2"))
        if not self._has_id:
            context.broker.close()
            context.insist_on_id(partial(self._dial, True))
            return None
        offered = Intervals.parse(frame.get("heart-beat"))
        context.admit()  # by the revision now in force
        context.confirm_id()
        headers = {"version": context.version.value}
        if context.version is not Version.V1_0:
            headers["heart-beat"] = str(offered)
        headers |= {name: frame.headers[name] for name in ("session", "server") if name in frame.headers}
        context.to_client.append(Frame("CONNECTED", headers).for_client(Version.V1_0))  # it has no escapes
        return offered

    def _value(self, header: str) -> str | None:
        value = self._asked.get(header)
        return value and value.strip(_PADDING)

    def _identified(self, shown: Credentials) -> None:
        self._shown = shown
        self._context.admit()
        self._context.reserve_id(self._dial)

    def _dial(self, has_id: bool) -> None:
        """Without the ID, the broker only checks the credentials."""
        context, self._has_id = self._context, has_id
        # No other header goes on: on ActiveMQ they set fields of the connection, its user among them.
        headers = {
            "host": self._value("host"),
            "client-id": context.principal.login.broker_id if has_id else None,
            "heart-beat": str(self.heart_beats),
        }
        given = {name: value for name, value in headers.items() if value}
        self._for_broker = connect_frame(self._context.dialect, self._shown, given).for_broker()
        context.dial()
