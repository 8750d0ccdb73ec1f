"""The small interface that each kind of store implements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

FORMAT = 1  # of the tables and keys, and of the rows in them
WAIT_SECONDS = 2.0  # for a lock or a server


class StoreError(Exception):
    """The store cannot be used. The text says why, and holds no credentials."""


@dataclass(frozen=True, slots=True)
class Row:
    value: bytes
    labels: Mapping[str, float]  # by which it can be found, each with a time


@dataclass(frozen=True, slots=True)
class Swap:
    key: str
    expected: bytes | None  # the value that the key must still have
    row: Row | None  # None deletes


class Backend(Protocol):
    """One endpoint's rows. Calls block, come from one thread, and raise StoreError."""

    def check(self) -> float:
        """Make sure that the store is there and of this format, and return the time by its clock."""

    def read(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def swap(self, swaps: Sequence[Swap], promised: bool) -> list[bool]:
        """Make each change whose expectation holds, atomically. `promised` changes should outlast a power cut."""

    def find(self, label: str, earliest: float, latest: float, most: int) -> list[tuple[str, float]]:
        """The keys that have the label with a time in this range, earliest first."""

    def close(self) -> None: ...


def require_format(found: object) -> None:
    text = str(found)
    if not (text.isascii() and text.isdigit() and len(text) < 10) or int(text) < FORMAT:
        raise StoreError("its format version is damaged")
    if int(text) > FORMAT:
        raise StoreError(f"it has format {text}, and this gateway knows only format {FORMAT}; upgrade the gateway")
