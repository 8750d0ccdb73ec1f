"""Gives a pod the gateway of its endpoint."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum

import orjson

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.secrets import secret_names
from sluicegate.resources.workers import parse_workers
from sluicegate_operator import names
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import termination
from sluicegate_operator.settings import SidecarSettings

_TOKEN_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount"
_OUR_VOLUME = re.compile(r"sluicegate-(config|state|tmp|no-token|secret-[0-9]+)")
_PORT_NAME = re.compile(r"(?=.*[a-z])(?=.{1,15}$)[a-z0-9]+(-[a-z0-9]+)*")
_LOOPBACK = re.compile(r"localhost|127\..*|::1")
# What the author of a standalone gateway's pod chooses for themselves.
_STANDALONE_FIELDS = ("image", "imagePullPolicy", "resources", "env", "lifecycle")
# A probe, given a port and a path. Importing an HTTP client would take several times as long as all of this.
_ASK = (
    "import socket, sys; s = socket.create_connection(('127.0.0.1', int(sys.argv[1])), 4); "
    "s.sendall(f'GET {sys.argv[2]} HTTP/1.0\\r\\n\\r\\n'.encode()); sys.exit(b' 200 ' not in s.recv(1024)[:16])"
)


class Cause(StrEnum):
    ENDPOINT_NOT_FOUND = "endpoint_not_found"
    ENDPOINT_INVALID = "endpoint_invalid"
    PORT_CLASH = "port_clash"
    NAME_CLASH = "name_clash"
    VOLUME_NOT_FOUND = "volume_not_found"
    BAD_ANNOTATION = "bad_annotation"


class Refusal(Exception):
    """The pod cannot have its gateway, and so may not start."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def inject(
    pod: Object, endpoint: str, spec: EndpointSpec, settings: SidecarSettings, filter_secrets: Iterable[str] = ()
) -> Object:
    """The pod with its gateway. One that was injected before, such as a copy of a running pod, gets it afresh."""
    annotations = pod["metadata"].get("annotations") or {}
    standalone = annotations.get(names.STANDALONE_ANNOTATION) == "true"
    own = _without_gateway(pod["spec"], names.INJECTED_ANNOTATION in annotations, standalone)
    admin_port = _admin_port(annotations, settings)
    _check_ports(own, spec, admin_port)
    storage = list(_storage(endpoint, spec, own, filter_secrets))
    gateway: Object = _container(spec, admin_port, own, settings) | {
        "resources": _resources(annotations, settings),
        "volumeMounts": [mount for mount, _ in storage],
    }
    gateway["args"] += _workers(annotations)
    termination.allow_time(own, spec.shutdown)
    if standalone:
        given: Object = next((entry for entry in pod["spec"]["containers"] if entry["name"] == names.CONTAINER), {})
        gateway |= {field: given[field] for field in _STANDALONE_FIELDS if given.get(field)}
        own["containers"].insert(0, gateway)
    else:
        termination.stop_before_broker(own, gateway, spec.shutdown, local_broker_ports(spec))
        # First, so that the pod's own init containers can already send through it.
        own["initContainers"].insert(0, _as_sidecar(gateway))
    own["volumes"] += [volume for _, volume in storage if volume]
    own["imagePullSecrets"] += [entry for entry in settings.image_pull_secrets if entry not in own["imagePullSecrets"]]
    scratch = [volume["name"] for _, volume in storage if volume and "emptyDir" in volume]
    evictable = [*filter(None, annotations.get(names.EVICTABLE_ANNOTATION, "").split(",")), *scratch]
    ours = {names.INJECTED_ANNOTATION: gateway["image"], names.EVICTABLE_ANNOTATION: ",".join(dict.fromkeys(evictable))}
    metadata = pod["metadata"] | {"annotations": annotations | ours}
    return pod | {"metadata": metadata, "spec": {field: value for field, value in own.items() if value != []}}


