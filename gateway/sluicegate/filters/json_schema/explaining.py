"""Why content is not valid, in the schema's own words: a key that only the content has may be as private as a value."""

from collections.abc import Callable, Iterable
from typing import Any

import jsonschema_rs

from sluicegate.filters.json_schema.keywords import subschemas
from sluicegate.filters.message import Message
from sluicegate.resources.faults import format_path


def explainer(validator_for: Callable[[Message], Any], schemas: Iterable[object]) -> Callable[[Message], str]:
    listings = (schema.get("properties") for root in schemas for _, schema in subschemas(root))
    named = {name for listing in listings if isinstance(listing, dict) for name in listing}

    def explain(message: Message) -> str:
        try:
            validator_for(message).validate(message.shared_data())
        except jsonschema_rs.ValidationError as error:
            path = (step if isinstance(step, int) or step in named else "*" for step in error.instance_path)
            place, kind = format_path(("$", *path)), error.kind
            if kind.name == "falseSchema":
                return f"at {place}, the schema allows nothing"
            if kind.name == "required":
                return f"at {place}, {error.schema_path[-1]} fails: {kind.as_dict()['property']!r} is missing"
            return f"at {place}, {error.schema_path[-1] if kind.name == 'custom' else kind.name} fails"
        return ""

    return explain
