"""What the parts of an AMQP session share, and how a request of the client's is refused or made to wait."""

from collections.abc import Callable, Hashable, Sequence

from sluicegate.dialects.base import Unsupported
from sluicegate.enforcement.operations import Target
from sluicegate.engine.decisions import Cause, Refusal, denied
from sluicegate.protocols.amqp.channel import Channel, OnAnswer, State
from sluicegate.protocols.amqp.codec import LARGEST_FRAME_MAX, Command, close_frame, method_frame
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.context import BaseContext
from sluicegate.resources.vocabulary import Action, Space

_CONFIRM_SECONDS = 10.0  # for which a refusal waits for the confirms of earlier messages

Step = Callable[[Channel, Command], None]


class Refused(Exception):
    """Closes the channel of the request in hand. A refusal has been recorded already."""

    def __init__(self, why: Refusal | str, code: Code = Code.ACCESS_REFUSED) -> None:
        self.reason, self.code = why if isinstance(why, str) else why.reason, code


class Inquiry(Exception):
    """The request in hand cannot be judged until the broker has been asked something.

    The methods go on a channel of the gateway's own. The request is then judged afresh, with the code and text of the
    broker's error, or 200, in `Context.learned`.
    """

    def __init__(self, question: Hashable, methods: Sequence[tuple[Method, Sequence[object]]]) -> None:
        self.question, self.methods = question, methods


class Context(BaseContext):
    def _add_parts(self) -> None:
        self.channels: dict[int, Channel] = {}
        self.owing: set[Channel] = set()  # those on which the gateway may have something to acknowledge
        self.holds: set[Hashable] = set()  # while there are any, the client's next command waits
        self.learned: dict[Hashable, tuple[int, bytes]] = {}  # for the request in hand
        self.delivering = True  # until the client goes, or begins to
        self.frame_max = LARGEST_FRAME_MAX
        self.client_channel_max = self.broker_channel_max = 0
        self.takes_cancels = False  # the client understands a `basic.cancel` from its server
        self.virtual_host = b""

    def forward(self, command: Command) -> None:
        self.to_broker.append(command.unchanged())

    def pass_back(self, command: Command) -> None:
        self.to_client.append(command.unchanged())

    def pay(self) -> None:
        while self.owing:
            self.owing.pop().pay()

    def attempt(self, step: Step, channel: Channel, command: Command) -> None:
        """Take a step with a request, unless its channel has been closed meanwhile."""
        try:
            if channel.state is State.OPEN:
                step(channel, command)
        except Inquiry as inquiry:
            self._inquire(inquiry, self.hold(step, channel, command))
            return
        except Refused as refused:
            self.refuse_on(channel, refused.code, refused.reason, command.method)
        except Unsupported as error:
            target = _target_of(command)
            self.principal.refuse(target.action, target.name, denied(str(error), Cause.MALFORMED), target)
            self.refuse_on(channel, Code.ACCESS_REFUSED, str(error), command.method)
        self.learned.clear()

    def hold(self, step: Step, channel: Channel, command: Command) -> Callable[[], None]:
        """Make the client's next commands wait. Returns what lets them go on, after `step` for this one."""
        self.holds.add(command)

        def resume() -> None:
            self.holds.discard(command)
            self.attempt(step, channel, command)

        return resume

    def call_and_hold(self, channel: Channel, method: Method, *values: object, then: OnAnswer) -> None:
        """Send a method whose answer bears on how the client's next commands are judged."""

        def answered(answer: Command) -> None:
            if channel.state is State.OPEN:
                self.holds.discard(channel)
            then(answer)

        self.holds.add(channel)
        channel.call(method, *values, then=answered)

    def refuse_on(self, channel: Channel, code: int, reason: str, culprit: int = 0) -> None:
        """Close a channel, at the broker first, so that the client has all that it was owed before it hears why."""
        channel.state, channel.notice = State.REFUSING, close_frame(channel.number, code, reason, culprit)
        self.holds.add(channel)
        if channel.confirms and channel.confirms.are_due:
            self.set_timer(f"channel {channel.number}", _CONFIRM_SECONDS, self.conclude_refusal, channel)
        else:
            self.conclude_refusal(channel)

    def conclude_refusal(self, channel: Channel) -> None:
        self.set_timer(f"channel {channel.number}", None)
        if channel.state is State.REFUSING:
            channel.close_at_broker()

    def _inquire(self, inquiry: Inquiry, resume: Callable[[], None]) -> None:
        # The client waits, so it cannot open the same number meanwhile.
        number = next((each for each in range(self.broker_channel_max, 0, -1) if each not in self.channels), 0)
        self.learned[inquiry.question] = (Code.RESOURCE_ERROR, b"")
        if not number:
            resume()
            return
        own = self.channels[number] = Channel(number, self.to_broker)

        def closed(answer: Command) -> None:
            if answer.method is Method.CHANNEL_CLOSE:
                self.learned[inquiry.question] = answer.values[0], answer.values[1]
            resume()

        def succeeded(_: Command) -> None:
            self.learned[inquiry.question] = (Code.REPLY_SUCCESS, b"")
            own.close_at_broker()

        own.on_broker_close = closed
        *first, (last, values) = [(Method.CHANNEL_OPEN, [b""]), *inquiry.methods]
        for method, given in first:
            own.call(method, *given)
        own.call(last, *values, then=succeeded)

    def answer(self, channel: Channel, method: Method, *values: object) -> None:
        self.to_client.append(method_frame(channel.number, method, *values))


def _target_of(command: Command) -> Target:
    """The queue or exchange that a request names first, as the client wrote it."""
    name = command.values[1].decode(errors="replace")
    if command.method.label.startswith("exchange."):
        return Target(Action.CONFIGURE, Space.TOPIC, "#", name)
    reads = command.method in (Method.BASIC_CONSUME, Method.BASIC_GET)
    return Target.of(Action.RECEIVE if reads else Action.CONFIGURE, name)
