"""AccessFilter, and the destination of what it turns away."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictStr, WithJsonSchema, model_validator

from sluicegate.resources.values import Duration, MimeRange, Model, Name, Text
from sluicegate.resources.vocabulary import Mode, Space, Stage

_LONGEST_QUERY = 256 * 1024
_LONGEST_TIMEOUT = 20


def _number_as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _text_or_number(max_length: int) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "string", "maxLength": max_length}, {"type": "number"}]})


def _check_concrete(name: str) -> str:
    if any(character in name for character in "+#*>,\0") or "${" in name:
        raise ValueError(f"{name!r} must name one destination; leave out wildcards and variables")
    return name


def _check_timeout(seconds: float) -> float:
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise ValueError(f"must be from 1ms to {_LONGEST_TIMEOUT}s, as a connection's later messages wait that long")
    return seconds


ConcreteName = Annotated[Text, AfterValidator(_check_concrete)]
Query = Annotated[
    StrictStr, Field(max_length=_LONGEST_QUERY), BeforeValidator(_number_as_text), _text_or_number(_LONGEST_QUERY)
]
Setting = Annotated[StrictStr, Field(max_length=4096), BeforeValidator(_number_as_text), _text_or_number(4096)]


class DeadLetter(Model):
    """Where copies of filtered messages go. Give exactly one of `topic` and `queue`."""

    topic: ConcreteName | None = None
    """A topic. Only a policy that names it without wildcards grants reading it, and none grants writing."""
    queue: ConcreteName | None = None
    """A queue, protected in the same way. It needs `broker.stomp` or `broker.amqp`."""

    @property
    def space(self) -> Space:
        return Space.TOPIC if self.topic else Space.QUEUE

    @property
    def name(self) -> str:
        return self.topic or self.queue or ""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.topic is None) == (self.queue is None):
            raise ValueError("must name one destination; give either topic or queue")
        return self


class AccessFilterSpec(Model):
    """Which content may pass. Endpoints and messaging policies list filters by name."""

    type: Text
    """A built-in filter type, or one that a plugin adds."""
    version: Setting | None = None
    """Picks one of several installed versions of the type. Defaults to the highest."""
    query: Query
    """What to look for, in the language of the type."""
    options: dict[Text, Setting] = Field(default_factory=dict, max_length=64)
    """Settings for the type, such as the namespace prefixes of an XPath."""
    schemas: tuple[Name, ...] = Field((), max_length=64)
    """The MessageSchemas that the query of a JSONSchema or XMLSchema refers to. If one does not exist, it fails."""
    secret_name: Name | None = None
    """For Mask: a Secret whose key `key` turns each value into a pseudonym, its HMAC-SHA-256."""
    negate: StrictBool = False
    """Pass what does not match. Content that the filter cannot read is still an error."""
    mime_types: Annotated[tuple[MimeRange, ...], Field(min_length=1, max_length=64)] | None = None
    """The filter sees messages of these MIME types, and mislabelled JSON or XML. Defaults to those of its type."""
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=2)] | None = None
    """When the filter runs. Defaults to both stages.

    A type that transforms defaults to Deliver, or to Publish in a policy that grants no reading.
    """
    on_reject: Literal["Drop", "DeadLetter"] | None = None
    """What becomes of a message that the filter rejects. Defaults to Drop."""
    on_error: Literal["Drop", "DeadLetter", "Disconnect"] | None = None
    """What becomes of a message that the filter cannot judge. Disconnect acknowledges nothing.

    Defaults to Drop for content that cannot be read. A message on which a plugin itself fails stays with its sender.
    """
    timeout: Annotated[Duration, AfterValidator(_check_timeout)] | None = None
    """For an async plugin: how long it may take. No answer by then is the plugin's fault. Defaults to 1s."""
    dead_letter: DeadLetter | None = None
    """Where this filter's dead letters go. Defaults to the endpoint's `deadLetter`."""
    mode: Mode = Mode.ENFORCE
    """Audit passes, unchanged, what this filter would have stopped, and logs and counts it."""
