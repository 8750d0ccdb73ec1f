"""Turns a model's JSON Schema into the structural schema that Kubernetes takes."""

import json

from sluicegate.resources.policies import DESTINATION_FIELDS
from sluicegate.resources.values import Model, format_duration
from sluicegate_operator.kinds import Object

_KEPT = ("type", "enum", "pattern", "required", "minimum", "maximum", "minLength", "maxLength")
_KEPT_OF_COLLECTIONS = ("minItems", "maxItems", "minProperties", "maxProperties")
_PRESERVE = {"x-kubernetes-preserve-unknown-fields": True}

# Fields that exclude each other, by model, and whether one of them is needed.
_EXCLUSIVE = {
    "MessagingPolicySpec": (tuple(DESTINATION_FIELDS), True),
    "DeadLetter": (("topic", "queue"), True),
    "EndpointDeadLetter": (("topic", "queue"), True),
    "TokenIssuer": (("jwksURL", "secretName"), True),
    "State": (("redisSecretName", "volumeName"), False),
}


def structural_schema(model: type[Model]) -> Object:
    """Nothing is pruned and nothing defaulted, so that the webhook and the operator see what the user wrote."""
    schema = model.model_json_schema()
    return _convert(schema, schema.get("$defs", {}))


def _convert(node: Object, definitions: Object) -> Object:
    node = _resolve(node, definitions)
    schema = {key: node[key] for key in (*_KEPT, *_KEPT_OF_COLLECTIONS) if key in node}
    if description := _describe(node):
        schema = {"description": description} | schema
    if "anyOf" in node:
        whole = {choice["type"] for choice in node["anyOf"]} == {"integer", "string"}
        schema |= {"x-kubernetes-int-or-string": True} if whole else _PRESERVE
        schema |= {"maxLength": max(choice.get("maxLength", 0) for choice in node["anyOf"])}
    elif "properties" in node:
        schema |= _PRESERVE | _exclusion(node["title"])
        schema["properties"] = {
            name: _convert(field, definitions) | ({} if name in node.get("required", ()) else {"nullable": True})
            for name, field in node["properties"].items()
        }
    elif node["type"] == "object":
        schema["additionalProperties"] = _convert(node["additionalProperties"], definitions) | {"nullable": True}
    elif node["type"] == "array":
        items = schema["items"] = _convert(node["items"], definitions)
        # Endpoints of one name may be in several namespaces.
        if "name" in items.get("required", ()) and "namespace" not in items["properties"]:
            schema |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
        else:
            schema["x-kubernetes-list-type"] = "atomic"
    return schema


def _resolve(node: Object, definitions: Object) -> Object:
    """The node without references, and without the `null` that stands for "not given"."""
    rest = {key: value for key, value in node.items() if key not in ("$ref", "anyOf")}
    if "$ref" in node:
        target = definitions[node["$ref"].rpartition("/")[2]]
        return {**target, **rest, "title": target["title"], "about": target.get("description")}
    choices = [choice for choice in node.get("anyOf", ()) if choice.get("type") != "null"]
    if len(choices) == 1:
        inner = _resolve(choices[0], definitions)
        return inner | rest | {"title": inner.get("title")}
    return rest | ({"anyOf": choices} if choices else {})


def _describe(node: Object) -> str:
    sentences = [node.get("description", "")]
    if "properties" in node and (about := node.get("about")) and about.split(".")[0] not in sentences[0]:
        sentences.append(about.partition(". ")[2])  # a model's first sentence says what its field's already has
    default = node.get("default")
    if isinstance(default, float):
        default = format_duration(default)
    if default not in (None, [], ""):
        sentences.append(f"Defaults to `{default if isinstance(default, str) else json.dumps(default)}`.")
    return " ".join(" ".join(sentences).split())


def _exclusion(model: str) -> Object:
    if model not in _EXCLUSIVE:
        return {}
    fields, needed = _EXCLUSIVE[model]
    count = " + ".join(f"(has(self.{field}) ? 1 : 0)" for field in fields)
    message = f"give {'exactly' if needed else 'at most'} one of {', '.join(fields)}"
    return {"x-kubernetes-validations": [{"rule": f"{count} {'==' if needed else '<='} 1", "message": message}]}
