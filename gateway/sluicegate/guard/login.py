"""The evidence that a client brought, from which each revision works out who it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

from sluicegate.guard.revision import Revision
from sluicegate.identity import Address, Client

# At the broker, client IDs with this prefix are the gateway's own or qualified by a token's user.
RESERVED_ID_PREFIX = "sluicegate~"


@dataclass(frozen=True, slots=True)
class Peer:
    """What a listener knows of a client before it has said anything."""

    protocol: str
    listener: str = ""
    address: Address | None = None
    common_name: str = ""  # from a verified certificate
    groups: tuple[str, ...] = ()  # likewise


@dataclass(frozen=True, slots=True)
class Token:
    """What a verified token says."""

    issuer: str
    audience: str
    user: str
    groups: tuple[str, ...]
    claims: Mapping[str, object]
    expires: float  # seconds since the epoch


@dataclass(frozen=True, slots=True)
class Login:
    peer: Peer
    client_id: str = ""
    name: str = ""  # the user name that goes to the broker to be checked
    has_password: bool = False  # one that is not a token
    token: Token | None = None
    assigned: bool = False  # the broker chose the client ID

    @property
    def broker_id(self) -> str:
        """The client ID that the broker sees. All token holders share a login there, so it names the user too."""
        if self.token is None or self.assigned or not self.client_id:
            return self.client_id
        owner = sha256(repr((self.token.issuer, self.token.user)).encode()).hexdigest()[:32]
        return f"{RESERVED_ID_PREFIX}{owner}~{self.client_id}"

    def client(self, revision: Revision) -> Client:
        peer, token = self.peer, self.token
        user = token.user if token else self.name if revision.spec.authentication.passwords == "Broker" else ""
        groups = (*peer.groups, *(token.groups if token else ()), *revision.groups.get(user, ()))
        claims = token.claims if token else {}
        return Client(
            self.client_id, user, groups, peer.common_name, claims, peer.address, peer.protocol, peer.listener
        )

    def objection(self, revision: Revision) -> str:
        """Why the revision does not take this kind of login, or ""."""
        authentication = revision.spec.authentication
        if self.token:
            trusted = {(issuer.issuer, issuer.audience) for issuer in authentication.jwt}
            return "" if (self.token.issuer, self.token.audience) in trusted else "the token's issuer is not listed"
        if self.has_password and authentication.jwt and authentication.passwords != "Broker":
            return "the password is not a token from a listed issuer"
        if self.client_id.startswith(RESERVED_ID_PREFIX):
            return f"client IDs that begin with {RESERVED_ID_PREFIX} are reserved"
        return ""
