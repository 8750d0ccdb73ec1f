"""Subscriber rules: `Type:query`, `Type@version:query` and `!Type:query`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sluicegate.filters.api import QueryError
from sluicegate.filters.chain import Step, compiled, wait_of
from sluicegate.filters.registry import find_type, is_built_in
from sluicegate.filters.scope import scope_of

MOST_RULES = 8
LONGEST_RULE = 4096  # bytes


@dataclass(frozen=True, slots=True)
class Rules:
    """The rules of one subscription, all of which must pass."""

    texts: tuple[str, ...] = ()
    types: frozenset[str] = frozenset()
    steps: tuple[Step, ...] = ()
    waits: bool = False  # one of them may have to be waited for


NO_RULES = Rules()


def compile_rules(texts: Sequence[str], allowed_types: Collection[str] | None) -> Rules:
    """Raises QueryError, naming the rule. `allowed_types` is None for rules that were accepted earlier."""
    if not texts:
        return NO_RULES
    if len(texts) > MOST_RULES:
        raise QueryError(f"there are {len(texts)} rules", f"the most for one subscription is {MOST_RULES}")
    types, steps = [], []
    for number, text in enumerate(texts, 1):
        try:
            type_name, step = _compile_rule(f"rule {number}", text, allowed_types)
        except QueryError as error:
            raise QueryError(f"rule {number}: {error.message}", error.hint) from error
        types.append(type_name)
        steps.append(step)
    return Rules(tuple(texts), frozenset(types), tuple(steps), any(step.wait for step in steps))


def _compile_rule(name: str, text: str, allowed_types: Collection[str] | None) -> tuple[str, Step]:
    if len(text.encode(errors="replace")) > LONGEST_RULE:
        raise QueryError("is too long", f"the most is {LONGEST_RULE} bytes")
    head, colon, query = text.partition(":")
    type_name, at, version = head.removeprefix("!").partition("@")
    if not colon or not type_name or (at and not version):
        raise QueryError("is malformed", "write Type:query, Type@version:query or !Type:query")
    if allowed_types is not None and type_name not in allowed_types:
        hint = f"use one of {', '.join(allowed_types)}" if allowed_types else "this endpoint takes no rules"
        raise QueryError(f"the type {type_name[:64]!r} is not allowed", hint)
    kind, negate = find_type(type_name, version or None), head.startswith("!")
    if negate and kind.transforms:
        raise QueryError(f"{type_name} only transforms, so it cannot be negated", "remove the '!'")
    check = compiled(lambda: kind.compile_rule(query))
    scope, reads = scope_of(kind.mime_types), kind.reads(query)
    step = Step(name, check, scope, negate, rejection=f"rejected by {name}", reads=reads, key=(name, text))
    step.wait, step.on_fault = wait_of(kind, check), "Drop" if is_built_in(type_name) else "Disconnect"
    return type_name, step
