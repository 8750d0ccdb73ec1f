"""A queue's producer, which publishes again whatever has had no confirm, and its consumers."""

from pamqp.commands import Basic, Channel, Confirm, Connection, Queue

from history.links import Persistent
from history.traffic import Answer
from support.amqp import PROTOCOL_HEADER, encode, publish, split, start_ok


class _Client(Persistent):
    def greeting(self):
        return PROTOCOL_HEADER

    def consume(self, data):
        while True:
            command, data = split(data)
            match command and command.name:
                case None:
                    return data
                case "Connection.Start":
                    self.out.append(start_ok())
                case "Connection.Tune":
                    self.out += map(encode, (Connection.TuneOk(1, command.frame_max, 0), Connection.Open()))
                case "Connection.OpenOk":
                    self.out += map(encode, (Channel.Open(), Queue.Declare(queue=self.queue, durable=True)))
                case "Queue.DeclareOk":
                    self.logins += 1
                    self.ready = True
                    self.resume()
                case "Connection.Close":  # as when the broker is away
                    self.transport.close()
                    return b""
                case "Channel.Close" | "Basic.Nack":
                    self.complaints.append(f"{command.name} {getattr(command, 'reply_text', '')}")
                case "Basic.Ack" | "Basic.Deliver":
                    self.exchange(command)


class Producer(_Client):
    def __init__(self, outgoing, port, window):
        super().__init__(outgoing.name, port)
        self.outgoing, self.window, self.queue = outgoing, window, outgoing.name
        self._unanswered, self._published = {}, 0  # the message for each number on this connection

    @property
    def is_idle(self):
        return not self._unanswered

    def resume(self):
        again, self._unanswered, self._published = self._unanswered.values(), {}, 0
        self.out.append(encode(Confirm.Select()))
        self._publish(again)

    def produce(self):
        self._publish(self.outgoing.take(self.window - len(self._unanswered)))

    def _publish(self, numbers):
        for number in numbers:
            self._published += 1
            self._unanswered[self._published] = number
            self.out.append(publish(self.queue, self.outgoing.content(number), delivery_mode=2))

    def exchange(self, ack):
        if ack.delivery_tag not in self._unanswered:
            self.complaints.append(f"a stray confirm of {ack.delivery_tag}")
        last = ack.delivery_tag
        for tag in [tag for tag in self._unanswered if tag == last or (ack.multiple and tag < last)]:
            self.outgoing.answers[self._unanswered.pop(tag)] = Answer.ACCEPTED


class Consumer(_Client):
    def __init__(self, name, inbox, port, multiple, window):
        super().__init__(name, port)
        self.inbox, self.multiple, self.window, (self.queue,) = inbox, multiple, window, inbox.senders

    def resume(self):
        self._last = 0
        self.out += map(encode, (Basic.Qos(prefetch_count=self.window), Basic.Consume(queue=self.queue)))

    def exchange(self, delivery):
        self._last += 1
        if delivery.delivery_tag != self._last:
            self.complaints.append(f"delivery {self._last} had the tag {delivery.delivery_tag}")
        self.inbox.add(delivery.body)
        if self.multiple:
            self.out.clear()  # This acknowledgement covers those not yet sent.
        self.out.append(encode(Basic.Ack(delivery.delivery_tag, self.multiple)))
