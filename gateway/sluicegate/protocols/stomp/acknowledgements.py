"""ACK, NACK and transactions.

The broker hears of each message alone, so that dropping one acknowledges no other. Only for an `ack:auto` consumer with
a `run` does one ACK stand for many, and then for none that is still in the gateway.
"""

from collections.abc import Hashable
from itertools import takewhile

from sluicegate.protocols.errors import Hangup, ProtocolError
from sluicegate.protocols.stomp.codec import Frame, Version, normal
from sluicegate.protocols.stomp.consumers import AckMode, Consumer
from sluicegate.protocols.stomp.context import Context

MOST_TRANSACTIONS = 256  # open on one connection
_MOST_PUT_OFF, _PUT_OFF_SECONDS = 64, 0.005  # messages whose ACK waits for more to stand for, and for how long

_Settled = tuple[Consumer, str, str]  # with the client's id for the message, and the broker's


def ack_frame(broker_id: str) -> bytes:
    return f"ACK\nid:{broker_id}\n\n\0".encode()


def return_frame(broker_id: str) -> bytes:
    return f"NACK\nid:{broker_id}\nrequeue:true\n\n\0".encode()


class Acknowledgements:
    def __init__(self, context: Context, consumers: dict[str, Consumer]) -> None:
        self._context, self._consumers = context, consumers
        self._by_ack_header = context.version is Version.V1_2
        self._owners: dict[str, Consumer] = {}  # only STOMP 1.2 has ids that are unique on the connection
        self.transactions: dict[str, list[_Settled]] = {}
        self.count = 0  # of messages that are unacknowledged, or acknowledged in an open transaction
        # For `ack:auto`: the ids of messages that may still be in this process, and would be lost with it.
        # A consumer with a `run` is the key of its latest.
        self.when_written: dict[Hashable, str] = {}
        self._is_put_off = self._is_overdue = False
        # Set once the client has had messages that the broker expects no answer to, which it cannot know.
        self.forgives = False

    def expect(self, consumer: Consumer, broker_id: str, message_id: str) -> None:
        """Note a message that goes to the client, for it to acknowledge."""
        name = broker_id if self._by_ack_header else message_id
        if self._by_ack_header:
            self._owners[name] = consumer
        self.count += name not in consumer.unacknowledged
        consumer.unacknowledged[name] = broker_id

    def acknowledge(self, consumer: Consumer, broker_id: str, was_sent: bool) -> None:
        """Settle a message that the client will not: it was dropped, or sent under `ack:auto`."""
        run = consumer.run
        if consumer.stand_in:
            broker_id = self._context.dialect.ack_id_under(consumer.stand_in.broker_id, broker_id)
        if run is None and was_sent:
            self.when_written[consumer, broker_id] = broker_id
        elif run is None:
            self._context.to_broker.append(ack_frame(broker_id))
        elif broker_id in run:
            run[broker_id] = True
            while next(iter(run.values()), False):
                self.when_written[consumer] = run.popitem(last=False)[0]
                consumer.settled += 1

    def end_run(self, consumer: Consumer, stand_in: Consumer) -> None:
        """Settle each message alone from now on. An ACK that is due covers nothing of the newcomer's, and stays."""
        dropped = [broker_id for broker_id, is_settled in (consumer.run or {}).items() if is_settled]
        consumer.run, consumer.stand_in = None, stand_in
        for broker_id in dropped:
            self.acknowledge(consumer, broker_id, was_sent=False)

    def put_off(self) -> bool:
        """Whether the one ACK that is due can wait for more messages. The broker's window never runs out meanwhile."""
        consumer = next(iter(self.when_written))
        if len(self.when_written) > 1 or not isinstance(consumer, Consumer):
            return False
        consumer.most_settled = max(consumer.most_settled, consumer.settled)
        if self._is_overdue or not self._context.delivering:
            return False
        if consumer.settled >= min(consumer.most_settled // 2, _MOST_PUT_OFF):
            return False
        if not self._is_put_off:
            self._is_put_off = True
            self._context.set_timer("acknowledgement", _PUT_OFF_SECONDS, self._fall_due)
        return True

    def release_written(self) -> None:
        self._is_overdue = False
        for consumer in self.when_written:
            if isinstance(consumer, Consumer):
                consumer.settled = 0
        self._context.to_broker.extend(map(ack_frame, self.when_written.values()))
        self.when_written.clear()

    def forget(self, consumer: Consumer) -> list[str]:
        """Stop expecting answers for a consumer, and return the broker's ids of its messages."""
        forgotten, consumer.unacknowledged = consumer.unacknowledged, {}
        for name in forgotten:
            self._owners.pop(name, None)
        self.count -= len(forgotten)
        self.forgives = self.forgives or bool(forgotten)
        return list(forgotten.values())

    def is_in_transaction(self, consumer: Consumer) -> bool:
        return any(entry[0] is consumer for settled in self.transactions.values() for entry in settled)

    def settle_alone(self, name: str) -> bool:
        """Take an ACK that says nothing but this id, if it can go to the broker as it is."""
        consumer = self._owners.get(name)
        if consumer is None or consumer.mode is not AckMode.INDIVIDUAL:
            return False
        del self._owners[name], consumer.unacknowledged[name]
        self.count -= 1
        return True

    def settle(self, frame: Frame) -> None:
        """Take the client's ACK or NACK."""
        name = normal(frame.require("id" if self._by_ack_header else "message-id"))
        if consumer := self._owner(frame, name):
            self._settle(frame, consumer, name)
        elif self.forgives:
            self._context.receipts.answer(frame)
        else:
            raise ProtocolError(f"{frame.command} names no message that waits to be acknowledged")

    def transact(self, frame: Frame) -> None:
        """Take the client's BEGIN, COMMIT or ABORT."""
        name = normal(frame.require("transaction"))
        if frame.command != "BEGIN":
            settled = self._transaction(name)
            del self.transactions[name]
            self.count -= len(settled)
            if not self.transactions:
                self._context.publisher.end_transactions()
            if frame.command == "ABORT":
                self._restore(settled)
        elif name in self.transactions:
            raise ProtocolError("the transaction has begun already")
        elif len(self.transactions) >= MOST_TRANSACTIONS:
            raise ProtocolError(f"a connection may have at most {MOST_TRANSACTIONS} open transactions")
        else:
            self.transactions[name] = []
        self._context.forward(frame.only("transaction", "receipt"))

    def _fall_due(self) -> None:
        self._is_put_off, self._is_overdue = False, bool(self.when_written)

    def _owner(self, frame: Frame, name: str) -> Consumer | None:
        if self._by_ack_header:
            return self._owners.get(name)
        named = self._consumers.get(normal(frame.headers.get("subscription", "")))
        candidates = [named] if named else self._consumers.values()
        return next((candidate for candidate in candidates if name in candidate.unacknowledged), None)

    def _settle(self, frame: Frame, consumer: Consumer, last: str) -> None:
        context, options = self._context, frame.only("transaction", "requeue").headers
        transaction = self._transaction(normal(options["transaction"])) if "transaction" in options else None
        if not context.dialect.settles_at_commit:
            transaction = None
        earlier = takewhile(last.__ne__, consumer.unacknowledged) if consumer.mode is AckMode.CLIENT else ()
        for name in [*earlier, last]:
            broker_id = consumer.unacknowledged.pop(name)
            self._owners.pop(name, None)
            if transaction is None:
                self.count -= 1
            else:
                transaction.append((consumer, name, broker_id))
            if name is last:
                context.forward(Frame(frame.command, {"id": broker_id} | options | frame.only("receipt").headers))
            elif options or frame.command == "NACK":
                context.to_broker.append(Frame(frame.command, {"id": broker_id} | options).for_broker())
            else:
                context.to_broker.append(ack_frame(broker_id))

    def _transaction(self, name: str) -> list[_Settled]:
        if name not in self.transactions:
            raise ProtocolError("no such transaction has begun")
        return self.transactions[name]

    def _restore(self, settled: list[_Settled]) -> None:
        """What an aborted transaction acknowledged waits to be acknowledged again, ahead of what came later."""
        restored: dict[Consumer, dict[str, str]] = {}
        for consumer, name, broker_id in settled:
            restored.setdefault(consumer, {})[name] = broker_id
        for consumer, names in restored.items():
            if self._consumers.get(consumer.id or consumer.broker_id) is not consumer:
                if self._context.dialect.needs_messages_returned:
                    raise Hangup("the transaction's messages can go back to their queue only if the connection ends")
                self.forgives = True
                continue
            consumer.unacknowledged = names | consumer.unacknowledged
            self.count += len(names)
            if self._by_ack_header:
                self._owners.update(dict.fromkeys(names, consumer))
