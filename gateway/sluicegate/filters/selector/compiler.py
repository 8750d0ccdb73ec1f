"""A selector's tree as closures. Those of conditions return True, False or None for UNKNOWN."""

import math
from collections.abc import Sequence
from typing import Any

from sluicegate.filters.budget import over_budget
from sluicegate.filters.message import Message
from sluicegate.filters.selector import names
from sluicegate.filters.selector.like import LikePattern
from sluicegate.filters.selector.names import Charge, Evaluate, is_untyped
from sluicegate.filters.selector.syntax import Apply, Arithmetic, Literal, Name, Node, Pick, names_in, refuse
from sluicegate.filters.selector.values import (
    COMPARISONS,
    NUMBERS,
    are_alike,
    calculate,
    compare,
    read_as,
    read_boolean,
    read_number,
)
from sluicegate.identity import Client

# Work for each character or item.
_COMPARING, _READING_A_NUMBER, _SEARCHING_A_LIST = 1, 15, 150
_PICKING = 400  # for each item, and each step of the path


class Compiler:
    """Compiles one selector. The operations whose work grows with a value share `budget` equally."""

    def __init__(self, budget: float = math.inf) -> None:
        self._budget = budget
        self._sharers = 0

    def condition(self, node: Node) -> Evaluate:
        if isinstance(node, Apply):
            return self._apply(node)
        if isinstance(node, Arithmetic) or (isinstance(node, Literal) and type(node.value) in (str, *NUMBERS)):
            refuse(node.position, "this is a value, not a condition", "compare it with something")
        value, is_text = self._value(node), is_untyped(node)

        def truth(message: Message, client: Client) -> bool | None:
            found = value(message, client)
            found = read_boolean(found) if is_text and found is not None else found
            return found if type(found) is bool else None

        return truth

    def _value(self, node: Node, cost: int = 0) -> Evaluate:
        match node:
            case Literal(_, constant):
                return lambda message, client: constant
            case Name():
                return self._bounded(names.resolve(node, self._charge_for(node)), cost)
            case Arithmetic():
                return self._arithmetic(node)
        return self._apply(node)

    def _charge_for(self, name: Name) -> Charge:
        self._sharers += sum(isinstance(step, Pick) for step in name.path)

        def charge(items: int) -> None:
            if items * _PICKING * len(name.path) * self._sharers > self._budget:
                raise over_budget()

        return charge

    def _bounded(self, value: Evaluate, cost: int) -> Evaluate:
        if not cost or self._budget == math.inf:
            return value
        self._sharers += 1

        def bounded(message: Message, client: Client) -> Any:
            found = value(message, client)
            if type(found) in (str, list, tuple) and len(found) * cost * self._sharers > self._budget:
                raise over_budget()
            return found

        return bounded

    def _apply(self, node: Apply) -> Evaluate:
        first, *rest = node.operands
        match node.operator:
            case "AND" | "OR":
                return _junction([self.condition(part) for part in node.operands], decisive=node.operator == "OR")
            case "NOT":
                inner = self.condition(first)
                return lambda message, client: None if (truth := inner(message, client)) is None else not truth
            case "IS NULL":
                value = self._value(first)
                return lambda message, client: value(message, client) is None
            case "BETWEEN" | "NOT BETWEEN":
                return self._between(first, rest[0], rest[1], inside=node.operator == "BETWEEN")
            case "LIKE" | "NOT LIKE":
                return self._like(first, rest[0], rest[1], wanted=node.operator == "LIKE")
            case "IN" | "NOT IN":
                return self._in(first, rest, wanted=node.operator == "IN")
            case "MEMBER" | "NOT MEMBER":
                return self._member(first, rest[0], wanted=node.operator == "MEMBER")
        return self._comparison(node.operator, first, rest[0])

    def _number(self, node: Node) -> Evaluate:
        """A value in a place that wants a number."""
        if not is_untyped(node):
            return self._value(node)
        text = self._value(node, _READING_A_NUMBER)
        return lambda message, client: None if (found := text(message, client)) is None else read_number(found)

    def _arithmetic(self, node: Arithmetic) -> Evaluate:
        for operand in (node.first, *(operand for _, operand in node.rest)):
            if isinstance(operand, Apply) or (isinstance(operand, Literal) and type(operand.value) in (str, bool)):
                refuse(operand.position, "arithmetic needs numbers", 'put an odd name in double quotes, as in "a-b"')
        first, rest = self._number(node.first), [(symbol, self._number(operand)) for symbol, operand in node.rest]

        def arithmetic(message: Message, client: Client) -> Any:
            result = first(message, client)
            for symbol, operand in rest:
                result = calculate(symbol, result, operand(message, client))
            return result

        return arithmetic

    def _comparison(self, symbol: str, left: Node, right: Node) -> Evaluate:
        unlike = _for_unlike_types(left, right)
        if isinstance(right, Literal) and type(right.value) in (str, *NUMBERS):
            holds, constant = COMPARISONS[symbol], right.value
            value, kinds = (self._value(left), (str,)) if type(constant) is str else (self._number(left), NUMBERS)

            def with_constant(message: Message, client: Client) -> bool | None:
                found = value(message, client)
                return holds(found, constant) if type(found) in kinds else None if found is None else unlike

            return with_constant

        one, other = (self._value(n, _READING_A_NUMBER if is_untyped(n) else _COMPARING) for n in (left, right))
        left_is_text, right_is_text = is_untyped(left), is_untyped(right)

        def comparison(message: Message, client: Client) -> bool | None:
            a, b = one(message, client), other(message, client)
            return compare(symbol, read_as(a, b) if left_is_text else a, read_as(b, a) if right_is_text else b, unlike)

        return comparison

    def _between(self, node: Node, low: Node, high: Node, inside: bool) -> Evaluate:
        least: float = _constant(low)
        most: float = _constant(high)
        if type(least) not in NUMBERS or type(most) not in NUMBERS:
            _need_plain(node)
            symbols = (">=", "<=") if inside else ("<", ">")
            parts = [self._comparison(symbol, node, end) for symbol, end in zip(symbols, (low, high), strict=True)]
            return _junction(parts, decisive=not inside)
        value, unlike = self._number(node), _for_unlike_types(node)

        def between(message: Message, client: Client) -> bool | None:
            found = value(message, client)
            if type(found) is float or type(found) is int:
                return (least <= found <= most) is inside
            return None if found is None else unlike

        return between

    def _like(self, node: Node, text: Node, escape: Node, wanted: bool) -> Evaluate:
        if _constant(escape) is not None and len(_constant(escape)) != 1:
            refuse(escape.position, "ESCAPE needs exactly one character")
        try:
            pattern = LikePattern(_constant(text), _constant(escape))
        except ValueError as error:
            refuse(text.position, str(error), "double it to mean the character itself")
        value, unlike = self._value(node, pattern.cost), _for_unlike_types(node)

        def like(message: Message, client: Client) -> bool | None:
            found = value(message, client)
            return None if found is None else pattern.matches(found) is wanted if type(found) is str else unlike

        return like

    def _in(self, node: Node, choices: Sequence[Node], wanted: bool) -> Evaluate:
        kinds = {type(_constant(choice)) for choice in choices}
        if kinds != {str} and not kinds.issubset(NUMBERS):
            if isinstance(choices[0], Name) and choices[0].path == names.GROUPS and len(choices) == 1:
                return self._member(node, choices[0], wanted)
            if isinstance(node, Apply | Arithmetic):
                return self._among(node, choices, wanted)
            return _junction([self._comparison("=" if wanted else "<>", node, each) for each in choices], wanted)
        value, alike = (self._value(node), (str,)) if str in kinds else (self._number(node), NUMBERS)
        constants, unlike = frozenset(map(_constant, choices)), _for_unlike_types(node)

        def among_constants(message: Message, client: Client) -> bool | None:
            found = value(message, client)
            return (found in constants) is wanted if type(found) in alike else None if found is None else unlike

        return among_constants

    def _among(self, node: Node, choices: Sequence[Node], wanted: bool) -> Evaluate:
        """IN for a computed value, which is worked out once however many choices there are."""
        value, symbol, unlike = self._value(node), "=" if wanted else "<>", _for_unlike_types(node, *choices)
        others = [(self._value(choice, _READING_A_NUMBER), is_untyped(choice)) for choice in choices]

        def among(message: Message, client: Client) -> bool | None:
            found, truths = value(message, client), set()
            for other, is_text in others:
                choice = other(message, client)
                truths.add(compare(symbol, found, read_as(choice, found) if is_text else choice, unlike))
            return wanted if wanted in truths else None if None in truths else not wanted

        return among

    def _member(self, node: Node, collection: Node, wanted: bool) -> Evaluate:
        assert isinstance(collection, Name)
        value, is_text = self._value(node, _READING_A_NUMBER), is_untyped(node)
        items = self._bounded(names.resolve_list(collection, self._charge_for(collection)), _SEARCHING_A_LIST)
        unlike = _for_unlike_types(node, collection)

        def member(message: Message, client: Client) -> bool | None:
            found, choices = value(message, client), items(message, client)
            if found is None or choices is None:
                return None
            if type(found) in (list, dict):
                return unlike
            if type(choices) not in (list, tuple):
                choices = (choices,)  # issuers write a claim with one value without its list
            readings = (found, read_number(found), read_boolean(found)) if is_text else (found,)
            # Python holds True equal to 1, so a hit is confirmed.
            if any(choice == each and are_alike(choice, each) for each in readings for choice in choices):
                return wanted
            samples = {type(choice): choice for choice in choices}.values()
            return not wanted if all(any(are_alike(c, each) for each in readings) for c in samples) else unlike

        return member


def _for_unlike_types(*operands: Node) -> bool | None:
    """FALSE, as in JMS. But publishers choose the types in content, and must not get past a negation that way."""
    return None if any(names.is_content(name) for operand in operands for name in names_in(operand)) else False


def _constant(node: Node) -> Any:
    return node.value if isinstance(node, Literal) else None


def _need_plain(node: Node) -> None:
    """BETWEEN evaluates its subject twice, so one BETWEEN inside another's would double the work at each level."""
    if isinstance(node, Apply):
        refuse(node.position, "BETWEEN needs a number or text, not a condition")


def _junction(parts: Sequence[Evaluate], decisive: bool) -> Evaluate:
    """OR if True is decisive, AND if False is. It stops at the first part that decides."""

    def junction(message: Message, client: Client) -> bool | None:
        result: bool | None = not decisive
        for part in parts:
            truth: bool | None = part(message, client)
            if truth is decisive:
                return decisive
            if truth is None:
                result = None
        return result

    return junction
