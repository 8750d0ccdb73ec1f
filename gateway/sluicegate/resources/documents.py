"""The documents in one YAML or JSON file, and the line of anything in them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import yaml

from sluicegate.resources.faults import FieldPath
from sluicegate.resources.scalars import WrittenFloat
from sluicegate.resources.yaml_reader import MOST_VALUES, Unreadable, duplicate_key, events, read_yaml, too_many_values

_JSON_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_JSON_TOKEN = re.compile(_JSON_STRING + r'|[{}\[\]]|[^\s,:{}\[\]"]+')
_JSON_VALUE = re.compile(_JSON_STRING + r'|[{\[]|[^\s,:{}\[\]"]+')
_MOST_LOCATED = 600_000  # tokens of one file; a fault that lies beyond them gets no line
_SPACE = re.compile(r"\s*")

_Token = tuple[str, str, int]  # one of `{`, `[`, `end` and `scalar`; a scalar's text; the line


@dataclass(slots=True)
class _Place:
    line: int
    inside: dict[str | int, "_Place"] = field(default_factory=dict)


class _RepeatedKey(Exception):
    pass


class TextFile:
    """Keeps only the text. Lines are worked out when a fault first needs one."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self._text = name, text
        self._is_json = False

    def documents(self) -> Iterator[object]:
        """Each document in turn. Raises Unreadable."""
        if (at := self._text.find("\0")) >= 0:
            raise Unreadable("holds a NUL character", "remove it", self._text.count("\n", 0, at) + 1)
        if re.match(r"\s*[{\[/]", self._text):
            try:
                documents = self._read_json()
            except json.JSONDecodeError as error:
                if self.name.lower().endswith((".json", ".json.gz")):
                    message = f"is not valid JSON at column {error.colno}: {error.msg.lower()}"
                    raise Unreadable(message, "JSON has no comments or trailing commas", error.lineno) from None
            else:
                self._is_json = True
                return iter(documents)
        return read_yaml(self._text)

    def line(self, path: FieldPath) -> int:
        """The line of `path`, which starts with a document's position, or of its nearest parent that is written."""
        place, is_complete = self._places
        for step in path:
            if step not in place.inside:
                if not is_complete and next(reversed(self._places[0].inside), 0) == path[0]:
                    return 0
                break
            place = place.inside[step]
        return place.line

    @cached_property
    def _places(self) -> tuple[_Place, bool]:
        """The top of the file, and whether all of it has been located."""
        top, tokens = _Place(0), _json_tokens(self._text) if self._is_json else _yaml_tokens(self._text)
        with suppress(yaml.YAMLError, Unreadable):  # the documents before a syntax error still have lines
            _locate(tokens, top)
            return top, next(tokens, None) is None
        return top, True

    def _read_json(self) -> list[object]:
        if len(self._text) > MOST_VALUES and any(islice(_JSON_VALUE.finditer(self._text), MOST_VALUES, None)):
            raise too_many_values()
        decoder = json.JSONDecoder(object_pairs_hook=_json_object, parse_float=WrittenFloat, parse_int=_json_integer)
        documents, end = [], 0
        try:
            # Several values may follow each other, as `jq` writes them.
            while (space := _SPACE.match(self._text, end)) and space.end() < len(self._text):
                document, end = decoder.raw_decode(self._text, space.end())
                documents.append(document)
        except RecursionError:
            raise Unreadable("is nested too deeply", "flatten it") from None
        except _RepeatedKey as repeated:
            _locate(_json_tokens(self._text), _Place(0))  # raises the same, with its line
            raise duplicate_key(str(repeated), 0) from None
        return documents


@dataclass(frozen=True, slots=True)
class FileOrigin:
    """One object in a file."""

    source: TextFile
    path: FieldPath

    @property
    def file(self) -> str:
        return self.source.name

    def line(self, path: FieldPath) -> int:
        return self.source.line((*self.path, *path))


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise _RepeatedKey(key)
        mapping[key] = value
    return mapping


def _json_integer(text: str) -> object:
    return int(text) if len(text) < 100 else WrittenFloat(text)


def _json_tokens(text: str) -> Iterator[_Token]:
    line, counted = 1, 0
    for found in _JSON_TOKEN.finditer(text):
        token, line, counted = found[0], line + text.count("\n", counted, found.start()), found.start()
        if token in ("{", "[", "}", "]"):
            yield token if token in "{[" else "end", "", line
        else:
            yield "scalar", token.strip('"'), line


def _yaml_tokens(text: str) -> Iterator[_Token]:
    kinds = {
        yaml.MappingStartEvent: "{",
        yaml.SequenceStartEvent: "[",
        yaml.MappingEndEvent: "end",
        yaml.SequenceEndEvent: "end",
        yaml.ScalarEvent: "scalar",
        yaml.AliasEvent: "scalar",
    }
    for event in events(text):
        if kind := kinds.get(type(event)):
            yield kind, getattr(event, "value", f"*{getattr(event, 'anchor', '')}"), event.start_mark.line + 1


def _locate(tokens: Iterator[_Token], top: _Place) -> None:
    """Fill `top` with the place of everything. A field is where its key is."""
    enclosing = [(top, False)]  # each with whether it is a mapping
    keyed: _Place | None = None
    for kind, text, line in islice(tokens, _MOST_LOCATED):
        parent, is_mapping = enclosing[-1]
        if kind == "end":
            enclosing.pop()
        elif is_mapping and keyed is None:
            if kind != "scalar":
                return
            if text in parent.inside:
                raise duplicate_key(text, line)
            keyed = parent.inside[text] = _Place(line)
        else:
            place, keyed = keyed or parent.inside.setdefault(len(parent.inside), _Place(line)), None
            if kind != "scalar":
                enclosing.append((place, kind == "{"))
