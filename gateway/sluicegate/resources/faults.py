"""What is wrong with some input, where, and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Fault:
    message: str
    hint: str = ""
    resource: str = ""  # Kind/name
    field: FieldPath = ()  # from the top of the object, so it usually starts with "spec"
    file: str = ""
    line: int = 0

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
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a slip for, whatever its case."""
    spellings = {candidate.lower(): candidate for candidate in known}
    return next((spellings[match] for match in get_close_matches(word.lower(), spellings, n=1)), None)
