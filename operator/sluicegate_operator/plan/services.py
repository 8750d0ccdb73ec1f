"""The ports of a Service that follows an endpoint's listeners. The chart cannot know them when it renders."""

from ipaddress import ip_address

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate_operator.kinds import Object


def service_ports(service: Object, spec: EndpointSpec) -> list[Object] | None:
    """The ports that the Service should have, or None if it should stay as it is."""
    present = {port["port"]: port for port in service["spec"].get("ports", ())}
    public = {each.port for each in spec.listeners if not (each.address and ip_address(each.address).is_loopback)}
    if not public or public == present.keys():
        return None
    # Named as the chart names its one default port, so that an upgrade finds no conflict.
    fresh = {port: {"name": f"tcp-{port}", "protocol": "TCP", "port": port, "targetPort": port} for port in public}
    return [present.get(port, fresh[port]) for port in sorted(public)]
