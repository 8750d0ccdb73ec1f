"""Short ways to write manifests. Keyword arguments are the fields of `spec`, spelled as in YAML."""

import json

import yaml

ANYONE = {"clientIDs": ["*"]}


def resource(kind, name, **spec):
    """`except_` stands for `except`, and a field given as None is left out."""
    spec = {field.rstrip("_"): value for field, value in spec.items() if value is not None}
    return {"apiVersion": "sluicegate.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def connection_policy(name="anyone", clients=ANYONE, **spec):
    return resource("ConnectionPolicy", name, clients=clients, **spec)


def messaging_policy(name, topic=None, actions=("Publish", "Subscribe"), clients=ANYONE, **spec):
    actions = [actions] if isinstance(actions, str) else list(actions)
    return resource("MessagingPolicy", name, topic=topic, actions=actions, clients=clients, **spec)


def access_filter(name, type, query, **spec):
    return resource("AccessFilter", name, type=type, query=query, **spec)


def stylesheet(body):
    """The query of an XSLT filter that writes `body` for the whole document."""
    return (
        '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">'
        f'<xsl:output omit-xml-declaration="yes"/><xsl:template match="/">{body}</xsl:template></xsl:stylesheet>'
    )


def endpoint(*resources, name="test", port=1883, broker_port=11883, **spec):
    """An MQTT endpoint that lists the policies among `resources`, in the order given."""

    def names(kind):
        return [each["metadata"]["name"] for each in resources if each["kind"] == kind]

    defaults = {
        "listeners": [{"name": "mqtt", "protocol": "MQTT", "port": port}],
        "broker": {"mqtt": {"port": broker_port}},
        "connectionPolicies": names("ConnectionPolicy"),
        "messagingPolicies": names("MessagingPolicy"),
    }
    return resource("MessagingEndpoint", name, **defaults | spec)


def configuration(*resources, **spec):
    """`resources` and an endpoint for them. Anyone may connect, unless there is a connection policy among them."""
    if all(each["kind"] != "ConnectionPolicy" for each in resources):
        resources = (*resources, connection_policy())
    return [endpoint(*resources, **spec), *resources]


def to_yaml(documents):
    # The trip through JSON parts shared objects, which YAML would write as anchors.
    return yaml.safe_dump_all(json.loads(json.dumps(documents)), sort_keys=False, allow_unicode=True)
