"""Reading access logs for a command: showing progress, and saying what was skipped."""

import gc
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sluicegate.cli.terminal import count, say

if TYPE_CHECKING:
    from sluicegate.analysis.traffic import AccessLog


@contextmanager
def reading(paths: Sequence[str]) -> Iterator["AccessLog"]:
    """Progress is one line that is rewritten on a terminal, and elsewhere a line every few seconds."""
    from sluicegate.analysis.traffic import AccessLog

    is_terminal, shown = sys.stderr.isatty(), time.monotonic()

    def progress(lines: int) -> None:
        nonlocal shown
        if is_terminal or time.monotonic() - shown > 3:
            shown = time.monotonic()
            print(f"{lines:,} lines read", end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)

    gc.enable()  # a log has no bound, unlike manifests
    log = AccessLog(paths, progress)
    yield log
    causes = ", ".join(f"{number} {cause}" for cause, number in log.skipped.most_common())
    skipped = f"; skipped {count(log.skipped.total(), 'line')} ({causes})" if causes else ""
    say(f"Read {count(log.records, 'record')}{skipped}.".ljust(30 * is_terminal), err=True)
    for path in log.damaged:
        say(("warning: ", "yellow"), f"{path} is cut short or damaged, and was read up to that point", err=True)
    if log.lost:
        say(("warning: ", "yellow"), f"the gateway left {count(log.lost, 'request')} out of the log", err=True)
