"""Work that has to wait for the world outside, and what enforcement needs of that world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from sluicegate.enforcement.operations import Envelope
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Credentials, Token
from sluicegate.filters.questions import Question
from sluicegate.resources.access_filter import DeadLetter
from sluicegate.state.holds import IdHolders
from sluicegate.state.letter_format import Letter
from sluicegate.state.records import SessionStore

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Dispatch:
    """A dead letter as it is to be kept, and where the broker is to get its copy."""

    letter: Letter
    target: DeadLetter


class Services(Protocol):
    """Every `done` is called once, on the event loop's thread, and never before the call that took it returns."""

    @property
    def sessions(self) -> SessionStore: ...

    @property
    def holders(self) -> IdHolders: ...

    def own_login(self) -> Credentials | Refusal:
        """The gateway's login at the broker; empty if it has none."""

    def verify_token(self, text: bytes, done: Callable[[Token | Refusal | None], None]) -> None:
        """None: it is no token from a listed issuer. A refusal is DENIED for a bad token, FAILED for missing keys."""

    def ask(self, question: Question, done: Callable[[], None]) -> None:
        """Answers it within the filter's timeout, if need be with the plugin's fault."""

    def send_dead_letter(self, dispatch: Dispatch, forms: Sequence[Envelope], done: Callable[[str], None]) -> None:
        """Sends the first form that is not too large. `done` gets "" once it is sent and kept, or what went wrong."""


@dataclass(frozen=True, slots=True)
class Pending(Generic[Result]):
    """An answer that comes later, once `start` is called. Whatever it concerns stays unacknowledged until then, and
    the connection's later messages wait behind it.
    """

    start: Callable[[Services, Callable[[Result], None]], None]
    expected: Result  # the answer if all goes well, which is what the tools report
