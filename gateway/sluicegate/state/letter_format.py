"""A kept dead letter, and its two rows in state format 1. docs/formats.md describes them, so the names never change."""

from datetime import UTC, datetime
from functools import cache, cached_property
from hashlib import sha256
from secrets import token_hex
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, TypeAdapter

from sluicegate.engine.login import Login
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE, Space, Stage
from sluicegate.state.format import _attributes, _stored

ID_DIGITS = 16


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, ser_json_bytes="hex", val_json_bytes="hex")


class Summary(_Stored):
    """What a list shows of a letter. It has a row of its own, so that listing reads no content."""

    time: float
    stage: Stage
    destination: str
    filter: str
    reason: str
    client: str
    user: str
    revision: str
    retain: bool


def encode_login(login: Login | None) -> object:
    return _stored("login", login)


@cache
def _login_validator() -> TypeAdapter[Login]:
    return TypeAdapter(Login)


def _as_login(value: object) -> object:
    return _login_validator().validate_python(_attributes("login", value)) if isinstance(value, dict) else value


class Original(_Stored):
    """The message as it arrived, and what it takes to judge it again."""

    space: Space | None  # None at Deliver, and for a temporary destination
    login: Annotated[Any, BeforeValidator(_as_login), PlainSerializer(encode_login)]  # None at Deliver
    content_type: str | None
    properties: list[tuple[str, str]]
    qos: int
    correlation: bytes | None = None
    exchange: str = TOPIC_EXCHANGE
    reply_to: list[str] = []  # as the broker's dialect spells them, less any that is temporary
    reply_queue: str = ""  # the same on AMQP
    expiry: int = 0
    encoded: bytes = b""
    content: bytes = Field(b"", exclude=True)

    @property
    def publisher(self) -> Login | None:
        return self.login if isinstance(self.login, Login) else None


class Letter:
    def __init__(self, summary: Summary, original: Original) -> None:
        self.summary, self.original = summary, original

    @property
    def is_of_retained_message(self) -> bool:
        return self.summary.retain and self.summary.stage is Stage.DELIVER

    @cached_property
    def id(self) -> str:
        """Every subscriber of a retained message, on any gateway, comes to the same ID."""
        if not self.is_of_retained_message:
            return token_hex(ID_DIGITS // 2)
        summary, original = self.summary, self.original
        circumstances = summary.destination, summary.filter, summary.revision
        digest = sha256(ascii((*circumstances, original.content_type, original.properties)).encode())
        digest.update(original.content)
        return digest.hexdigest()[:ID_DIGITS]

    def encode(self) -> tuple[bytes, bytes]:
        """Raises ValueError if it holds something that JSON cannot."""
        original = self.original
        return self.summary.model_dump_json().encode(), original.model_dump_json().encode() + b"\n" + original.content


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def decode_summary(value: bytes) -> Summary | None:
    """None if it is damaged."""
    try:
        return Summary.model_validate_json(value)
    except ValueError:
        return None


def decode_original(value: bytes) -> Original | None:
    """None if it is damaged."""
    head, line_break, content = value.partition(b"\n")
    try:
        original = Original.model_validate_json(head)
    except (ValueError, TypeError, KeyError):
        return None
    original.content = content
    return original if line_break else None
