"""Delivery tags, and settling them. The broker numbers all its deliveries, and the client only those that it gets."""

from collections import OrderedDict
from itertools import takewhile

from sluicegate.protocols.amqp.codec import settlement
from sluicegate.protocols.amqp.consumers import Consumer
from sluicegate.protocols.amqp.methods import MULTIPLE, NACK_REQUEUE, Method

MOST_UNSETTLED = 2**20  # on one channel; past it, deliveries wait


class Acknowledgements:
    def __init__(self, number: int, to_broker: list[bytes]) -> None:
        self._number, self._to_broker = number, to_broker
        self.last = 0  # the client's latest tag
        self.unsettled: OrderedDict[int, int] = OrderedDict()  # the broker's tag for each of the client's
        self.windowed: dict[int, Consumer] = {}  # those that take up a window of the gateway's
        self.owed: list[int] = []  # tags that the gateway itself has to acknowledge
        self.unwanted: list[int] = []  # or to send back to their queues
        # Set once a delivery may have been overtaken. The broker is then never told to settle all up to a tag.
        self.reordered = False
        self.uncommitted: dict[int, int] | None = None  # on a transactional channel, what the client has settled

    def hand_over(self, consumer: Consumer, broker_tag: int) -> int:
        """The client's tag for a delivery that it is sent now."""
        self.last += 1
        if consumer.client_settles:
            self.unsettled[self.last] = broker_tag
            if consumer.window:
                self.windowed[self.last] = consumer
                consumer.unsettled += 1
        elif consumer.broker_awaits:
            self.owed.append(broker_tag)
        return self.last

    def settle(self, method: Method, tag: int, flags: int) -> bool:
        """Pass on the client's `basic.ack`, `basic.nack` or `basic.reject`. False if it has no such tag."""
        multiple = flags & MULTIPLE and method is not Method.BASIC_REJECT
        if tag not in self.unsettled and (tag or not multiple):
            return False
        tags = list(takewhile(lambda each: not tag or each <= tag, self.unsettled)) if multiple else [tag]
        settled = {each: self.unsettled.pop(each) for each in tags}
        if multiple and tags and not (self.reordered or self.owed or self.unwanted):
            self._to_broker.append(settlement(self._number, method, settled[tags[-1]], flags))
        else:
            flags &= ~MULTIPLE if multiple else flags
            self._to_broker += [settlement(self._number, method, each, flags) for each in settled.values()]
        if self.uncommitted is not None:
            self.uncommitted |= settled
        elif self.windowed:
            self._free(tags)
        return True

    def recover(self) -> None:
        """Send back all that the client has not settled."""
        self.unwanted += self.unsettled.values()
        self._free(list(self.unsettled))
        self.unsettled.clear()

    def end_transaction(self, committed: bool) -> None:
        settled, self.uncommitted = self.uncommitted or {}, {}
        if committed:
            self._free(list(settled))
        elif settled:
            self.unsettled = OrderedDict(sorted((self.unsettled | settled).items()))

    def pay(self) -> None:
        """Send the gateway's own acknowledgements."""
        number, owed = self._number, self.owed
        self._to_broker += [settlement(number, Method.BASIC_NACK, tag, NACK_REQUEUE) for tag in self.unwanted]
        if owed and not (self.reordered or self.unsettled):
            self._to_broker.append(settlement(number, Method.BASIC_ACK, owed[-1], MULTIPLE))
        else:
            self._to_broker += [settlement(number, Method.BASIC_ACK, tag) for tag in owed]
        owed.clear()
        self.unwanted.clear()

    def _free(self, tags: list[int]) -> None:
        for tag in tags:
            if consumer := self.windowed.pop(tag, None):
                consumer.unsettled -= 1
