"""What a filter type is. Built-in types and plugins implement the same interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum
from typing import ClassVar

from sluicegate.filters.message import Message
from sluicegate.identity import Client


class Verdict(Enum):
    PASS = "pass"
    REJECT = "reject"
    UNKNOWN = "unknown"  # rejects, and still rejects under `negate`


Check = Callable[[Message, Client], Verdict | bytes]
"""Judges one message. Bytes are its new content. Raising, or returning anything else, is a filter error."""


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

    @abstractmethod
    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        """Prepare a query once, raising if it or an option is bad."""

    def compile_rule(self, query: str) -> Check:
        """Prepare a subscriber's rule. Override this to hold a client's query to tighter limits."""
        return self.compile(query, {})
