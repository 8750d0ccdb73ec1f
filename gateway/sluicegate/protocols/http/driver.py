"""HTTP, as the rest of the gateway sees it."""

from sluicegate.dialects.base import Destination
from sluicegate.dialects.subscriptions import has_wildcards
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.net.acceptors import Acceptor
from sluicegate.protocols.broker_client import DriverHost
from sluicegate.protocols.driver import Driver, Operation, too_large
from sluicegate.protocols.http.operations import DEFAULT_QOS, WILDCARD_TOPIC, browse_of, carrier_for, subscribe_of
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Action, Space


class HttpDriver(Driver):
    actions = (Action.PUBLISH, Action.SUBSCRIBE, Action.SEND, Action.BROWSE)

    def operation(self, revision: Revision, request: Request, content: bytes) -> Operation | Refusal:
        action, name = Action(request.action), request.destination
        destination = Destination(Space.QUEUE if request.queue else Space.TOPIC, name)
        if action not in self.actions:
            return denied("HTTP acknowledges nothing, so it cannot consume from a queue", Cause.UNSUPPORTED)
        if action is Action.PUBLISH and has_wildcards(destination.name):
            return WILDCARD_TOPIC
        driver = carrier_for(revision, action, destination.space)
        if isinstance(driver, Refusal):
            return driver
        envelope = Envelope(content, request.content_type, request.properties, pairs=list(request.properties.items()))
        if request.topic:
            envelope.qos, envelope.retain = DEFAULT_QOS if request.qos is None else request.qos, request.retain
        if action in WRITING_ACTIONS:
            prepared = too_large(revision, len(content)) or driver.prepare(revision, destination, envelope, 0)
            return prepared if isinstance(prepared, Refusal) else Operation(destination, prepared)
        asked = browse_of(revision, driver, name, ()) if request.queue else subscribe_of(name, ())
        envelope = driver.delivered(revision, envelope)
        return asked if isinstance(asked, Refusal) else Operation(asked, envelope)

    def acceptor(self, host: DriverHost) -> Acceptor:
        from sluicegate.protocols.http.server import HttpServer  # loads aiohttp, which the tools do not need

        server = HttpServer(host)
        return Acceptor(server.accept, close=server.close)


DRIVER = HttpDriver()
