"""May this client do this, with this message? Every protocol and every tool asks here."""

from functools import partial

from sluicegate.enforcement.rates import Rates
from sluicegate.enforcement.records import Records
from sluicegate.engine.decisions import Decision, Outcome, Refusal
from sluicegate.engine.login import Login
from sluicegate.engine.revision import Revision
from sluicegate.filters.chain import Stop, run_chain
from sluicegate.filters.message import Message
from sluicegate.identity import Client
from sluicegate.policy.policies import ConnectionPolicy, MessagingPolicy
from sluicegate.policy.walk import Walk
from sluicegate.resources.vocabulary import WRITING_ACTIONS, Action, Space

CONNECT = "Connect"  # stands where an action would, in the records


class Gate:
    """What all connections share. Assigning `revision` puts a new one in force for all of them at once."""

    def __init__(self, revision: Revision, records: Records | None = None, rates: Rates | None = None) -> None:
        self.revision, self.records, self.rates = revision, records or Records(), rates or Rates()

    def guard(self, login: Login) -> "Guard":
        return Guard(self, login.client(self.revision), login.objection(self.revision))


class Guard:
    """Answers for one client under one revision.

    Methods return a Refusal without recording it: the caller does that, through `report` or `refuse_message`, once it
    is final. In Audit mode they record what they would have refused, and return a pass.
    """

    __slots__ = ("_objection", "_walks", "client", "gate", "revision")

    def __init__(self, gate: Gate, client: Client, objection: str = "") -> None:
        self.gate, self.revision, self.client, self._objection = gate, gate.revision, client, objection
        self._walks: dict[tuple[Space, Action], Walk] = {}

    # Connecting

    def connection_policy(self) -> ConnectionPolicy | None:
        position = self.revision.admitted.first(self.client)
        return None if position is None else self.revision.connection_policies[position]

    def admit(self, durable: bool = False) -> Refusal | None:
        """May the client be connected? `durable` says that its session would outlive the connection."""
        if self._objection:
            return Refusal(Outcome.DENIED, self._objection)
        if (entry := self.revision.blocked.first(self.client)) is not None:
            return Refusal(Outcome.DENIED, f"the client is blocked by blockedClients[{entry}]")
        policy = self.connection_policy()
        if policy is None:
            return self._enforce(CONNECT, "", Refusal(Outcome.DENIED, "no connection policy matches the client"))
        if durable and not policy.spec.allow_durable:
            reason = f"connection policy {policy.name} allows no durable session"
            return self._enforce(CONNECT, "", Refusal(Outcome.DENIED, reason, policy.name))
        return None

    def session_expiry(self, wanted: int) -> int:
        """For how many of the `wanted` seconds a session may outlive its connection."""
        policy = self.connection_policy() if wanted and not self.revision.audit else None
        if policy is None:
            return wanted
        if not policy.spec.allow_durable:
            return 0
        return wanted if policy.spec.max_session_expiry is None else min(wanted, int(policy.spec.max_session_expiry))

    # Destinations

    def grant(self, action: Action, space: Space, name: str) -> MessagingPolicy | Refusal:
        """The first policy that grants the action on a name or topic filter, whatever the mode."""
        revision = self.revision
        objection = revision.spelling.objection(name) if space is Space.TOPIC else ""
        name = revision.canonical(space, name)
        protected = (space, name) in revision.own_destinations
        if protected and action in WRITING_ACTIONS:
            objection = "only the gateway writes there"
        walk = self._walks.get((space, action))
        if walk is None:
            walk = self._walks[space, action] = Walk(revision.lists[space, action], self.client)
        found = objection or walk.grant(name, protected)
        if isinstance(found, MessagingPolicy):
            return found
        return Refusal(Outcome.DENIED, f"no policy grants {action} on this {space}" + (f" ({found})" if found else ""))

    def route(self, action: Action, space: Space, name: str, shared_as: str | None = None) -> Decision:
        """What holds for messages on a destination, reached through the shared subscription `shared_as` if given.

        The answer stays true for as long as this guard does, so callers may keep it.
        """
        revision = self.revision
        entry = revision.topic_entry(revision.canonical(space, name)) if space is Space.TOPIC else None
        policy = self.grant(action, space, name)
        if isinstance(policy, Refusal):
            return revision.denied_route(action, policy, entry)
        sharing = None if shared_as is None else self.grant(Action.RECEIVE, Space.SUBSCRIPTION, shared_as)
        if isinstance(sharing, Refusal):
            return revision.denied_route(action, sharing, entry)
        return revision.route(action, policy, entry, sharing)

    def permit(self, action: Action, space: Space, name: str, narrowable: bool = True) -> Refusal | None:
        """May the client make a request that carries no message, such as subscribing, consuming or Control?"""
        found = self.grant(action, space, name)
        if isinstance(found, MessagingPolicy):
            self.revision.hits[found.name].count += 1
            return None
        narrowing = action is Action.SUBSCRIBE and self.revision.spec.broad_subscriptions == "Narrow"
        if narrowing and narrowable and not self.revision.spelling.objection(name):
            return None
        return self._enforce(action, name, found)

    # Messages

    def screen(self, route: Decision, message: Message) -> Message | Refusal:
        """The message as it may go on (the same object if unchanged), or why it may not."""
        if route.denial:
            return self._enforce(route.action, message.destination, route.denial) or message
        route.hits.count += 1
        if not route.steps:
            return message
        if message.retain and not message.content and route.action is Action.PUBLISH:
            return message  # it deletes a retained message, which no filter should be able to prevent
        result = run_chain(route.steps, message, self.client, partial(self._audit_stop, route, message))
        if isinstance(result, Stop):
            return self._enforce(route.action, message.destination, self._refusal(route, message, result)) or message
        return message if self.revision.audit else result

    def throttle(self, route: Decision, destination: str) -> float:
        """Count a message against its rate limit: 0 if it may go now, or else the seconds until it may."""
        if route.rate_limit is None or route.policy is None:
            return 0.0
        wait = self.gate.rates.take(route.policy.name, route.rate_limit, self.client)
        return wait if wait and self._enforce(route.action, destination, over_rate(route)) else 0.0

    # The records

    def report(self, action: str, destination: str, refusal: Refusal) -> None:
        self.gate.records.record(self.client, action, destination, refusal, self.revision.id)

    def refuse_message(self, action: Action, destination: str, refusal: Refusal) -> None:
        """Count a message that does not pass, and log why."""
        records = self.gate.records
        (records.published if action in WRITING_ACTIONS else records.delivered).add(refusal.outcome)
        if not refusal.routine:
            self.report(action, destination, refusal)

    def _enforce(self, action: str, destination: str, refusal: Refusal) -> Refusal | None:
        if not self.revision.audit:
            return refusal
        self.gate.records.record(self.client, action, destination, refusal, self.revision.id, audit=True)
        return None

    def _audit_stop(self, route: Decision, message: Message, stop: Stop) -> None:
        refusal = self._refusal(route, message, stop)
        self.gate.records.record(self.client, route.action, message.destination, refusal, self.revision.id, audit=True)

    def _refusal(self, route: Decision, message: Message, stop: Stop) -> Refusal:
        step = stop.step
        disposal = step.on_error if stop.failed else step.on_reject
        target = None
        # Reading dead letters must not make more of them.
        if disposal == "DeadLetter" and step.spec and not self._is_own(route, message.destination):
            target = step.spec.dead_letter or self.revision.spec.dead_letter
        return Refusal(
            Outcome.FAILED if stop.failed else Outcome.FILTERED,
            stop.reason,
            route.policy.name if route.policy else "",
            step.name,
            disconnect=disposal == "Disconnect",
            dead_letter=target,
        )

    def _is_own(self, route: Decision, name: str) -> bool:
        space = route.policy.space if route.policy else Space.TOPIC
        return (space, self.revision.canonical(space, name)) in self.revision.own_destinations


def over_rate(route: Decision) -> Refusal:
    policy = route.policy.name if route.policy else ""
    return Refusal(Outcome.DENIED, f"over the rate limit of policy {policy}", policy)
