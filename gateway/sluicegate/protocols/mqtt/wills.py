"""What the broker is to do once a client has gone: whether it publishes the will, and how long it keeps the session."""

from dataclasses import replace

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context, message_of, outgoing_properties
from sluicegate.protocols.mqtt.packets import Ack, Will
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.ports import Session
from sluicegate.resources.vocabulary import Action, Space


def judge_will(context: Context, will: Will) -> Will | Refusal:
    """The will as the broker may hold it."""
    route = context.guard.route(Action.PUBLISH, Space.TOPIC, will.topic)
    message = message_of(route, will.topic, will)
    passed = context.guard.screen(route, message)
    if isinstance(passed, Refusal):
        return replace(passed, reason=f"the will is refused: {passed.reason}")
    if len(passed.content) > 0xFFFF:
        return Refusal(Outcome.FAILED, "the will is refused: its filters make it longer than MQTT allows")
    properties = outgoing_properties(route, will.properties, passed.content, passed is not message)
    return replace(will, payload=passed.content, properties=properties)


def review_will(context: Context) -> None:
    """Withdraw a will that the guard no longer passes just as the broker holds it, or restore one that it does."""
    if context.will is None:
        return
    (given, held), was_withdrawn = context.will, context.will_withdrawn
    will = judge_will(context, given)
    if not isinstance(will, Refusal) and will.payload != held:
        will = Refusal(Outcome.FILTERED, "the will is refused: filters would now change it")
    context.will_withdrawn = isinstance(will, Refusal)
    if isinstance(will, Refusal) and not was_withdrawn:
        context.guard.report(Action.PUBLISH, given.topic, will)


def list_will(context: Context, session: Session, withdrawn: bool) -> None:
    """Keep the host's list of withdrawn wills true of this session."""
    if context.will and (key := context.login.broker_id):
        listed = context.host.withdrawn_wills
        if withdrawn:
            listed[key] = session
        elif listed.get(key) is session:
            del listed[key]


def part(context: Context, farewell: Ack | None) -> None:
    """Send the client's DISCONNECT; or, for one that vanished, whatever the revision in force calls for."""
    properties = farewell.properties if farewell else NO_PROPERTIES
    code = Code.SUCCESS if context.will_withdrawn else farewell.code if farewell else Code.WITH_WILL
    expiry = context.session_expiry
    if expiry and context.broker_v5:
        wanted = properties.number(Property.SESSION_EXPIRY, expiry)
        context.session_expiry = context.guard.session_expiry(wanted)
        if context.session_expiry != wanted:
            properties = properties.replace({Property.SESSION_EXPIRY: context.session_expiry})
    elif properties.number(Property.SESSION_EXPIRY, 0):
        raise ProtocolError("a session that was not durable cannot become so", Code.PROTOCOL_ERROR)
    # Otherwise the context just drops, and the broker publishes the will as it would have without a gateway.
    if farewell or context.will_withdrawn or context.session_expiry != expiry:
        context.to_broker.append(Ack(codec.DISCONNECT, 0, code, properties).encode(context.broker_v5))
