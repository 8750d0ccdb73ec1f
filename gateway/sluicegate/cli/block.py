"""`sluicegate block`."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Annotated

from sluicegate.cli.options import option
from sluicegate.resources.faults import Fault, InvalidInput

_OPTIONS = {
    "clientIDs": "client-id",
    "userIDs": "user",
    "commonNames": "common-name",
    "subjectAltNames": "subject-alt-name",
    "fingerprints": "fingerprint",
    "addresses": "address",
    "endpoints": "endpoint",
    "reason": "reason",
    "will": "will",
    "name": "name",
}
_LONGEST_STEM = 40

_Values = list[str] | None


def block(
    reason: Annotated[str, option("reason", "Why, for logs and the console. The client is not told.", "TEXT")],
    client_id: Annotated[_Values, option("client-id", "A client ID; repeatable.", "ID")] = None,
    user: Annotated[_Values, option("user", "A user; repeatable.", "NAME")] = None,
    common_name: Annotated[_Values, option("common-name", "A certificate's common name; repeatable.", "NAME")] = None,
    alt_name: Annotated[_Values, option("subject-alt-name", "Another name in one; repeatable.", "NAME")] = None,
    fingerprint: Annotated[_Values, option("fingerprint", "A certificate's SHA-256; repeatable.", "HEX")] = None,
    address: Annotated[_Values, option("address", "An address, CIDR block or range; repeatable.", "IP")] = None,
    lasting: Annotated[str | None, option("for", "End the block after this long, as in 1h.", "DURATION")] = None,
    will: Annotated[str | None, option("will", "Withdraw (the default) or Fire the client's will.", "WHAT")] = None,
    endpoint: Annotated[_Values, option("endpoint", "Block only on this endpoint; repeatable.", "NAME")] = None,
    name: Annotated[str | None, option("name", "The block's name; by default made from the client's.", "NAME")] = None,
) -> None:
    """Print a ClientBlock for the clients that meet every option given. Values are plain text, not patterns.

    Example: sluicegate block --client-id van-13 --reason stolen --for 24h
    """
    from sluicegate.engine.validation import validate
    from sluicegate.importers.conversion import Conversion, literal
    from sluicegate.resources.parsing import parse_resource
    from sluicegate.resources.vocabulary import API_VERSION

    names = {"clientIDs": client_id, "userIDs": user, "commonNames": common_name, "subjectAltNames": alt_name}
    clients = {field: list(map(literal, texts)) for field, texts in names.items() if texts}
    clients |= {field: texts for field, texts in (("fingerprints", fingerprint), ("addresses", address)) if texts}
    if not clients:
        hint = "give --client-id, --user, --common-name, --subject-alt-name, --fingerprint or --address"
        raise InvalidInput([Fault("no client is named", hint)])
    until = None if lasting is None else _after(lasting)
    spec = {"endpoints": endpoint, "clients": clients, "reason": reason, "until": until, "will": will and will.title()}
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "ClientBlock",
        "metadata": {"name": name or _name(clients, endpoint)},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }
    try:
        faults = validate(parse_resource(manifest))
    except InvalidInput as invalid:
        faults = list(invalid.faults)
    if faults:
        raise InvalidInput(map(_name_option, faults))
    print("---", Conversion("", [manifest]).as_yaml(), sep="\n", end="")  # so that it can be appended to a file


def _after(duration: str) -> str:
    from sluicegate.resources.values import parse_duration

    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        problem, _, hint = str(error).rpartition("; ")
        raise InvalidInput([Fault(problem, hint, field=("--for",))]) from None
    if seconds < 1:
        raise InvalidInput([Fault("would end the block at once", "write at least 1s", field=("--for",))])
    return f"{datetime.now(UTC) + timedelta(seconds=seconds):%FT%TZ}"


def _name(clients: dict[str, list[str]], endpoints: _Values) -> str:
    """Blocks of different clients get different names, so that applying one never lifts another."""
    first = next(iter(clients.values()))[0]
    stem = re.sub("[^a-z0-9]+", "-", first.lower())[:_LONGEST_STEM].strip("-") or "client"
    return f"{stem}-{sha256(json.dumps([clients, endpoints]).encode()).hexdigest()[:8]}"


def _name_option(fault: Fault) -> Fault:
    return replace(
        fault, resource="", field=tuple(f"--{_OPTIONS[step]}" for step in map(str, fault.field) if step in _OPTIONS)
    )
