"""The document that the operator compiles for an endpoint, where it differs from what users write."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import Resource
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import API_VERSION, GROUP

HEAD = '{"apiVersion":"v1","kind":"List","items":[\n'
# A group of its own, which a gateway that predates it passes over. Read as a policy, a deleted one would grant again.
DELETED_API_VERSION = f"compiled.{GROUP}/v1"


def is_compiled(text: str) -> bool:
    """The first release left no mark on the document, so it is known by its exact beginning."""
    return text.startswith(f'{HEAD}{{"apiVersion":"{API_VERSION}","kind":"MessagingEndpoint","metadata":{{"name":"')


@dataclass(frozen=True, slots=True)
class DeletedPolicy:
    """A policy that is gone while its endpoint still lists it."""

    key: str  # Kind/name
    last_form: Resource[Model] | None = None  # kept only if it must go on matching

    def manifest(self) -> dict[str, Any]:
        head = {"apiVersion": DELETED_API_VERSION, "kind": "DeletedPolicy", "policy": self.key}
        return head | ({"lastForm": self.last_form.manifest()} if self.last_form else {})

    @classmethod
    def parse(cls, obj: Mapping[str, Any]) -> Self:
        """Raises InvalidInput."""
        key, last_form = obj.get("policy"), obj.get("lastForm")
        resource = parse_resource(last_form) if isinstance(last_form, Mapping) else None
        if not isinstance(key, str) or (last_form is not None and str(resource) != key):
            raise InvalidInput([Fault("this is not a DeletedPolicy as the operator writes it", "remove it")])
        return cls(key, resource)
