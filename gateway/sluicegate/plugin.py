"""All that the author of a filter type needs. These names are stable; the rest of the package is internal."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from sluicegate.filters.api import AsyncCheck, Check, FilterType, QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.registry import find_type
from sluicegate.identity import Client

__all__ = [
    "AsyncCheck",
    "Check",
    "Client",
    "ContentError",
    "FilterType",
    "Message",
    "QueryError",
    "Verdict",
    "try_filter",
]


def try_filter(
    filter_type: FilterType | type[FilterType] | str, query: str, options: Mapping[str, str] | None = None
) -> Callable[..., Any]:
    """Compile a filter for a test, from its class, an instance that the test starts, or the name of an installed type.

    The result takes content, and as keywords `client` and any field of `Message`. What the filter raises is raised.
    For an async check, await what it returns.

        check = try_filter(ContainsChecker, "spam")
        assert check("buy spam") is Verdict.REJECT
    """
    named = find_type(filter_type) if isinstance(filter_type, str) else filter_type
    found = named if isinstance(named, FilterType) else named()
    check = found.compile(query, options or {})

    def checked(result: object) -> object:
        if not isinstance(result, Verdict) and type(result) is not bytes:
            raise TypeError(f"{found.name} returned {type(result).__name__}, not a Verdict or bytes")
        return result

    async def awaited(result: Awaitable[object]) -> object:
        return checked(await result)

    def attempt(content: bytes | str, *, client: Client | None = None, destination: str = "test", **fields: Any) -> Any:
        message = Message(destination, content.encode() if isinstance(content, str) else content, **fields)
        result = check(message, client or Client())
        return awaited(result) if inspect.isawaitable(result) else checked(result)

    return attempt
