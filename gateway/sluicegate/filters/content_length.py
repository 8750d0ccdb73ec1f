"""ContentLength: passes content of at most so many bytes."""

from collections.abc import Mapping

from sluicegate.filters.api import Check, ContentFilter, QueryError, Reads, Verdict
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.resources.values import parse_size


class ContentLength(ContentFilter):
    name = "ContentLength"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        try:
            most = parse_size(query.strip())
        except ValueError:
            raise QueryError(f"{query[:64]!r} is not a size", "write whole bytes, as in 8000 or 256Ki") from None
        passed, rejected = Verdict.PASS, Verdict.REJECT
        return lambda message, client: passed if len(message.content) <= most else rejected

    def reads(self, query: str) -> Reads:
        return Reads.BYTES | Reads.PACKED
