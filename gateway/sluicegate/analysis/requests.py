"""From a request as people write it to the client that a gateway would see."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from sluicegate.engine.login import Login, Peer, Token
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client
from sluicegate.resources import explaining
from sluicegate.resources.endpoint import EndpointSpec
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
    """The login of an applicant with good credentials."""
    peer = Peer(asking.protocol, asking.listener, asking.address, asking.common_name, asking.groups)
    authentication, token = revision.spec.authentication, None
    if authentication.jwt and (asking.claims or (asking.user and authentication.passwords != "Broker")):
        issuer = authentication.jwt[0]
        token = Token(issuer.issuer, issuer.audience, asking.user, (), asking.claims, float("inf"))
    return Login(peer, asking.id, asking.user, token=token)


def log_in(revision: Revision, asking: Client) -> Client:
    """Who the revision takes such an applicant to be. Its claims count even where the endpoint takes no tokens."""
    client = login_of(revision, asking).client(revision)
    return replace(client, claims=asking.claims) if asking.claims else client


def knows_users(spec: EndpointSpec) -> bool:
    return spec.authentication.passwords == "Broker" or bool(spec.authentication.jwt)


def takes_certificates(spec: EndpointSpec) -> bool:
    return any(listener.tls and listener.tls.client_certificate != "None" for listener in spec.listeners)
