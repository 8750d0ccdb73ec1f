"""ClientBlock."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from sluicegate.resources.clients import ClientCriteria
from sluicegate.resources.values import Model, Name, Text

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)", re.ASCII)


def _parse_time(text: object) -> datetime:
    try:
        if isinstance(text, str) and _RFC_3339.fullmatch(text.upper()):
            return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{text!r} is not a time with its zone; write one such as 2026-03-09T00:00:00Z")


def format_time(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


Time = Annotated[
    datetime,
    BeforeValidator(_parse_time),
    PlainSerializer(format_time),
    WithJsonSchema({"type": "string", "maxLength": 64}),
]


class ClientBlockSpec(Model):
    """Shuts clients out at once, whatever the policies say. No endpoint has to list it."""

    endpoints: Annotated[tuple[Name, ...], Field(min_length=1, max_length=1000)] | None = None
    """The MessagingEndpoints on which it holds. Defaults to every one in its namespace."""
    clients: ClientCriteria
    """The clients that may not connect. Those that are connected are disconnected."""
    reason: Text
    """Why, for logs, `explain` and the console. The client is not told."""
    until: Time | None = None
    """When it ends by itself, such as `2026-03-09T00:00:00Z`. Without it, it holds until it is deleted."""
    will: Literal["Withdraw", "Fire"] = "Withdraw"
    """What becomes of the will of an MQTT client that it disconnects. With Fire, the device is seen to go offline."""

    def covers(self, endpoint: str) -> bool:
        return self.endpoints is None or endpoint in self.endpoints

    @property
    def has_ended(self) -> bool:
        return self.until is not None and self.until <= datetime.now(UTC)
