"""Validation errors in the words of someone who writes manifests."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from sluicegate.resources.faults import FieldError, FieldPath, nearest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Problem(NamedTuple):
    field: FieldPath
    message: str
    hint: str = ""


_MOST_TOLD = 20  # problems of one resource
_MOST_EXAMINED = 20_000  # errors; pydantic lists either all of them or none, at about 1 KiB each

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_BOUNDS = {
    "string_too_short": ("is empty", "give it a value"),
    "string_too_long": ("is too long", "the most is {max_length} characters"),
    "string_unicode": ("is not valid Unicode", "remove the lone surrogate"),
    "string_pattern_mismatch": ("holds characters that it may not", "it must match {pattern}"),
    "too_short": ("is empty", "give at least one entry"),
    "too_long": ("has too many entries", "the most is {max_length}"),
    "greater_than_equal": ("is too small", "the least is {ge}"),
    "less_than_equal": ("is too large", "the most is {le}"),
}


def explain(error: ValidationError, model: type[BaseModel]) -> Iterator[Problem]:
    """One problem for each mistake, without those that only follow from another."""
    total = error.error_count()
    details = error.errors(include_url=False)[:_MOST_TOLD] if total <= _MOST_EXAMINED else []
    if not details:
        yield _first_problem(error, model)
    spoiled = {detail["loc"][:end] for detail in details for end in range(len(detail["loc"]))}
    misspelt = {
        (*detail["loc"][:-1], nearest(str(detail["loc"][-1]), _fields(model, detail["loc"][:-1])))
        for detail in details
        if detail["type"] == "extra_forbidden"
    }
    consequences: dict[str, Container[object]] = {"too_short": spoiled, "missing": misspelt}
    for detail in details:
        if detail["loc"] not in consequences.get(detail["type"], ()):
            yield _explain(detail, model)
    if total > _MOST_TOLD:
        yield Problem((), f"has {total - (len(details) or 1):,} more faults", "mend those that are shown first")


def _first_problem(error: ValidationError, model: type[BaseModel]) -> Problem:
    first, _ = json.JSONDecoder().raw_decode(
        error.json(include_url=False, include_context=False, include_input=False), 1
    )
    path = tuple(first["loc"])
    if first["type"] == "extra_forbidden":
        return unknown_field(path, list(_fields(model, path[:-1])))
    return Problem(path, first["msg"].removeprefix("Value error, "))


def unknown_field(path: FieldPath, known: Sequence[str]) -> Problem:
    guess = nearest(str(path[-1]), known)
    return Problem(path, "unknown field", f"did you mean {guess}?" if guess else f"use one of {', '.join(known)}")


def not_one_of(path: FieldPath, value: object, known: Sequence[str]) -> Problem:
    guess = nearest(value, known) if isinstance(value, str) else None
    hint = f"did you mean {guess}?" if guess else f"use one of {', '.join(known)}"
    return Problem(path, f"cannot be {_describe(value)}", hint)


def wrong_type(path: FieldPath, value: object, expected: str) -> Problem:
    if value is None:
        return Problem(path, "has no value", f"give {expected}")
    hint = ""
    if expected == "text" and isinstance(value, bool):
        hint = "quote it: unquoted, YAML reads yes, no, y, n, on and off as true or false"
    elif expected == "text" and isinstance(value, int | float):
        hint = f'quote it, as in "{value}"'
    elif expected == "text":
        hint = "give one value; quote it if it holds brackets or ': ', or write it as a block after |"
    elif expected == "a list":
        hint = "start each entry with '- '" if isinstance(value, Mapping) else "put it in brackets, as in [a, b]"
    elif expected == "a mapping":
        hint = "write name: value pairs, indented below it"
    elif expected == "a whole number":
        hint = "write plain digits, without quotes or a leading zero"
    elif isinstance(value, str):
        hint = "write it without quotes"
    return Problem(path, f"must be {expected}, not {_describe(value)}", hint)


def _explain(detail: "ErrorDetails", model: type[BaseModel]) -> Problem:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    path: FieldPath = tuple(step for step in detail["loc"] if step != "[key]")
    if kind in ("extra_forbidden", "invalid_key"):
        return unknown_field(path, list(_fields(model, path[:-1])))
    if kind == "missing":
        field = _fields(model, path[:-1]).get(str(path[-1]))
        meaning = (field.description or "").partition(". ")[0].rstrip(".") if field else ""
        return Problem(path, "is required", f"add it: {meaning[0].lower()}{meaning[1:]}" if meaning else "add it")
    if kind in ("enum", "literal_error"):
        return not_one_of(path, value, context["expected"].split("'")[1::2])
    if kind in _EXPECTED:
        return wrong_type(path, value, _EXPECTED[kind])
    if kind in _BOUNDS:
        message, hint = _BOUNDS[kind]
        return Problem(path, message, hint.format_map(context))
    if kind == "value_error":
        cause = context["error"]
        # The quoted value that many texts begin with may hold the separator itself.
        quoted = repr(value) if isinstance(value, str) and str(cause).startswith(repr(value)) else ""
        message, _, hint = str(cause).removeprefix(quoted).partition("; ")
        return Problem((*path, *cause.field) if isinstance(cause, FieldError) else path, quoted + message, hint)
    return Problem(path, f"cannot be {_describe(value)}")


def _describe(value: object) -> str:
    if isinstance(value, bool):
        return f"the boolean {str(value).lower()}"
    if isinstance(value, int | float):
        return f"the number {value}"
    if isinstance(value, str):
        return repr(value if len(value) <= 64 else value[:61] + "...")
    return "empty" if value is None else "a mapping" if isinstance(value, Mapping) else "a list"


def _fields(model: type[BaseModel], path: FieldPath) -> dict[str, Any]:
    """The fields of the model at `path`, by the names that users write."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not path:
        return fields
    inner = _model_in(fields[path[0]].annotation) if path[0] in fields else model
    return _fields(inner, path[1:]) if inner else {}


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
