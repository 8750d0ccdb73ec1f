"""JavaScript's regular expressions, spelt so that the validator's engine reads them as JavaScript does."""

import re

_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|[upP]\{[^{}]*\}|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*+\]|\{{[0-9]+(?:,[0-9]*)?\}}|.", re.DOTALL)
_IN_CLASS = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_CONTROLS = {"0": "\0", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_SPACES = r"\t-\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_LAST = "\U0010ffff"
_SETS = {
    r"\d": "0-9",
    r"\w": "0-9A-Z_a-z",
    r"\s": _SPACES,
    r"\D": rf"\x00-/:-{_LAST}",
    r"\W": rf"\x00-/:-@\x5b-\x5e`\x7b-{_LAST}",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\u00a1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    rf"\u3001-\ufefe\uff00-{_LAST}",
}
_OUTSIDE_CLASSES = {
    ".": r"[^\n\r\u2028\u2029]",
    "[]": rf"[^\x00-{_LAST}]",
    "[^]": rf"[\x00-{_LAST}]",
    "{": r"\{",
    "}": r"\}",
    "]": r"\]",
    **{name: f"[{members}]" for name, members in _SETS.items()},
}


def respell(pattern: str) -> str:
    return _TOKEN.sub(lambda found: _token(found[0]), pattern)


def _token(token: str) -> str:
    if token in _OUTSIDE_CLASSES:
        return _OUTSIDE_CLASSES[token]
    if len(token) > 1 and token[0] == "[":
        return _class(token[1:-1])
    # Back references stay as they are, for the engine to refuse.
    return _member(token) if re.fullmatch(r"\\[^bBk1-9].*", token, re.DOTALL) else token


def _class(body: str) -> str:
    negation = "^" * body.startswith("^")
    tokens, written = _IN_CLASS.findall(body, len(negation))[::-1], []
    while tokens:
        first = tokens.pop()
        written.append(_member(first))
        if len(tokens) > 1 and tokens[-1] == "-":
            _, last = tokens.pop(), tokens.pop()
            # Beside a set such as \d, a hyphen makes no range and stands for itself.
            written += [_member("-") if _is_set(first) or _is_set(last) else "-", _member(last)]
    return f"[{negation}{''.join(written)}]"


def _is_set(token: str) -> bool:
    return token in _SETS or token.startswith((r"\p{", r"\P{"))


def _member(token: str) -> str:
    """A set, or one character in a form that has no other meaning to either engine."""
    if _is_set(token):
        return _SETS.get(token, token)
    character = _character(token)
    return character if character.isalnum() or not character.isascii() else rf"\x{ord(character):02x}"


def _character(token: str) -> str:
    if len(token) <= 2:
        return _CONTROLS.get(token[1], token[1]) if len(token) == 2 else token
    if token[1] == "c":
        return chr(ord(token[2]) % 32)
    if token.count("\\") == 2:
        return bytes.fromhex(token.replace(r"\u", "")).decode("utf_16_be")
    return chr(int(token[2:].strip("{}"), 16))
