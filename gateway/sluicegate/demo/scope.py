"""A controller's radar scope, drawn in characters."""

from collections.abc import Sequence

from rich.text import Text

from sluicegate.demo.sky import FLIGHTS, NORTH, SOUTH, Position, Sector

_ARROWS = "↑↗→↘↓↙←↖"
# Ages, counted in positions sent since: an aircraft is shown for two rounds of reports, and its trail for longer.
_CURRENT = 2 * len(FLIGHTS)
_TRAIL = 10 * len(FLIGHTS)


def draw_scope(sector: Sector, received: Sequence[Position], latest: int, columns: int, rows: int) -> Text:
    recent = [position for position in received[-_TRAIL:] if latest - position.number < _TRAIL]
    if received and not recent:
        return Text("\n" * (rows // 2) + "no positions".center(columns) + "\n" * (rows - rows // 2 - 1), "red")
    cells = [[" "] * columns for _ in range(rows)]

    def place(position: Position) -> tuple[list[str], int]:
        row = int((NORTH - position.lat) / (NORTH - SOUTH) * rows)
        column = int((position.lon - sector.west) / (sector.east - sector.west) * columns)
        return cells[max(0, min(row, rows - 1))], max(0, min(column, columns - 1))

    for line, column in map(place, recent):
        line[column] = "·"
    current = {position.callsign: position for position in recent if latest - position.number < _CURRENT}
    for position in current.values():
        _label(*place(position), position)
    scope = Text("\n".join("".join(line) for line in cells), no_wrap=True)
    scope.highlight_regex("·+", "dim")
    return scope


def _label(line: list[str], column: int, position: Position) -> None:
    """Writes the arrow, and the callsign on a side with room: ahead if possible, so that the trail stays in view."""
    size = len(position.callsign)
    starts = (column + 1, column - size) if position.heading < 180 else (column - size, column + 1)
    if line[column] not in " ·":
        return  # Another flight is drawn here, and half a callsign would mislead.
    line[column] = _ARROWS[round(position.heading / 45) % 8]
    for start in starts:
        if 0 <= start <= len(line) - size and set(line[start : start + size]) <= {" ", "·"}:
            line[start : start + size] = position.callsign
            return
