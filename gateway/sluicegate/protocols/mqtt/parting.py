"""What the broker is to do once a client has gone: whether it publishes the will, and how long it keeps the session."""

from dataclasses import replace

from sluicegate.guard.routes import Outcome, Refusal
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.link import Link, message_of, outgoing_properties
from sluicegate.protocols.mqtt.packets import Ack, Will
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.ports import Session
from sluicegate.resources.vocabulary import Action, Space


def judge_will(link: Link, will: Will) -> Will | Refusal:
    """The will as the broker may hold it."""
    route = link.guard.route(Action.PUBLISH, Space.TOPIC, will.topic)
    message = message_of(route, will.topic, will)
    passed = link.guard.screen(route, message)
    if isinstance(passed, Refusal):
        return replace(passed, reason=f"the will is refused: {passed.reason}")
    if len(passed.content) > 0xFFFF:
        return Refusal(Outcome.FAILED, "the will is refused: its filters make it longer than MQTT allows")
    properties = outgoing_properties(route, will.properties, passed.content, passed is not message)
    return replace(will, payload=passed.content, properties=properties)


def review_will(link: Link) -> None:
    """Withdraw a will that the guard no longer passes just as the broker holds it, or restore one that it does."""
    if link.will is None:
        return
    (given, held), was_withdrawn = link.will, link.will_withdrawn
    will = judge_will(link, given)
    if not isinstance(will, Refusal) and will.payload != held:
        will = Refusal(Outcome.FILTERED, "the will is refused: filters would now change it")
    link.will_withdrawn = isinstance(will, Refusal)
    if isinstance(will, Refusal) and not was_withdrawn:
        link.guard.report(Action.PUBLISH, given.topic, will)


def list_will(link: Link, session: Session, withdrawn: bool) -> None:
    """Keep the host's list of withdrawn wills true of this session."""
    if link.will and (key := link.login.broker_id):
        listed = link.host.withdrawn_wills
        if withdrawn:
            listed[key] = session
        elif listed.get(key) is session:
            del listed[key]


def part(link: Link, farewell: Ack | None) -> None:
    """Send the client's DISCONNECT; or, for one that vanished, whatever the revision in force calls for."""
    properties = farewell.properties if farewell else NO_PROPERTIES
    code = Code.SUCCESS if link.will_withdrawn else farewell.code if farewell else Code.WITH_WILL
    expiry = link.session_expiry
    if expiry and link.broker_v5:
        wanted = properties.number(Property.SESSION_EXPIRY, expiry)
        link.session_expiry = link.guard.session_expiry(wanted)
        if link.session_expiry != wanted:
            properties = properties.replace({Property.SESSION_EXPIRY: link.session_expiry})
    elif properties.number(Property.SESSION_EXPIRY, 0):
        raise ProtocolError("a session that was not durable cannot become so", Code.PROTOCOL_ERROR)
    # Otherwise the link just drops, and the broker publishes the will as it would have without a gateway.
    if farewell or link.will_withdrawn or link.session_expiry != expiry:
        link.to_broker.append(Ack(codec.DISCONNECT, 0, code, properties).encode(link.broker_v5))
