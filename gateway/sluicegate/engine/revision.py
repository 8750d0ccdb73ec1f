"""One endpoint's configuration, compiled. It never changes: a reload makes a new one."""

import copy
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING

from sluicegate.cache import Cache
from sluicegate.dialects import DIALECTS
from sluicegate.engine.blocks import Blocks
from sluicegate.engine.bundle import Bundle
from sluicegate.engine.decisions import Buffer, Decision, Hits, Outcome, Refusal
from sluicegate.engine.identity_rules import for_anyone_meant
from sluicegate.engine.schemas import Schemas
from sluicegate.filters.chain import (
    FilterCaller,
    Step,
    call_here,
    compile_filter,
    content_types_step,
    in_policy,
    missing_step,
)
from sluicegate.filters.errors import Unavailable
from sluicegate.filters.message import Coding
from sluicegate.policy.criteria import Criteria
from sluicegate.policy.index import Index
from sluicegate.policy.parts import Part
from sluicegate.policy.patterns import Pattern, Syntax
from sluicegate.policy.policies import ConnectionPolicy, MessagingPolicy
from sluicegate.policy.reported import ReportedTopics
from sluicegate.policy.walk import ClientList, PolicyList
from sluicegate.resources.endpoint import TopicEntry
from sluicegate.resources.manifests import Resource, is_attached
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.vocabulary import ACTIONS, MANAGING_ACTIONS, WRITING_ACTIONS, Action, Mode, Space, Stage

if TYPE_CHECKING:
    from sluicegate.filters.topic_query import TopicDocument

_MOST_DECISIONS = 65_536


def stage_of(action: Action) -> Stage:
    return Stage.PUBLISH if action in WRITING_ACTIONS else Stage.DELIVER


def stages_of(policy: MessagingPolicy) -> set[Stage]:
    return {stage_of(action) for action in policy.spec.actions if action not in MANAGING_ACTIONS}


