"""What the broker is to do once a client has gone: whether it publishes the will, and how long it keeps the session."""

from collections.abc import Callable
from dataclasses import replace

from sluicegate.enforcement import admission
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.enforcer import Principal
from sluicegate.engine.decisions import Outcome, Refusal, failed
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.codec import Code, ProtocolError
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.operations import envelope_of, outgoing_properties
from sluicegate.protocols.mqtt.packets import Ack, Will
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.resources.vocabulary import Action


class Wills:
    """One connection's will."""

    def __init__(self, context: Context, listed: WithdrawnWills) -> None:
        self._context, self._listed = context, listed
        self.given: Will | None = None  # as the client gave it
        self.held: Will | None = None  # as the broker holds it
        self.withdrawn = False
        self._asking: Asking | None = None  # kept, so that a reload does not ask a service about every client at once
        self._is_under_review = False  # and withdrawn, until a filter has answered

    def judge(self) -> Will | Refusal | Asking | None:
        """The will as the broker may hold it. After an `Asking` has been answered, call this again."""
        context, will = self._context, self.given
        if will is None:
            return None
        envelope = envelope_of(will, context.principal.revision.dialect)
        passed = context.publisher.judge_will(will.topic, envelope, self._asking)
        if isinstance(passed, Asking):
            self._asking = passed
            return passed
        if not isinstance(passed, Refusal) and len(passed.content) > 0xFFFF:
            passed = failed("its filters make it longer than MQTT allows")
        if isinstance(passed, Refusal):
            self._asking = None
            return replace(passed, reason=f"the will is refused: {passed.reason}")
        changed = None if passed.content is will.payload else passed.content
        properties = outgoing_properties(will.properties, changed, passed.time_to_live)
        return replace(will, payload=passed.content, properties=properties)

    def review(self, was_withdrawn: bool | None = None) -> None:
        """Withdraw a will that no longer passes just as the broker holds it, or restore one that does."""
        if self.held is None or self._is_under_review:
            return
        will, was_withdrawn = self.judge(), self.withdrawn if was_withdrawn is None else was_withdrawn
        if isinstance(will, Asking):
            self._is_under_review = self.withdrawn = True
            self.set_listed(True)
            self._context.wait(will.pending, self._review_again, was_withdrawn)
            return
        if isinstance(will, Will) and will.payload != self.held.payload:
            will = Refusal(Outcome.FILTERED, "the will is refused: filters would now change it")
        self.withdrawn = isinstance(will, Refusal)
        if isinstance(will, Refusal) and not was_withdrawn:
            self._context.principal.refuse(Action.PUBLISH, self.held.topic, will)
        self.set_listed(self.withdrawn)

    def _review_again(self, was_withdrawn: bool, _: Asking) -> None:
        self._is_under_review = False
        self.review(was_withdrawn)

    def review_at_end(self) -> None:
        """A reload ends the connection. That fires the will, unless the client could not come back by any listener."""
        principal = self._context.principal
        login = replace(principal.login, peer=replace(principal.login.peer, ingress=None))
        if self.held and admission.objection(Principal(principal.enforcer, login), to_will=True):
            self.withdrawn = True
        else:
            self.review()

    def review_at_shutdown(self) -> None:
        if self.held and self._context.host.enforcer.revision.withdraws_at_shutdown(self.held.topic):
            self.withdrawn = True

    def set_listed(self, listed: bool) -> None:
        self._listed.set_listed(self._context.principal.login.broker_id, self._context.session, listed)

    def end_predecessor(self, then: Callable[[], None]) -> None:
        """The broker would publish the will of the connection that this one takes over, so that one leaves first."""
        if self._listed.end(self._context.principal.login.broker_id, self._context.then(then)):
            then()

    def disconnect(self, request: Ack | None) -> None:
        """Send the client's DISCONNECT; or, for one that vanished, whatever the revision in force calls for."""
        context = self._context
        properties = request.properties if request else NO_PROPERTIES
        code = Code.SUCCESS if self.withdrawn else request.code if request else Code.WITH_WILL
        expiry = context.session_expiry
        if expiry and context.broker_v5:
            wanted = properties.number(Property.SESSION_EXPIRY, expiry)
            context.session_expiry = admission.session_expiry(context.principal, wanted)
            if context.session_expiry != wanted:
                properties = properties.replace({Property.SESSION_EXPIRY: context.session_expiry})
        elif properties.number(Property.SESSION_EXPIRY, 0):
            raise ProtocolError("a session that was not durable cannot become so", Code.PROTOCOL_ERROR)
        # Otherwise the connection just drops, and the broker publishes the will as it would have without a gateway.
        if request or self.withdrawn or context.session_expiry != expiry:
            context.to_broker.append(Ack(codec.DISCONNECT, 0, code, properties).encode(context.broker_v5))