def _as_sidecar(gateway: Object) -> Object:
    """Istio sends HTTP probes through its proxy, which may start only after the gateway has passed them."""
    probes = {}
    for field in ("startupProbe", "livenessProbe"):
        probe = dict(gateway[field])
        request = probe.pop("httpGet")
        command = ["python", "-I", "-S", "-c", _ASK, str(request["port"]), request["path"]]
        probes[field] = probe | {"exec": {"command": command}}
    return gateway | probes | {"restartPolicy": "Always"}


def _without_gateway(spec: Object, injected_before: bool, standalone: bool) -> Object:
    """A copy of the pod's spec, with lists of its own, that holds nothing of ours."""
    own = spec | {"imagePullSecrets": list(spec.get("imagePullSecrets", ()))}
    own["schedulingGates"] = [gate for gate in spec.get("schedulingGates", ()) if gate["name"] != names.INJECTION_GATE]
    replaceable = {
        "initContainers": injected_before,
        "containers": standalone,
        "volumes": injected_before,
    }
    for field, may_replace in replaceable.items():
        own[field] = []
        for entry in spec.get(field) or ():
            name = entry.get("name", "")
            if not (_OUR_VOLUME.fullmatch(name) if field == "volumes" else name == names.CONTAINER):
                own[field].append(entry)
            elif not may_replace:
                raise Refusal(Cause.NAME_CLASH, f"spec.{field}: the gateway needs the name {name!r}; rename yours")
    return own


def _admin_port(annotations: Object, settings: SidecarSettings) -> int:
    text = annotations.get(names.ADMIN_PORT_ANNOTATION, str(settings.admin_port))
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= 65535:
        raise Refusal(Cause.BAD_ANNOTATION, f"{names.ADMIN_PORT_ANNOTATION}: {text!r} is not a port from 1 to 65535")
    return int(text)


def _workers(annotations: Object) -> list[str]:
    if (text := annotations.get(names.WORKERS_ANNOTATION)) is None:
        return []
    try:
        return [f"--workers={parse_workers(text) or text}"]
    except ValueError as error:
        raise Refusal(Cause.BAD_ANNOTATION, f"{names.WORKERS_ANNOTATION}: {error}") from None


def _resources(annotations: Object, settings: SidecarSettings) -> Object:
    if names.RESOURCES_ANNOTATION not in annotations:
        return settings.resources
    try:
        given = orjson.loads(annotations[names.RESOURCES_ANNOTATION])
    except ValueError:
        given = None
    if isinstance(given, dict) and all(
        part in ("requests", "limits") and isinstance(amounts, dict) and all(map(_is_quantity, amounts.values()))
        for part, amounts in given.items()
    ):
        return given
    example = '{"requests": {"cpu": "500m"}, "limits": {"memory": "1Gi"}}'
    raise Refusal(Cause.BAD_ANNOTATION, f"{names.RESOURCES_ANNOTATION}: cannot be read; write JSON such as {example}")


