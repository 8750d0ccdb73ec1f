"""Durable and shared consumers in the store, which knows who is offline and which shared subscriptions exist."""

from secrets import token_hex

from sluicegate.engine.decisions import failed
from sluicegate.engine.login import RESERVED_ID_PREFIX
from sluicegate.protocols.stomp.consumers import Consumer, State
from sluicegate.protocols.stomp.context import Context
from sluicegate.state.records import SessionRecord, StoredSubscription, StoreFailure


class StoredConsumers:
    """The keys that it makes are part of the stored format."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.owner = token_hex(8)  # names this connection in the store

    def save(self, consumer: Consumer) -> None:
        principal, subscription = self._context.principal, consumer.subscription

        def saved(failure: StoreFailure | None) -> None:
            # The broker holds the subscription itself. Without the record, joining it takes Control, which errs safely.
            if failure:
                refusal = failed(f"the subscription's state cannot be kept: {failure.reason}")
                principal.refuse(subscription.subject.action, subscription.subject.name, refusal)

        if key := self._key(consumer):
            stored = StoredSubscription(subscription.key, (), 1, 0, subscription.targets)
            record = SessionRecord(key, self.owner, principal.login, subscription.expiry, False, (stored,))
            self._context.host.sessions.save(record, saved)
            if not consumer.plan.shared:
                self._keep_id(consumer.plan.name, subscription.expiry)

    def leave(self, consumer: Consumer, for_good: bool = False) -> None:
        if key := self._key(consumer):
            sessions = self._context.host.sessions
            sessions.forget(key) if for_good else sessions.leave(key, self.owner, consumer.subscription.expiry)
            if for_good and not consumer.plan.shared:
                self._keep_id(consumer.plan.name, 0)

    def forget_named(self, name: str) -> None:
        self._context.host.sessions.forget(self._own_key(name))
        self._keep_id(name, 0)

    def _keep_id(self, name: str, expiry: int) -> None:
        if name and self._context.id_hold:
            self._context.host.holders.keep(self._context.id_hold, name, expiry)

    def _key(self, consumer: Consumer) -> str:
        """Of an open consumer's record; "" if it has none. A durable shared one has one for all its members."""
        plan = consumer.plan
        if consumer.state is not State.OPEN:
            return ""
        if plan.shared:
            return f"{RESERVED_ID_PREFIX}stomp~{'' if plan.durable else self.owner}~{consumer.subscription.key}"
        return self._own_key(plan.name) if plan.name and self._context.principal.login.broker_id else ""

    def _own_key(self, name: str) -> str:
        return f"{RESERVED_ID_PREFIX}stomp~{(self._context.principal.login.broker_id, name)!r}"
