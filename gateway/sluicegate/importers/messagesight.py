"""The configuration of IBM MessageSight or Eclipse Amlen as manifests: an endpoint for each of its own."""

import json
from functools import partial

from sluicegate.importers.conversion import BROKER_PORT, Conversion, Object
from sluicegate.importers.messagesight_objects import Configuration, Item, parse_configuration
from sluicegate.importers.messagesight_policies import LeftOut, policy_spec
from sluicegate.resources.sources import Source

_LISTS = {
    "ConnectionPolicies": "ConnectionPolicy",
    "TopicPolicies": "TopicPolicy",
    "QueuePolicies": "QueuePolicy",
    "SubscriptionPolicies": "SubscriptionPolicy",
    "MessagingPolicies": "MessagingPolicy",  # of older releases, for all kinds of destination
}
_HARMLESS = ("Description", "MessageHub", "InterfaceName", "EnableAbout", "MaxSendSize", "BatchMessages")
_SIZES = {"K": 2**10, "KB": 2**10, "M": 2**20, "MB": 2**20}
_LARGEST_MESSAGE = 255 * 2**20


def convert(source: Source) -> Conversion:
    """Raises InvalidInput."""
    return _Import(parse_configuration(source), Conversion(source.name)).run()


class _Import:
    def __init__(self, configuration: Configuration, conversion: Conversion) -> None:
        self._items, self._other_types, self._conversion = configuration.items, configuration.other_types, conversion
        self._converted: dict[tuple[str, str], tuple[str | None, Object]] = {}

    def run(self) -> Conversion:
        conversion, endpoints = self._conversion, list(self._items["Endpoint"].values())
        conversion.warn(f"the broker is taken to be at 127.0.0.1:{BROKER_PORT}", "set broker.mqtt in each endpoint")
        if self._other_types:
            conversion.warn(f"objects of these types are not imported: {', '.join(self._other_types)}")
        open_ones = [endpoint for endpoint in endpoints if not _obstacle(endpoint)]
        for endpoint in endpoints:
            if obstacle := _obstacle(endpoint):
                fate = "it is left out" if open_ones else "it gets no connection policy"
                self._warn(endpoint, "", f"{obstacle}, so {fate}", "")
        for endpoint in open_ones or endpoints:
            conversion.add("MessagingEndpoint", endpoint.name, self._endpoint(endpoint), endpoint.line())
        if not endpoints:
            conversion.warn("there is no Endpoint, so one is made that lists no policy", "list those that it needs")
            conversion.add("MessagingEndpoint", "messagesight", _plain_endpoint(1883))
        for kind in _LISTS.values():
            for item in self._items[kind].values():
                if not endpoints:
                    self._policy(item)
                elif (kind, item.name) not in self._converted:
                    self._warn(item, "", "no imported endpoint lists it, so it is left out", "")
        return conversion

    def _warn(self, item: Item, field: str, message: str, hint: str) -> None:
        self._conversion.warn(f"{item}: {message}", hint, item.line(field))

    def _policy(self, item: Item) -> tuple[str | None, Object]:
        key = (item.type, item.name)
        if key not in self._converted:
            kind = "ConnectionPolicy" if item.type == "ConnectionPolicy" else "MessagingPolicy"
            try:
                spec = policy_spec(item, partial(self._warn, item))
                if selector := item.text("DefaultSelectionRule").strip():
                    spec["filters"] = [self._selection_filter(item, selector)]
                self._converted[key] = self._conversion.add(kind, item.name, spec, item.line()), spec
            except LeftOut as reason:
                self._warn(item, reason.args[0], f"{reason.args[1]}, so it is left out", "")
                self._converted[key] = None, {}
        return self._converted[key]

    def _selection_filter(self, item: Item, selector: str) -> str:
        """Raises LeftOut."""
        field = "DefaultSelectionRule"
        spec = {"type": "Selector", "query": selector, "stages": ["Deliver"], "onReject": "Drop"}
        name = self._conversion.add("AccessFilter", item.name, spec, item.line(field))
        if name is None:
            raise LeftOut(field, "its subscribers would get what its selection rule withholds")
        message = "the selection rule now holds for subscribers with a selector of their own too"
        self._warn(item, field, message, "write message.topic and message.qos for the server's Topic and QoS")
        return name

    def _listed(self, endpoint: Item, field: str) -> list[tuple[str | None, Object]]:
        found = []
        for name in dict.fromkeys(endpoint.words(field)):
            if item := self._items[_LISTS[field]].get(name):
                found.append(self._policy(item))
            else:
                self._warn(endpoint, field, f"the file has no {_LISTS[field]} {name!r}, so less is granted", "")
        return found

    def _endpoint(self, endpoint: Item) -> Object:
        spec = _plain_endpoint(endpoint.number("Port"))
        if (interface := endpoint.text("Interface").strip(" []")).lower() not in ("", "all", "*"):
            spec["listeners"][0]["address"] = interface
        if [word.upper() for word in endpoint.words("Protocol")] != ["MQTT"]:
            self._warn(endpoint, "Protocol", "only MQTT gets a listener", "add one for STOMP in place of JMS")
        admitting, *granting = (self._listed(endpoint, field) for field in _LISTS)
        messaging = [policy for policies in granting for policy in policies]
        self._identify(endpoint, spec, json.dumps([policy for _, policy in (*admitting, *messaging)]))
        spec["connectionPolicies"] = [name for name, _ in admitting if name and not _obstacle(endpoint)]
        spec["messagingPolicies"] = [name for name, _ in messaging if name]
        if size := endpoint.number("MaxMessageSize", _SIZES):
            spec["limits"] = {"maxMessageSize": min(size, _LARGEST_MESSAGE)}
        for field in endpoint.unasked():
            if field not in _HARMLESS:
                self._warn(endpoint, field, f"{field} does not carry over, so whatever it restricts is allowed", "")
        return spec

    def _identify(self, endpoint: Item, spec: Object, policies: str) -> None:
        """Add how clients prove who they are. `policies` is the text of those that the endpoint lists."""
        warn = partial(self._warn, endpoint, "SecurityProfile")
        needs_passwords = False
        if name := endpoint.text("SecurityProfile").strip():
            profile = self._items["SecurityProfile"].get(name)
            if profile is None:
                warn(
                    f"the file has no SecurityProfile {name!r}, so TLS and passwords are assumed",
                    "see if it asks for more",
                )
                profile = Item("SecurityProfile", name, {}, endpoint.origin)
            needs_passwords = profile.flag("UsePasswordAuthentication", True)
            if profile.flag("TLSEnabled", True):
                tls = spec["listeners"][0]["tls"] = {"secretName": "server-certificate"}
                if profile.flag("UseClientCertificate", False):
                    tls |= {"clientCertificate": "Required", "clientCASecretName": "client-ca"}
                warn("certificates and cipher settings are not imported", "create the Secrets that the listener names")
            for field in ("OAuthProfile", "LTPAProfile", "CRLProfile"):
                if profile.text(field):
                    hint = "put the list in ca.crl of client-ca" if field == "CRLProfile" else "see authentication.jwt"
                    self._warn(profile, field, f"{field} does not carry over", hint)
        if needs_passwords or any(word in policies for word in ("userIDs", "${UserID}", "groupIDs", "${GroupID}")):
            spec["authentication"] = {"passwords": "Broker"}
            warn("user names are trusted once the broker accepts them", "have the broker check passwords")
        if needs_passwords:
            spec["blockedClients"] = [{"anonymous": True}]
        if "groupIDs" in policies or "${GroupID}" in policies:
            warn("the members of groups are in LDAP, not in this file", "list them in authentication.groups")


def _obstacle(endpoint: Item) -> str:
    """Why no MQTT client can use the endpoint, or ""."""
    if not endpoint.flag("Enabled", True):
        return "it is disabled"
    protocols = {word.upper() for word in endpoint.words("Protocol")}
    return "it does not take MQTT" if protocols and protocols.isdisjoint(("MQTT", "ALL", "*")) else ""


def _plain_endpoint(port: int) -> Object:
    return {
        "listeners": [{"name": "mqtt", "protocol": "MQTT", "port": port}],
        "broker": {"mqtt": {"port": BROKER_PORT}},
    }
