"""The document that the operator compiles for an endpoint, where it differs from what users write."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import Attached, DeletedPolicy, Origin
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.vocabulary import API_VERSION

HEAD = '{"apiVersion":"v1","kind":"List","items":[\n'
_USED_BY_POLICIES = ("AccessFilter", "MessageSchema")


def is_compiled(text: str) -> bool:
    """The first release left no mark on the document, so it is known by its exact beginning."""
    return text.startswith(f'{HEAD}{{"apiVersion":"{API_VERSION}","kind":"MessagingEndpoint","metadata":{{"name":"')


def parse_deleted(obj: Mapping[str, Any]) -> DeletedPolicy:
    """Raises InvalidInput."""
    key, last_form = obj.get("policy"), obj.get("lastForm")
    resource = parse_resource(last_form) if isinstance(last_form, Mapping) else None
    if not isinstance(key, str) or (last_form is not None and str(resource) != key):
        raise InvalidInput([Fault("this is not a DeletedPolicy as the operator writes it", "remove it")])
    return DeletedPolicy(key, resource)


def parse_attached(obj: Mapping[str, Any], origin: Origin | None = None) -> Attached:
    """Raises InvalidInput."""
    key, written, delegation = str(obj.get("key")), obj.get("resource"), obj.get("delegation", "")
    if isinstance(written, Mapping) and isinstance(delegation, str) and key.count("/") == 2:
        resource = replace(parse_resource(written), origin=origin)
        attached = Attached.of(resource, key.split("/")[1], delegation, bool(obj.get("denies")))
        if attached.key == key and resource.kind in (("MessagingPolicy",) if delegation else _USED_BY_POLICIES):
            return attached
    raise InvalidInput([Fault("this is not an Attached as the operator writes it", "remove it")])
