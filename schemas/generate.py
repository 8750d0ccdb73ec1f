"""Rewrites the JSON Schemas beside this file from the models: `python schemas/generate.py`."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sluicegate.resources.manifests import KINDS, TEST_KIND
from sluicegate.resources.policy_test import PolicyTestSpec
from sluicegate.resources.values import format_duration
from sluicegate.resources.vocabulary import API_VERSION

DIALECT = "http://json-schema.org/draft-07/schema#"  # the newest that every editor reads
MODELS = {**KINDS, TEST_KIND: PolicyTestSpec}


class ForEditors(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """A field may be left out, but not left blank."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        converted = super().default_schema(schema)
        default = converted.pop("default", None)
        if default is None:
            return converted
        return converted | {"default": format_duration(default) if isinstance(default, float) else default}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_of(kind: str) -> dict[str, Any]:
    spec = MODELS[kind].model_json_schema(ref_template="#/definitions/{model}", schema_generator=ForEditors)
    definitions = spec.pop("$defs", {})
    metadata = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "maxLength": 253}}}
    envelope = {"apiVersion": {"const": API_VERSION}, "kind": {"const": kind}, "metadata": metadata}
    return {
        "$schema": DIALECT,
        "title": kind,
        "description": spec["description"],
        "type": "object",
        "required": [*envelope, "spec"],
        "additionalProperties": False,
        "properties": {**envelope, "spec": spec, "status": {}},
        "definitions": definitions,
    }


def generated_files() -> dict[str, str]:
    schemas = {f"{kind.lower()}.json": schema_of(kind) for kind in MODELS}
    by_kind = [
        {"if": {"required": ["kind"], "properties": {"kind": {"const": kind}}}, "then": {"$ref": file}}
        for kind, file in zip(MODELS, schemas, strict=True)
    ]
    schemas["sluicegate.json"] = {
        "$schema": DIALECT,
        "title": "A Sluicegate resource of any kind",
        "properties": {"kind": {"examples": list(MODELS)}},
        "allOf": by_kind,
    }
    return {name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
