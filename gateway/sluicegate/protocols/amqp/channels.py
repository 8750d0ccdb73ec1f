"""Opening and closing channels, and putting them into confirm or transaction mode."""

from collections.abc import Callable

from sluicegate.protocols.amqp.channel import Channel, State
from sluicegate.protocols.amqp.codec import Command, method_frame
from sluicegate.protocols.amqp.confirms import Confirms
from sluicegate.protocols.amqp.context import Context, Refused
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.errors import ProtocolError


class Channels:
    def __init__(self, context: Context, on_closed: Callable[[Channel], None]) -> None:
        self._context, self._on_closed = context, on_closed

    # From the client

    def open(self, command: Command) -> None:
        context, number = self._context, command.number
        if (known := context.channels.get(number)) and known.state is not State.CLOSED:
            raise ProtocolError(f"channel {number} is open already", Code.CHANNEL_ERROR)
        if number > context.client_channel_max:
            raise ProtocolError(f"channel {number} is past the channel_max that was agreed", Code.NOT_ALLOWED)
        context.channels[number] = Channel(number, context.to_broker)
        context.forward(command)

    def close(self, channel: Channel, _: Command) -> None:
        channel.client_asked = True
        channel.close_at_broker()

    def take_late(self, channel: Channel, command: Command) -> None:
        """On a channel that is closing, the standard has all but these two methods ignored."""
        if channel.state is State.CLOSED and command.method is Method.CHANNEL_CLOSE:
            self._context.answer(channel, Method.CHANNEL_CLOSE_OK)
        elif channel.state is State.CLOSED and command.method is Method.CHANNEL_CLOSE_OK:
            del self._context.channels[channel.number]

    def select_confirms(self, channel: Channel, command: Command) -> None:
        channel.confirms = channel.confirms or Confirms(channel.number, self._context.to_client)
        self._context.forward(command)

    def select_transactions(self, channel: Channel, command: Command) -> None:
        if channel.acks.uncommitted is None:
            channel.pay()
            channel.acks.uncommitted = {}
        self._context.forward(command)

    def end_transaction(self, channel: Channel, command: Command) -> None:
        def ended(answer: Command) -> None:
            self._context.pass_back(answer)
            self._context.owing.add(channel)

        if channel.acks.uncommitted is None:
            raise Refused("channel is not transactional", Code.PRECONDITION_FAILED)
        channel.acks.end_transaction(committed=command.method is Method.TX_COMMIT)
        channel.has_uncommitted = False
        channel.call(command.method, then=ended)

    # From the broker

    def confirm(self, channel: Channel, command: Command) -> None:
        if channel.confirms is None:
            raise ProtocolError("it confirmed a message unasked")
        channel.confirms.answer(command.method, *command.values)
        if channel.state is State.REFUSING and not channel.confirms.are_due:
            self._context.conclude_refusal(channel)

    def closed_by_broker(self, channel: Channel, command: Command) -> None:
        self._context.to_broker.append(method_frame(channel.number, Method.CHANNEL_CLOSE_OK))
        channel.notice = command.unchanged()  # it is about an earlier request than any refusal of the gateway's
        if channel.state is not State.CLOSING:  # or else the broker still answers the gateway's own close
            self.closed(channel, command)

    def closed(self, channel: Channel, command: Command) -> None:
        context = self._context
        channel.state = State.CLOSED
        channel.calls.clear()
        context.holds.discard(channel)
        self._on_closed(channel)
        if channel.on_broker_close or not channel.notice:
            del context.channels[channel.number]
        if channel.on_broker_close:
            channel.on_broker_close(command)
            return
        if channel.notice:
            context.to_client.append(channel.notice)
        if channel.client_asked:
            context.answer(channel, Method.CHANNEL_CLOSE_OK)
