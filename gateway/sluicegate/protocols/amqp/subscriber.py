"""Starting and ending consumers, `basic.get`, and the client's settling."""

from functools import partial

from sluicegate.dialects import routing
from sluicegate.dialects.base import Reach
from sluicegate.dialects.subscriptions import Subject
from sluicegate.enforcement import subscribing
from sluicegate.enforcement.asking import Asking
from sluicegate.enforcement.operations import Subscribe
from sluicegate.enforcement.subscriptions import MOST_RULES_AND_QUERIES, MOST_SUBSCRIPTIONS
from sluicegate.engine.decisions import Cause, Refusal, failed
from sluicegate.protocols.amqp.channel import Channel, State
from sluicegate.protocols.amqp.codec import Command
from sluicegate.protocols.amqp.consumers import Consumer, Source
from sluicegate.protocols.amqp.context import Context, Refused
from sluicegate.protocols.amqp.fields import decode_table, encode_table
from sluicegate.protocols.amqp.methods import CONSUME_NO_ACK, CONSUME_NO_WAIT, Code, Method
from sluicegate.protocols.amqp.operations import split_rules
from sluicegate.protocols.amqp.outbound import Delivery, Outbound
from sluicegate.protocols.amqp.private_queues import PrivateQueues
from sluicegate.protocols.session import WINDOW_SLACK
from sluicegate.resources.vocabulary import Space

_WIDEST_PREFETCH = 65_535
_MOST_ENDED = 16  # consumers that a channel remembers, as a quorum queue may deliver after it has confirmed their end


