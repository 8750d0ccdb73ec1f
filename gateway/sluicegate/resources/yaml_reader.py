"""YAML text as plain values, built straight from libyaml's events: no node tree, no recursion, bounded aliases."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import yaml

from sluicegate.resources.scalars import resolve, resolve_key

DEEPEST = 100
MOST_VALUES = 2_000_000  # in one file, counting keys, lists and mappings
MOST_ALIASED = 1_000_000  # values that the aliases of one file may stand for

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NO_KEY: Any = object()
_MERGE: Any = object()
_STANDARD_TAG = "tag:yaml.org,2002:"
_LISTS_OF_NAMES = ("connectionPolicies", "messagingPolicies", "filters")
_QUOTE_STAR = 'a value that starts with * must be quoted, as in "*"'


class Unreadable(Exception):
    """Text that is not the YAML or JSON it should be."""

    def __init__(self, message: str, hint: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.message, self.hint, self.line = message, hint, line


def too_many_values() -> Unreadable:
    return Unreadable(f"holds more than {MOST_VALUES:,} values", "split it into several files")


def events(text: str) -> Iterator[Any]:
    return iter(_Parser(text).get_event, None)


def read_yaml(text: str) -> Iterator[object]:
    """Each document, an empty one as None."""
    try:
        yield from _Builder().documents(events(text))
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.YAMLError:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        line = text.count("\n", 0, control.start()) + 1 if control else 0
        which = f"the control character U+{ord(control[0]):04X}" if control else "a control character"
        raise Unreadable(f"holds {which}, which YAML does not allow", "remove it", line) from None


class _Builder:
    def __init__(self) -> None:
        self._anchors: dict[str, tuple[object, int]] = {}  # with the number of values that each stands for
        self._aliased = 0

    def documents(self, stream: Iterator[Any]) -> Iterator[object]:
        outer: list[tuple[Any, Any, str | None, int]] = []
        container: Any = None
        key = _NO_KEY
        count = written = 0
        value: Any
        for event in stream:
            kind = type(event)
            count += 1
            wants_key = key is _NO_KEY and type(container) is dict
            if kind is yaml.ScalarEvent:
                if wants_key:
                    value = event.value if event.style or event.tag else resolve_key(event.value)
                elif event.value in ("y", "n") and _is_resource_name([*(place[1] for place in outer[-2:]), key]):
                    value = event.value
                else:
                    value = _scalar(event)
                if event.anchor:
                    self._anchors[event.anchor] = (_scalar(event), 1 + len(event.value) // 64)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                _check_collection(event, wants_key, len(outer))
                outer.append((container, key, event.anchor, count))
                container, key = {} if kind is yaml.MappingStartEvent else [], _NO_KEY
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = _merged(container) if wants_key and _MERGE in container else container
                container, key, anchor, count_before = outer.pop()
                wants_key = False
                if anchor:
                    self._anchors[anchor] = (value, count - count_before)
            elif kind is yaml.AliasEvent:
                value, size = self._follow(event)
                count += size
            else:
                self._anchors.clear()
                continue

            if (written := written + 1) > MOST_VALUES:
                raise too_many_values()
            if wants_key:
                key = _key(value, event, container)
            elif container is None:
                yield value
            elif key is _NO_KEY:
                container.append(value)
            else:
                container[key], key = _merge_sources(value, container, event) if key is _MERGE else value, _NO_KEY

    def _follow(self, event: Any) -> tuple[object, int]:
        if event.anchor not in self._anchors:
            message = f"*{event.anchor} is read as an alias, and no anchor of that name ends before it in this document"
            raise Unreadable(message, _QUOTE_STAR, _line(event))
        value, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > MOST_ALIASED:
            raise Unreadable(f"aliases expand to more than {MOST_ALIASED:,} values", "use fewer", _line(event))
        return value, size


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_resource_name(keys: list[object]) -> bool:
    """Many YAML writers leave `y` and `n` bare. As a name, `kubectl` gives them no other meaning: it refuses them."""
    return keys[-2:] == ["metadata", "name"] or (keys[0] == "spec" and keys[1] in _LISTS_OF_NAMES)


def _scalar(event: Any) -> object:
    if event.tag is None:
        return event.value if event.style else resolve(event.value)
    tag = event.tag.removeprefix(_STANDARD_TAG)
    if tag == "str":
        return event.value
    if tag in ("int", "float", "bool", "null"):
        return resolve(event.value)
    raise _unknown_tag(event)


def _unknown_tag(event: Any) -> Unreadable:
    tag = event.tag.replace(_STANDARD_TAG, "!!")
    return Unreadable(f"the YAML tag {tag} is not supported", "a value that starts with ! must be quoted", _line(event))


def _too_deep(line: int) -> Unreadable:
    return Unreadable(f"is nested more than {DEEPEST} deep", "flatten it", line)


def _check_collection(event: Any, wants_key: bool, depth: int) -> None:
    if wants_key:
        hint = "quote a value that starts with { or [, and render a template before loading it"
        raise Unreadable("a list or mapping stands where a key should", hint, _line(event))
    if depth >= DEEPEST:
        raise _too_deep(_line(event))
    if event.tag and event.tag.removeprefix(_STANDARD_TAG) not in ("map", "seq"):
        raise _unknown_tag(event)


def _key(written: object, event: Any, mapping: dict[object, object]) -> object:
    if not isinstance(written, str):
        raise Unreadable("this alias is not text, so it cannot be a key", "write the key out", _line(event))
    is_bare = type(event) is yaml.ScalarEvent and not event.style and not event.tag
    key = _MERGE if written == "<<" and is_bare else written
    if key in mapping:
        raise duplicate_key(written, _line(event))
    return key


def duplicate_key(key: str, line: int) -> Unreadable:
    hint = "add a line of --- between two resources" if key == "apiVersion" else "keep one, or join their values"
    return Unreadable(f"duplicate key {key!r}", hint, line)


def _merge_sources(value: object, above: dict[object, Any], event: Any) -> list[dict[object, Any]]:
    sources: list[Any] = value if isinstance(value, list) else [value]
    for source in sources:
        if not isinstance(source, dict):
            raise Unreadable("<< merges only mappings", "write <<: *name", _line(event))
        for key in source:
            if key in above and above[key] != source[key]:
                message = f"{key!r} stands above a << that also gives it, and kubectl would take the merged value"
                raise Unreadable(message, "move << to the top of the mapping", _line(event))
    return sources


def _merged(mapping: dict[object, Any]) -> dict[object, Any]:
    for source in mapping.pop(_MERGE):
        for key, value in source.items():
            mapping.setdefault(key, value)
    return mapping


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    context = error.context or ""
    # An open quote or bracket is noticed far below the line that needs mending.
    unclosed = "quoted" in context or "flow" in context or "simple key" in context
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    number = min(mark.line + 1, text.count("\n", 0, -1) + 1) if mark else 0
    lines = [found[0] for found in deque(islice(re.finditer("(?m)^.*", text), number), maxlen=4)]
    line = lines[-1] if lines else ""
    if "nesting" in (error.problem or ""):
        return _too_deep(number)
    if "alias" in context:
        hint = _QUOTE_STAR
    elif "\t" in line[: len(line) - len(line.lstrip())] or "tab" in (error.problem or ""):
        hint = "indent with spaces, not tabs"
    elif "\xa0" in "".join(lines):
        hint = "replace the non-breaking spaces here or just above with ordinary ones"
    elif line.startswith("```"):
        hint = "remove the Markdown fence"
    elif "escape" in (error.problem or ""):
        hint = "put text that holds a backslash in single quotes"
    elif "flow" in context and "${" in line:
        hint = 'inside [ ] or { }, quote a value that holds a variable, as in "${ClientID}"'
    elif "quoted" in context or "flow" in context:
        hint = "close each quote and bracket"
    else:
        hint = "check the indentation, and quote a value that holds ': ' or starts with a symbol"
    return Unreadable(f"is not valid YAML: {error.problem} {context}".rstrip(), hint, number)
