"""Client to broker: judging each SEND."""

import time
from functools import partial

from sluicegate.dialects.stomp import Destination, Reach, Unsupported
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.protocols.stomp.codec import Frame, Hangup, unescape
from sluicegate.protocols.stomp.context import LONGEST_CACHED_DESTINATION, MOST_CACHED_DESTINATIONS, Context, message_of
from sluicegate.protocols.stomp.replies import NOT_ASKED, temporary_route
from sluicegate.resources.vocabulary import Action, Space, Stage

_LONGEST_WAIT = 1.0  # seconds before a slowed client's rate is looked at again
_MOST_UNCOMMITTED = 256  # destinations that are remembered for open transactions
_WRITING = {Space.TOPIC: Action.PUBLISH, Space.QUEUE: Action.SEND}
_READING = {Space.TOPIC: Action.SUBSCRIBE, Space.QUEUE: Action.RECEIVE}


class Sending:
    __slots__ = ("_context", "_counters", "_routes", "watched")

    def __init__(self, context: Context) -> None:
        self._context, self._counters = context, context.host.gate.records.published
        self._routes: dict[str | None, tuple[Destination, Decision]] = {}
        self.watched = context.flavor.refused_headers | context.flavor.multiplying_headers | {"reply-to"}  # headers

    def revise(self) -> None:
        context, guard = self._context, self._context.guard
        self._routes.clear()
        if len(context.uncommitted) > _MOST_UNCOMMITTED:
            raise Hangup("an open transaction has too many destinations to be judged again after a reload")
        for destination in context.uncommitted:  # or a later COMMIT would use a grant that is gone
            action = _WRITING[destination.space]
            if (denial := guard.route(action, destination.space, destination.name).denial) and not guard.revision.audit:
                raise context.refusal(action, destination.name, denial)

    def plain_route(self, written: str) -> Decision | None:
        """The route of a destination, if it is known already and has nothing to check."""
        found = self._routes.get(written)
        return found[1] if found and found[1].plain else None

    def send(self, frame: Frame) -> None:
        context, headers = self._context, frame.headers
        destination, route = self._routes.get(headers.get("destination")) or self._find_route(frame)
        if not self.watched.isdisjoint(headers):
            self._check_headers(frame, destination, route)
        if route.plain:
            route.hits.count += 1
        elif judged := self._judge(frame, destination, route):
            frame = judged
        else:
            return
        context.to_broker.append(frame.raw or frame.for_broker())
        self._counters.forwarded += 1
        receipt = headers.get("receipt")
        if "transaction" in headers:
            receipt = None if context.flavor.confirms_at_commit else receipt
            if destination.reach is Reach.NAMED and len(context.uncommitted) <= _MOST_UNCOMMITTED:
                context.uncommitted.add(destination)
        context.receipts.forwarded(receipt)

    def _judge(self, frame: Frame, destination: Destination, route: Decision) -> Frame | None:
        """The frame as it goes on, or None if it is stopped or has to wait."""
        context, guard, name = self._context, self._context.guard, destination.name
        if wait := guard.throttle(route, name):
            context.holds += 1
            context.later(min(wait, _LONGEST_WAIT), self._try_again, frame)
            return None
        message = message_of(route, name, frame)
        passed = guard.screen(route, message)
        if isinstance(passed, Refusal):
            if passed.dead_letter:
                context.holds += 1
                context.bury(frame, name, passed, Stage.PUBLISH, partial(self._buried, frame, route.action, name))
            else:
                self._stop(frame, route.action, name, passed)
            return None
        if passed is not message:
            frame = frame.with_body(passed.content)
            if len(frame.body) > context.flavor.largest_frame:
                raise self._denial(frame, route.action, name, "its filters make it larger than the broker takes")
        if route.time_to_live:
            frame = Frame(frame.command, dict(frame.headers), frame.body)
            context.flavor.cap_expiry(frame.headers, route.time_to_live, time.time())
        if guard.revision.reports_offline and route.action is Action.PUBLISH and destination.reach is Reach.NAMED:
            context.host.sessions.note_published(name)
        return frame

    def _find_route(self, frame: Frame) -> tuple[Destination, Decision]:
        context, written = self._context, frame.require("destination")
        try:
            destination = context.flavor.resolve(unescape(written))
        except Unsupported as error:
            raise self._denial(frame, Action.SEND, unescape(written), str(error)) from None
        action, revision = _WRITING[destination.space], context.guard.revision
        if destination.reach is Reach.REPLY and written not in context.replies:
            return destination, revision.denied_route(action, NOT_ASKED, None)
        if destination.reach is not Reach.NAMED:
            return destination, temporary_route(revision, action)
        found = destination, context.guard.route(action, destination.space, destination.name)
        if len(written) <= LONGEST_CACHED_DESTINATION:
            if len(self._routes) >= MOST_CACHED_DESTINATIONS:
                self._routes.clear()
            self._routes[written] = found
        return found

    def _check_headers(self, frame: Frame, destination: Destination, route: Decision) -> None:
        flavor, deny = self._context.flavor, partial(self._denial, frame, route.action, destination.name)
        limited = (route.rate_limit or route.time_to_live) and not self._context.guard.revision.audit
        for header in frame.headers:
            if header in flavor.refused_headers:
                raise deny(f"the header {header} could take the message, or its readers, elsewhere")
            if limited and header in flavor.multiplying_headers:
                raise deny(f"the header {header} would get round the limits of the policy")
        if (address := frame.headers.get("reply-to")) and (objection := self._objection_to_reply(address)):
            raise deny(f"reply-to is refused: {objection}")

    def _objection_to_reply(self, address: str) -> str:
        """Whoever replies writes there on the client's word, so it must be a place that the client may use itself."""
        context, guard = self._context, self._context.guard
        try:
            destination = context.flavor.resolve(unescape(address))
        except Unsupported as error:
            return str(error)
        if destination.reach is not Reach.NAMED:
            allowed = destination.reach is Reach.OWN or address in context.replies or guard.revision.audit
            return "" if allowed else NOT_ASKED.reason
        space, name = destination.space, destination.name
        if not isinstance(guard.grant(_WRITING[space], space, name), Refusal):
            return ""
        refusal = guard.permit(_READING[space], space, name, narrowable=False)
        return refusal.reason if refusal else ""

    def _denial(self, frame: Frame, action: Action, name: str, reason: str) -> Hangup:
        self._context.guard.refuse_message(action, name, Refusal(Outcome.DENIED, reason))
        return Hangup(reason, frame.headers.get("receipt"))

    def _stop(self, frame: Frame, action: Action, name: str, refusal: Refusal) -> None:
        self._context.guard.refuse_message(action, name, refusal)
        if refusal.disconnect or refusal.outcome is Outcome.DENIED:
            raise Hangup(refusal.reason, frame.headers.get("receipt"))
        self._context.receipts.answer(frame)

    def _buried(self, frame: Frame, action: Action, name: str, refusal: Refusal) -> None:
        self._context.holds -= 1
        self._stop(frame, action, name, refusal)

    def _try_again(self, frame: Frame) -> None:
        self._context.holds -= 1
        if not self._context.ending:
            self.send(frame)
