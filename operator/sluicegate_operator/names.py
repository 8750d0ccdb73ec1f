"""The labels, annotations and object names that the operator, the chart and users agree on."""

from hashlib import sha256

from sluicegate.resources.vocabulary import GROUP

ENDPOINT_LABEL = f"{GROUP}/endpoint"
PORTS_LABEL = f"{GROUP}/ports-from"  # on a Service whose ports follow the listeners of the endpoint named
MANAGER_LABEL = "app.kubernetes.io/managed-by"
MANAGER = "sluicegate-operator"

# Written by users, on pods.
ADMIN_PORT_ANNOTATION = f"{GROUP}/admin-port"
RESOURCES_ANNOTATION = f"{GROUP}/resources"
WORKERS_ANNOTATION = f"{GROUP}/workers"
# Written by the chart: the gateway is the pod's main container, and the pod waits at the gate until it is filled in.
STANDALONE_ANNOTATION = f"{GROUP}/standalone"
INJECTION_GATE = f"{GROUP}/injection"
# Written by the operator.
INJECTED_ANNOTATION = f"{GROUP}/injected-version"
REFRESHED_ANNOTATION = f"{GROUP}/refreshed"
FORMAT_ANNOTATION = f"{GROUP}/format-version"
REVISION_ANNOTATION = f"{GROUP}/revision"
DIGEST_ANNOTATION = f"{GROUP}/digest"
EVICTABLE_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"

CONTAINER = "sluicegate"
ADMIN_PORT_NAME = "gateway-admin"
CONFIG_DIRECTORY = "/etc/sluicegate/config"
SECRETS_DIRECTORY = "/etc/sluicegate/secrets"
STATE_DIRECTORY = "/var/lib/sluicegate"

_LONGEST_NAME = 253


def config_map_name(endpoint: str) -> str:
    name = f"sluicegate-endpoint-{endpoint}"
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:230].rstrip('.-')}-{sha256(endpoint.encode()).hexdigest()[:16]}"
