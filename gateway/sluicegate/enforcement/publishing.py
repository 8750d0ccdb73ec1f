"""From a client's message to one of: forward it, refuse it, slow its sender down, or wait for an answer."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from sluicegate.cache import Cache
from sluicegate.dialects.base import Destination, Reach, Unsupported
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.client_log import RouteLog
from sluicegate.enforcement.dead_letters import dispose
from sluicegate.enforcement.declaring import check_settings
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import message_of, screen
from sluicegate.enforcement.operations import Envelope, Target
from sluicegate.enforcement.pending import Pending
from sluicegate.enforcement.quick_path import QuickPath, has_quick_path
from sluicegate.engine.decisions import Cause, Decision, Hits, Outcome, Refusal, denied, failed
from sluicegate.resources.vocabulary import READING, TOPIC_EXCHANGE, WRITING, Action, Space

ROUTE_BYTES = 512  # charged for each cached route, beside its name
ROUTE_CACHE_BYTES = 256 * 2**10  # for each direction of a connection
MOST_REPLY_ADDRESSES = 10_000  # past it, the one that was delivered longest ago is forgotten
_LONGEST_REPLY_ADDRESS = 512
_MOST_UNCOMMITTED = 256  # destinations that are remembered for open transactions

TOO_LARGE = replace(failed("the message is larger than the broker takes", Cause.TOO_LARGE), disconnect=True)
_LOST = replace(failed("the broker could not be reached"), routine=True)  # the protocol logs why
_NOT_ASKED = denied("no message with this temporary reply-to was delivered on this connection")


@dataclass(frozen=True, slots=True)
class PublishRoute:
    """A destination, and the decision on it."""

    destination: Destination
    decision: Decision
    fast_path: Hits | None  # set if its messages may be forwarded unread, each adding one to this count
    log: RouteLog | None = None
    quick_path: QuickPath | None = None

    @property
    def target(self) -> Target:
        to = self.destination
        return Target.of(self.decision.action, to.name, to.reach, to.exchange)


@dataclass(slots=True)
class Forward:
    """The message may go on, and `Publisher.forwarded` is to be called once it has."""

    content: bytes  # the envelope's own object, unless a filter has replaced it
    time_to_live: int  # seconds to which its expiry must be lowered; 0 for no cap


@dataclass(frozen=True, slots=True)
class Throttle:
    """The message is over its rate. Offer it again in `seconds`, or else pass `refusal` to `Publisher.refuse`."""

    seconds: float
    refusal: Refusal


def _weigh(_key: Hashable, route: PublishRoute) -> int:
    return len(route.destination.name) + len(route.destination.exchange) + ROUTE_BYTES


class Publisher:
    """Judges all that one connection sends. The refusals that it returns have been recorded."""

    def __init__(self, principal: Principal) -> None:
        self._principal = principal
        self.routes: Cache[Hashable, PublishRoute] = Cache(ROUTE_CACHE_BYTES, _weigh)  # by the protocol's spelling
        self._reply_addresses: Cache[str, None] | None = None
        self._uncommitted: set[Destination] | None = None

    def route(self, key: Hashable, destination: Destination) -> PublishRoute:
        """Decide on a destination. A named one is then in `routes`, under `key`, until the next revision."""
        revision, space = self._principal.revision, destination.space
        if destination.reach is not Reach.NAMED:
            action, usable = WRITING[space], self._may_use_temporary(destination)
            decision = revision.temporary(action) if usable else revision.denial(action, _NOT_ASKED)
            return PublishRoute(destination, decision, None)
        decision = self._principal.authorizer.decide(
            WRITING[space], space, destination.name, None, destination.exchange
        )
        if (name := revision.canonical(space, destination.name)) != destination.name:
            destination = replace(destination, name=name)
        is_reported = revision.reports_offline and space is Space.TOPIC and name in revision.reported_topics
        is_quick = has_quick_path(self._principal, decision)
        hits: Hits | None = decision.hits if (decision.fast_path or is_quick) and not is_reported else None
        log = None
        if access := self._principal.access:
            log = access.route(PublishRoute(destination, decision, None).target, decision)
            hits = hits and access.tally(log, decision)
        quick = QuickPath(self._principal.client, decision, name, hits) if hits and is_quick else None
        return self.routes.put(key, PublishRoute(destination, decision, None if quick else hits, log, quick))

    def publish(
        self, route: PublishRoute, envelope: Envelope, asking: Asking | None = None
    ) -> Forward | Throttle | Refusal | Asking | Pending[Refusal]:
        """`asking` is the verdict that this message got last, once it has been answered."""
        principal, decision, name = self._principal, route.decision, route.destination.name
        if asking:
            asking.resume_log(principal)
        elif principal.access:
            principal.access.begin(decision.action, envelope.properties)
        if not (asking and principal.revision.audit):  # or what was waived would be recorded twice
            if (envelope.reply_to or envelope.scheduled_by) and (refusal := self._check_properties(route, envelope)):
                return self.refuse(route, refusal)
            if envelope.settings and not decision.denial and (refusal := check_settings(principal, envelope.settings)):
                return self.refuse(route, refusal)
        if decision.rate_limit and decision.policy and not asking:
            policy = decision.policy.name
            if seconds := principal.enforcer.rates.take(policy, decision.rate_limit, principal.client):
                reason = f"over the rate limit of policy {policy}"
                refusal = Refusal(Outcome.DENIED, reason, policy, cause=Cause.OVER_QUOTA)
                if not principal.waives(decision.action, name, refusal, route.target):
                    return Throttle(seconds, refusal)
        if decision.waits:
            asking = Asking.about(principal, decision, name, envelope, asking)
            if asking.must_wait(principal, decision):
                return asking
            message = asking.message
        else:
            message = message_of(decision, name, envelope)
        passed = screen(principal, decision, message, route.destination.exchange)
        if isinstance(passed, Refusal):
            return dispose(principal, route.target, envelope, passed)
        return Forward(passed.content, decision.time_to_live)

    def judge_will(self, topic: str, envelope: Envelope, asking: Asking | None = None) -> Forward | Refusal | Asking:
        """A will is no message yet. A refusal is not recorded."""
        route = self.route(None, Destination(Space.TOPIC, topic))
        access, waiver_of_login = self._principal.access, None
        if access:
            waiver_of_login, access.waiver = access.waiver, None
        verdict = self.judge_stored(route, envelope, asking)
        if access:
            access.will_passed(route.destination.name, route.decision)  # a refused one has no login to be recorded with
            access.waiver = waiver_of_login
        return verdict

    def judge_stored(
        self, route: PublishRoute, envelope: Envelope, asking: Asking | None = None
    ) -> Forward | Refusal | Asking:
        """For a will or a replay, which meets no rate limit and makes no dead letter. A refusal is not recorded."""
        principal, decision = self._principal, route.decision
        asking = Asking.about(principal, decision, route.destination.name, envelope, asking)
        if decision.waits and asking.must_wait(principal, decision):
            return asking
        passed = self._check_properties(route, envelope) or screen(principal, decision, asking.message)
        return passed if isinstance(passed, Refusal) else Forward(passed.content, decision.time_to_live)

    def forwarded(self, route: PublishRoute, in_transaction: bool = False) -> None:
        """The message has been handed to the broker. It stays forwarded, whatever the broker makes of it."""
        principal, destination = self._principal, route.destination
        principal.enforcer.records.published.forwarded += 1
        principal.history.published.forwarded += 1
        if access := principal.access:
            access.add(access.passed(route.log or access.route(route.target, route.decision)))
        if (in_transaction or principal.revision.reports_offline) and destination.reach is Reach.NAMED:
            if (
                principal.revision.reports_offline
                and destination.space is Space.TOPIC
                and destination.exchange == TOPIC_EXCHANGE
            ):
                principal.enforcer.note_published(destination.name)
            if in_transaction and len(uncommitted := self._uncommitted or set()) <= _MOST_UNCOMMITTED:
                self._uncommitted = uncommitted
                uncommitted.add(destination)

    def lost(self, route: PublishRoute) -> None:
        """The message passed, but the broker could not be reached with it."""
        self.refuse(route, _LOST)

    def refuse(self, route: PublishRoute, refusal: Refusal) -> Refusal:
        return self._principal.refuse_message(route.decision.action, route.destination.name, refusal, route.target)

    def end_transactions(self) -> None:
        self._uncommitted = None

    def allow_reply(self, address: str) -> None:
        """A message with this reply-to has been delivered on the connection."""
        if self._reply_addresses is None:
            self._reply_addresses = Cache(MOST_REPLY_ADDRESSES)
        if len(address) <= _LONGEST_REPLY_ADDRESS:
            self._reply_addresses.put(address, None)

    def may_reply_to(self, address: str) -> bool:
        return address in (self._reply_addresses or ())

    def revise(self) -> Refusal | None:
        """Follow the principal to a new revision. Refuses the connection if a commit would use a grant that is gone."""
        principal, uncommitted = self._principal, self._uncommitted or ()
        self.routes.clear()
        if len(uncommitted) > _MOST_UNCOMMITTED:
            reason = "an open transaction has too many destinations to be judged again after a reload"
            return principal.refuse(Action.SEND, "", failed(reason))
        for destination in () if principal.revision.audit else uncommitted:
            decision = self.route(None, destination).decision
            if decision.denial:
                return principal.refuse(decision.action, destination.name, decision.denial)
        return None

    def _may_use_temporary(self, destination: Destination) -> bool:
        return destination.reach is Reach.OWN or self.may_reply_to(destination.name)

    def _check_properties(self, route: PublishRoute, envelope: Envelope) -> Refusal | None:
        principal, decision = self._principal, route.decision
        if envelope.scheduled_by and (decision.rate_limit or decision.time_to_live) and not principal.revision.audit:
            return denied(f"the header {envelope.scheduled_by} would get round the limits of the policy")
        for address in envelope.reply_to:
            try:
                to = principal.revision.dialect.resolve(address) if isinstance(address, str) else address
                objection = self.objection_to_reply(to)
            except Unsupported as error:
                return denied(f"reply-to is refused: {error}")
            refusal = objection and denied(f"reply-to is refused: {objection.reason}")
            if refusal and not principal.waives(decision.action, route.destination.name, refusal, route.target):
                return refusal
        return None

    def objection_to_reply(self, destination: Destination) -> Refusal | None:
        """Whoever replies writes there on the client's word, so it must be a place that the client may use itself."""
        if destination.reach is not Reach.NAMED:
            return None if self._may_use_temporary(destination) else _NOT_ASKED
        space, grant = destination.space, self._principal.authorizer.grant
        found = grant(WRITING[space], space, destination.name, destination.exchange)
        found = (
            grant(READING[space], space, destination.name, destination.exchange)
            if isinstance(found, Refusal)
            else found
        )
        return found if isinstance(found, Refusal) else None
