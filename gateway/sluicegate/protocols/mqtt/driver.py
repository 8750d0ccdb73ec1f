"""MQTT, as the rest of the gateway sees it."""

from dataclasses import replace
from functools import partial

from sluicegate.dialects.base import Destination
from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.net.acceptors import Acceptor, WebSocketTerms, stream_acceptor
from sluicegate.protocols.broker_client import DriverHost
from sluicegate.protocols.driver import Operation, SessionDriver, too_large
from sluicegate.protocols.mqtt import broker_client
from sluicegate.protocols.mqtt.codec import ProtocolError
from sluicegate.protocols.mqtt.operations import envelope_of, publish_of, subscribe_of
from sluicegate.protocols.mqtt.packets import topic_name
from sluicegate.protocols.mqtt.session import MqttSession
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import Action, Space


def _has_properties(revision: Revision) -> bool:
    link = revision.spec.broker.mqtt
    return link is None or link.version == "5"


def _carried(revision: Revision, envelope: Envelope) -> Envelope:
    return envelope if _has_properties(revision) else replace(envelope, label=None, properties={})


class MqttDriver(SessionDriver):
    actions = (Action.PUBLISH, Action.SUBSCRIBE)
    follows_topics = True
    connect = staticmethod(broker_client.connect)
    unsubscribe_offline = staticmethod(broker_client.unsubscribe_offline)

    def operation(self, revision: Revision, request: Request, content: bytes) -> Operation | Refusal:
        if request.queue:
            return denied("MQTT has no queues", Cause.UNSUPPORTED)
        envelope = Envelope(content, request.content_type, request.properties, request.qos or 0, request.retain)
        envelope = _carried(revision, envelope)
        try:
            if Action(request.action) is Action.SUBSCRIBE:
                asked = subscribe_of(request.destination, [], revision.dialect.has_mqtt_shares)
                return asked if isinstance(asked, Refusal) else Operation(asked, envelope)
            publish = publish_of(request.destination, envelope)
            destination = Destination(Space.TOPIC, topic_name(publish.topic))
        except ProtocolError as error:
            return denied(error.reason, Cause.MALFORMED)
        size = len(publish.encode(_has_properties(revision)))
        return too_large(revision, size) or Operation(destination, envelope_of(publish, revision.dialect))

    def prepare(self, revision: Revision, to: Destination, envelope: Envelope, expiry: int) -> Envelope | Refusal:
        if _has_properties(revision):
            reply_property = revision.dialect.reply_property
            envelope.reply_to = [value for name, value in envelope.pairs if name == reply_property]
            return envelope
        if envelope.properties or expiry:
            return denied("the broker speaks only MQTT 3.1.1, which has no properties and no expiry", Cause.UNSUPPORTED)
        return _carried(revision, envelope)  # subscribers' filters would never see its label, so that must not count

    def delivered(self, revision: Revision, envelope: Envelope) -> Envelope:
        return replace(_carried(revision, envelope), qos=min(envelope.qos, 1))

    def acceptor(self, host: DriverHost) -> Acceptor:
        websocket = WebSocketTerms("MQTT", ("mqtt", "mqttv3.1"))
        return stream_acceptor(
            host.connections, partial(MqttSession, host, host.connections.withdrawn_wills), websocket
        )


DRIVER = MqttDriver()
