"""From a request as people write it to the client that a gateway would see."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from sluicegate.engine.login import Login, Peer, Token
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client, parse_address
from sluicegate.resources import explaining
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import Protocol


def parse_request(fields: Mapping[str, object]) -> Request:
    """A request from fields spelled as in a PolicyTest. Raises InvalidInput."""
    try:
        return Request.model_validate(fields)
    except ValidationError as error:
        problems = explaining.explain(error, Request)
        raise InvalidInput(Fault(problem.message, problem.hint, field=problem.field) for problem in problems) from None


def applicant(spec: EndpointSpec, request: Request) -> Client:
    """The client as the request describes it, at the first listener that fits."""
    fitting = [
        listener
        for listener in spec.listeners
        if request.listener in (None, listener.name) and request.protocol in (None, listener.protocol)
    ]
    if request.queue:
        fitting.sort(key=lambda listener: listener.protocol is Protocol.MQTT)
    return Client(
        request.client_id,
        request.user,
        request.groups,
        request.common_name,
        request.claims,
        parse_address(request.address) if request.address else None,
        request.protocol or (fitting[0].protocol if fitting else Protocol.MQTT),
        request.listener or (fitting[0].name if fitting else ""),
    )


def log_in(revision: Revision, asking: Client) -> tuple[Client, str]:
    """Who the revision takes an applicant with good credentials to be, and its objection to the login, if any."""
    peer = Peer(asking.protocol, asking.listener, asking.address, asking.common_name, asking.groups)
    authentication, token = revision.spec.authentication, None
    if authentication.jwt and (asking.claims or (asking.user and authentication.passwords != "Broker")):
        issuer = authentication.jwt[0]
        token = Token(issuer.issuer, issuer.audience, asking.user, (), asking.claims, float("inf"))
    login = Login(peer, asking.id, asking.user, token=token)
    client = login.client(revision)
    return replace(client, claims=asking.claims) if asking.claims else client, login.objection(revision)


def knows_users(spec: EndpointSpec) -> bool:
    return spec.authentication.passwords == "Broker" or bool(spec.authentication.jwt)


def takes_certificates(spec: EndpointSpec) -> bool:
    return any(listener.tls and listener.tls.client_certificate != "None" for listener in spec.listeners)
