"""An endpoint for a log alone, which tells of listeners and identities but not of ports or Secrets."""

from collections import defaultdict
from collections.abc import Collection

from sluicegate.analysis.traffic import Identity
from sluicegate.importers.conversion import BROKER_PORT, Object

_PORTS = {"MQTT": (1883, BROKER_PORT), "STOMP": (61613, 61614), "AMQP": (5672, 5673), "HTTP": (8080, 0)}
_TLS = {"secretName": "server-tls", "clientCertificate": "Optional", "clientCASecretName": "client-ca"}


def skeleton(clients: Collection[Identity], uses_queues: bool) -> Object:
    """Its spec, without policies."""
    protocols = {_listener(who): _protocol(who) for who in clients} or {"mqtt": "MQTT"}
    certified = {_listener(who) for who in clients if who.common_name or who.fingerprint}
    listeners: list[Object] = []
    for name, protocol in sorted(protocols.items()):
        port = _PORTS[protocol][0] + sum(each["protocol"] == protocol for each in listeners) * 10
        listeners.append(
            {"name": name, "protocol": protocol, "port": port} | ({"tls": _TLS} if name in certified else {})
        )

    links = set(protocols.values()) - {"HTTP"}
    if uses_queues and "AMQP" not in links:
        links.add("STOMP")
    broker: Object = {protocol.lower(): {"port": _PORTS[protocol][1]} for protocol in sorted(links or ["MQTT"])}
    if "AMQP" in links or any(who.virtual_host for who in clients):
        broker["flavor"] = "RabbitMQ"
    elif "STOMP" in links:
        broker["flavor"] = "ActiveMQ"

    groups: dict[str, set[str]] = defaultdict(set)
    for who in clients:
        for group in who.groups if who.user and not who.common_name else ():
            groups[group].add(who.user)
    authentication: Object = {"passwords": "Broker"} if any(who.user for who in clients) else {}
    if groups:
        authentication["groups"] = {group: sorted(users) for group, users in sorted(groups.items())}
    return {"listeners": listeners, "broker": broker} | ({"authentication": authentication} if authentication else {})


def _protocol(who: Identity) -> str:
    return who.protocol if who.protocol in _PORTS else "MQTT"


def _listener(who: Identity) -> str:
    return who.listener or _protocol(who).lower()