class Subscriber:
    def __init__(self, context: Context, private: PrivateQueues) -> None:
        self._context, self._private = context, private
        self.outbound = Outbound(context)
        self.active: dict[Consumer, Channel] = {}  # from the request on
        self._rules = 0

    # What the client asks

    def set_prefetch(self, channel: Channel, command: Command) -> None:
        _, count, for_whole_channel = command.values
        if not for_whole_channel & 1:
            channel.prefetch = count
        channel.call(command.method, *command.values, then=self._context.pass_back)

    def consume(self, channel: Channel, command: Command) -> None:
        ticket, written, tag, flags, encoded = command.values
        rules, arguments = split_rules(decode_table(encoded))
        consumer = self._consumer(channel, written, rules, no_ack=bool(flags & CONSUME_NO_ACK))
        if len(self.active) >= MOST_SUBSCRIPTIONS or self._rules + len(rules) > MOST_RULES_AND_QUERIES:
            reason = f"a connection may have at most {MOST_SUBSCRIPTIONS} consumers and {MOST_RULES_AND_QUERIES} rules"
            action = consumer.subscription.subject.action
            raise Refused(self._context.principal.refuse(action, consumer.queue, failed(reason, Cause.OVER_QUOTA)))
        self.active[consumer] = channel
        self._rules += len(rules)

        def started(answer: Command) -> None:
            consumer.tag = answer.values[0]
            channel.consumers[consumer.tag] = consumer
            if not flags & CONSUME_NO_WAIT:
                self._context.pass_back(answer)
            self._follow(channel, consumer)

        prefetch = self._set_window(channel, consumer)
        sent = flags & ~CONSUME_NO_WAIT & ~(CONSUME_NO_ACK if consumer.broker_awaits else 0)
        if prefetch != channel.prefetch:
            channel.call(Method.BASIC_QOS, 0, prefetch, 0)
        channel.call(command.method, ticket, consumer.queue.encode(), tag, sent, encode_table(arguments), then=started)
        if prefetch != channel.prefetch:
            channel.call(Method.BASIC_QOS, 0, channel.prefetch, 0)

    def cancel(self, channel: Channel, command: Command) -> None:
        tag, no_wait = command.values

        def cancelled(answer: Command) -> None:
            self._end(channel, channel.consumers.get(tag))
            if not no_wait & 1:
                self._context.pass_back(answer)

        channel.call(command.method, tag, 0, then=cancelled)

    def get(self, channel: Channel, command: Command) -> None:
        _, written, no_ack = command.values
        self._get(channel, self._consumer(channel, written, [], no_ack=bool(no_ack & 1)))

    def settle(self, channel: Channel, command: Command) -> None:
        tag, flags = command.values
        if not channel.acks.settle(command.method, tag, flags):
            raise Refused(f"unknown delivery tag {tag}", Code.PRECONDITION_FAILED)
        channel.has_uncommitted = channel.acks.uncommitted is not None

    def recover(self, channel: Channel, command: Command) -> None:
        """The broker's own would also take back what waits in the gateway, under tags that are still in use here."""
        if not command.values[0] & 1:
            self._context.forward(command)  # without `requeue`, for which the broker ends the connection
            return
        channel.acks.recover()
        channel.pay()
        answer = partial(self._context.answer, channel, Method.BASIC_RECOVER_OK)
        channel.call(
            Method.BASIC_QOS, 0, channel.prefetch, 0, then=lambda _: answer()
        )  # a round trip that changes nothing

    # What the broker and the session ask

    def cancelled_by_broker(self, channel: Channel, command: Command) -> None:
        consumer = channel.consumers.get(command.values[0])
        if consumer and consumer.is_active:
            self._end(channel, consumer)
            if self._context.takes_cancels:
                self._context.pass_back(command)

    def channel_closed(self, channel: Channel) -> None:
        for consumer in [consumer for consumer, home in self.active.items() if home is channel]:
            self._end(channel, consumer)

    def revise(self) -> None:
        self.outbound.revise()
        for consumer, channel in list(self.active.items()):
            if consumer.tag:  # or else it is judged when it has started
                self._follow(channel, consumer)

    def leave(self) -> None:
        """The connection has ended, and with it the broker takes back whatever is unacknowledged."""
        for consumer in self.active:
            self.outbound.backlog.abandon(consumer)

    def _consumer(self, channel: Channel, written: bytes, rules: list[str], no_ack: bool) -> Consumer:
        queue, source = self._private.resolve(channel, written)
        source = Source.PRIVATE if queue == routing.DIRECT_REPLY_TO else source
        if source is Source.SHARED:
            subject = Subject(routing.shared_queue(queue), space=Space.QUEUE)
        else:
            subject = Subject(queue, reach=Reach.OWN)
        judged = subscribing.subscribe(self._context.principal, Subscribe(queue, subject, rules), queue)
        if isinstance(judged, Refusal):
            raise Refused(judged, Code.PRECONDITION_FAILED if judged.cause is Cause.MALFORMED else Code.ACCESS_REFUSED)
        # A shared queue must get back what the gateway does not hand on, even from a client that settles nothing.
        return Consumer(queue, source, judged, not no_ack, broker_awaits=not no_ack or source is Source.SHARED)

    def _get(self, channel: Channel, consumer: Consumer) -> None:
        if channel.state is State.OPEN and self._context.delivering:
            channel.pay()
            values = 0, consumer.queue.encode(), not consumer.broker_awaits
            channel.call(Method.BASIC_GET, *values, then=partial(self._got, channel, consumer))

    def _got(self, channel: Channel, consumer: Consumer, answer: Command, asking: Asking | None = None) -> None:
        if answer.method is Method.BASIC_GET_EMPTY:
            self._context.pass_back(answer)
        elif refusal := self._revocation(consumer):
            self.outbound.turn_away(Delivery(channel, consumer, answer))
            if channel.state is State.OPEN:
                self._context.refuse_on(channel, Code.ACCESS_REFUSED, refusal.reason, Method.BASIC_GET)
        else:
            withheld, answered = partial(self._get, channel, consumer), partial(self._got, channel, consumer, answer)
            self.outbound.judge(Delivery(channel, consumer, answer, withheld, answered), asking=asking)

    def _set_window(self, channel: Channel, consumer: Consumer) -> int:
        """The prefetch that the broker is to give the consumer. Where it is wider, the client's own is kept here."""
        principal, asked = self._context.principal, channel.prefetch
        if not (asked and consumer.client_settles):
            return 0 if consumer.broker_awaits else asked
        subject = consumer.subscription.subject if consumer.source is Source.SHARED else None
        in_transaction = channel.acks.uncommitted is not None
        # `maxMessages` can bound only what the broker hands over. Slack on a shared queue takes work away from other
        # consumers, but in a transaction the messages that the gateway drops may take up prefetch until the commit.
        if subscribing.is_bounded(principal, subject):
            prefetch = _WIDEST_PREFETCH
        elif subject is None or (in_transaction and not subscribing.decide(principal, subject).fast_path):
            prefetch = min(asked + WINDOW_SLACK, _WIDEST_PREFETCH)
        else:
            return asked
        consumer.window = asked
        return prefetch

    def _revocation(self, consumer: Consumer) -> Refusal | None:
        principal, subject = self._context.principal, consumer.subscription.subject
        denial = subscribing.revocation(principal, subject)
        return denial and subscribing.report_revocation(principal, subject, consumer.queue, denial)

    def _follow(self, channel: Channel, consumer: Consumer) -> None:
        if not (consumer.is_active and channel.state is State.OPEN and (refusal := self._revocation(consumer))):
            return
        channel.call(Method.BASIC_CANCEL, consumer.tag, 0)
        self._end(channel, consumer)
        if self._context.takes_cancels:
            self._context.answer(channel, Method.BASIC_CANCEL, consumer.tag, 1)
        else:
            self._context.refuse_on(channel, Code.ACCESS_REFUSED, refusal.reason)

    def _end(self, channel: Channel, consumer: Consumer | None) -> None:
        if consumer is None or self.active.pop(consumer, None) is None:
            return
        self._rules -= len(consumer.subscription.rules.texts)
        self.outbound.give_up(consumer)
        channel.ended.append(consumer)
        # A call that is still out may be a cancel, until whose answer the consumer's messages keep coming.
        while len(channel.ended) > _MOST_ENDED and not channel.calls:
            if channel.consumers.get((oldest := channel.ended.pop(0)).tag) is oldest:
                del channel.consumers[oldest.tag]
