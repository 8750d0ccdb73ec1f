"""All that the author of a filter type needs. These names are stable; the rest of the package is internal."""

from collections.abc import Callable, Mapping
from typing import Any

from sluicegate.filters.api import Check, FilterType, QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.registry import find_type
from sluicegate.identity import Client

__all__ = ["Check", "Client", "ContentError", "FilterType", "Message", "QueryError", "Verdict", "try_filter"]


def try_filter(
    filter_type: type[FilterType] | str, query: str, options: Mapping[str, str] | None = None
) -> Callable[..., Verdict | bytes]:
    """Compile a filter for a test, from its class or the name of an installed type.

    The result takes content, and as keywords `client` and any field of `Message`. What the filter raises is raised.

        check = try_filter(ContainsChecker, "spam")
        assert check("buy spam") is Verdict.REJECT
    """
    found = find_type(filter_type) if isinstance(filter_type, str) else filter_type()
    check: Any = found.compile(query, options or {})

    def attempt(
        content: bytes | str, *, client: Client | None = None, destination: str = "test", **fields: Any
    ) -> Verdict | bytes:
        message = Message(destination, content.encode() if isinstance(content, str) else content, **fields)
        result = check(message, client or Client())
        if not isinstance(result, Verdict) and type(result) is not bytes:
            raise TypeError(f"{found.name} returned {type(result).__name__}, not a Verdict or bytes")
        return result

    return attempt
