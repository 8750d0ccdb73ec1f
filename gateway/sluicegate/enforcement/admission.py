"""From the credentials that a client offers to its login, and to what the broker is shown, on every protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.engine.login import Login, Peer, Token
from sluicegate.protocols.ports import Credentials, Host, SecretError


@dataclass(frozen=True, slots=True)
class Entry:
    login: Login
    for_broker: Credentials


def log_in(
    host: Host, peer: Peer, client_id: str, offered: Credentials, done: Callable[[Entry | Refusal], None]
) -> Entry | None:
    """The entry, if no token needs checking. Otherwise None, and `done` is called later.

    A refusal is DENIED for bad credentials, and FAILED where the gateway could not judge them.
    """
    authentication = host.gate.revision.spec.authentication
    # A name that nobody checked at login must not become an identity when a later revision trusts the broker.
    name = offered.name if authentication.passwords == "Broker" else None
    by_password = Entry(Login(peer, client_id, name or "", bool(offered.password)), offered)
    if not offered.password or not authentication.jwt:
        return by_password

    def verified(token: Token | Refusal | None) -> None:
        if token is None:
            unwelcome = Login(peer, has_password=True).objection(host.gate.revision)
            done(Refusal(Outcome.DENIED, unwelcome) if unwelcome else by_password)
        else:
            done(token if isinstance(token, Refusal) else _by_token(host, Login(peer, client_id, token=token)))

    host.verify_token(offered.password, verified)
    return None


def _by_token(host: Host, login: Login) -> Entry | Refusal:
    try:
        return Entry(login, host.own_login())
    except SecretError as error:
        return Refusal(Outcome.FAILED, str(error))
