"""The options that describe a request, for `explain`, `who-can` and `what-can`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from sluicegate.cli.options import REQUEST_OPTIONS, option
from sluicegate.resources.faults import Fault, InvalidInput

if TYPE_CHECKING:
    from sluicegate.resources.policy_test import Request

Fields = dict[str, object]  # spelled as in a PolicyTest
_ACTIONS = ("Connect", "Publish", "Subscribe", "Send", "Receive", "Browse", "Control", "Configure")

ActionName = Annotated[str, option("action", f"One of {', '.join(_ACTIONS)}.", "ACTION")]
Topic = Annotated[str | None, option("topic", "A topic, or a filter to subscribe to.", "NAME")]
Exchange = Annotated[str | None, option("exchange", "The topic's exchange; by default amq.topic.", "NAME")]
Queue = Annotated[str | None, option("queue", "A queue.", "NAME")]
Subscription = Annotated[str | None, option("subscription", "A shared subscription.", "NAME")]
ClientID = Annotated[str | None, option("client-id", "The client's ID.", "ID")]
User = Annotated[str | None, option("user", "The user that it logs in as.", "NAME")]
Groups = Annotated[list[str] | None, option("group", "A group in its certificate or token; repeatable.", "NAME")]
CommonName = Annotated[str | None, option("common-name", "The common name in its certificate.", "NAME")]
AltNames = Annotated[list[str] | None, option("subject-alt-name", "Another name in it; repeatable.", "NAME")]
Fingerprint = Annotated[str | None, option("fingerprint", "The SHA-256 fingerprint of its certificate.", "HEX")]
Claims = Annotated[list[str] | None, option("claim", "A claim in its token; repeatable.", "NAME=VALUE")]
Address = Annotated[str | None, option("address", "Its IP address.", "IP")]
ProtocolName = Annotated[str | None, option("protocol", "MQTT, STOMP, AMQP or HTTP.", "NAME")]
Listener = Annotated[str | None, option("listener", "The listener that it comes through.", "NAME")]
VirtualHost = Annotated[str | None, option("virtual-host", "Its virtual host, on RabbitMQ.", "NAME")]
Origin = Annotated[str | None, option("origin", "The origin of a web page on another host.", "URL")]
Durable = Annotated[bool, option("durable", "Its session would outlive the connection.")]


def asked(action: str, topic: str | None, exchange: str | None, queue: str | None, subscription: str | None) -> Fields:
    return {
        "action": action.capitalize(),
        "topic": topic,
        "exchange": exchange,
        "queue": queue,
        "subscription": subscription,
    }


def identity(
    client_id: str | None, user: str | None, groups: list[str] | None, common_name: str | None, claims: list[str] | None
) -> Fields:
    held = _claims(pairs("claim", claims))
    return {"clientID": client_id, "user": user, "groups": groups, "commonName": common_name, "claims": held}


def certificate(alt_names: list[str] | None, fingerprint: str | None) -> Fields:
    return {"subjectAltNames": alt_names, "fingerprint": fingerprint}


def way_in(
    address: str | None, protocol: str | None, listener: str | None, host: str | None, origin: str | None, durable: bool
) -> Fields:
    fields: Fields = {"address": address, "protocol": protocol and protocol.upper(), "listener": listener}
    return fields | {"virtualHost": host, "origin": origin, "durable": durable}


def parse(fields: Fields) -> "Request":
    """Raises InvalidInput, which names the options."""
    from sluicegate.analysis.requests import parse_request

    try:
        return parse_request({name: value for name, value in fields.items() if value is not None})
    except InvalidInput as invalid:
        raise InvalidInput(map(name_option, invalid.faults)) from None


def name_option(fault: Fault) -> Fault:
    name = str(fault.field[0]) if fault.field else ""
    return replace(fault, field=(f"--{REQUEST_OPTIONS.get(name, name)}",) if name else ())


def pairs(name: str, given: list[str] | None) -> list[tuple[str, str]]:
    for pair in given or ():
        if "=" not in pair:
            raise InvalidInput([Fault(f"{pair!r} has no value", "write NAME=VALUE", field=(f"--{name}",))])
    return [(key, value) for key, _, value in (pair.partition("=") for pair in given or ())]


def _claims(given: list[tuple[str, str]]) -> dict[str, object]:
    """A value that is JSON, such as a number, is taken as that. A repeated name makes a list."""
    claims: dict[str, list[object]] = {}
    for name, text in given:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        claims.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in claims.items()}
