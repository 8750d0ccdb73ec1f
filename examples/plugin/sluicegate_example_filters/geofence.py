"""A filter type with a structured query, options and a MIME type."""

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from sluicegate.plugin import Check, Client, ContentError, FilterType, Message, QueryError, Verdict

Point = tuple[float, float]
Ring = list[Point]


class GeoFence(FilterType):
    """Passes a position that lies inside a GeoJSON Polygon or MultiPolygon."""

    name = "GeoFence"
    mime_types = ("application/json",)

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        for option in options.keys() - {"longitude", "latitude"}:
            raise QueryError(f"{option!r} is not an option", "use longitude or latitude", option=option)
        fields = options.get("longitude", "lon"), options.get("latitude", "lat")
        polygons = _read_polygons(query)

        def check(message: Message, client: Client) -> Verdict:
            point = _read_position(message.json(), fields)
            inside = any(
                _encloses(outline, point) and not any(_encloses(hole, point) for hole in holes)
                for outline, *holes in polygons
            )
            return Verdict.PASS if inside else Verdict.REJECT

        return check


def _read_polygons(query: str) -> list[list[Ring]]:
    try:
        shape = json.loads(query)
        shape = shape.get("geometry", shape)
        written = {"Polygon": [shape["coordinates"]], "MultiPolygon": shape["coordinates"]}[shape["type"]]
        polygons = [[[(float(x), float(y)) for x, y, *_ in ring] for ring in rings] for rings in written]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise QueryError("this is not a GeoJSON Polygon or MultiPolygon", "give its type and coordinates") from None
    if not all(polygons) or any(len(ring) < 4 or ring[0] != ring[-1] for rings in polygons for ring in rings):
        raise QueryError("a ring is not closed", "give at least four positions, the last the same as the first")
    return polygons


def _read_position(content: Any, fields: tuple[str, str]) -> Point:
    match content:
        case {"type": "Point", "coordinates": [x, y, *_]} | {"geometry": {"type": "Point", "coordinates": [x, y, *_]}}:
            pass
        case dict():
            x, y = content.get(fields[0]), content.get(fields[1])
        case _:
            x = y = None
    if type(x) not in (int, float) or type(y) not in (int, float):
        raise ContentError("the content holds no position")
    return x, y


def _encloses(ring: Ring, point: Point) -> bool:
    """Whether a ray eastwards from the point crosses the ring an odd number of times."""
    x, y = point
    crossings = sum(
        (y1 > y) != (y2 > y) and x < x1 + (x2 - x1) * (y - y1) / (y2 - y1) for (x1, y1), (x2, y2) in pairwise(ring)
    )
    return crossings % 2 == 1
