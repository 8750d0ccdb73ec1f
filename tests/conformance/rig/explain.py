"""Putting to `sluicegate explain` the request that a client has just made."""

import json
import os

from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, THROTTLED, Queue
from support import gateway, tools
from support.processes import LOOPBACK

VERDICTS = {FORWARDED: "Allowed", THROTTLED: "Allowed", DENIED: "Denied", FILTERED: "Filtered", FAILED: "Filtered"}
"""What it must say of a message with each outcome. It knows nothing of earlier messages, and so of no rate."""


def explain(client, action, destination=None, message=None):
    """Its JSON answer, from the manifests that the client's gateway runs on."""
    site, login = client.site, client.login
    options = [
        ("action", action),
        ("queue" if isinstance(destination, Queue) else "topic", destination),
        ("protocol", site.adapter.connection.protocol),
        ("listener", client.listener),
        ("address", LOOPBACK),
        ("client-id", login.id),
        ("user", login.user),
        ("origin", login.origin),
        ("common-name", login.common_name),
        *(("group", group) for group in login.groups),
        *(("claim", f"{name}={json.dumps(value)}") for name, value in login.claims.items()),
    ]
    flags = ["--output=json", *(["--durable"] if login.durable else [])]
    if message:
        (content_file := site.gateway.folder / "content").write_bytes(message.content)
        options += [("content-file", content_file), ("content-type", message.content_type)]
        options += [("property", f"{name}={value}") for name, value in message.properties.items()]
        flags += [*site.adapter.connection.explain_options, *(["--retain"] if message.retain else [])]
    arguments = ["explain", site.gateway.manifests, *flags, *(f"--{name}={value}" for name, value in options if value)]

    if site.uses_plugin:  # A process reads its entry points once, and this one has done so without the plugin.
        result = gateway.sluicegate(*arguments, env=os.environ | {"PYTHONPATH": site.gateway.environment["PYTHONPATH"]})
        result = tools.Outcome(result.returncode, result.stdout, result.stderr)
    else:
        result = tools.sluicegate(*arguments)
    assert result.status in (0, 1), result.err
    assert result.json["allowed"] == (result.status == 0)
    return result.json