class Revision:
    def __init__(self, bundle: Bundle, previous: "Revision | None" = None, call: FilterCaller = call_here) -> None:
        self.bundle, self.id = bundle, bundle.revision
        self.name, self.spec = bundle.endpoint.name, bundle.endpoint.spec
        self.audit = self.spec.mode is Mode.AUDIT
        self.dialect = DIALECTS[self.spec.broker.flavor]
        self.revoked: Mapping[str, frozenset[str]] = {}  # serials by Secret, which only a running gateway reads
        self.rule_types = frozenset(self.spec.subscriber_filter_types)

        self.blocked = Blocks(bundle)
        self.connection_policies = [ConnectionPolicy(found.name, found.spec) for found in bundle.connection_policies]
        self.admitted = ClientList([policy.clients for policy in self.connection_policies])
        outers = {each.name: Criteria(each.clients) for each in self.spec.delegations if each.clients}
        # One for each pattern, with the resource that it is from.
        self.sourced_policies = [
            (found, policy)
            for found in bundle.messaging_policies
            for policy in self._policy(found, outers).for_each_pattern(self.dialect)
        ]
        self.policies = [policy for _, policy in self.sourced_policies]
        # These policies keep their places in the walk, and deny what they match.
        self.denying: dict[ConnectionPolicy | MessagingPolicy, Refusal] = {}
        listed = (*bundle.connection_policies, *(found for found, _ in self.sourced_policies))
        compiled_policies: list[ConnectionPolicy | MessagingPolicy] = [*self.connection_policies, *self.policies]
        for resource, each in zip(listed, compiled_policies, strict=True):
            if reason := bundle.denial(resource):
                self.denying[each] = Refusal(Outcome.DENIED, reason, each.name)
        granting = [policy for policy in self.policies if policy not in self.denying]
        self.lists = {
            (space, action): PolicyList([p for p in self.policies if p.space is space and action in p.spec.actions])
            for space, actions in ACTIONS.items()
            for action in actions
        }
        self.buffering = ClientList(list(dict.fromkeys(each.clients for each in granting if each.spec.max_messages)))
        self.reports_offline = any(policy.spec.disconnected_client_notification for policy in granting)
        self.reported_topics = ReportedTopics(granting)

        schemas = Schemas(each for each in bundle.schemas if str(each) not in bundle.invalid)
        stating = [(policy.name, policy.spec.message_schema) for policy in granting]
        stating += (("", entry.message_schema) for entry in self.spec.topics)
        self._codecs = {(owner, named): schemas.codec(owner, named) for owner, named in set(stating) if named}
        self._lacking: dict[str, str] = {}  # why a filter that exists cannot run
        self.filters: dict[str, Step] = {}
        for found in bundle.filters:
            if str(found) in bundle.invalid:
                continue  # as if it did not exist
            try:
                shared = schemas.for_filter(found)
            except Unavailable as error:
                self._lacking[found.name] = str(error)
                continue
            step = previous.filters.get(found.name) if previous else None
            self.filters[found.name] = compiled = (
                step
                if step and (step.spec, step.schemas) == (found.spec, shared)
                else call(partial(compile_filter, found.name, found.spec, is_attached(found.name), shared))
            )
            compiled.stats = step.stats if step else compiled.stats
        earlier_hits = previous.hits if previous else {}
        self.hits: dict[str, Hits] = {policy.name: earlier_hits.get(policy.name) or Hits() for policy in self.policies}

        self.groups: dict[str, tuple[str, ...]] = {}  # of each user
        for group, users in self.spec.authentication.groups.items():
            for user in users:
                self.groups[user] = (*self.groups.get(user, ()), group)

        alias = self.dialect.separator_alias
        self.topic_patterns = [Pattern(entry.topic, Syntax.FIXED_TOPIC, alias) for entry in self.spec.topics]
        self._topic_index = Index([(pattern, None) for pattern in self.topic_patterns])
        self._excepted_wills = [Pattern(text, Syntax.FIXED_TOPIC, alias) for text in self.spec.shutdown.excepted]

        self.own_destinations = bundle.own_destinations()
        self._decisions: Cache[object, Decision] = Cache(_MOST_DECISIONS)

    def _policy(self, found: Resource[MessagingPolicySpec], outers: Mapping[str, Criteria]) -> MessagingPolicy:
        bundle, key = self.bundle, str(found)
        spec = for_anyone_meant(self.spec, found.spec) if key in bundle.invalid else found.spec
        if not (delegation := bundle.delegation_of(found)):
            return MessagingPolicy(found.name, spec, self.dialect)
        if delegation.filters:
            spec = spec.model_copy(update={"filters": (*delegation.filters, *spec.filters)})
        part = Part(delegation, found.namespace, self.dialect) if bundle.denial(found) else None
        return MessagingPolicy(found.name, spec, self.dialect, outers.get(delegation.name), part)

    def uncounted(self) -> "Revision":
        """A twin for questions that are not traffic, and so must not add to the hit counts."""
        twin = copy.copy(self)
        twin.hits, twin._decisions = defaultdict(Hits), Cache(_MOST_DECISIONS)
        return twin

    def canonical(self, space: Space, name: str) -> str:
        return self.dialect.topic(name) if space is Space.TOPIC else name

    def topic_entry(self, topic: str) -> int | None:
        """The position of the first `topics` entry that matches."""
        if not self.topic_patterns:
            return None
        for position in self._topic_index.candidates(topic, self._topic_index.for_client()):
            pattern = self.topic_patterns[position]
            if pattern.matches(topic) and (not topic.startswith("$") or pattern.prefix.startswith("$")):
                return position
        return None

    def withdraws_at_shutdown(self, will_topic: str) -> bool:
        topic = self.dialect.topic(will_topic)
        is_excepted = any(pattern.matches(topic) for pattern in self._excepted_wills)
        return (self.spec.shutdown.wills == "Withdraw") != is_excepted

    @cached_property
    def topic_document(self) -> "TopicDocument":
        from sluicegate.filters.topic_query import TopicDocument  # loads lxml, which most endpoints never need

        return TopicDocument([(entry.topic, entry.content_type or "", entry.meta) for entry in self.spec.topics])

    def decision(
        self, action: Action, policy: MessagingPolicy, entry: int | None, sharing: MessagingPolicy | None = None
    ) -> Decision:
        """What holds where `policy` grants; `sharing` is the subscription policy of a shared subscription."""
        key = (action, policy, sharing, entry)
        return self._decisions.get(key) or self._decisions.put(key, self._granted(*key))

    def denial(self, action: Action, refusal: Refusal, entry: int | None = None) -> Decision:
        coding, states_encoding = self._coding(entry, [])
        return Decision(action, None, refusal, (), *self._facts(entry), coding=coding, states_encoding=states_encoding)

    def temporary(self, action: Action) -> Decision:
        """No policy names a temporary destination, so only the endpoint's own filters apply."""
        steps = tuple(self.steps(None, stage_of(action)))
        return Decision(action, None, steps=steps, fast_path=not steps)

    def steps(self, policy: MessagingPolicy | None, stage: Stage) -> list[Step]:
        """A policy's own filters at one stage, or without a policy the endpoint's."""
        steps = [
            self.filters.get(name) or missing_step(name, self._lacking.get(name))
            for name in (policy.spec if policy else self.spec).filters
        ]
        if policy and steps:
            # A team's filters must not change the defaults of the owner's.
            by_author = (list(run) for _, run in groupby(steps, lambda step: is_attached(step.name)))
            steps = [step for run in by_author for step in in_policy(run, Stage.DELIVER in stages_of(policy))]
        return [step for step in steps if stage in step.stages]

    def _granted(
        self, action: Action, policy: MessagingPolicy, sharing: MessagingPolicy | None, entry: int | None
    ) -> Decision:
        stage = stage_of(action)
        granting = [policy, sharing] if sharing else [policy]
        steps = [content_types_step(p.name, p.spec.content_types) for p in granting if p.spec.content_types]
        steps += [step for owner in (None, *granting) for step in self.steps(owner, stage)]

        limits, publishing = granting[-1].spec, stage is Stage.PUBLISH
        rate_limit = limits.rate_limit if publishing else None
        time_to_live = int(limits.max_messages_time_to_live or 0) if publishing and not self.audit else 0
        buffer = None
        if limits.max_messages and not publishing and not self.audit:
            buffer = Buffer(
                limits.max_messages, limits.max_messages_behavior == "DiscardOldMessages", granting[-1].name
            )
        fast_path = not (steps or rate_limit or time_to_live)
        facts, hits = self._facts(entry), self.hits[policy.name]
        coding, states_encoding = self._coding(entry, granting)
        terms = time_to_live, rate_limit, buffer, fast_path, hits, coding, states_encoding
        return Decision(action, policy, None, tuple(steps), *(facts + terms))

    def _coding(self, entry: int | None, granting: list[MessagingPolicy]) -> tuple[Coding | None, bool]:
        """For each field the entry wins, and then the first policy that states it."""
        sources: list[tuple[str, TopicEntry | MessagingPolicySpec]] = [(each.name, each.spec) for each in granting]
        if entry is not None:
            sources.insert(0, ("", self.spec.topics[entry]))
        named = next(((owner, each.message_schema) for owner, each in sources if each.message_schema), None)
        encoding = next((each.content_encoding for _, each in sources if each.content_encoding), None)
        if not (named or encoding):
            return None, False
        return Coding(
            self._codecs[named] if named else None, "" if encoding in (None, "identity") else str(encoding)
        ), bool(encoding)

    def _facts(self, entry: int | None) -> tuple[int | None, str, str]:
        found = None if entry is None else self.spec.topics[entry]
        return (entry, found.content_type or "", found.meta) if found else (None, "", "")
