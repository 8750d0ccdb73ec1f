"""From credentials to an admitted client or a refusal, and again after each reload."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.pending import Pending, Services
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.engine.login import Credentials, Login, Peer, Token
from sluicegate.engine.revision import Revision
from sluicegate.resources.virtual_hosts import read_user_name

TOO_MANY_CLIENTS = failed("the gateway has as many clients as limits.maxConnections allows", Cause.OVER_QUOTA)
TOKEN_EXPIRED = denied("the token has expired", Cause.TOKEN_EXPIRED)


def authenticate(principal: Principal, offered: Credentials) -> Credentials | Pending[Credentials | Refusal]:
    """Identify the client by what it offers, and return what the broker is to be shown. A refusal is recorded."""
    unproven, spec = principal.login, principal.enforcer.revision.spec
    peer, authentication, typed = unproven.peer, spec.authentication, offered.name or ""
    host = read_user_name(spec.broker, typed, peer.protocol)[0] or unproven.virtual_host
    # A name that nobody checked at login must not become an identity when a later revision trusts the broker.
    name = offered.name if authentication.passwords == "Broker" else None
    password = offered.password
    by_password = replace(unproven, name=name or "", has_password=bool(password), virtual_host=host, typed_name=typed)
    if not password or not authentication.jwt:
        principal.identify(by_password)
        return offered

    def conclude(services: Services, token: Token | Refusal | None) -> Credentials | Refusal:
        shown: Credentials | Refusal
        if token is None:
            objection = Login(Peer(peer.protocol), has_password=True).objection(principal.enforcer.revision)
            shown = denied(objection) if objection else offered
        else:
            shown = token if isinstance(token, Refusal) else services.own_login()
        if isinstance(shown, Refusal):
            cause = Cause.BAD_CREDENTIALS if shown.outcome is Outcome.DENIED else Cause.UNAVAILABLE
            return principal.refuse(CONNECT, "", replace(shown, cause=cause))
        principal.identify(
            replace(unproven, token=token, typed_name=typed) if isinstance(token, Token) else by_password
        )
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
    if (refusal := objection(principal, durable)) is None:
        return None
    principal.refuse(CONNECT, "", refusal)
    return replace(refusal, reason=refusal.told) if refusal.told else refusal


def admit_before_virtual_host(principal: Principal) -> Refusal | None:
    """`admit`, as far as that can be known of a client that has yet to name its virtual host."""
    if not _admits_by_virtual_host(principal.enforcer.revision):
        return admit(principal)
    reason = principal.login.objection(principal.enforcer.revision)
    return principal.refuse(CONNECT, "", denied(reason)) if reason else None


@lru_cache(1)
def _admits_by_virtual_host(revision: Revision) -> bool:
    """Whether a client's virtual host can decide that it may connect. A user's name may hold one too."""
    criteria = [block.clients.spec for block in revision.blocked]
    criteria += (policy.spec.clients for policy in revision.connection_policies)
    users = [*revision.groups, *(user for each in criteria for user in each.user_ids or ())]
    return any(each.virtual_hosts for each in criteria) or any(":" in user for user in users)


def objection(principal: Principal, durable: bool = False, to_will: bool = False) -> Refusal | None:
    """Why the client may not be connected; or with `to_will`, why its will may not be published as it goes."""
    revision = principal.revision
    if reason := principal.login.objection(revision):
        return denied(reason)
    for client in (principal.client, *principal.login.presented(revision)) if revision.blocked else ():
        for block in revision.blocked.matching(client):
            if not (to_will and block.fires_will):
                return block.refusal
    policy = principal.authorizer.connection_policy()
    if policy is None:
        refusal = denied("no connection policy matches the client" + _of_origin(principal))
    elif policy in revision.denying:
        refusal = revision.denying[policy]
    elif durable and not policy.spec.allow_durable:
        refusal = Refusal(Outcome.DENIED, f"connection policy {policy.name} allows no durable session", policy.name)
    else:
        return None
    return None if principal.waives(CONNECT, "", refusal) else refusal


def _of_origin(principal: Principal) -> str:
    if origin := principal.client.foreign_origin:
        return f", whose address and certificate do not count unless the listener's origins list {origin}"
    return ""


def own_login_refused(revision: Revision) -> str:
    """For the log alone. Clients are only told that the broker is unavailable."""
    secret = revision.spec.broker.credentials_secret_name
    mend = f"check Secret {secret!r}, which broker.credentialsSecretName names" if secret else ""
    return f"the broker refused the gateway's own login; {mend or 'give it one with broker.credentialsSecretName'}"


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
