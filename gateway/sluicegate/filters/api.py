"""What a filter type is. Built-in types and plugins implement the same interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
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


class Reads(Flag):
    """What a check's answer depends on."""

    NOTHING = 0
    BYTES = auto()  # the content as it is, which may be empty
    DOCUMENT = auto()  # the content, parsed
    ENVELOPE = auto()  # the destination, the properties, and all else that comes with the content
    CLIENT = auto()


class QueryError(ValueError):
    """A query or option that a filter type cannot compile. `message` should give the position."""

    def __init__(self, message: str, hint: str = "", option: str | None = None) -> None:
        super().__init__(f"{message}; {hint}" if hint else message)
        self.message, self.hint, self.option = message, hint, option


class FilterType(ABC):
    """A kind of filter. It and its checks are called on one thread, and must not block."""

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    mime_types: ClassVar[tuple[str, ...]] = ("*",)
    transforms: ClassVar[bool] = False
    """True for a type that only replaces content: it runs on delivery by default, and cannot be negated."""
    reads_client: ClassVar[bool] = True
    """False if a check's answer depends on the message alone, so that one run can serve all of its subscribers."""

    @abstractmethod
    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        """Prepare a query once, raising if it or an option is bad."""

    def compile_rule(self, query: str) -> Check:
        """Prepare a subscriber's rule. Override this to hold a client's query to tighter limits."""
        return self.compile(query, {})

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
