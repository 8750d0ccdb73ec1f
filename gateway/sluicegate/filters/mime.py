"""Which MIME types a filter or a policy means."""

import re
from collections.abc import Iterable

from sluicegate.cache import Cache

_MOST_REMEMBERED = 128
_LONGEST_REMEMBERED = 128
_XML = ("application/xml", "text/xml")
_PARAMETER = re.compile(r';\s*([^\s=;"]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^;]*))')


def essence(content_type: str) -> str:
    """`type/subtype` in lower case, without parameters."""
    return content_type.partition(";")[0].strip().lower()


def parameter_values(content_type: str, name: str) -> set[str]:
    """Every value that a content type gives one parameter, in lower case."""
    parameters = _PARAMETER.findall(content_type.lower())
    return {(quoted or bare).strip() for key, quoted, bare in parameters if key == name}


class MimeSet:
    """A set of MIME types, written as `type/subtype`, `type/*` or `*`."""

    __slots__ = ("_answers", "_entries", "everything")

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = {essence(entry) for entry in entries}
        if self._entries.intersection(_XML):
            self._entries.update(_XML)
        self.everything = not self._entries.isdisjoint(("*", "*/*"))
        self._answers: Cache[str, bool] = Cache(_MOST_REMEMBERED)

    def __contains__(self, content_type: str) -> bool:
        answer = self._answers.get(content_type)
        if answer is None:
            answer = self._holds(essence(content_type))
            if len(content_type) <= _LONGEST_REMEMBERED:
                self._answers.put(content_type, answer)
        return answer

    def covers(self, other: "MimeSet") -> bool:
        """Whether every type in `other` is in this set."""
        if self.everything or other.everything:
            return self.everything
        # These reach `+json`, `+cbor` and `+xml` types under any main type, so no `type/*` stands in for them.
        families = other._entries.intersection(("application/json", "application/cbor", *_XML))
        return families <= self._entries and all(self._holds(entry) for entry in other._entries)

    def _holds(self, mime_type: str) -> bool:
        entries = self._entries
        return (
            self.everything
            or mime_type in entries
            or ("/" in mime_type and mime_type.partition("/")[0] + "/*" in entries)
            or (mime_type.endswith("+json") and "application/json" in entries)
            or (mime_type.endswith("+cbor") and "application/cbor" in entries)
            or (mime_type.endswith("+xml") and "application/xml" in entries)
        )
