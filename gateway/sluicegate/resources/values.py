"""The base of every model, and the scalar types that several of them share."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictInt,
    StrictStr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """Immutable, written in camelCase, and closed: an unknown field is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_blank(cls, value: object, info: ValidationInfo) -> object:
        # A blank `userIDs:` read as "not given" would widen a policy. Only a collection that defaults to empty may be.
        if value is not None:
            return value
        default = cls.model_fields[info.field_name or ""].get_default(call_default_factory=True)
        if default in ((), {}):
            return default
        raise ValueError("has no value; give it one, or remove the field")

    def manifest(self) -> dict[str, Any]:
        """The model as users write it, in one canonical spelling and without defaults."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_DURATION_PART = r"([0-9]{1,10})(ms|[dhms])"
_LONGEST_SECONDS = 0xFFFF_FFFE  # the most that MQTT can say short of "never"


def parse_duration(text: object) -> float:
    """Seconds in a duration such as `1h30m`."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_DURATION_PART}){{1,5}}", text):
        raise ValueError(f"{text!r} is not a duration; write it with a unit, as in 30s, 10m or 1h30m")
    seconds = sum(int(count) * _MILLISECONDS[unit] for count, unit in re.findall(_DURATION_PART, text)) / 1000
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{text!r} is too long; the most is {_LONGEST_SECONDS}s")
    return seconds


def format_duration(seconds: float) -> str:
    rest, text = round(seconds * 1000), ""
    for unit in ("h", "m", "s", "ms"):
        count, rest = divmod(rest, _MILLISECONDS[unit])
        text += f"{count}{unit}" if count else ""
    return text or "0s"


_BYTES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def parse_size(value: object) -> int:
    """Bytes in a plain count, or in a quantity such as `256Ki`."""
    found = re.fullmatch(r"([0-9]{1,15})(?:\.([0-9]{1,9}))?(k|[MG]|[KMG]i|)", str(value))
    if found:
        whole, fraction, unit = found.groups("")
        size, remainder = divmod(int(whole + fraction) * _BYTES[unit], 10 ** len(fraction))
        if not remainder:
            return int(size)
    raise ValueError(f"{value!r} is not a size; write whole bytes, or a quantity such as 256Ki or 4Mi")


def _check_name(name: str) -> str:
    label = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
    if not re.fullmatch(rf"{label}(\.{label})*", name):
        raise ValueError(
            f"{name!r} is not a Kubernetes name; use lower-case letters, digits, '-' and '.', "
            "with a letter or digit at each end"
        )
    return name


_MIME_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]*"


def _check_mime_type(text: str) -> str:
    if not re.fullmatch(rf"{_MIME_TOKEN}/{_MIME_TOKEN}\s*(;[ -~]*)?", text):
        raise ValueError(f"{text!r} is not a MIME type; write type/subtype, as in application/json")
    return text


def _check_mime_range(text: str) -> str:
    if not re.fullmatch(rf"(\*|\*/\*|{_MIME_TOKEN}/(\*|{_MIME_TOKEN}))\s*(;[ -~]*)?", text):
        raise ValueError(f"{text!r} is not a MIME type; write type/subtype, type/* or *")
    return text


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "maxLength": 64}),
]
Size = Annotated[
    int,
    BeforeValidator(parse_size),
    WithJsonSchema({"anyOf": [{"type": "integer"}, {"type": "string", "maxLength": 32}]}),
]
Name = Annotated[StrictStr, Field(max_length=253), AfterValidator(_check_name)]
Text = Annotated[StrictStr, Field(min_length=1, max_length=1024)]
Port = Annotated[StrictInt, Field(ge=1, le=65535)]
Count = Annotated[StrictInt, Field(ge=1, le=1_000_000_000)]
MimeType = Annotated[StrictStr, Field(max_length=255), AfterValidator(_check_mime_type)]
MimeRange = Annotated[StrictStr, Field(max_length=255), AfterValidator(_check_mime_range)]
