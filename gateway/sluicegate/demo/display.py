"""What the demo shows: a live picture on a terminal, and plain lines anywhere else."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from sluicegate.demo.scope import draw_scope
from sluicegate.demo.sky import SECTORS, Position, Sector

_COLOURS = ("cyan", "magenta")
_ROWS_AROUND_SCOPES = 14  # the title, the frames, the counts, the story, and the last word


@dataclass(frozen=True, slots=True)
class Snapshot:
    latest: int = 0  # the number of the last position sent
    received: Mapping[Sector, Sequence[Position]] = field(default_factory=dict)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # the gateway's, by stage and outcome

    def totals(self) -> dict[str, int]:
        return {
            "published": self.counts["publish", "forwarded"],
            "refused": self.counts["publish", "filtered"] + self.counts["publish", "denied"],
            "delivered": self.counts["deliver", "forwarded"],
            "off-sector": self.counts["deliver", "filtered"],
            "withheld": self.counts["deliver", "denied"],
        }


class Display(Protocol):
    def opened(self, title: str) -> AbstractContextManager[None]: ...

    def announce(self, deed: str) -> None:
        """Says what the demo is about to do."""

    def confirm(self, finding: str) -> None:
        """Says what it observed."""

    def show(self, snapshot: Snapshot) -> None: ...


def display_for(console: Console) -> Display:
    return LiveDisplay(console) if console.is_interactive and console.encoding.startswith("utf") else PlainDisplay()


class PlainDisplay:
    def __init__(self) -> None:
        self._snapshot = Snapshot()

    @contextmanager
    def opened(self, title: str) -> Iterator[None]:
        print(title)
        for sector in SECTORS:
            print(f"Controller {sector.name} subscribes with the rule Selector:{sector.selector}", flush=True)
        yield

    def announce(self, deed: str) -> None:
        print(f"\n{deed}", flush=True)

    def confirm(self, finding: str) -> None:
        totals = ", ".join(f"{count} {name}" for name, count in self._snapshot.totals().items())
        print(f"  ok: {finding}\n  so far: {totals}", flush=True)

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot


class LiveDisplay:
    """Each scope draws only what its controller received, so a revoked one goes dark by itself."""

    def __init__(self, console: Console) -> None:
        self._console, self._live = console, Live(console=console, auto_refresh=False)
        self._title, self._snapshot = "", Snapshot()
        self._story: list[Text] = []

    @contextmanager
    def opened(self, title: str) -> Iterator[None]:
        self._title = title
        with self._live:
            yield

    def announce(self, deed: str) -> None:
        self._story.append(Text.assemble(("▸ ", "yellow"), deed))
        self._redraw()

    def confirm(self, finding: str) -> None:
        self._story.append(Text(f"  ✓ {finding}", "green"))
        self._redraw()

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._redraw()

    def _redraw(self) -> None:
        scopes = Table.grid()
        scopes.add_row(*(self._scope(sector, colour) for sector, colour in zip(SECTORS, _COLOURS, strict=True)))
        totals = (Text.assemble((f"{count:,}", "bold"), f" {name}") for name, count in self._snapshot.totals().items())
        picture = Group(Text(self._title, "bold"), scopes, Text(" · ").join(totals), *self._story)
        self._live.update(picture, refresh=True)

    def _scope(self, sector: Sector, colour: str) -> RenderableType:
        width = max(12, min(self._console.width // len(SECTORS), 60))
        rows = max(4, min(self._console.height - _ROWS_AROUND_SCOPES, 16))
        received = self._snapshot.received.get(sector, ())
        scope = draw_scope(sector, received, self._snapshot.latest, width - 2, rows)
        title, count = Text(f"{sector.name}: {sector.selector}"), Text(f"{len(received):,} received")
        return Panel(scope, title=title, subtitle=count, style=colour, width=width, padding=0)
