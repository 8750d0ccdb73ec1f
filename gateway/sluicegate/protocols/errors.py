"""The ways in which a session ends."""

from sluicegate.engine.decisions import Refusal, failed


class Hangup(Exception):
    """Ends the connection. The client is told why, as far as its protocol can say that."""

    def __init__(self, why: Refusal | str, code: int = 0) -> None:
        self.refusal = failed(why) if isinstance(why, str) else why
        self.reason = self.refusal.reason
        self.code = code  # the protocol's own, where the refusal does not settle it
        self.receipt: str | None = None  # what names the request at fault
        super().__init__(self.reason)


class ProtocolError(Hangup):
    """The peer broke the protocol, or one of its stated bounds."""


class Closed(Hangup):
    """An end that needs no word to the client."""

    def __init__(self) -> None:
        super().__init__("")
