"""What a filter type is. Built-in types and plugins implement the same interface."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import ClassVar

from sluicegate.filters.message import Message
from sluicegate.identity import Client


class Verdict(Enum):
    PASS = "pass"
    REJECT = "reject"
    UNKNOWN = "unknown"  # rejects, and still rejects under `negate`


Check = Callable[[Message, Client], Verdict | bytes]
"""Judges one message. Bytes are its new content. Raising, or returning anything else, is a filter error."""
AsyncCheck = Callable[[Message, Client], Awaitable[Verdict | bytes]]
"""An `async def` that does the same, and may wait for a service."""


@dataclass(frozen=True, slots=True)
class ExplainedCheck:
    """A check that can say why it has rejected a message. It is asked only where someone will read the answer."""

    check: Check
    explain: Callable[[Message], str]  # in words that quote no content; "" if it cannot

    def __call__(self, message: Message, client: Client) -> Verdict | bytes:
        return self.check(message, client)


class Reads(Flag):
    """What a check's answer depends on."""

    NOTHING = 0
    BYTES = auto()  # the content as it is, which may be empty
    DOCUMENT = auto()  # the content, parsed
    ENVELOPE = auto()  # the destination, the properties, and all else that comes with the content
    CLIENT = auto()
    SIZE = auto()
    PACKED = auto()  # it takes compressed content as it is


@dataclass(frozen=True, slots=True)
class Links:
    """What a filter names beside its query."""

    schemas: Mapping[str, str] | None = field(default_factory=dict)  # definitions by id; None if they are not at hand
    key: Callable[[], bytes] | None = None  # reads its Secret, or raises Unavailable
    limited: bool = False  # it is a team's, and is held to the limits of a rule
    own_id: str = ""  # where the query is itself a shared schema: what its references are relative to


class QueryError(ValueError):
    """A query or option that a filter type cannot compile. `message` should give the position."""

    def __init__(self, message: str, hint: str = "", option: str | None = None) -> None:
        super().__init__(f"{message}; {hint}" if hint else message)
        self.message, self.hint, self.option = message, hint, option


class FilterType(ABC):
    """A kind of filter. It and its checks are called on one thread, and must not block: what waits is async."""

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    mime_types: ClassVar[tuple[str, ...]] = ("*",)
    transforms: ClassVar[bool] = False
    """True for a type that only replaces content: it runs on delivery by default, and cannot be negated."""
    reads_client: ClassVar[bool] = True
    """False if a check's answer depends on the message alone, so that one run can serve all of its subscribers."""
    schema_format: ClassVar[str | None] = None  # of the MessageSchemas that its queries can refer to
    takes_secret: ClassVar[bool] = False

    @abstractmethod
    def compile(self, query: str, options: Mapping[str, str]) -> Check | AsyncCheck:
        """Prepare a query once, raising if it or an option is bad."""

    def compile_linked(self, query: str, options: Mapping[str, str], links: Links) -> Check | AsyncCheck:
        return self.compile_limited(query, options) if links.limited else self.compile(query, options)

    async def start(self) -> None:  # noqa: B027
        """Called before the first check, to open what the checks share. If it raises, it is called again later."""

    async def close(self) -> None:  # noqa: B027
        """Called when the gateway stops, if `start` succeeded."""

    def compile_rule(self, query: str) -> Check | AsyncCheck:
        """Prepare a subscriber's rule. Override this to hold a client's query to tighter limits."""
        return self.compile(query, {})

    def compile_limited(self, query: str, options: Mapping[str, str]) -> Check | AsyncCheck:
        """Prepare a team's filter, under the limits of a rule. Override this if a type has both options and limits."""
        if not options:
            return self.compile_rule(query)
        if type(self).compile_rule is not FilterType.compile_rule:
            raise QueryError(f"{self.name} takes no options there", "remove them")
        return self.compile(query, options)

    def reads(self, query: str) -> Reads:
        message = Reads.ENVELOPE | (Reads.DOCUMENT if self.transforms else Reads.BYTES)
        return message | Reads.CLIENT if self.reads_client else message


class ContentFilter(FilterType):
    """A type whose answer depends on the content and its type alone."""

    def reads(self, query: str) -> Reads:
        return Reads.DOCUMENT if self.transforms else Reads.BYTES


class DocumentCondition(ContentFilter):
    """A type that says what a JSON or XML document must be like."""

    def reads(self, query: str) -> Reads:
        return Reads.DOCUMENT
