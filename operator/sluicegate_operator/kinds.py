"""The kinds of Kubernetes object that the operator touches, and where the API serves them."""

from dataclasses import dataclass
from typing import Any

import orjson

from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import names

Object = dict[str, Any]
"""A Kubernetes object, or a part of one, as JSON. Never changed in place once it is shared."""


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    api_version: str
    plural: str
    selector: str = ""  # the labels of the objects that concern the operator

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}{scope}/{self.plural}" + (f"/{name}" if name else "")


ENDPOINT = Kind("MessagingEndpoint", API_VERSION, "messagingendpoints")
CONNECTION_POLICY = Kind("ConnectionPolicy", API_VERSION, "connectionpolicies")
MESSAGING_POLICY = Kind("MessagingPolicy", API_VERSION, "messagingpolicies")
ACCESS_FILTER = Kind("AccessFilter", API_VERSION, "accessfilters")
MESSAGE_SCHEMA = Kind("MessageSchema", API_VERSION, "messageschemas")
CLIENT_BLOCK = Kind("ClientBlock", API_VERSION, "clientblocks")
CUSTOM = (ENDPOINT, CONNECTION_POLICY, MESSAGING_POLICY, ACCESS_FILTER, MESSAGE_SCHEMA, CLIENT_BLOCK)

CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps", f"{names.MANAGER_LABEL}={names.MANAGER}")
POD = Kind("Pod", "v1", "pods", names.ENDPOINT_LABEL)
SERVICE = Kind("Service", "v1", "services", names.PORTS_LABEL)
NAMESPACE = Kind("Namespace", "v1", "namespaces")

EVENT = Kind("Event", "v1", "events")
SECRET = Kind("Secret", "v1", "secrets")
LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases")
WEBHOOK_CONFIGURATIONS = (
    Kind("MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
    Kind("ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"),
)


def watched(namespace: str | None = None) -> tuple[Kind, ...]:
    """An operator that serves one namespace has no right to read Namespaces."""
    return (*CUSTOM, CONFIG_MAP, POD, SERVICE, *(() if namespace else (NAMESPACE,)))


def packed(obj: Object) -> Object:
    """A custom resource as the cache holds it: with its spec as JSON, which takes a fraction of the memory."""
    # orjson's result keeps all the room of the buffer that it grew in, so the text is copied out of it.
    return obj | {"spec": bytes(memoryview(orjson.dumps(obj.get("spec"))))}


def unpacked(obj: Object) -> Object:
    return obj | {"spec": orjson.loads(obj["spec"])}


def reference_to(obj: Object) -> Object:
    """How owner references and events point at an object."""
    metadata = obj["metadata"]
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": metadata["name"], "uid": metadata["uid"]}
