"""What is wrong with some input, where, and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

FieldPath = tuple[str | int, ...]

_LONGEST_TEXT, _LONGEST_WORD = 2000, 256


@dataclass(frozen=True, slots=True)
class Fault:
    message: str
    hint: str = ""
    resource: str = ""  # Kind/name
    field: FieldPath = ()  # from the top of the object, so it usually starts with "spec"
    file: str = ""
    line: int = 0
    namespace: str = ""  # of the resource, if it gives one

    def __post_init__(self) -> None:
        # Either may quote the input.
        object.__setattr__(self, "message", _shortened(self.message, _LONGEST_TEXT))
        object.__setattr__(self, "hint", _shortened(self.hint, _LONGEST_TEXT))

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        text = ": ".join(part for part in (place, self.resource, format_path(self.field), self.message) if part)
        return f"{text}; {self.hint}" if self.hint else text

    def as_json(self) -> dict[str, object]:
        place = {"field": format_path(self.field), "file": self.file, "line": self.line or None}
        return {"resource": self.resource, "message": self.message, "hint": self.hint, **place}


class InvalidInput(Exception):
    """Input that cannot be used, with every fault that was found in it."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(faults)
        super().__init__("\n".join(map(str, self.faults)))


class FieldError(ValueError):
    """Lets a model's validator blame one of its fields. As in every validator, the text is `problem; hint`."""

    def __init__(self, field: str | FieldPath, text: str) -> None:
        super().__init__(text)
        self.field: FieldPath = (str(field),) if isinstance(field, str) else field


def format_path(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{_shortened(step, _LONGEST_WORD)}" for step in path)
    return "".join(steps).removeprefix(".")


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 2 :]}"


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a slip for, whatever its case."""
    spellings = {candidate.lower(): candidate for candidate in known}
    return next((spellings[match] for match in get_close_matches(word[:_LONGEST_WORD].lower(), spellings, n=1)), None)
