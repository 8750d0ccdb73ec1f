"""`sluicegate client`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from sluicegate.cli.gateway import USUAL_ADMIN, Admin, Line, ask
from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, Output
from sluicegate.cli.terminal import count, say, say_json


def client(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="Its client ID. One that has none goes by its user or common name.")
    ],
    admin: Admin = USUAL_ADMIN,
    output: Annotated[Output, OUTPUT] = Output.TEXT,
) -> None:
    """Ask a running gateway why a client may be missing messages. Exits 1 if it is not connected.

    Example: sluicegate client van-13
    """
    view = ask(admin, "client", {"client": name})
    if output is Output.JSON:
        say_json(view)
    elif view["identity"] is None:
        say(f"{name} is not connected, and this gateway remembers nothing of it.")
    else:
        say(f"{name} is ", ("connected", "green") if view["connected"] else ("not connected", "red"), ".")
        for label, text in _facts(view):
            say((f"{label:14}", "cyan"), text)
    if not view["connected"]:
        raise typer.Exit(NEGATIVE_ANSWER)


def _facts(view: Line) -> Iterator[tuple[str, str]]:
    if view["connections"] > 1:
        yield "connections", str(view["connections"])
    for name, value in view["identity"].items():
        if value and name != "id":
            yield name, ", ".join(value) if isinstance(value, list) else str(value)
    for each in view["subscriptions"]:
        yield "subscription", "  ".join((each["destination"], *each["rules"]))
    if more := view["subscriptionCount"] - len(view["subscriptions"]):
        yield "subscription", f"and {more:,} more"
    for stage, outcomes in view["messages"].items():
        yield stage, ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items() if number) or "none"
    if view["connected"]:
        yield "waiting", f"{count(view['waiting']['messages'], 'message')}, {view['waiting']['bytes']:,} bytes"
    if left := view["lastLeft"]:
        yield "last left", f"{left['time']}  {left['reason']}"
    for each in view["refusals"]:
        label, what = ("withheld", "") if each["stage"] == "deliver" else ("refused", each["action"])
        request = f"{what} {each['destination']}".strip()
        repeats = f" (the last of {each['count']:,})" if each["count"] > 1 else ""
        yield label, f"{each['time']}  {request}: {each['reason']}{repeats}"
