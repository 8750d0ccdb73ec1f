"""`sluicegate who-can` and `sluicegate what-can`."""

from typing import Annotated, Any

import typer

from sluicegate.cli import requests
from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, Endpoint, Output, Paths
from sluicegate.cli.terminal import say, say_json
from sluicegate.resources.faults import InvalidInput

_MOST_SHOWN = 10  # of one list of names
_AUDIT = "The endpoint is in Audit mode, so it also passes what no policy grants."


def who_can(
    paths: Paths,
    action: requests.ActionName,
    topic: requests.Topic = None,
    exchange: requests.Exchange = None,
    queue: requests.Queue = None,
    subscription: requests.Subscription = None,
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Show the kinds of client that may use a destination, and by which policy.

    Exits 1 if nobody may.

    Example: sluicegate who-can examples/air-traffic --action Subscribe --topic Track
    """
    from sluicegate.analysis import grants
    from sluicegate.engine.compiler import compile_revision
    from sluicegate.resources.loading import load

    request = requests.parse(requests.asked(action, topic, exchange, queue, subscription))
    revision = compile_revision(load(paths), endpoint)
    try:
        answer = grants.who_can(revision, request)
    except InvalidInput as invalid:
        raise InvalidInput(map(requests.name_option, invalid.faults)) from None
    if output is Output.JSON:
        say_json(answer)
    else:
        _show_clients(answer)
    if not answer["grants"] and not answer["audit"]:
        raise typer.Exit(NEGATIVE_ANSWER)


def what_can(
    paths: Paths,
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
    endpoint: Endpoint = None,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Show all that one client may do, with the variables filled in.

    Exits 1 if it may not connect.

    Example: sluicegate what-can examples/air-traffic --client-id west --user west
    """
    from sluicegate.analysis import grants
    from sluicegate.engine.compiler import compile_revision
    from sluicegate.resources.loading import load

    identity = requests.identity(client_id, user, group, common_name, claim)
    identity |= requests.certificate(subject_alt_name, fingerprint)
    way_in = requests.way_in(address, protocol, listener, virtual_host, origin, durable)
    request = requests.parse({"action": "Connect"} | identity | way_in)
    answer = grants.what_can(compile_revision(load(paths), endpoint), request)
    if output is Output.JSON:
        say_json(answer)
    else:
        _show_grants(answer)
    if not answer["connect"]:
        raise typer.Exit(NEGATIVE_ANSWER)


def _show_clients(answer: dict[str, Any]) -> None:
    if not answer["grants"]:
        say(("No policy lets anyone do that.", "red"))
    for grant in answer["grants"]:
        _show_kind(grant)
    if answer["partly"]:
        say("These may not subscribe to the whole filter, but may receive some of its topics:")
    for grant in answer["partly"]:
        _show_kind(grant)
    if answer["blocked"] and (answer["grants"] or answer["partly"]):
        say(f"Blocked in any case: {_listed([_criteria(each) for each in answer['blocked']], '; ')}")
    if answer["audit"]:
        say((_AUDIT, "yellow"))


def _show_kind(grant: dict[str, Any]) -> None:
    say((grant["policy"], "green"), ": ", " and ".join(map(_criteria, (grant["clients"], *grant.get("also", ())))))
    if "within" in grant:
        say(f"  only within {grant['within']}")
    if grant["unless"]:
        say(f"  unless {_listed([_criteria(each) for each in grant['unless']], '; or ')}")
    if grant.get("undecided"):
        say("  or only some of those: the policy was too hard to solve for this name")
    _show_terms(grant)


def _show_grants(answer: dict[str, Any]) -> None:
    if not answer["connect"]:
        say(("It may not connect", "red"), f": {answer['reason']}")
        return
    say("It may connect" + (f", but only by Audit mode: {answer['reason']}" if answer["reason"] else "."))
    for grant in answer["grants"]:
        where = " ".join(
            f"{key} {grant[key]}" for key in ("exchange", "topic", "queue", "subscription") if key in grant
        )
        where += f", but not on exchange {', '.join(grant['exceptExchanges'])}" if "exceptExchanges" in grant else ""
        say((grant["policy"], "green"), f": {', '.join(grant['actions'])} on {where}")
        _show_terms(grant)
    if not answer["grants"]:
        say("No messaging policy grants it anything.")
    if answer["audit"]:
        say((_AUDIT, "yellow"))


def _show_terms(grant: dict[str, Any]) -> None:
    if grant.get("except"):
        say(f"  except {_listed(grant['except'])}")
    if grant["filters"]:
        say(f"  through the filters {', '.join(grant['filters'])}")


def _criteria(criteria: dict[str, Any]) -> str:
    if criteria == {"clientIDs": ["*"]}:
        return "every client that may connect"
    lists = {name: value for name, value in criteria.items() if isinstance(value, list)}
    lists |= {f"claims.{name}": value for name, value in criteria.get("claims", {}).items()}
    parts = [f"{name} [{_listed(value)}]" for name, value in lists.items()]
    if "anonymous" in criteria:
        parts.append("without a user" if criteria["anonymous"] else "with a user")
    return ", ".join(parts)


def _listed(names: list[str], separator: str = ", ") -> str:
    more = f" and {len(names) - _MOST_SHOWN} more" if len(names) > _MOST_SHOWN else ""
    return separator.join(names[:_MOST_SHOWN]) + more
