"""What an adapter supplies for its protocol."""

from abc import ABC, abstractmethod

CLOSED = "closed"
"""The answer of a server that ended the connection instead of giving one."""


class Connection(ABC):
    """One client's connection, to a gateway or straight to a broker. It judges nothing.

    `resume` and `browse` are called only by tests that need the capability which they name.
    """

    protocol = None
    """As a listener spells it."""
    answers = None
    """Pairs of an outcome of a publish and the answers that the protocol may give for it."""
    explain_options = ()
    """What `explain` must be told to assume the messages that this class writes."""

    def __init__(self, dial, login):
        """`dial` opens a socket to the server."""
        self.dial, self.login = dial, login
        self.ended = False
        """Whether the server has ended the connection."""
        self.reason = ""
        """The words of the last refusal, where the protocol has any."""

    @abstractmethod
    def open(self):
        """Logs in, and returns False if that is refused."""

    def is_admitted(self):
        """Like `open`, but it must find out even if the protocol logs in only with a request."""
        return self.open()

    @abstractmethod
    def write(self, destination, message):
        """Publishes or sends, asking for an answer but not waiting for it."""

    @abstractmethod
    def answer(self):
        """The answer to the last `write`, in the protocol's own terms."""

    @abstractmethod
    def subscribe(self, subscription):
        """Returns whether it was granted."""

    def resume(self, subscription):
        """For `durable`: whatever it takes, after `open`, to get the messages of an earlier subscription."""
        assert self.subscribe(subscription), self.reason

    def browse(self, queue, rules):
        """For `queues`: the messages, or None if that is refused."""
        raise NotImplementedError

    @abstractmethod
    def receive(self):
        """The next message, not yet acknowledged."""

    @abstractmethod
    def acknowledge(self):
        """Acknowledges the message that was received last."""

    @abstractmethod
    def unread(self):
        """Makes a round trip if the protocol has one, and returns the number of messages that came before its end."""

    @abstractmethod
    def wait_until_ended(self):
        """Waits for the server to end the connection, which it must do without sending another message."""

    @abstractmethod
    def leave(self):
        """Ends the connection in good order."""