def _is_quantity(amount: object) -> bool:
    return bool(re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?", str(amount)))


def _declared_ports(own: Object) -> Iterator[tuple[str, Object]]:
    for container in own["initContainers"] + own["containers"]:
        yield from ((container["name"], port) for port in container.get("ports") or ())


def local_broker_ports(spec: EndpointSpec) -> frozenset[int]:
    """The ports at which the endpoint expects a broker in the gateway's own pod."""
    return frozenset(link.port for link in spec.broker.links.values() if _LOOPBACK.fullmatch(link.host))


def _check_ports(own: Object, spec: EndpointSpec, admin_port: int) -> None:
    taken = {
        port.get("containerPort"): f"container {container!r}"
        for container, port in _declared_ports(own)
        if port.get("protocol", "TCP") == "TCP"
    }
    brokers = local_broker_ports(spec)
    for listener in spec.listeners:
        on_loopback = listener.address in (None, "0.0.0.0", "::") or _LOOPBACK.fullmatch(listener.address or "")
        holder = taken.get(listener.port) or ("the broker" if on_loopback and listener.port in brokers else None)
        if holder:
            problem = f"port {listener.port} of listener {listener.name!r} is taken by {holder}"
            raise Refusal(Cause.PORT_CLASH, f"{problem}; move one of them, as the pod's containers share their ports")
    taken |= dict.fromkeys(brokers, "the broker") | {each.port: f"listener {each.name!r}" for each in spec.listeners}
    if admin_port in taken:
        problem = f"the gateway's admin port {admin_port} is taken by {taken[admin_port]}"
        raise Refusal(Cause.PORT_CLASH, f"{problem}; choose another with the annotation {names.ADMIN_PORT_ANNOTATION}")


def _storage(
    endpoint: str, spec: EndpointSpec, own: Object, filter_secrets: Iterable[str]
) -> Iterator[tuple[Object, Object | None]]:
    """Each of the gateway's mounts, with the volume to add for it."""

    def mounted(name: str, path: str, source: Object, *, read_only: bool = True) -> tuple[Object, Object]:
        mount: Object = {"name": f"sluicegate-{name}", "mountPath": path}
        return mount | ({"readOnly": True} if read_only else {}), {"name": mount["name"], **source}

    yield mounted("config", names.CONFIG_DIRECTORY, {"configMap": {"name": names.config_map_name(endpoint)}})
    # Kubernetes mounts the pod's token in every container that has nothing at this path.
    yield mounted("no-token", _TOKEN_DIRECTORY, {"emptyDir": {}})
    yield mounted("tmp", "/tmp", {"emptyDir": {}}, read_only=False)
    for position, name in enumerate(sorted({*secret_names(spec), *filter_secrets})):
        yield mounted(f"secret-{position}", f"{names.SECRETS_DIRECTORY}/{name}", {"secret": {"secretName": name}})
    if spec.state.volume_name is None:
        yield mounted("state", names.STATE_DIRECTORY, {"emptyDir": {}}, read_only=False)
    elif any(volume.get("name") == spec.state.volume_name for volume in own["volumes"]):
        yield {"name": spec.state.volume_name, "mountPath": names.STATE_DIRECTORY}, None
    else:
        problem = f"endpoint {endpoint!r} keeps its state in volume {spec.state.volume_name!r}"
        raise Refusal(Cause.VOLUME_NOT_FOUND, f"{problem}, which the pod lacks; add it to spec.volumes")


def _container(spec: EndpointSpec, admin_port: int, own: Object, settings: SidecarSettings) -> Object:
    def probe(path: str, period: int, failures: int) -> Object:
        request = {"path": path, "port": admin_port}
        return {"httpGet": request, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}

    used_names = {names.ADMIN_PORT_NAME, *(port.get("name") for _, port in _declared_ports(own))}
    ports = {admin_port: {"name": names.ADMIN_PORT_NAME, "containerPort": admin_port}}
    for listener in spec.listeners:
        usable = _PORT_NAME.fullmatch(listener.name) and listener.name not in used_names
        name = listener.name if usable else f"gateway-{listener.port}"
        ports.setdefault(listener.port, {"name": name, "containerPort": listener.port})
    options = {
        "bind": "*",
        "admin": f"*:{admin_port}",
        "secrets": names.SECRETS_DIRECTORY,
        "state": names.STATE_DIRECTORY,
    }
    return {
        "name": names.CONTAINER,
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["sluicegate"],
        "args": ["run", names.CONFIG_DIRECTORY, *(f"--{name}={value}" for name, value in options.items())],
        "env": settings.env,
        "ports": list(ports.values()),
        "securityContext": settings.security_context,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "startupProbe": probe("/readyz", 1, 120),
        "readinessProbe": probe("/readyz", 5, 3),
        "livenessProbe": probe("/healthz", 10, 6),
    }
