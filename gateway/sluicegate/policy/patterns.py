"""The pattern language: `*`, MQTT's `+` and `#`, escapes and identity variables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import product
from math import prod

from sluicegate.identity import Client
from sluicegate.policy.matching import Matcher, Wildcard, matcher
from sluicegate.resources.faults import nearest

MOST_BINDINGS = 1024  # of one pattern, for a client with many groups or list-valued claims

_NAMES = ("ClientID", "UserID", "CommonName", "SubjectAltName", "GroupID")
_MOSQUITTO_NAMES = {"%c": "ClientID", "%u": "UserID"}
_PIECE = re.compile(r"\$\{[^}]*\}?|\*+|[+#]|[^$*+#]+|\$")


class PatternError(ValueError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(f"{message}; {hint}")
        self.message, self.hint = message, hint


class Unbound(Exception):
    """A client has no usable value for a variable. The text says why."""


class Syntax(Enum):
    """What a pattern may hold besides `*`: (MQTT wildcards, variables)."""

    TOPIC = (True, True)
    FIXED_TOPIC = (True, False)
    NAME = (False, True)
    FIXED_NAME = (False, False)


@dataclass(frozen=True, slots=True)
class Variable:
    name: str

    def __str__(self) -> str:
        return f"${{{self.name}}}"

    def values(self, client: Client) -> tuple[str, ...]:
        match self.name:
            case "ClientID":
                return (client.id,)
            case "UserID":
                return (client.user,)
            case "CommonName":
                return (client.common_name,)
            case "SubjectAltName":
                return client.alt_names
            case "GroupID":
                return client.groups
        return client.claim_values(self.name.removeprefix("Claim."))


Token = str | Wildcard | Variable


class Pattern:
    def __init__(self, text: str, syntax: Syntax, separator_alias: str = "") -> None:
        """`separator_alias` is a character that the broker treats as `/`."""
        self.text = text
        self.tokens = tuple(_tokenize(text, syntax, separator_alias))
        self.variables = tuple(dict.fromkeys(token for token in self.tokens if isinstance(token, Variable)))
        self.has_wildcards = any(isinstance(token, Wildcard) for token in self.tokens)
        self.prefix = self.tokens[0] if isinstance(self.tokens[0], str) else ""
        self.is_literal = not self.variables and not self.has_wildcards

    @cached_property
    def matches(self) -> Matcher:
        """The matcher of a pattern without variables."""
        return self._matcher({})

    def bind(self, client: Client, reserved: str = "", strict: tuple[Variable, ...] = ()) -> Matcher:
        """The matcher for one client, whose values are literal text and must not hold a `reserved` character.

        Of several values, such as groups, any usable one may match; all must be usable for a `strict` variable.
        """
        if not self.variables:
            return self.matches
        choices = [_usable(variable, client, reserved, variable in strict) for variable in self.variables]
        if prod(map(len, choices)) > MOST_BINDINGS:
            raise Unbound(f"{self.text} has more than {MOST_BINDINGS} forms for this client")
        forms = [self._matcher(dict(zip(self.variables, values, strict=True))) for values in product(*choices)]
        return forms[0] if len(forms) == 1 else lambda name: any(form(name) for form in forms)

    def topic_filter(self) -> str:
        """The narrowest MQTT filter that takes in every topic of a pattern without variables."""
        text = ""
        for token in self.tokens:
            if token is Wildcard.ANY:
                return text[: text.rfind("/") + 1] + "#"
            text += token.value if isinstance(token, Wildcard) else str(token)
        return text

    def example(self) -> str:
        """A name that a pattern without variables matches."""
        return "".join(token if isinstance(token, str) else "x" for token in self.tokens if token is not Wildcard.REST)

    def _matcher(self, values: dict[Variable, str]) -> Matcher:
        return matcher([values[token] if isinstance(token, Variable) else token for token in self.tokens])


def _usable(variable: Variable, client: Client, reserved: str, strict: bool) -> list[str]:
    values = [value for value in dict.fromkeys(variable.values(client)) if value]
    if not values:
        raise Unbound(f"the client has no {variable}")
    usable = [value for value in values if not any(character in value for character in reserved)]
    if not usable or (strict and usable != values):
        character = next(character for character in reserved if any(character in value for value in values))
        raise Unbound(f"the client's {variable} holds {character!r}, a separator or wildcard")
    return usable


def _tokenize(text: str, syntax: Syntax, separator_alias: str) -> Iterator[Token]:
    levels, variables = syntax.value
    if "\0" in text:
        raise PatternError("holds a NUL character", "remove it")
    if levels:
        for slip in _MOSQUITTO_NAMES.keys() & text.split("/"):
            raise PatternError(f"{slip} is not a variable here", f"write ${{{_MOSQUITTO_NAMES[slip]}}}")
    literal = ""
    for found in _PIECE.finditer(text):
        piece = found.group()
        token: Token = piece
        if piece[0] == "*":
            token = Wildcard.ANY
        elif piece.startswith("${"):
            token = _variable(piece, variables)
        elif levels and piece in "+#":
            token = _level_wildcard(text, found.start())
            literal = literal[:-1] if token is Wildcard.REST else literal
        if isinstance(token, str):
            literal += token.replace(separator_alias, "/") if separator_alias else token
            continue
        if literal:
            yield literal
            literal = ""
        yield token
    if literal:
        yield literal


def _level_wildcard(text: str, at: int) -> Wildcard:
    before, after = text[max(at - 1, 0) : at], text[at + 1 : at + 2]
    if before not in ("", "/") or after not in ("", "/"):
        raise PatternError(f"{text[at]!r} at character {at + 1} must fill a whole level", "use * for part of a level")
    if text[at] == "+":
        return Wildcard.LEVEL
    if after:
        raise PatternError(f"'#' at character {at + 1} must be the last level", "use * for any number of levels")
    return Wildcard.REST if before else Wildcard.ANY


def _variable(piece: str, allowed: bool) -> str | Variable:
    if not piece.endswith("}"):
        raise PatternError(f"{piece!r} is not closed", "add '}', or write ${$} for a literal '$'")
    name = piece[2:-1]
    if name in ("*", "$"):
        return name
    if not allowed:
        raise PatternError(f"{piece} cannot stand here", "variables work in destinations, except and clientIDs")
    if name in _NAMES or (name.startswith("Claim.") and name != "Claim."):
        return Variable(name)
    head, _, claim = name.partition(".")
    guess = f"Claim.{claim or 'NAME'}" if nearest(head, ["Claim"]) else nearest(name, _NAMES)
    known = ", ".join(f"${{{known}}}" for known in (*_NAMES, "Claim.NAME"))
    raise PatternError(f"unknown variable {piece}", f"did you mean ${{{guess}}}?" if guess else f"use one of {known}")
