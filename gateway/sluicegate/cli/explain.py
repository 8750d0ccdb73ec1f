"""`sluicegate explain`."""

import json
import os
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, REQUEST_OPTIONS, Endpoint, Output, Paths, option
from sluicegate.cli.terminal import say, say_json
from sluicegate.resources.faults import Fault, InvalidInput

if TYPE_CHECKING:
    from sluicegate.analysis.explain import Explanation

_ACTIONS = ("Connect", "Publish", "Subscribe", "Send", "Receive", "Browse", "Control", "Configure")
_HEADINGS = {
    "identity": "Client",
    "connection": "Connection policies",
    "policy": "Messaging policies",
    "filter": "Filters",
    "limit": "Limits",
}
_COLOURS = {"matched": "green", "passed": "green", "refused": "red", "rejected": "red", "failed": "red"}
_LARGEST_CONTENT = 256 * 2**20


def explain(
    paths: Paths,
    action: Annotated[str, option("action", f"One of {', '.join(_ACTIONS)}.", "ACTION")],
    topic: Annotated[str | None, option("topic", "A topic, or a filter to subscribe to.", "NAME")] = None,
    queue: Annotated[str | None, option("queue", "A queue.", "NAME")] = None,
    subscription: Annotated[str | None, option("subscription", "A shared subscription.", "NAME")] = None,
    client_id: Annotated[str | None, option("client-id", "The client's ID.", "ID")] = None,
    user: Annotated[str | None, option("user", "The user that it logs in as.", "NAME")] = None,
    group: Annotated[
        list[str] | None, option("group", "A group in its certificate or token; repeatable.", "NAME")
    ] = None,
    common_name: Annotated[str | None, option("common-name", "The common name in its certificate.", "NAME")] = None,
    claim: Annotated[list[str] | None, option("claim", "A claim in its token; repeatable.", "NAME=VALUE")] = None,
    address: Annotated[str | None, option("address", "Its IP address.", "IP")] = None,
    protocol: Annotated[str | None, option("protocol", "MQTT, STOMP or HTTP.", "NAME")] = None,
    listener: Annotated[str | None, option("listener", "The listener that it comes through.", "NAME")] = None,
    virtual_host: Annotated[str | None, option("virtual-host", "Its virtual host, on RabbitMQ.", "NAME")] = None,
    origin: Annotated[str | None, option("origin", "The origin of a web page on another host.", "URL")] = None,
    durable: Annotated[bool, option("durable", "Its session would outlive the connection.")] = False,
    content: Annotated[str | None, option("content", "The message. Without one, no filter is run.", "TEXT")] = None,
    content_file: Annotated[Path | None, option("content-file", "A file that holds the message.", "FILE")] = None,
    content_type: Annotated[str | None, option("content-type", "The message's MIME type.", "TYPE")] = None,
    property: Annotated[list[str] | None, option("property", "A property or header; repeatable.", "NAME=VALUE")] = None,
    qos: Annotated[int | None, option("qos", "The message's QoS; by default 0, or 1 over HTTP.", "0|1|2")] = None,
    retain: Annotated[bool, option("retain", "The message is retained.")] = False,
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Show why a request is allowed or refused: each policy in order, each filter, and the limits.

    Exits 1 if it is refused.

    Example: sluicegate explain examples/air-traffic --action Subscribe --topic Track --client-id west --user west
    """
    from sluicegate.analysis import explain as explaining
    from sluicegate.analysis.requests import parse_request
    from sluicegate.engine.compiler import compile_revision
    from sluicegate.resources.loading import load

    fields = {
        "action": action.capitalize(),
        "topic": topic,
        "queue": queue,
        "subscription": subscription,
        "clientID": client_id,
        "user": user,
        "groups": group,
        "commonName": common_name,
        "claims": _claims(_pairs("claim", claim)),
        "address": address,
        "protocol": protocol and protocol.upper(),
        "listener": listener,
        "virtualHost": virtual_host,
        "origin": origin,
        "durable": durable,
        "contentType": content_type,
        "properties": dict(reversed(_pairs("property", property))),  # of a repeated header, the first counts
        "qos": qos,
        "retain": retain,
    }
    try:
        request = parse_request({name: value for name, value in fields.items() if value is not None})
    except InvalidInput as invalid:
        raise InvalidInput(map(_name_option, invalid.faults)) from None
    revision = compile_revision(load(paths), endpoint)
    explanation = explaining.explain(revision, request, _content(content, content_file))
    if output is Output.JSON:
        say_json(explanation)
    else:
        _show(explanation)
    if not explanation["allowed"]:
        raise typer.Exit(NEGATIVE_ANSWER)


def _name_option(fault: Fault) -> Fault:
    name = str(fault.field[0]) if fault.field else ""
    return replace(fault, field=(f"--{REQUEST_OPTIONS.get(name, name)}",) if name else ())


def _pairs(name: str, given: list[str] | None) -> list[tuple[str, str]]:
    for pair in given or ():
        if "=" not in pair:
            raise InvalidInput([Fault(f"{pair!r} has no value", "write NAME=VALUE", field=(f"--{name}",))])
    return [(key, value) for key, _, value in (pair.partition("=") for pair in given or ())]


def _claims(pairs: list[tuple[str, str]]) -> dict[str, object]:
    """A value that is JSON, such as a number, is taken as that. A repeated name makes a list."""
    claims: dict[str, list[object]] = {}
    for name, text in pairs:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        claims.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in claims.items()}


def _content(text: str | None, file: Path | None) -> bytes | None:
    if file is None:
        return None if text is None else os.fsencode(text)
    if text is not None:
        raise InvalidInput([Fault("cannot stand beside --content", "give one", field=("--content-file",))])
    try:
        with file.open("rb") as opened:
            return opened.read(_LARGEST_CONTENT)
    except OSError as error:
        raise InvalidInput([Fault(f"cannot be read: {(error.strerror or '').lower()}", file=str(file))]) from None


def _show(explanation: "Explanation") -> None:
    width = min(32, max(len(step["name"]) for step in explanation["steps"]))
    for phase, steps in groupby(explanation["steps"], lambda step: step["phase"]):
        say(_HEADINGS[phase])
        for step in steps:
            result = (f"{step['result']:9}", _COLOURS.get(step["result"], ""))
            say("  ", result, f"{step['name']:{width}}  ", step["reason"])
    if explanation["content"] is not None:
        say("Content after the filters")
        say("  ", explanation["content"])
    say((explanation["outcome"], "green" if explanation["allowed"] else "red"), f": {explanation['reason']}")
