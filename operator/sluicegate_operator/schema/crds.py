"""The CustomResourceDefinition of each kind."""

from sluicegate.resources.manifests import KINDS
from sluicegate.resources.vocabulary import GROUP, VERSION
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Kind, Object
from sluicegate_operator.plan.conditions import LONGEST_MESSAGE, ConditionType, condition_types
from sluicegate_operator.schema.fields import structural_schema

SHORT_NAMES = {
    kinds.ENDPOINT: "mep",
    kinds.CONNECTION_POLICY: "connpol",
    kinds.MESSAGING_POLICY: "msgpol",
    kinds.ACCESS_FILTER: "afilter",
    kinds.MESSAGE_SCHEMA: "mschema",
    kinds.CLIENT_BLOCK: "cblock",
}

MEANINGS = {
    ConditionType.ACCEPTED: "the spec is valid",
    ConditionType.RESOLVED_REFS: "everything that it refers to exists and is usable",
    ConditionType.PROGRAMMED: "the ConfigMap is current, which does not promise that a gateway has loaded it",
    ConditionType.ATTACHED: "every endpoint in `endpoints` has taken it; absent if it names none",
    ConditionType.READY: "this generation is in force on every gateway that uses it, and there is at least one",
}

# Name, type, JSON path and priority. Priority 1 shows only with `-o wide`.
_COLUMNS = {
    kinds.ENDPOINT: [
        ("Mode", "string", ".spec.mode", 1),
        ("Gateways", "integer", ".status.gateways", 0),
        ("Updated", "integer", ".status.updatedGateways", 0),
        ("Revision", "string", ".status.revision", 0),
    ],
    kinds.CONNECTION_POLICY: [("Clients", "string", ".spec.clients", 0)],
    kinds.MESSAGING_POLICY: [
        ("Topic", "string", ".spec.topic", 0),
        ("Queue", "string", ".spec.queue", 0),
        ("Subscription", "string", ".spec.subscription", 1),
        ("Topics", "string", ".spec.topics", 1),
        ("Queues", "string", ".spec.queues", 1),
        ("Actions", "string", ".spec.actions", 0),
    ],
    kinds.ACCESS_FILTER: [("Type", "string", ".spec.type", 0), ("Mode", "string", ".spec.mode", 1)],
    kinds.MESSAGE_SCHEMA: [("Format", "string", ".spec.format", 0), ("ID", "string", ".spec.id", 1)],
    kinds.CLIENT_BLOCK: [
        ("Clients", "string", ".spec.clients", 0),
        ("Until", "string", ".spec.until", 0),
        ("Why", "string", ".spec.reason", 0),
    ],
}


def crd(kind: Kind) -> Object:
    spec = structural_schema(KINDS[kind.name])
    schema = {
        "description": spec["description"],
        "type": "object",
        "required": ["spec"],
        "x-kubernetes-preserve-unknown-fields": True,  # a field indented too little is refused, not pruned
        "properties": {
            "apiVersion": {"description": f"{GROUP}/{VERSION}", "type": "string"},
            "kind": {"description": kind.name, "type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": _status(kind),
        },
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _columns(kind),
        "schema": {"openAPIV3Schema": schema},
    }
    naming = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": [SHORT_NAMES[kind]],
        "categories": ["sluicegate"],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {"group": GROUP, "names": naming, "scope": "Namespaced", "versions": [version]},
    }


def _all_types(kind: Kind) -> list[ConditionType]:
    optional = (ConditionType.ATTACHED,) if kind is kinds.MESSAGING_POLICY else ()
    return [each for each in ConditionType if each in (*condition_types(kind.name), *optional)]


def _columns(kind: Kind) -> list[Object]:
    def of_condition(name: str, condition: ConditionType, field: str, priority: int) -> tuple[str, str, str, int]:
        return name, "string", f'.status.conditions[?(@.type=="{condition}")].{field}', priority

    columns = [
        *_COLUMNS[kind],
        *(of_condition(each.value, each, "status", 0) for each in _all_types(kind)),
        of_condition("Reason", ConditionType.READY, "reason", 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        of_condition("Message", ConditionType.READY, "message", 1),
    ]
    return [dict(zip(("name", "type", "jsonPath", "priority"), column, strict=True)) for column in columns]


def _status(kind: Kind) -> Object:
    def text(description: str, longest: int) -> Object:
        return {"description": description, "type": "string", "maxLength": longest}

    def number(description: str) -> Object:
        return {"description": description, "type": "integer", "format": "int64", "minimum": 0}

    condition = {
        "type": "object",
        "required": ["type", "status", "reason", "message", "lastTransitionTime"],
        "properties": {
            "type": text("Which condition this is.", 316),
            "status": text("Whether it holds.", 7) | {"enum": ["True", "False", "Unknown"]},
            "reason": text("Why, as one word that programs may rely on.", 1024),
            "message": text("Why, for people, with the field and the fix.", 32 * LONGEST_MESSAGE),
            "lastTransitionTime": text("When `status` last changed.", 64) | {"format": "date-time"},
            "observedGeneration": number("The generation of the spec that this condition speaks of."),
        },
    }
    types = condition_types(kind.name)
    properties = {
        "observedGeneration": number("The generation of the spec that the operator last saw."),
        "conditions": {
            "description": " ".join(f"{each}: {MEANINGS[each]}." for each in _all_types(kind)),
            "type": "array",
            "maxItems": 8,
            "items": condition,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        },
    }
    if kind is kinds.ENDPOINT:
        properties |= {
            "revision": text("The hash of the compiled configuration, as gateways report it.", 128),
            "gateways": number("How many gateways run for this endpoint."),
            "updatedGateways": number("How many of them run `revision`."),
        }
    unseen = {
        "status": "Unknown",
        "reason": "Pending",
        "message": "Waiting for the operator.",
        "lastTransitionTime": "1970-01-01T00:00:00Z",
    }
    return {
        "description": "What the operator has found.",
        "type": "object",
        "default": {"conditions": [{"type": each.value} | unseen for each in types]},
        "properties": properties,
    }
