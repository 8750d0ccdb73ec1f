"""What a labelled pod says about its gateway."""

from collections.abc import Iterable
from dataclasses import dataclass

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.secrets import secret_names
from sluicegate_operator import names
from sluicegate_operator.kinds import Object

_MESH_PROXIES = ("istio-proxy", "linkerd-proxy")


@dataclass(frozen=True, slots=True)
class GatewayPod:
    name: str
    uid: str
    endpoint: str
    injected: bool  # False for a pod that was labelled after its creation, or that the webhook never saw
    gated: bool  # one of the chart's, waiting to be created anew through the webhook
    address: str | None
    admin_port: int
    listener_port: int
    serving: bool  # as far as the kubelet knows, and not on its way out
    secrets: frozenset[str]
    state_volume: str | None
    meshed: bool = False  # a service mesh's proxy accepts connections on all its ports
    running: int = 0  # how many of its own containers have started

    def lacks(self, spec: EndpointSpec, filter_secrets: Iterable[str] = ()) -> list[str]:
        """What the pod would need in order to run `spec`, and can get only by being created anew."""
        if not self.injected:
            return [] if self.gated else ["the gateway"]
        missing = [
            f"Secret {name}" for name in sorted({*secret_names(spec), *filter_secrets}) if name not in self.secrets
        ]
        if spec.state.volume_name not in (None, self.state_volume):
            missing.append(f"volume {spec.state.volume_name}")
        return missing


def read_pod(pod: Object) -> GatewayPod | None:
    """None for a pod that has finished."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    endpoint = metadata.get("labels", {}).get(names.ENDPOINT_LABEL)
    if not endpoint or status.get("phase") in ("Succeeded", "Failed"):
        return None
    container = _gateway_among(spec, "initContainers", "containers")
    mounts = {mount["mountPath"]: mount["name"] for mount in container.get("volumeMounts", ())}
    volumes = {volume["name"]: volume for volume in spec.get("volumes", ())}
    config_map = volumes.get(mounts.get(names.CONFIG_DIRECTORY), {}).get("configMap", {}).get("name")
    ports = container.get("ports", ())
    admin_port = next((port["containerPort"] for port in ports if port.get("name") == names.ADMIN_PORT_NAME), 0)
    started = _gateway_among(status, "initContainerStatuses", "containerStatuses").get("started", False)
    secrets_prefix = f"{names.SECRETS_DIRECTORY}/"
    return GatewayPod(
        name=metadata["name"],
        uid=metadata["uid"],
        endpoint=endpoint,
        injected=config_map == names.config_map_name(endpoint) and bool(admin_port),
        gated=is_gated(pod),
        address=status.get("podIP"),
        admin_port=admin_port,
        listener_port=next((port["containerPort"] for port in ports if port["containerPort"] != admin_port), 1883),
        serving=started and "deletionTimestamp" not in metadata,
        secrets=frozenset(path.removeprefix(secrets_prefix) for path in mounts if path.startswith(secrets_prefix)),
        state_volume=mounts.get(names.STATE_DIRECTORY),
        meshed=any(each["name"] in _MESH_PROXIES for each in (*spec.get("initContainers", ()), *spec["containers"])),
        running=sum(bool(each.get("started")) for each in status.get("containerStatuses", ())),
    )


def is_gated(pod: Object) -> bool:
    return {"name": names.INJECTION_GATE} in pod["spec"].get("schedulingGates", ())


def _gateway_among(parent: Object, *lists: str) -> Object:
    return next((entry for field in lists for entry in parent.get(field, ()) if entry["name"] == names.CONTAINER), {})
