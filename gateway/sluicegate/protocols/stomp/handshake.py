"""From CONNECT to CONNECTED. Nothing else from the client is looked at until the broker has accepted the login."""

import re

from sluicegate.enforcement.admission import Entry, log_in
from sluicegate.enforcement.principal import CONNECT
from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Login
from sluicegate.protocols.ports import Credentials, Session
from sluicegate.protocols.stomp.codec import Frame, Hangup, ProtocolError, Version, escape
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.flavors import Unsupported, flavor_of
from sluicegate.protocols.stomp.heart_beats import Intervals
from sluicegate.resources.vocabulary import Protocol

# ActiveMQ trims these from the values of a CONNECT, so " ana" must be judged as "ana".
_PADDING = "".join(map(chr, range(0x21)))
_VERSION_SEPARATOR = re.compile(r"\s*,\s*")


def connect_frame(credentials: Credentials, headers: dict[str, str]) -> Frame:
    """The CONNECT for a broker. Against the standard, both brokers read escapes in it. Raises ProtocolError."""
    try:
        password = None if credentials.password is None else credentials.password.decode()
        (credentials.name or "").encode()
    except UnicodeError:
        raise ProtocolError("STOMP takes only credentials that are UTF-8") from None
    name = credentials.name
    if "\0" in f"{name}{password}" or (name and name != name.strip(_PADDING)):
        raise ProtocolError("STOMP takes no credentials with a NUL, and no name that begins or ends with a space")
    given = {"accept-version": Version.V1_2.value, "login": name, "passcode": password, **headers}
    return Frame("CONNECT", {header: escape(value) for header, value in given.items() if value is not None})


class Handshake:
    __slots__ = ("_asked", "_context", "_for_broker", "_session", "begun", "heart_beats")
    _asked: Frame
    _for_broker: bytes
    heart_beats: Intervals  # the client's

    def __init__(self, context: Context, session: Session) -> None:
        self._context, self._session = context, session
        self.begun = False

    def from_client(self, frame: Frame) -> None:
        context, host = self._context, self._context.host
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
        context.identify(Login(context.login.peer, client_id))
        try:
            context.flavor = flavor_of(context.guard.revision)
        except Unsupported as error:
            raise self._failure(str(error)) from None
        if not host.seat(self._session):
            raise self._failure("the gateway has as many clients as limits.maxConnections allows")
        credentials = Credentials(name, None if password is None else password.encode())
        if entry := log_in(host, context.login.peer, client_id, credentials, context.then(self._logged_in)):
            self._logged_in(entry)

    def broker_opened(self) -> None:
        self._context.to_broker.append(self._for_broker)

    def from_broker(self, frame: Frame) -> Intervals:
        """Take the answer to CONNECT, and return the broker's heart-beats."""
        context = self._context
        if frame.command == "ERROR":
            # The broker's words may name the gateway's own login, which is no business of a token's holder.
            said = "" if context.login.token else f": {(frame.get('message') or 'no reason given')[:200]}"
            context.guard.report(CONNECT, "", Refusal(Outcome.DENIED, "the broker refused the login"))
            raise Hangup(f"the broker refused the login{said}")
        if frame.command != "CONNECTED" or frame.headers.get("version") != Version.V1_2:
            raise self._failure("the broker does not speak STOMP 1.2")
        offered = Intervals.parse(frame.get("heart-beat"))
        self._admit(context.login)  # by the revision now in force
        headers = {"version": context.version.value}
        if context.version is not Version.V1_0:
            headers["heart-beat"] = str(offered)
        headers |= {name: frame.headers[name] for name in ("session", "server") if name in frame.headers}
        context.to_client.append(Frame("CONNECTED", headers).for_client(Version.V1_0))  # it has no escapes
        return offered

    def abandon(self) -> None:
        del self._session

    def _value(self, header: str) -> str | None:
        value = self._asked.get(header)
        return value and value.strip(_PADDING)

    def _logged_in(self, entry: Entry | Refusal) -> None:
        context = self._context
        if isinstance(entry, Refusal):
            raise context.refusal(CONNECT, "", entry)
        self._admit(entry.login)
        # No other header goes on: on ActiveMQ they set fields of the connection, its user among them.
        headers = {
            "host": self._value("host"),
            "client-id": context.login.broker_id,
            "heart-beat": str(self.heart_beats),
        }
        given = {name: value for name, value in headers.items() if value}
        self._for_broker = connect_frame(entry.for_broker, given).for_broker()
        context.host.dial(Protocol.STOMP, self._session)

    def _admit(self, login: Login) -> None:
        context = self._context
        context.identify(login)
        if refusal := context.guard.admit():
            raise context.refusal(CONNECT, "", refusal)

    def _failure(self, reason: str) -> Hangup:
        return self._context.refusal(CONNECT, "", Refusal(Outcome.FAILED, reason))
