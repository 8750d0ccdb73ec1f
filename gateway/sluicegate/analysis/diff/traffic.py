"""The recorded requests whose outcome a change would alter."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sluicegate.analysis.replay import REPLY_TO_REFUSED, Replay, Verdict
from sluicegate.analysis.traffic import AccessLog, Record
from sluicegate.cache import Cache
from sluicegate.engine.decisions import Outcome
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault, InvalidInput

_MOST_REQUESTS = 200_000  # whose replay is remembered
_UNDESCRIBED = (REPLY_TO_REFUSED, "connection policy ", "other consumers would lose")
_OVER_RATE = "over the rate limit"


@dataclass(slots=True)
class TrafficChanges:
    """Each entry is a record, with the counts of its repeats added up."""

    changed: list[dict[str, Any]] = field(default_factory=list)
    undecided: list[dict[str, Any]] = field(default_factory=list)  # they meet a check that needs more than a record
    replayed: int = 0  # requests


def replay_traffic(pairs: Sequence[tuple[Revision, Revision]], log: AccessLog) -> TrafficChanges:
    """Raises InvalidInput."""
    comparisons = [_Comparison(old, new) for old, new in pairs]
    by_name = {revision.name: each for each, pair in zip(comparisons, pairs, strict=True) for revision in pair}
    by_name |= {"": comparisons[0]} if len(pairs) == 1 else {}
    by_revision = {old.id: each for each, (old, _) in zip(comparisons, pairs, strict=True)}  # tells namesakes apart
    others: Counter[str] = Counter()
    # A log of one endpoint is replayed against a lone pair whatever its name, which shows only at the log's end.
    renamed = _Comparison(*pairs[0]) if len(pairs) == 1 else None
    for record in log:
        comparison = by_revision.get(str(record.fields.get("revision"))) or by_name.get(record.endpoint)
        if comparison is None:
            others[record.endpoint] += 1
            comparison = renamed if len(others) == 1 else None
        if comparison and record.asked.action != "Disconnect":
            comparison.take(record)
    if others.total() == log.records:
        if renamed is None or len(others) > 1:
            hint = f"it has records of {', '.join(sorted(others)[:10])}"
            raise InvalidInput([Fault("the log has no record of these endpoints", hint, field=("--traffic",))])
        comparisons = [renamed]
    elif others:
        log.skipped["of other endpoints"] += others.total()
        log.records -= others.total()
    changed = [entry for each in comparisons for entry in each.changed.values()]
    undecided = [entry for each in comparisons for entry in each.undecided.values()]
    return TrafficChanges(changed, undecided, sum(each.replayed for each in comparisons))


class _Comparison:
    def __init__(self, old: Revision, new: Revision) -> None:
        self._old, self._new = Replay(old, old.groups), Replay(new, old.groups)
        self._steady: Cache[Hashable, bool] = Cache(_MOST_REQUESTS)
        self.changed: dict[Hashable, dict[str, Any]] = {}
        self.undecided: dict[Hashable, dict[str, Any]] = {}
        self.replayed = 0

    def take(self, record: Record) -> None:
        self.replayed += record.repeats
        get = record.fields.get
        key = record.who, record.asked, record.outcome, str(get("filter")), str(get("reason")), str(get("revision"))
        if entry := self.changed.get(key) or self.undecided.get(key):
            entry["count"] += record.repeats
        elif key not in self._steady:
            self._compare(key, record)

    def _compare(self, key: Hashable, record: Record) -> None:
        old, new = self._old.revision, self._new.revision
        was, now = self._old.verdict(record.who, record.asked), self._new.verdict(record.who, record.asked)
        (before, _), (after, reason) = _outcome(old, was, record), _outcome(new, now, record)
        # Audit mode waived something that the record does not describe, such as a reply-to or a durable session.
        reason_then = str(record.fields.get("reason", ""))
        is_unexplained = record.fields.get("audited") and reason_then.startswith(_UNDESCRIBED)
        is_open = before == after and was.passes and now.passes and not new.audit
        is_open = is_open and (bool(is_unexplained) or _has_other_checks(was, now))
        # A refusal that the recording revision's policies do not explain, such as a wrong password, stays one.
        has_other_cause = before == Outcome.FORWARDED != record.outcome and (
            record.fields.get("revision", old.id) == old.id or not _is_by_policy(record)
        )
        if has_other_cause or not (before != after or is_open):
            self._steady.put(key, True)
            return
        entry = record.fields | {"count": record.repeats, "before": before, "after": after}
        (self.undecided if is_open else self.changed)[key] = entry | ({"afterReason": reason} if reason else {})


def _is_by_policy(record: Record) -> bool:
    reason = str(record.fields.get("reason", "policy"))
    return record.outcome == Outcome.DENIED and ("policy" in reason or "is blocked by" in reason)


def _outcome(revision: Revision, verdict: Verdict, record: Record) -> tuple[str, str]:
    """With its reason. What a filter or rate limit did to the message, it is taken to do again."""
    if verdict.refusal and not verdict.passes:
        return verdict.refusal.outcome.value, verdict.refusal.reason
    if verdict.decision and not revision.audit:
        reason = str(record.fields.get("reason", ""))
        if verdict.decision.rate_limit and reason.startswith(_OVER_RATE):
            return Outcome.DENIED.value, reason
        for step in verdict.decision.steps:
            if step.is_missing:
                return Outcome.FAILED.value, f"filter {step.name} does not exist"
            if step.name == record.fields.get("filter") and not step.audit:
                if record.outcome != Outcome.FORWARDED:
                    return record.outcome, reason
                if not step.transforms:
                    return Outcome.FILTERED.value, reason
    return Outcome.FORWARDED.value, ""


def _has_other_checks(was: Verdict, now: Verdict) -> bool:
    """Whether a message would meet a check that the record says nothing of."""
    return any(check not in _checks(was) for check in _checks(now))


def _checks(verdict: Verdict) -> list[object]:
    decision = verdict.decision
    if decision is None or decision.policy is None:
        return []
    specs = [step.spec.model_copy(update={"mode": None}) for step in decision.steps if step.spec]
    return [check for check in (*specs, decision.policy.spec.content_types, decision.rate_limit) if check]
