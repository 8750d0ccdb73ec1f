"""Holding one message to a decision's filters, and to a subscriber's rules. Refusals are returned unrecorded."""

from functools import lru_cache

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Envelope, Target
from sluicegate.engine.decisions import UNLABELLED, Cause, Decision, Outcome, Refusal, denied
from sluicegate.engine.revision import stage_of
from sluicegate.filters.chain import Step, Stop
from sluicegate.filters.compression import encoding_of
from sluicegate.filters.message import Coding, Message, TypeSource
from sluicegate.filters.rules import Rules
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space, Stage

_TOPICS, _LABEL, _NONE = TypeSource.TOPICS, TypeSource.LABEL, TypeSource.NONE  # reading an enum's member is slow


def message_of(decision: Decision, name: str, envelope: Envelope) -> Message:
    """The message as filters see it."""
    label, properties, content = decision.content_type or envelope.label, envelope.properties, envelope.content
    source = _TOPICS if decision.content_type else _LABEL if label else _NONE
    coding = decision.coding
    if coding and not content:
        coding = Coding(coding.schema)  # nothing is left to unpack
    if properties and content and not decision.states_encoding:
        claim = properties.get("content-encoding") or properties.get("Content-Encoding")
        if claim and (encoding := encoding_of(claim)):
            coding = Coding(coding.schema if coding else None, encoding)
    return Message(
        name,
        content,
        label or UNLABELLED,
        envelope.qos,
        envelope.retain,
        properties,
        decision.meta,
        envelope.correlation,
        source,
        coding,
    )


def screen(
    principal: Principal, decision: Decision, message: Message, exchange: str = TOPIC_EXCHANGE
) -> Message | Refusal:
    """The message as it may go on (the same object if unchanged), or why it may not. `exchange` is for the records."""
    action, refusal = decision.action, decision.denial
    if refusal is None:
        decision.hits.count += 1
        stage = stage_of(action)
        steps = steps_for(decision.steps, stage, message)
        if not steps:
            return message
        if stage is Stage.DELIVER:
            message.share()

        def audited(stop: Stop) -> None:
            target = Target.of(action, message.destination, exchange=exchange)
            principal.audit(action, target.name, _refusal(principal, decision, message, stop), target, stage)

        result = principal.enforcer.run_chain(steps, message, principal.client, audited)
        if not isinstance(result, Stop):
            if not principal.revision.audit:
                return result
            if principal.access and result.content != message.content:
                principal.access.waive(Target.of(action, message.destination), _skipped_transform(steps))
            return message
        refusal = _refusal(principal, decision, message, result)
    if not principal.revision.audit:
        return refusal
    target = Target.of(action, message.destination, exchange=exchange)
    principal.audit(action, target.name, refusal, target, stage_of(action))
    return message


def apply_rules(principal: Principal, rules: Rules, message: Message) -> Message | Refusal:
    """Run a subscriber's rules on a message that has passed `screen`. They hold in Audit mode too."""
    if withdrawn := rules.types - principal.revision.rule_types:
        return denied(f"the subscription has a rule whose type is no longer allowed: {', '.join(sorted(withdrawn))}")
    message.share()
    steps = steps_for(rules.steps, Stage.DELIVER, message)
    result = principal.enforcer.run_chain(steps, message, principal.client, None)
    if isinstance(result, Stop):
        if not result.failed:
            return _rejected_by_rule(result.step.name, result.reason)
        stays = result.is_fault and result.disposal == "Disconnect"
        return Refusal(Outcome.FAILED, result.reason, filter=result.step.name, disconnect=stays)
    return result


@lru_cache(maxsize=256)
def _rejected_by_rule(name: str, reason: str) -> Refusal:
    """A rule may reject most messages, and a Refusal costs as much to make as a selector to run."""
    return Refusal(Outcome.FILTERED, reason, filter=name, routine=True)


def steps_for(steps: tuple[Step, ...], stage: Stage, message: Message) -> tuple[Step, ...]:
    return steps if message.content else tuple(step for step in steps if step.judges_empty(stage, message.retain))


def _skipped_transform(steps: tuple[Step, ...]) -> Refusal:
    names = [step.name for step in steps if step.transforms]
    reason = f"the content would be changed by filter {' or '.join(names)}"
    return Refusal(Outcome.FORWARDED, reason, filter=names[0] if len(names) == 1 else "")


def _refusal(principal: Principal, decision: Decision, message: Message, stop: Stop) -> Refusal:
    step, revision, target = stop.step, principal.revision, None
    disposal = stop.disposal
    if disposal == "DeadLetter" and step.spec:
        space = decision.policy.space if decision.policy else Space.TOPIC
        # Reading dead letters must not make more of them.
        if (space, message.destination) not in revision.own_destinations:
            target = step.spec.dead_letter or revision.spec.dead_letter
    outcome = Outcome.FAILED if stop.failed else Outcome.FILTERED
    cause = Cause.PLUGIN_FAULT if stop.is_fault and disposal != step.on_error else None
    return Refusal(outcome, stop.reason, decision.policy_name, step.name, cause, disposal == "Disconnect", target)
