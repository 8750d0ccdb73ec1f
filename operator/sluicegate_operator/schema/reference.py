"""docs/resources.md, written from the CRDs so that it says what `kubectl explain` says."""

from collections.abc import Iterator

from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Object
from sluicegate_operator.schema.crds import SHORT_NAMES, crd

_HEAD = f"""\
# Resource reference

<!-- Generated from the models by `python -m sluicegate_operator.schema`. -->

All kinds are `{API_VERSION}` and namespaced, and refer to each other by name within a namespace. The same
manifests serve `kubectl apply` and `sluicegate run`. An unknown field is an error, and so is a blank one, unless it is
a list or map that defaults to empty. Durations are written `30s`, `10m` or `1h30m`, and sizes as bytes or `256Ki`.
[Status and events](kubernetes-status.md) describes `status`.
"""


def reference() -> str:
    lines = [_HEAD]
    for kind in kinds.CUSTOM:
        spec = crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        lines += [f"## {kind.name}\n", f"{spec['description']} Short name: `{SHORT_NAMES[kind]}`.\n"]
        lines += ["| Field of `spec` | Type | Meaning |", "|---|---|---|", *_rows(spec, ""), ""]
    return "\n".join(lines)


def _rows(parent: Object, prefix: str) -> Iterator[str]:
    for name, field in parent.get("properties", {}).items():
        required = ", required" if name in parent.get("required", ()) else ""
        meaning = field["description"].replace("|", r"\|")
        yield f"| `{prefix}{name}` | {_type(field)}{required} | {meaning} |"
        yield from _rows(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: Object) -> str:
    if "enum" in field:
        return " or ".join(f"`{value}`" for value in field["enum"])
    if "items" in field:
        return f"list (at most {field['maxItems']:,}) of {_type(field['items'])}"
    if "additionalProperties" in field:
        return f"map (at most {field['maxProperties']:,}) to {_type(field['additionalProperties'])}"
    return str(field.get("type", "string or number"))
