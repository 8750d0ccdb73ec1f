"""Client to broker: each SEND."""

import time

from sluicegate.dialects.base import Unsupported
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.publishing import TOO_LARGE, Forward, PublishRoute, Throttle
from sluicegate.engine.decisions import Cause, Outcome, Refusal, denied, failed
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.session import LONGEST_THROTTLE
from sluicegate.protocols.stomp.codec import Frame, escape, escape_all, normal, unescape
from sluicegate.protocols.stomp.context import Context
from sluicegate.protocols.stomp.operations import check_body, envelope_of
from sluicegate.resources.vocabulary import Action


class Inbound:
    def __init__(self, context: Context) -> None:
        self._context = context

    def send(self, frame: Frame, asking: Asking | None = None) -> None:
        context, publisher, written = self._context, self._context.publisher, frame.require("destination")
        if context.ending:  # it has waited for its rate limit or a filter
            return
        route = None
        try:
            if context.dialect.rewrites:
                written = escape(context.dialect.destination_of(frame.plain_headers()))
            route = publisher.routes.get(written) or publisher.route(
                written, context.dialect.resolve(unescape(written))
            )
            verdict = publisher.publish(route, envelope_of(frame, context.dialect), asking)
        except Unsupported as error:
            action, name = (
                (route.decision.action, route.destination.name) if route else (Action.SEND, unescape(written))
            )
            raise Hangup(context.principal.refuse_message(action, name, denied(str(error), Cause.MALFORMED))) from None
        if isinstance(verdict, Forward):
            self._forward(frame, route, verdict)
        elif isinstance(verdict, Refusal):
            self._refuse(frame, verdict)
        elif isinstance(verdict, Throttle):
            context.set_timer("throttle", min(verdict.seconds, LONGEST_THROTTLE), context.hold(self.send, frame))
        elif isinstance(verdict, Asking):
            context.wait(verdict.pending, context.hold(self.send, frame))
        else:
            context.wait(verdict, context.hold(self._refuse, frame))

    def _forward(self, frame: Frame, route: PublishRoute, verdict: Forward) -> None:
        context, dialect = self._context, self._context.dialect
        if verdict.content is not frame.body:
            frame = frame.with_body(verdict.content)
            if len(frame.for_broker()) > dialect.largest_frame(context.principal.revision.spec.limits.max_message_size):
                raise Hangup(context.publisher.refuse(route, TOO_LARGE))
            try:
                check_body(frame, dialect)
            except Unsupported as error:
                raise Hangup(context.publisher.refuse(route, failed(f"after the filters, {error}"))) from None
        if dialect.rewrites:
            address = escape_all(dialect.address(dialect.destination_of(frame.plain_headers())))
            frame = Frame(frame.command, {k: normal(v) for k, v in frame.headers.items()} | address, frame.body)
        if verdict.time_to_live:
            frame = Frame(frame.command, dict(frame.headers), frame.body)
            dialect.cap_expiry(frame.headers, verdict.time_to_live, time.time())
        context.to_broker.append(frame.for_broker())
        in_transaction = "transaction" in frame.headers
        context.publisher.forwarded(route, in_transaction)
        is_deferred = in_transaction and dialect.confirms_at_commit
        context.receipts.forwarded(None if is_deferred else frame.headers.get("receipt"))

    def _refuse(self, frame: Frame, refusal: Refusal) -> None:
        if refusal.disconnect or refusal.outcome is Outcome.DENIED:
            raise Hangup(refusal)
        self._context.receipts.answer(frame)
