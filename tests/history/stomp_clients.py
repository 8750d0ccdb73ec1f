"""A queue's producer, which sends again whatever has had no receipt, and its consumers."""

from history.links import Persistent
from history.traffic import Answer
from support.stomp import encode, split


class _Client(Persistent):
    def greeting(self):
        return encode("CONNECT", {"accept-version": "1.2", "host": "/", "login": "guest", "passcode": "guest"})

    def consume(self, data):
        while True:
            frame, data = split(data)
            if frame is None:
                return data
            if frame.command == "CONNECTED":
                self.logins += 1
                self.ready = True
                self.resume()
            elif frame.command == "ERROR":  # as when the broker is away
                self.transport.close()
                return b""
            else:
                self.exchange(frame)


class Producer(_Client):
    def __init__(self, outgoing, port, window):
        super().__init__(outgoing.name, port)
        self.outgoing, self.window = outgoing, window
        self._unanswered = {}

    @property
    def is_idle(self):
        return not self._unanswered

    def resume(self):
        self.out += self._unanswered.values()

    def produce(self):
        for number in self.outgoing.take(self.window - len(self._unanswered)):
            headers = {"destination": f"/queue/{self.name}", "persistent": "true", "receipt": number}
            self._unanswered[number] = encode("SEND", headers, self.outgoing.content(number))
            self.out.append(self._unanswered[number])

    def exchange(self, receipt):
        number = int(receipt.headers["receipt-id"])
        del self._unanswered[number]
        self.outgoing.answers[number] = Answer.ACCEPTED


class Consumer(_Client):
    """Under `ack:auto` STOMP itself loses what is in a link that is cut, so such a consumer needs one that is not."""

    def __init__(self, name, inbox, port, ack, window):
        super().__init__(name, port)
        self.inbox, self.ack, self.window = inbox, ack, window

    def resume(self):
        (queue,) = self.inbox.senders
        headers = {"id": 1, "destination": f"/queue/{queue}", "ack": self.ack, "activemq.prefetchSize": self.window}
        self.out.append(encode("SUBSCRIBE", headers))

    def exchange(self, message):
        self.inbox.add(message.body)
        if self.ack == "client":
            self.out.clear()  # This acknowledgement covers those not yet sent.
        if self.ack != "auto":
            self.out.append(encode("ACK", {"id": message.headers["ack"]}))
