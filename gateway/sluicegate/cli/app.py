"""The `sluicegate` command."""

import sys
from typing import Annotated

import typer

from sluicegate import __version__
from sluicegate.cli.demo import demo
from sluicegate.cli.run import run
from sluicegate.resources.faults import InvalidInput

UNUSABLE_INPUT = 2

app = typer.Typer(
    help="One access-control and content-filtering layer for any message broker.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(demo)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sluicegate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="sluicegate")
    except InvalidInput as invalid:
        print(invalid, file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
