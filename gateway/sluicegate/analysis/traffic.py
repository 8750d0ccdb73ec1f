"""Reading access logs as people collect them: compressed, behind a collector's prefix, and among other lines."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple, cast

import orjson

from sluicegate.engine.decisions import Outcome
from sluicegate.identity import parse_address
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.policy_test import Request
from sluicegate.resources.vocabulary import ACTIONS, Protocol, Space

LONGEST_LINE = 2**20  # characters

_LINES_A_REPORT = 10_000
_OUTCOMES = frozenset(map(str, Outcome))
_SPACES = {
    str(action): [(space.value, space) for space in Space if action in ACTIONS[space]]
    for actions in ACTIONS.values()
    for action in actions
}
_PROTOCOLS = frozenset(map(str, Protocol))
_WRAPPERS = ("log", "MESSAGE", "line")  # the keys under which Docker, journald and Loki keep a line


class Identity(NamedTuple):
    """A client as a record describes it."""

    client_id: str
    user: str
    common_name: str
    virtual_host: str
    address: str
    protocol: str
    listener: str
    origin: str
    groups: tuple[str, ...]
    claims: bytes  # as JSON, which can be hashed
    fingerprint: str = ""
    alt_names: tuple[str, ...] = ()

    def connecting(self) -> Request:
        try:
            address = str(parse_address(self.address))
        except ValueError:
            address = None
        return Request.model_construct(
            action="Connect",
            client_id=self.client_id,
            user=self.user,
            groups=self.groups,
            common_name=self.common_name,
            subject_alt_names=self.alt_names,
            fingerprint=self.fingerprint or None,
            claims=orjson.loads(self.claims or b"{}"),
            address=address,
            protocol=Protocol(self.protocol) if self.protocol in _PROTOCOLS else None,
            listener=self.listener or None,
            virtual_host=self.virtual_host or None,
            origin=self.origin or None,
            properties={},
        )


class Asked(NamedTuple):
    """What a record says was asked for."""

    action: str
    space: Space | None  # None for a login, and for a temporary destination, which no policy names
    name: str
    exchange: str
    is_message: bool


class Record(NamedTuple):
    endpoint: str
    who: Identity
    asked: Asked
    outcome: str
    repeats: int
    fields: dict[str, Any]  # as it was written


class AccessLog:
    """The records of some files, read once and a line at a time."""

    def __init__(self, paths: Sequence[str], progress: Callable[[int], None] = lambda _lines: None) -> None:
        self._paths, self._progress = paths, progress
        self.lines = self.records = 0
        self.lost = 0  # requests that the gateway says it could not record
        self.skipped: Counter[str] = Counter()  # lines, by cause
        self.damaged: list[str] = []  # compressed files that end too soon

    def __iter__(self) -> Iterator[Record]:
        """Raises InvalidInput if a file cannot be read, or none holds a record."""
        for path in (path for given in self._paths for path in _files(given)):
            try:
                yield from self._read(path)
            except (EOFError, zlib.error, gzip.BadGzipFile):
                self.damaged.append(path)
            except OSError as error:
                raise InvalidInput([Fault(f"cannot be read: {(error.strerror or '').lower()}", file=path)]) from None
        if not self.records:
            hint = "set accessLog: {} on the endpoint, and give its output, one JSON object a line, plain or gzipped"
            hint += "".join(f"; lines {cause}: {number}" for cause, number in self.skipped.items())
            raise InvalidInput([Fault("holds no record of an access log", hint, file=", ".join(self._paths))])

    def as_json(self) -> dict[str, object]:
        return {"records": self.records, "skipped": dict(self.skipped), "lost": self.lost, "damaged": self.damaged}

    def _read(self, path: str) -> Iterator[Record]:
        with io.BufferedReader(cast("Any", sys.stdin.buffer)) if path == "-" else open(path, "rb") as stream:
            for line in _whole_lines(_text_of(stream)):
                self.lines += 1
                if not self.lines % _LINES_A_REPORT:
                    self._progress(self.lines)
                found = "too long" if line is None else self._parse(line)
                if isinstance(found, Record):
                    self.records += 1
                    yield found
                elif found:
                    self.skipped[found] += 1

    def _parse(self, line: str, is_wrapped: bool = False) -> Record | str:
        """The record, or why the line is skipped; "" for a line that is not worth a word."""
        if (start := line.find("{")) < 0:
            return "not access records" if line.strip() else ""
        try:
            fields = orjson.loads(line[start : line.rfind("}") + 1])
        except orjson.JSONDecodeError:
            return "cut short or damaged" if line.startswith(('{"', '{ "'), start) else "not access records"
        if isinstance(lost := fields.get("lost"), int):
            self.lost += lost
        # The gateway's ordinary log tells of refusals too, under `destination`.
        if "action" not in fields or "outcome" not in fields or "destination" in fields:
            inner = next((text for key in _WRAPPERS if isinstance(text := fields.get(key), str)), None)
            return self._parse(inner, True) if inner and not is_wrapped else "" if lost else "not access records"
        try:
            return _record(fields)
        except (TypeError, KeyError, ValueError):
            return "cut short or damaged"


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [os.path.join(folder, name) for folder, _, names in sorted(os.walk(path)) for name in sorted(names)]


def _text_of(stream: Any) -> IO[str]:
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves output
        return io.TextIOWrapper(stream, "utf-16", errors="replace")
    return io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape")  # JSON then refuses the line


def _whole_lines(text: IO[str]) -> Iterator[str | None]:
    """None stands for a line that is too long, which is never held whole."""
    while line := text.readline(LONGEST_LINE):
        is_whole = len(line) < LONGEST_LINE
        while len(line) == LONGEST_LINE and not line.endswith("\n"):
            line = text.readline(LONGEST_LINE)
        yield line if is_whole else None


def _whole(number: object) -> Any:
    """Stores that hold all numbers as floats write 1.0."""
    return int(number) if type(number) is float and number.is_integer() else number


def _record(fields: dict[str, Any]) -> Record:
    """Raises TypeError, KeyError or ValueError for fields of the wrong form."""
    get, action = fields.get, fields["action"]
    space, name = None, ""
    if action not in ("Connect", "Disconnect"):
        for key, each in _SPACES[action]:
            if (found := get(key)) is not None:
                space, name = each, found
                break
    texts = (
        get("client") or "",
        get("user") or "",
        get("commonName") or "",
        get("virtualHost") or "",
        get("address") or "",
        get("protocol") or "",
        get("listener") or "",
        get("origin") or "",
    )
    endpoint, exchange, groups, claims = (
        get("endpoint") or "",
        get("exchange") or "",
        get("groups") or [],
        get("claims"),
    )
    repeats, outcome = _whole(get("count", 1)), fields["outcome"]
    fingerprint, alt_names = get("fingerprint") or "", get("subjectAltNames") or []
    # The quickest way to hold them all to being text.
    "".join((*texts, *groups, name, endpoint, exchange, fingerprint, *alt_names))
    if (
        type(repeats) is not int
        or outcome not in _OUTCOMES
        or type(groups) is not list
        or type(alt_names) is not list
        or type(claims or {}) is not dict
    ):
        raise ValueError
    who = Identity(*texts, tuple(groups), orjson.dumps(claims) if claims else b"", fingerprint, tuple(alt_names))
    asked = Asked(action, None if get("temporary") else space, name, exchange, "stage" in fields)
    return Record(endpoint, who, asked, outcome, repeats, fields)
