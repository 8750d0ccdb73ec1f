"""The client that the tests use. It holds each request to one answer on the wire, in the counters and in `explain`."""

from conformance.rig.counters import Counters
from conformance.rig.explain import VERDICTS, explain
from conformance.rig.terms import DENIED, FORWARDED, THROTTLED, Message, Queue, Subscription, as_message

_MORE_THAN_SOCKETS_HOLD = 8 * 2**20


class Client:
    """It connects when it first has to, and again after a refusal has ended its connection."""

    def __init__(self, site, login, listener, dial):
        self.site, self.login, self.listener, self._dial = site, login, listener, dial
        self.id = login.id
        self.connection = self.subscription = None
        self.explanation = None
        """What `explain` said of the last request."""
        self.received = None
        """The last message that `offer` brought."""

    def _new_connection(self):
        self.connection = self.site.adapter.connection(self._dial, self.login)
        return self.connection

    def _is_connected(self):
        return (self.connection is not None and not self.connection.ended) or self._new_connection().open()

    def explain(self, action, destination=None, message=None):
        self.explanation = explain(self, action, destination, message)
        return self.explanation

    def _agreed(self, allowed, action, destination=None):
        assert self.explain(action, destination)["allowed"] == allowed, (self.connection.reason, self.explanation)
        return allowed

    # Connecting

    def logs_in(self):
        """Whether it gets in. This does not ask `explain`, which takes all credentials for good ones."""
        return self._new_connection().is_admitted()

    def is_admitted(self):
        return self._agreed(self.logs_in(), "Connect")

    def leave(self):
        self.connection.leave()
        self.connection = None
        return self

    def resume(self):
        """Returns to its durable subscription."""
        assert self._is_connected(), self.connection.reason
        self.connection.resume(self.subscription)
        return self

    # Publishing

    def write(self, destination, message):
        """Publishes or sends, without waiting for the answer."""
        assert self._is_connected(), self.connection.reason
        self.connection.write(destination, as_message(message))

    def is_accepted(self):
        """Waits for the answer to `write`, and says whether it is that of a forwarded message."""
        return self.connection.answer() in dict(self.connection.answers)[FORWARDED]

    def publish(self, destination, message="x"):
        """Publishes or sends, and returns the outcome."""
        message, counters = as_message(message), Counters(self.site.gateway)
        self.write(destination, message)
        answer, answers = self.connection.answer(), dict(self.connection.answers)
        outcome, granted_by = counters.only_outcome("publish"), counters.grants()
        if outcome == DENIED and answer in answers.get(THROTTLED, ()):
            outcome = THROTTLED
        assert answer in answers[outcome], f"a message that was {outcome} got the answer {answer}"

        explanation = self.explain("Send" if isinstance(destination, Queue) else "Publish", destination, message)
        assert explanation["outcome"] == VERDICTS[outcome], explanation
        if outcome == FORWARDED and explanation["policy"]:
            assert explanation["policy"] in granted_by
        return outcome

    # Subscribing

    def request(self, destination, *rules, share=None):
        """Whether a subscription is granted. This does not ask `explain`."""
        wanted = Subscription(destination, rules, share)
        if granted := self._is_connected() and self.connection.subscribe(wanted):
            self.subscription = wanted
        return granted

    def may_subscribe(self, destination, *rules, share=None):
        granted = self.request(destination, *rules, share=share)
        if isinstance(destination, Queue):
            return self._agreed(granted, "Receive", destination)
        return self._agreed(granted, "Subscribe", Subscription(destination, rules, share).topic_filter())

    def subscribe(self, destination, *rules, share=None):
        assert self.may_subscribe(destination, *rules, share=share), self.connection.reason
        return self

    def browse(self, queue, *rules):
        """The texts of the messages, or None if browsing is refused."""
        assert self._is_connected(), self.connection.reason
        messages = self.connection.browse(queue, rules)
        return [each.text for each in messages] if self._agreed(messages is not None, "Browse", queue) else None

    # Receiving

    def offer(self, destination, message="x"):
        """Publishes at the broker, and returns the outcome of the delivery. No other client may be due a copy."""
        message, counters = as_message(message), Counters(self.site.gateway)
        self.site.inject(destination, message)
        outcome = counters.only_outcome("deliver")
        if isinstance(destination, Queue):
            explanation = self.explain("Receive", destination, message)
        else:
            concrete = Subscription(destination, self.subscription.rules, self.subscription.share)
            explanation = self.explain("Subscribe", concrete.topic_filter(), message)
        assert explanation["outcome"] == VERDICTS[outcome], explanation

        if outcome == FORWARDED:
            self.received = self.receive()
            changed = explanation["content"]
            assert self.received.content == (message.content if changed is None else changed.encode())
        else:
            assert self.connection.unread() == 0, f"a message that was {outcome} arrived"
        return outcome

    def receive(self):
        message = self.connection.receive()
        self.connection.acknowledge()
        return message

    def texts(self, count):
        return [self.receive().text for _ in range(count)]

    def has_nothing_more(self, destination):
        """Whether the next message to arrive is one that is published only now."""
        self.site.inject(destination, "last")
        return self.receive().content == b"last"

    def catch_up(self):
        """Returns once the broker has whatever the gateway has sent it on this client's behalf."""
        self.connection.unread()
        return self

    def stall(self, destination):
        """Leaves one message in flight, so that later ones wait: it fills the window, or else the socket."""
        assert self.login.slow
        counters = Counters(self.site.gateway)
        self.site.inject(destination, Message(b"0" * (1 if self.site.can("window") else _MORE_THAN_SOCKETS_HOLD)))
        assert counters.only_outcome("deliver") == FORWARDED
        return self

    def release(self):
        """Takes the message with which it stalled."""
        assert set(self.receive().content) == set(b"0")
        return self
