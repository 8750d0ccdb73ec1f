"""`sluicegate dead-letters`."""

from collections import defaultdict
from typing import Annotated

import typer

from sluicegate.cli.gateway import USUAL_ADMIN, Admin, Line, ask
from sluicegate.cli.options import NEGATIVE_ANSWER, OUTPUT, Output, option
from sluicegate.cli.terminal import count, say, say_json
from sluicegate.resources.values import parse_duration
from sluicegate.resources.vocabulary import Stage

_MOST_REASONS = 20

dead_letters = typer.Typer(help="List, show, drop and replay the dead letters that a running gateway keeps.")

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="As `list` shows them.")]
# Not read from a variable, so that it is always typed.
All = Annotated[bool, typer.Option("--all", help="Every letter that the other options leave.")]
Filter = Annotated[str | None, option("filter", "Only those that this filter stopped.", "NAME")]
ClientId = Annotated[str | None, option("client-id", "Only those of this client.", "ID")]
AtStage = Annotated[Stage | None, option("stage", "Only those that were stopped at this stage.")]
Since = Annotated[str | None, option("since", "Only those of the last 30m, 1h and so on.", "DURATION")]
Form = Annotated[Output, OUTPUT]


def _selection(filter: str | None, client_id: str | None, stage: Stage | None, since: str | None) -> Line:
    try:
        seconds = None if since is None else parse_duration(since)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--since") from None
    return {"filter": filter, "client": client_id, "stage": stage, "since": seconds}


def _named(ids: list[str] | None, every: bool) -> Line:
    if bool(ids) == every:
        raise typer.BadParameter("give either IDs or --all")
    return {"ids": ids or [], "all": every}


@dead_letters.command("list")
def list_letters(
    filter: Filter = None,
    client_id: ClientId = None,
    stage: AtStage = None,
    since: Since = None,
    admin: Admin = USUAL_ADMIN,
    output: Form = Output.TEXT,
) -> None:
    """List the letters, oldest first.

    Example: sluicegate dead-letters list --filter has-id --since 1h
    """
    letters: list[Line] = []
    ask(
        admin,
        "dead-letters/list",
        _selection(filter, client_id, stage, since),
        lambda line: letters.extend(line["letters"]),
    )
    if output is Output.JSON:
        say_json({"letters": letters})
        return
    for letter in letters:
        facts = "  {time}  {stage}  {destination}  client {client}  filter {filter}: {reason}".format_map(letter)
        say((letter["id"], "cyan"), facts)
    say(f"{count(len(letters), 'letter')}.", err=True)


@dead_letters.command()
def show(
    letter_id: Annotated[str, typer.Argument(metavar="ID", help="As `list` shows it.")],
    admin: Admin = USUAL_ADMIN,
    output: Form = Output.TEXT,
) -> None:
    """Show one letter with its content.

    Example: sluicegate dead-letters show 5f0c1e7a9b3d2c48
    """
    letter = ask(admin, "dead-letters/show", {"ids": [letter_id]})
    if output is Output.JSON:
        say_json(letter)
        return
    content, properties = letter.pop("content", None), letter.pop("properties")
    for name, value in (*letter.items(), *(("property", f"{name}={value}") for name, value in properties.items())):
        if value not in (None, ""):
            say((f"{name:14}", "cyan"), str(value).lower() if isinstance(value, bool) else str(value))
    if content is not None:
        for line in ("", *content.split("\n")):
            say(line)


@dead_letters.command()
def drop(
    ids: Ids = None,
    every: All = False,
    filter: Filter = None,
    client_id: ClientId = None,
    stage: AtStage = None,
    since: Since = None,
    admin: Admin = USUAL_ADMIN,
    output: Form = Output.TEXT,
) -> None:
    """Forget letters.

    Example: sluicegate dead-letters drop --all --client-id van-13
    """
    result = ask(admin, "dead-letters/drop", _named(ids, every) | _selection(filter, client_id, stage, since))
    say_json(result) if output is Output.JSON else say(f"Dropped {count(result['dropped'], 'letter')}.")


@dead_letters.command()
def replay(
    ids: Ids = None,
    every: All = False,
    dry_run: Annotated[bool, option("dry-run", "Only say what would happen.")] = False,
    filter: Filter = None,
    client_id: ClientId = None,
    stage: AtStage = None,
    since: Since = None,
    admin: Admin = USUAL_ADMIN,
    output: Form = Output.TEXT,
) -> None:
    """Judge letters again, as their own publishers. What passes is published and forgotten. Exits 1 if any stays.

    Example: sluicegate dead-letters replay --all --filter has-id --dry-run
    """
    staying: defaultdict[str, list[str]] = defaultdict(list)

    def note(line: Line) -> None:
        for name, reason in line.get("stays", {}).items():
            staying[reason].append(name)

    request = _named(ids, every) | _selection(filter, client_id, stage, since) | {"dry_run": dry_run}
    result = ask(admin, "dead-letters/replay", request, note)
    for reason, names in sorted(staying.items(), key=lambda each: -len(each[1]))[:_MOST_REASONS]:
        which = names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
        say(("kept ", "yellow"), f"{which}: {reason}", err=output is Output.JSON)
    if output is Output.JSON:
        say_json(result)
    else:
        replayed, kept = ("Would replay", "keep") if dry_run else ("Replayed", "kept")
        say(f"{replayed} {count(result['replayed'], 'letter')}, and {kept} {result['kept']}.")
    if result["kept"]:
        raise typer.Exit(NEGATIVE_ANSWER)
