"""The simulated airspace: its flights, and the sectors that controllers watch."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Self

TOPIC = "Track"
SOUTH, NORTH = 46.0, 54.0
WEST, BORDER, EAST = 0.0, 10.0, 20.0
_DEGREES_A_SECOND = 0.5  # far faster than life, so that flights change sector while one watches


@dataclass(frozen=True, slots=True, order=True)
class Position:
    """One report. No two have the same number."""

    number: int
    callsign: str
    lat: float
    lon: float
    heading: int

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_json(cls, content: bytes | bytearray) -> Self:
        return cls(**json.loads(content))


@dataclass(frozen=True, slots=True)
class Flight:
    """An aircraft on a straight course. When it leaves the airspace, it enters again on the other side."""

    callsign: str
    lat: float
    lon: float
    heading: int

    def position(self, number: int, seconds: float) -> Position:
        distance, course = seconds * _DEGREES_A_SECOND, math.radians(self.heading)
        lat = SOUTH + (self.lat + distance * math.cos(course) / 2 - SOUTH) % (NORTH - SOUTH)
        lon = WEST + (self.lon + distance * math.sin(course) - WEST) % (EAST - WEST)
        return Position(number, self.callsign, round(lat, 3), round(lon, 3), self.heading)


@dataclass(frozen=True, slots=True)
class Sector:
    """A controller's part of the sky. Its name is that controller's user name."""

    name: str
    selector: str
    west: float
    east: float

    def holds(self, position: Position) -> bool:
        """Worked out without the selector, so that the gateway can be checked against it."""
        return (position.lon < BORDER) == (self.west < BORDER)


SECTORS = (
    Sector("west", f"content.lon < {BORDER:g}", WEST, BORDER),
    Sector("east", f"content.lon >= {BORDER:g}", BORDER, EAST),
)
FLIGHTS = (
    Flight("SG101", 53.3, 1.0, 95),
    Flight("SG117", 52.4, 7.5, 90),
    Flight("SG202", 51.2, 16.5, 270),
    Flight("SG238", 50.5, 4.0, 265),
    Flight("SG305", 49.3, 8.5, 80),
    Flight("SG349", 47.9, 12.0, 275),
    Flight("SG410", 46.4, 2.5, 50),
    Flight("SG476", 53.6, 18.0, 230),
    Flight("SG523", 46.5, 15.0, 10),
    Flight("SG590", 46.9, 6.0, 90),
    Flight("SG614", 49.0, 19.0, 315),
    Flight("SG688", 51.8, 1.5, 170),
)
