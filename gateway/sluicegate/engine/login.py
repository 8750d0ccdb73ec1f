"""The evidence that a client brought, from which each revision works out who it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256

from sluicegate.dialects.unstated import MaybeRabbitMQ
from sluicegate.engine.revision import Revision
from sluicegate.identity import Address, Client, is_loopback
from sluicegate.resources.authentication import TokenIssuer
from sluicegate.resources.listeners import Listener
from sluicegate.resources.virtual_hosts import has_virtual_hosts, qualifies_users, read_user_name

# At the broker, client IDs with this prefix are the gateway's own or qualified by a token's user.
RESERVED_ID_PREFIX = "sluicegate~"
REMOTE_GUEST = "RabbitMQ admits guest and nameless logins only from loopback; log in, or set broker.allowRemoteGuest"


@dataclass(frozen=True, slots=True)
class Credentials:
    name: str | None = None
    password: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Ingress:
    """How a connection came in, by which a later revision can tell whether it still could."""

    listener: Listener  # as it was then
    remote: Address  # the other end of the socket, which may be a load balancer
    certified: bool = False  # it showed a certificate that the listener's CA signed
    old_tls: bool = False  # it speaks TLS 1.2

    def objection(self, revision: Revision) -> str:
        then = self.listener
        now = next((listener for listener in revision.spec.listeners if listener.name == then.name), None)
        if now is then:
            return ""
        if now is None or (now.address, now.port) != (then.address, then.port):
            return "the listener has been removed or moved"
        if (now.protocol, now.transport) != (then.protocol, then.transport):
            return "the listener now speaks another protocol"
        if now.tls and not then.tls:
            return "the listener now requires TLS"
        if now.tls and now.tls.min_version == "1.3" and self.old_tls:
            return "the listener now requires TLS 1.3"
        if now.tls and now.tls.client_certificate == "Required" and not self.certified:
            return "the listener now requires a client certificate"
        if self.certified and _client_ca(now) != _client_ca(then):
            return "the listener no longer trusts the Secret that vouched for the client's certificate"
        if self._is_balancer(now) != self._is_balancer(then):
            return "the listener's trusted load balancers have changed"
        return ""

    def _is_balancer(self, listener: Listener) -> bool:
        return listener.proxy_protocol is not None and listener.proxy_protocol.trusts(self.remote)


def _client_ca(listener: Listener) -> str | None:
    return listener.tls.client_ca_secret_name if listener.tls else None


@dataclass(frozen=True, slots=True)
class Peer:
    """What a listener knows of a client before it has said anything."""

    protocol: str
    listener: str = ""
    address: Address | None = None
    common_name: str = ""  # from a verified certificate
    groups: tuple[str, ...] = ()  # likewise
    ingress: Ingress | None = None  # None where there is no connection
    origin: str = ""  # of the web page that made the request, unless that is on the host which the request names
    fingerprint: str = ""  # of a verified certificate
    alt_names: tuple[str, ...] = ()  # likewise
    serials: tuple[str, ...] = ()  # by which a revocation list would name it, or an authority above it

    @property
    def is_named(self) -> bool:
        """Whether a certificate says who it is."""
        return bool(self.common_name or self.alt_names)

    def revocation(self, revision: Revision) -> str:
        """Why its certificate no longer counts, or ""."""
        listeners = revision.spec.listeners if self.serials else ()
        secret = next((_client_ca(each) for each in listeners if each.name == self.listener), None)
        if secret is None:
            return ""
        if (revoked := revision.revoked.get(secret)) is None:
            return "the listener's revocation list cannot be used, so no certificate is accepted"
        return "" if revoked.isdisjoint(self.serials) else "the client's certificate has been revoked"

    def foreign_origin(self, revision: Revision) -> str:
        """The origin, unless the listener trusts it."""
        listeners = revision.spec.listeners if self.origin else ()
        return "" if any(each.name == self.listener and each.trusts(self.origin) for each in listeners) else self.origin


@dataclass(frozen=True, slots=True)
class Token:
    """What a verified token says."""

    issuer: str
    audience: str  # the one for which it was accepted
    user: str  # without the issuer's prefix, so that the holder's sessions outlast a change of that
    groups: tuple[str, ...]
    claims: Mapping[str, object]
    expires: float  # seconds since the epoch
    verified_under: TokenIssuer | None = None  # None once it has been stored

    def identity(self, revision: Revision) -> tuple[str, tuple[str, ...]]:
        """The user and the groups, as policies name them."""
        issuer = revision.spec.authentication.issuer_named(self.issuer)
        if issuer is None:
            return self.user, self.groups
        groups = (issuer.groups_prefix + group.removeprefix(issuer.groups_trim_prefix) for group in self.groups)
        return (issuer.user_prefix or "") + self.user, tuple(groups)

    def objection(self, revision: Revision) -> str:
        now = revision.spec.authentication.issuer_named(self.issuer)
        if now is None or self.audience not in now.accepted_audiences:
            return "the token's issuer is not listed"
        if self.verified_under and _reading(now) != _reading(self.verified_under):
            return "the token's issuer now has other keys or claims"
        return ""


def _reading(issuer: TokenIssuer) -> tuple[str | None, ...]:
    return issuer.jwks_url, issuer.secret_name, issuer.audience_claim, issuer.user_claim, issuer.groups_claim


@dataclass(frozen=True, slots=True)
class Login:
    peer: Peer
    client_id: str = ""
    name: str = ""  # the user name that goes to the broker to be checked
    has_password: bool = False  # one that is not a token
    token: Token | None = None
    assigned: bool = False  # the broker chose the client ID
    virtual_host: str = ""  # that the client names apart from `name`
    by_certificate: bool = False  # it gave no name, and reaches the broker as the gateway
    typed_name: str = ""  # the user name that the client gave, checked or not

    @property
    def broker_id(self) -> str:
        """The client ID that the broker sees. All token holders share a login there, so it names the user too."""
        if self.token is None or self.assigned or not self.client_id:
            return self.client_id
        owner = sha256(repr((self.token.issuer, self.token.user)).encode()).hexdigest()[:32]
        return f"{RESERVED_ID_PREFIX}{owner}~{self.client_id}"

    def client(self, revision: Revision) -> Client:
        """Who the revision takes the client to be."""
        peer, token = self.peer, self.token
        if origin := peer.foreign_origin(revision):
            peer = replace(peer, common_name="", groups=(), fingerprint="", alt_names=())
        if token:
            return self._known_as(revision, peer, self.virtual_host, *token.identity(revision), origin)
        host, user = read_user_name(revision.spec.broker, self.name, peer.protocol)
        is_checked = revision.spec.authentication.passwords == "Broker"
        return self._known_as(revision, peer, host or self.virtual_host, user if is_checked else "", (), origin)

    def presented(self, revision: Revision) -> Iterator[Client]:
        """Who else the client makes itself out to be. That earns it nothing, but `blockedClients` go by it too."""
        peer = self.peer
        if peer.origin:
            yield replace(self, peer=replace(peer, origin="")).client(revision)
        if self.typed_name:
            host, user = read_user_name(revision.spec.broker, self.typed_name, peer.protocol)
            yield self._known_as(revision, peer, host or self.virtual_host, user)

    def _known_as(
        self, revision: Revision, peer: Peer, host: str, user: str, groups: tuple[str, ...] = (), origin: str = ""
    ) -> Client:
        broker = revision.spec.broker
        host = (host or "/") if has_virtual_hosts(broker) else ""
        qualified = f"{host}:{user}" if host and user and qualifies_users(broker) else ""
        groups = (*peer.groups, *groups, *revision.groups.get(user, ()), *revision.groups.get(qualified, ()))
        identity = self.client_id, user, groups, peer.common_name, self.token.claims if self.token else {}
        way_in = peer.address, peer.protocol, peer.listener, host
        return Client(*identity, *way_in, qualified, origin, peer.fingerprint, peer.alt_names)

    def objection(self, revision: Revision) -> str:
        """Why the revision does not take this kind of login, or ""."""
        authentication = revision.spec.authentication
        if self.peer.ingress and (objection := self.peer.ingress.objection(revision)):
            return objection
        if objection := self.peer.revocation(revision):
            return objection
        if self.token:
            return self.token.objection(revision)
        if self.has_password and authentication.jwt and authentication.passwords != "Broker":
            return "the password is not a token from a listed issuer"
        if self.client_id.startswith(RESERVED_ID_PREFIX):
            return f"client IDs that begin with {RESERVED_ID_PREFIX} are reserved"
        if not self.by_certificate and self._is_remote_guest(revision):
            return REMOTE_GUEST
        return ""

    def _is_remote_guest(self, revision: Revision) -> bool:
        """A broker on loopback sees every client come from there, so it cannot keep its own rule."""
        broker, address, protocol = revision.spec.broker, self.peer.address, self.peer.protocol
        name = self.typed_name or self.name
        if self.has_password and not name and self.peer.ingress is None:
            return False  # a stored login, which keeps no name that nobody checked
        if isinstance(revision.dialect, MaybeRabbitMQ):
            name = name.rpartition(":")[2]
        elif not has_virtual_hosts(broker):
            return False
        if broker.allow_remote_guest or address is None or address.is_loopback:
            return False
        own = [link for spoken, link in broker.links.items() if spoken == protocol]
        is_near = any(is_loopback(link.host) for link in own or broker.links.values())  # HTTP may use any of them
        return is_near and read_user_name(broker, name, protocol)[1] in ("", "guest")
