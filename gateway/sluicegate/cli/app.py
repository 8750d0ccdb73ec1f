"""The `sluicegate` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated

import typer

from sluicegate import __version__
from sluicegate.cli.block import block
from sluicegate.cli.check import check
from sluicegate.cli.client import client
from sluicegate.cli.dead_letters import dead_letters
from sluicegate.cli.demo import demo
from sluicegate.cli.diff import diff
from sluicegate.cli.explain import explain
from sluicegate.cli.grants import what_can, who_can
from sluicegate.cli.importing import importing
from sluicegate.cli.options import UNUSABLE_INPUT
from sluicegate.cli.run import run
from sluicegate.cli.suggest import suggest
from sluicegate.cli.terminal import say, say_json
from sluicegate.cli.test import test
from sluicegate.resources.faults import Fault, InvalidInput

app = typer.Typer(
    help="One access-control and content-filtering layer for any message broker.",
    epilog="Exits 0 for success, 1 for a negative answer, and 2 for unusable input.",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run, demo, check, explain, who_can, what_can, test, diff, suggest, block, client):
    app.command()(command)
app.add_typer(importing, name="import")
app.add_typer(dead_letters, name="dead-letters")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sluicegate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    if list(arguments) in ([], ["import"], ["dead-letters"]) and "_SLUICEGATE_COMPLETE" not in os.environ:
        execute([*arguments, "--help"])
        return UNUSABLE_INPUT
    try:
        return int(app(args=arguments, prog_name="sluicegate", standalone_mode=False) or 0)
    except InvalidInput as invalid:
        _report(invalid.faults, arguments)
    except typer.TyperException as misuse:
        context = getattr(misuse, "ctx", None)
        message = getattr(misuse, "format_message", misuse.__str__)().rstrip(".")
        _report([Fault(message, f"see {context.command_path if context else 'sluicegate'} --help")], arguments)
    return UNUSABLE_INPUT


def _report(faults: Iterable[Fault], arguments: Sequence[str]) -> None:
    if _wants_json(arguments):
        say_json({"errors": [fault.as_json() for fault in faults]})
        return
    for fault in faults:
        say(str(fault), err=True)


def _wants_json(arguments: Sequence[str]) -> bool:
    """Read by hand, as the command line may be what could not be parsed."""
    form = "" if arguments[0] in ("run", "demo") else os.environ.get("SLUICEGATE_OUTPUT", "")
    for argument, following in pairwise([*arguments, ""]):
        if argument in ("--output", "-o"):
            form = following
        elif argument.startswith(("--output=", "-o")):
            form = argument.removeprefix("--output=").removeprefix("-o")
    return form == "json"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What is saved to a file must load again, whatever the locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    if sys.argv[1:2] in (["run"], ["check"], ["explain"], ["test"], ["diff"]):
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every package's metadata
        gc.disable()  # these keep nearly all that they build; `run` turns it on again once it has started
        atexit.register(gc.freeze)
    sys.exit(execute(sys.argv[1:]))
