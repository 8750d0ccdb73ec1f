"""Putting recorded requests to a revision again. A record holds no content, so no filter is run."""

from collections.abc import Mapping
from typing import NamedTuple

from sluicegate.analysis.tracing import Trace, trace_request
from sluicegate.analysis.traffic import Asked, Identity
from sluicegate.cache import Cache
from sluicegate.dialects.subscriptions import FilterSyntaxError, Subject
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.operations import Subscribe, parse_subscribe
from sluicegate.engine.decisions import Decision, Refusal, denied
from sluicegate.engine.revision import Revision
from sluicegate.resources.vocabulary import MANAGING_ACTIONS, Action, Space

REPLY_TO_REFUSED = "reply-to is refused"  # how the reason begins; a record does not hold the address

_MOST_CLIENTS = 20_000


class Verdict(NamedTuple):
    refusal: Refusal | None  # by the policies, whether or not Audit mode waives it
    passes: bool
    decision: Decision | None = None  # for a message


def subscription_of(asked: Asked) -> Subscribe | Refusal | None:
    """What a record asks to subscribe to, consume or browse, or None if it asks for something else."""
    if (
        asked.is_message
        or asked.space in (None, Space.SUBSCRIPTION)
        or asked.action not in ("Subscribe", "Receive", "Browse")
    ):
        return None
    if asked.space is Space.QUEUE:
        return Subscribe(asked.name, Subject(asked.name, space=Space.QUEUE, browses=asked.action == "Browse"))
    try:
        return parse_subscribe(asked.name)
    except FilterSyntaxError as error:
        return denied(str(error))


class Replay:
    def __init__(self, revision: Revision, given_groups: Mapping[str, tuple[str, ...]] | None = None) -> None:
        """`given_groups` are those that the recording endpoint gave each user, which this one may not."""
        self.revision, self._given_groups = revision, given_groups or {}
        self._logins: Cache[Identity, tuple[Trace, Refusal | None]] = Cache(_MOST_CLIENTS)

    def login(self, who: Identity) -> tuple[Trace, Refusal | None]:
        """The client's login, and why it is refused or would be but for Audit mode."""
        if known := self._logins.get(who):
            return known
        given = self._given_groups
        listed = {*given.get(who.user, ()), *given.get(f"{who.virtual_host}:{who.user}", ())}
        own = who._replace(groups=tuple(group for group in who.groups if group not in listed))
        trace = trace_request(self.revision, own.connecting(), by_protocol=False)
        return self._logins.put(who, (trace, trace.refusal or next(iter(trace.recorder.waived), None)))

    def verdict(self, who: Identity, asked: Asked) -> Verdict:
        trace, unadmitted = self.login(who)
        if not trace.admitted or asked.space is None:
            return Verdict(unadmitted, trace.admitted)
        principal, action, audit = trace.principal, Action(asked.action), self.revision.audit
        if (subscription := subscription_of(asked)) is None:
            if action in MANAGING_ACTIONS or asked.space is Space.SUBSCRIPTION:
                found = principal.authorizer.grant(action, asked.space, asked.name)
                return Verdict(found, audit) if isinstance(found, Refusal) else Verdict(unadmitted, True)
            decision = principal.authorizer.decide(action, asked.space, asked.name)
            return Verdict(unadmitted or decision.denial, audit or not decision.denial, decision)
        if isinstance(subscription, Refusal):
            return Verdict(subscription, False)
        trace.recorder.waived.clear()
        judged = subscribing.subscribe(principal, subscription, asked.name)
        if isinstance(judged, Refusal):
            return Verdict(judged, False)
        return Verdict(unadmitted or next(iter(trace.recorder.waived), None), True)
