"""XSD's regular expressions, spelt in the part of their syntax that libxml2 gets right.

It lets a repetition run on into other alternatives, has gaps in its tables of letters, and misreads some classes.
"""

import re
import sys
import unicodedata
from functools import cache, reduce
from itertools import groupby
from operator import or_

_ESCAPE = r"\\[pP]\{[^}]*\}|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*+\]+|\{{[0-9]+(?:,[0-9]*)?\}}|.", re.DOTALL)
_IN_CLASS = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_LEFT_TO_LIBXML2 = re.compile(r"\\(?:[iIcC]|[pP]\{Is.*)")  # the sets of XML's names, and Unicode's blocks
_LONGEST = 100_000  # of a repetition that is written out
_COUNTS = {"*": "0,", "+": "1,"}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = {"\n": r"\n", "\r": r"\r", "\t": r"\t", **{character: "\\" + character for character in "\\[]^-"}}


def respell(pattern: str) -> str:
    """The pattern must be valid."""
    return _alternatives(_TOKEN.findall(pattern)[::-1])


def _alternatives(tokens: list[str]) -> str:
    pieces: list[str] = []
    while tokens and (token := tokens.pop()) != ")":
        if token == "(":
            pieces.append(f"({_alternatives(tokens)})")
        elif pieces and (token in _COUNTS or (token[0] == "{" and len(token) > 1)):
            pieces.append(_repeated(pieces.pop(), token))
        elif token[0] == "[" or token.startswith((r"\p", r"\P")):
            pieces.append(_class(token if token[0] == "[" else f"[{token}]"))
        else:
            pieces.append(token)
    return "".join(pieces)


def _repeated(atom: str, quantifier: str) -> str:
    first, comma, last = _COUNTS.get(quantifier, quantifier[1:-1]).partition(",")
    least, most = int(first), int(last or first)
    if len(atom) * (most + 1) * max(1, (most - least).bit_length() // 2) > _LONGEST:
        return f"({atom}{quantifier}())"
    # The empty group keeps the end of a loop apart from the end of the other alternatives.
    return atom * least + (f"{atom}*()" if comma and not last else _at_most(atom, most - least))


def _at_most(atom: str, count: int) -> str:
    """There is one way to match each number of atoms, and halving keeps within libxml2's depth of nesting."""
    if count <= 4:
        return f"({atom}" * count + ")?" * count
    half = count // 2
    return f"({atom * half}{_at_most(atom, count - half)}|{_at_most(atom, half - 1)})"


def _class(text: str) -> str:
    tokens = _IN_CLASS.findall(text)
    if any(map(_LEFT_TO_LIBXML2.fullmatch, tokens)):
        return text
    members = _members(tokens[:0:-1]) & _XML_CHARACTERS
    singles = "".join(escaped for character, escaped in _ESCAPED.items() if members >> ord(character) & 1)
    runs = re.finditer("1+", f"{members & ~_set_of(''.join(_ESCAPED)):b}"[::-1])
    ranges = "".join(chr(run.start()) + f"-{chr(run.end() - 1)}" * (len(run[0]) > 1) for run in runs)
    return f"[{ranges}{singles}]" if members else "[a-[a]]"


# Sets of characters are integers, with one bit for each code point.


def _members(tokens: list[str]) -> int:
    """Takes the tokens of a class, after its opening bracket, from the end of the list."""
    is_negated, members = tokens[-1] == "^", 0
    if is_negated:
        tokens.pop()
    while tokens[-1] != "]" and tokens[-2:] != ["[", "-"]:
        token = tokens.pop()
        if len(token) > 1 and token[1] in "dDsSwWpP":
            members |= ~_named(token) if token[1].isupper() else _named(token)
        elif tokens[-1] == "-" and tokens[-2] not in "[]":
            _, last = tokens.pop(), tokens.pop()
            members |= _span(_code(token), _code(last))
        else:
            members |= 1 << _code(token)
    members = ~members if is_negated else members
    return members if tokens.pop() == "]" else members & ~_members(tokens[:-1])


def _named(escape: str) -> int:
    match escape[1].lower():
        case "s":
            return _set_of(" \t\n\r")
        case "d":
            return _category("Nd")
        case "w":
            return ~_category("P", "Z", "C")
    return _category(escape[3:-1])


def _category(*names: str) -> int:
    return reduce(or_, (members for name, members in _categories().items() if name.startswith(names)), 0)


@cache
def _categories() -> dict[str, int]:
    found: dict[str, int] = {}
    start = 0
    for name, run in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        end = start + len(list(run))
        found[name], start = found.get(name, 0) | _span(start, end - 1), end
    return found


def _code(token: str) -> int:
    return ord(_CONTROLS.get(token[1], token[1]) if len(token) > 1 else token)


def _span(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


def _set_of(characters: str) -> int:
    return sum(1 << ord(character) for character in characters)


_XML_CHARACTERS = _set_of("\t\n\r") | _span(0x20, 0xD7FF) | _span(0xE000, 0xFFFD) | _span(0x10000, sys.maxunicode)
