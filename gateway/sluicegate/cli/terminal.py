"""Writing answers. Text from manifests and requests is shown, and never obeyed by the terminal."""

import json
import os
import sys

import typer

Piece = str | tuple[str, str]  # text, maybe with its colour


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(*pieces: Piece, err: bool = False) -> None:
    """Write one line, in colour only on a terminal."""
    stream = sys.stderr if err else sys.stdout
    colourful = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    parts = ((printable(piece), "") if isinstance(piece, str) else (printable(piece[0]), piece[1]) for piece in pieces)
    print(
        "".join(typer.style(text, fg=colour) if colour and colourful else text for text, colour in parts), file=stream
    )


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
