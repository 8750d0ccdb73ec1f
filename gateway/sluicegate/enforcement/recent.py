"""The refusals that the console lists and explains. Room is shared fairly, so that one client cannot take it all."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from sluicegate.enforcement.operations import Target
from sluicegate.engine.decisions import Refusal
from sluicegate.engine.login import Login
from sluicegate.engine.revision import Revision
from sluicegate.identity import Client

_MOST_BYTES = 8 * 2**20
_BYTES_AFTER_TRIMMING = 7 * 2**20  # so that not each refusal pays for a trimming
_REFUSAL_BYTES = 8 * 2**10  # charged for each, beside its texts
_MOST_POLICIES = 20_000  # in the earlier revisions that recent refusals keep alive
_POLICIES_A_REVISION = 500  # what the rest of a revision counts for

Line = dict[str, object]


@dataclass(slots=True)
class Refused:
    """A refusal with all that it was decided on, bar content and credentials, so that it can be explained later."""

    refusal: Refusal
    target: Target
    login: Login
    client: Client
    revision: Revision | None  # None once it has been let go of
    audited: bool = False

    @property
    def size(self) -> int:
        texts = self.target.name, self.refusal.reason, self.login.client_id, self.login.typed_name
        return _REFUSAL_BYTES + sum(map(len, texts))


def by_claim_to_room(newest_first: Iterable[Line]) -> list[Line]:
    """Addresses take turns, since a client may make up IDs. Within an address its clients take turns."""
    lines = list(newest_first)
    for sharers in (("address", "user", "client"), ("address",)):
        taken: Counter[tuple[object, ...]] = Counter()
        turns = []
        for line in lines:
            taken[who := tuple(map(line.get, sharers))] += 1
            turns.append((taken[who], line))
        lines = [line for _, line in sorted(turns, key=lambda each: each[0])]
    return lines


def with_best_claim(lines: Iterable[Line], most: int) -> list[Line]:
    """Oldest first."""
    return sorted(by_claim_to_room(sorted(lines, key=number_of, reverse=True))[:most], key=number_of)


def number_of(line: Line) -> int:
    return cast(int, line["sequence"])


class RecentRefusals:
    def __init__(self) -> None:
        self._kept: dict[object, tuple[Line, Refused]] = {}  # by sequence number, oldest first
        self._size = 0
        self._latest: Revision | None = None

    def get(self, sequence: int) -> Refused | None:
        return found[1] if (found := self._kept.get(sequence)) else None

    def lines(self, after: int, most: int) -> list[Line]:
        """Of those whose numbers are past `after`, the ones with the best claim, oldest first."""
        return with_best_claim((line for line, _ in self._kept.values() if number_of(line) > after), most)

    def add(self, line: Line, refused: Refused) -> None:
        if refused.revision is not self._latest:
            self._latest = refused.revision
            self._let_go_of_revisions()
        self._kept[line["sequence"]] = line, refused
        self._size += refused.size
        if self._size > _MOST_BYTES:
            ranked = by_claim_to_room(line for line, _ in reversed(self._kept.values()))
            while self._size > _BYTES_AFTER_TRIMMING:
                self._size -= self._kept.pop(ranked.pop()["sequence"])[1].size

    def _let_go_of_revisions(self) -> None:
        kept: set[Revision] = set()
        size = 0
        for _, refused in reversed(self._kept.values()):
            if (revision := refused.revision) and revision not in kept:
                if size < _MOST_POLICIES:
                    kept.add(revision)
                    size += _POLICIES_A_REVISION + len(revision.policies) + len(revision.connection_policies)
                else:
                    refused.revision = None
