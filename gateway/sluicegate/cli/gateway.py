"""Asking a running gateway, through its admin port."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Annotated, Any

import typer

from sluicegate.cli.options import option
from sluicegate.resources.faults import Fault, InvalidInput

USUAL_ADMIN = "127.0.0.1:9464"
_PATIENCE_SECONDS = 300  # between two lines of an answer
_HINT = "give its admin port with --admin; in a cluster, use kubectl exec or port-forward"

Admin = Annotated[str, option("admin", "The admin port of the gateway.", "HOST:PORT")]
Line = dict[str, Any]


def ask(admin: str, command: str, request: Mapping[str, object], on_line: Callable[[Line], None] | None = None) -> Line:
    """The result. `on_line` gets each line that comes before it. Raises InvalidInput."""
    from http.client import HTTPConnection, HTTPException

    from sluicegate.net.addresses import parse_host_and_port

    try:
        host, port = parse_host_and_port(admin)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--admin") from None
    host = "127.0.0.1" if host in ("*", "0.0.0.0", "::") else host  # as `run` reads the same variable
    headers = {"Sec-Sluicegate-Command": "1", "Content-Type": "application/json"}
    try:
        with closing(HTTPConnection(host, port, timeout=_PATIENCE_SECONDS)) as connection, _Progress() as progress:
            connection.request("POST", f"/commands/{command}", json.dumps(request), headers)
            response = connection.getresponse()
            if response.status != 200:
                said = response.read(200).decode(errors="replace").strip()
                raise InvalidInput([Fault(f"{admin} refused: {said}", _HINT if response.status > 403 else "")])
            for line in map(json.loads, response):
                if "result" in line:
                    return dict(line["result"])
                if "error" in line:
                    raise InvalidInput([Fault(line["error"], line.get("hint", ""))])
                progress.show(line)
                if on_line:
                    on_line(line)
    except ConnectionRefusedError:
        raise InvalidInput([Fault(f"no gateway answers at {admin}", _HINT)]) from None
    except (OSError, HTTPException, ValueError, TypeError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InvalidInput(
            [Fault(f"no whole answer came from {admin} ({cause})", "see that it runs, and try again")]
        ) from None
    raise InvalidInput([Fault(f"the gateway at {admin} stopped before it had finished", "try again")])


class _Progress:
    """One line that is rewritten on a terminal, and elsewhere a line each second."""

    def __init__(self) -> None:
        self._is_terminal, self._shown = sys.stderr.isatty(), time.monotonic()

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)

    def show(self, line: Line) -> None:
        if time.monotonic() - self._shown > (0.1 if self._is_terminal else 1):
            self._shown = time.monotonic()
            text = "Waiting for another replay" if "waiting" in line else f"{line['done']:,} of {line['of']:,} letters"
            print(text, end="\x1b[K\r" if self._is_terminal else "\n", file=sys.stderr, flush=True)
