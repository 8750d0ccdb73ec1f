"""From a request as people write it to the client that a gateway would see."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from sluicegate.engine.login import Login, Peer, Token
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.resources import explaining
from sluicegate.resources.authentication import Authentication, TokenIssuer
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.policy_test import Request


def parse_request(fields: Mapping[str, object]) -> Request:
    """A request from fields spelled as in a PolicyTest. Raises InvalidInput."""
    try:
        return Request.model_validate(fields)
    except ValidationError as error:
        problems = explaining.explain(error, Request)
        raise InvalidInput(Fault(problem.message, problem.hint, field=problem.field) for problem in problems) from None


def login_of(revision: Revision, asking: Client) -> Login:
    """The login of an applicant with good credentials. A token's user and groups may come with their prefixes."""
    groups, token = asking.groups, None
    if issuer := _issuer_of(revision.spec.authentication, asking):
        user, held = asking.user.removeprefix(issuer.user_prefix or ""), tuple[str, ...]()
        if not asking.common_name and (issuer.groups_prefix or issuer.groups_trim_prefix):
            groups, held = (), tuple(group.removeprefix(issuer.groups_prefix) for group in asking.groups)
        token = Token(issuer.issuer, issuer.accepted_audiences[0], user, held, asking.claims, float("inf"))
    address, origin = asking.address, asking.foreign_origin
    peer = Peer(asking.protocol, asking.listener, address, asking.common_name, groups, origin=origin)
    peer = replace(peer, fingerprint=asking.fingerprint, alt_names=asking.alt_names)
    return Login(peer, asking.id, asking.user, token=token, virtual_host=asking.virtual_host, typed_name=asking.user)


def _issuer_of(authentication: Authentication, asking: Client) -> TokenIssuer | None:
    """Whose token the applicant holds, if it holds one."""
    if named := authentication.issuer_named(asking.claims.get("iss")):
        return named
    fitting = (each for each in authentication.jwt if asking.user.startswith(each.user_prefix or ""))
    issuer = max(fitting, key=lambda each: len(each.user_prefix or ""), default=None)
    if asking.claims or (asking.user and authentication.passwords != "Broker"):
        return issuer or next(iter(authentication.jwt), None)
    return issuer if issuer and issuer.user_prefix else None


def log_in(revision: Revision, asking: Client) -> Client:
    """Who the revision takes such an applicant to be. Its claims count even where the endpoint takes no tokens."""
    client = login_of(revision, asking).client(revision)
    return replace(client, claims=asking.claims) if asking.claims else client
