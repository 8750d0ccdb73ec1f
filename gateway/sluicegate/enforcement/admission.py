"""From credentials to an admitted client or a refusal, and again after each reload."""

import time
from collections.abc import Callable
from dataclasses import replace

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.pending import Pending, Services
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.engine.login import Credentials, Login, Token

TOO_MANY_CLIENTS = failed("the gateway has as many clients as limits.maxConnections allows", Cause.OVER_QUOTA)
TOKEN_EXPIRED = denied("the token has expired", Cause.TOKEN_EXPIRED)


def authenticate(principal: Principal, offered: Credentials) -> Credentials | Pending[Credentials | Refusal]:
    """Identify the client by what it offers, and return what the broker is to be shown. A refusal is recorded."""
    peer, client_id = principal.login.peer, principal.login.client_id
    authentication = principal.enforcer.revision.spec.authentication
    # A name that nobody checked at login must not become an identity when a later revision trusts the broker.
    name = offered.name if authentication.passwords == "Broker" else None
    by_password = Login(peer, client_id, name or "", bool(offered.password))
    password = offered.password
    if not password or not authentication.jwt:
        principal.identify(by_password)
        return offered

    def conclude(services: Services, token: Token | Refusal | None) -> Credentials | Refusal:
        shown: Credentials | Refusal
        if token is None:
            objection = Login(peer, has_password=True).objection(principal.enforcer.revision)
            shown = denied(objection) if objection else offered
        else:
            shown = token if isinstance(token, Refusal) else services.own_login()
        if isinstance(shown, Refusal):
            cause = Cause.BAD_CREDENTIALS if shown.outcome is Outcome.DENIED else Cause.UNAVAILABLE
            return principal.refuse(CONNECT, "", replace(shown, cause=cause))
        principal.identify(Login(peer, client_id, token=token) if isinstance(token, Token) else by_password)
        return shown

    def start(services: Services, done: Callable[[Credentials | Refusal], None]) -> None:
        services.verify_token(password, lambda token: done(conclude(services, token)))

    return Pending(start, offered)


def admit(principal: Principal, durable: bool = False) -> Refusal | None:
    """May the client be connected under the revision in force? A refusal is recorded.

    `durable` says that its session would outlive the connection.
    """
    if not principal.is_current:
        principal.identify(principal.login)
    refusal = objection(principal, durable)
    return refusal and principal.refuse(CONNECT, "", refusal)


def objection(principal: Principal, durable: bool = False) -> Refusal | None:
    """Why the client may not be connected."""
    revision = principal.revision
    if reason := principal.login.objection(revision):
        return denied(reason)
    if (entry := revision.blocked.first(principal.client)) is not None:
        return denied(f"the client is blocked by blockedClients[{entry}]")
    policy = principal.authorizer.connection_policy()
    if policy is None:
        refusal = denied("no connection policy matches the client")
    elif policy in revision.denying:
        refusal = revision.denying[policy]
    elif durable and not policy.spec.allow_durable:
        refusal = Refusal(Outcome.DENIED, f"connection policy {policy.name} allows no durable session", policy.name)
    else:
        return None
    return None if principal.waives(CONNECT, "", refusal) else refusal


def seconds_left(principal: Principal) -> float | None:
    """For how long the client's token lets it stay, if it has one."""
    token = principal.login.token
    return token.expires - time.time() if token else None


def session_expiry(principal: Principal, wanted: int) -> int:
    """For how many of the `wanted` seconds a session may outlive its connection."""
    policy = principal.authorizer.connection_policy() if wanted and not principal.revision.audit else None
    if policy is None:
        return wanted
    if not policy.spec.allow_durable:
        return 0
    return wanted if policy.spec.max_session_expiry is None else min(wanted, int(policy.spec.max_session_expiry))
