"""`sluicegate explain`."""

import os
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sluicegate.cli import requests
from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, Endpoint, Output, Paths, option
from sluicegate.cli.terminal import say, say_json
from sluicegate.resources.faults import Fault, InvalidInput

if TYPE_CHECKING:
    from sluicegate.analysis.explain import Explanation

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
    action: requests.ActionName,
    topic: requests.Topic = None,
    exchange: requests.Exchange = None,
    queue: requests.Queue = None,
    subscription: requests.Subscription = None,
    client_id: requests.ClientID = None,
    user: requests.User = None,
    group: requests.Groups = None,
    common_name: requests.CommonName = None,
    subject_alt_name: requests.AltNames = None,
    fingerprint: requests.Fingerprint = None,
    claim: requests.Claims = None,
    address: requests.Address = None,
    protocol: requests.ProtocolName = None,
    listener: requests.Listener = None,
    virtual_host: requests.VirtualHost = None,
    origin: requests.Origin = None,
    durable: requests.Durable = False,
    content: Annotated[
        str | None, option("content", "The message, as text or JSON to encode. Without one, no filter is run.", "TEXT")
    ] = None,
    content_file: Annotated[
        Path | None, option("content-file", "A file that holds the message, as it is sent.", "FILE")
    ] = None,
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
    from sluicegate.engine.compiler import compile_revision
    from sluicegate.resources.loading import load

    asked = requests.asked(action, topic, exchange, queue, subscription)
    identity = requests.identity(client_id, user, group, common_name, claim)
    identity |= requests.certificate(subject_alt_name, fingerprint)
    way_in = requests.way_in(address, protocol, listener, virtual_host, origin, durable)
    message = {
        "content": content if content and content.encode(errors="replace").decode() == content else None,
        "contentType": content_type,
        "properties": dict(reversed(requests.pairs("property", property))),  # of a repeated header, the first counts
        "qos": qos,
        "retain": retain or None,
    }
    request = requests.parse(asked | identity | way_in | message)
    revision = compile_revision(load(paths), endpoint)
    explanation = explaining.explain(
        revision, request, None if request.content and not content_file else _content(content, content_file)
    )
    if output is Output.JSON:
        say_json(explanation)
    else:
        _show(explanation)
    if not explanation["allowed"]:
        raise typer.Exit(NEGATIVE_ANSWER)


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
