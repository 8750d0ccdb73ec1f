"""One channel: the answers that it awaits from the broker, its transaction, and closing it on both sides."""

from collections.abc import Callable
from enum import Enum, auto

from sluicegate.protocols.amqp.acknowledgements import Acknowledgements
from sluicegate.protocols.amqp.codec import Command, close_frame, method_frame
from sluicegate.protocols.amqp.confirms import Confirms
from sluicegate.protocols.amqp.consumers import Consumer
from sluicegate.protocols.amqp.methods import Code, Method
from sluicegate.protocols.context import ignore

OnAnswer = Callable[[Command], None]


class State(Enum):
    OPEN = auto()
    REFUSING = auto()  # the gateway is going to close it, once the confirms that are due have come
    CLOSING = auto()  # the broker has been asked to close it
    CLOSED = auto()  # at the broker; the client has been told, and has yet to answer


class Channel:
    def __init__(self, number: int, to_broker: list[bytes]) -> None:
        self.number, self._to_broker = number, to_broker
        self.state = State.OPEN
        self.calls: list[tuple[int, OnAnswer]] = []  # each with the method that answers it
        self.acks = Acknowledgements(number, to_broker)
        self.confirms: Confirms | None = None
        self.consumers: dict[bytes, Consumer] = {}
        self.ended: list[Consumer] = []  # the latest of those
        self.prefetch = 0  # for each consumer that starts from now on
        self.last_queue = b""
        self.has_uncommitted = False  # work of the client's, which the gateway must not commit
        self.notice = b""  # the `channel.close` that the client is to get
        self.client_asked = False  # to close it
        self.on_broker_close: OnAnswer | None = None  # set on a channel that the gateway opened for itself

    def call(self, method: Method, *values: object, then: OnAnswer = ignore) -> None:
        """Send a method whose answer goes to `then`, and not to the client."""
        self._to_broker.append(method_frame(self.number, method, *values))
        self.calls.append((method + 1, then))

    def caller(self, answer: Method) -> OnAnswer | None:
        """Who has waited longest for this answer. A late commit can be overtaken by other answers."""
        awaited = Method.BASIC_GET_OK if answer is Method.BASIC_GET_EMPTY else answer
        position = next((at for at, call in enumerate(self.calls) if call[0] == awaited), None)
        return None if position is None else self.calls.pop(position)[1]

    def pay(self, abandoning: bool = False) -> None:
        """Send the gateway's own acknowledgements.

        In a transaction they count only at a commit. So they wait until the gateway can commit them alone, which it
        can also do if the client is `abandoning` its transaction.
        """
        acks = self.acks
        if not (acks.owed or acks.unwanted) or self.state not in (State.OPEN, State.REFUSING):
            return
        if acks.uncommitted is None:
            acks.pay()
        elif (abandoning or not self.has_uncommitted) and not self._is_committing():
            if self.has_uncommitted:
                self.call(Method.TX_ROLLBACK)
            acks.pay()
            self.call(Method.TX_COMMIT)

    def close_at_broker(self) -> None:
        self.pay(abandoning=True)
        self._to_broker.append(close_frame(self.number, Code.REPLY_SUCCESS, "closed"))
        self.state = State.CLOSING

    def _is_committing(self) -> bool:
        """RabbitMQ takes no acknowledgement while it waits to finish a commit of the client's."""
        return any(answer == Method.TX_COMMIT_OK and then is not ignore for answer, then in self.calls)
