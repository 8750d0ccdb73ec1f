"""Reading Mosquitto's `acl_file`."""

import re
from dataclasses import dataclass, field

from sluicegate.dialects.subscriptions import is_topic_filter
from sluicegate.resources.faults import Fault, InvalidInput, nearest
from sluicegate.resources.sources import Source

ACCESS = {"read": ("Subscribe",), "write": ("Publish",), "readwrite": ("Publish", "Subscribe"), "deny": ()}
VARIABLE = re.compile("%[cu]")

_KEYWORDS = ("user", "topic", "pattern")
_BLANKS = re.compile("[ \t]+")
_MOST_FAULTS = 50


@dataclass(frozen=True, slots=True)
class Rule:
    access: str
    topic: str
    is_pattern: bool  # `%c` and `%u` are variables in it
    line: int


@dataclass(slots=True)
class Acl:
    sections: dict[str | None, list[Rule]] = field(default_factory=dict)  # by user; None for clients without a name
    patterns: list[Rule] = field(default_factory=list)


class _Malformed(Exception):
    pass


def parse_acl(source: Source) -> Acl:
    """Raises InvalidInput for what Mosquitto refuses too, apart from tabs and indented comments."""
    acl, user = Acl(), None
    faults: list[Fault] = []
    for number, line in enumerate(source.text.split("\n"), 1):
        line = line.strip(" \t\f\v")
        if not line or line.startswith("#"):
            continue
        keyword, rest = _first_word(line)
        try:
            _check_line(line, keyword, rest)
            if keyword == "user":
                user = rest
                acl.sections.setdefault(user, [])
            else:
                rules = acl.patterns if keyword == "pattern" else acl.sections.setdefault(user, [])
                rules.append(Rule(*_access_and_topic(rest), keyword == "pattern", number))
        except _Malformed as error:
            faults.append(Fault(error.args[0], error.args[1], file=source.name, line=number))
            if len(faults) == _MOST_FAULTS:
                break
    if faults:
        raise InvalidInput(faults)
    return acl


def _first_word(text: str) -> tuple[str, str]:
    word, *rest = _BLANKS.split(text, maxsplit=1)
    return word, "".join(rest)


def _check_line(line: str, keyword: str, rest: str) -> None:
    if "\0" in line:
        raise _Malformed("holds a NUL character", "remove it")
    if "\xa0" in keyword or (keyword != "user" and rest.partition("\xa0")[0] in ACCESS and "\xa0" in rest):
        raise _Malformed("holds a non-breaking space between its words", "replace it with an ordinary one")
    if keyword not in _KEYWORDS:
        guess = nearest(keyword[:64], _KEYWORDS)
        hint = f"did you mean {guess}?" if guess else "a line of an acl_file starts with user, topic, pattern or #"
        raise _Malformed(f"{keyword[:64]!r} is not a keyword", hint)
    if not rest:
        raise _Malformed(f"{keyword} needs a {'name' if keyword == 'user' else 'topic'}", "add it, or remove the line")


def _access_and_topic(text: str) -> tuple[str, str]:
    access, topic = _first_word(text)
    if not topic:
        access, topic = "readwrite", access
    if access not in ACCESS:
        raise _Malformed(f"{access[:64]!r} is not a kind of access", f"put one of {', '.join(ACCESS)} before the topic")
    if not is_topic_filter(topic):
        hint = "a comment needs a line of its own" if re.search(r"\s#", topic) else "+ and a last # fill a whole level"
        raise _Malformed(f"{topic[:64]!r} is not a topic filter", hint)
    return access, topic
