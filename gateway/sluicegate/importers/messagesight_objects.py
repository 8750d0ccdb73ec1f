"""Reading the JSON configuration of IBM MessageSight and Eclipse Amlen: objects by type, then by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sluicegate.resources.documents import FileOrigin, TextFile
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.sources import Source
from sluicegate.resources.yaml_reader import Unreadable

POLICY_TYPES = ("ConnectionPolicy", "TopicPolicy", "QueuePolicy", "SubscriptionPolicy", "MessagingPolicy")
TYPES = ("Endpoint", *POLICY_TYPES, "SecurityProfile")


@dataclass(slots=True)
class Item:
    """One object. It notes which fields were asked for, so that the others can be reported."""

    type: str
    name: str
    fields: Mapping[str, object]
    origin: FileOrigin
    _asked: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{self.type} {self.name!r}"

    def line(self, *path: str) -> int:
        return self.origin.line(path)

    def text(self, name: str) -> str:
        """Empty if the field is missing, null or empty, which all mean the same to the server."""
        self._asked.add(name)
        value = self.fields.get(name)
        if isinstance(value, Mapping | list):
            raise self._invalid(name, "must be one value", "write several as one text, separated by commas")
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def words(self, name: str) -> list[str]:
        return [word.strip() for word in self.text(name).split(",") if word.strip()]

    def flag(self, name: str, default: bool) -> bool:
        text = self.text(name).strip().lower()
        if text not in ("", "true", "false"):
            raise self._invalid(name, f"cannot be {text[:64]!r}", "write true or false")
        return text == "true" if text else default

    def number(self, name: str, units: Mapping[str, int] | None = None) -> int:
        """0 for a field that is missing or unlimited."""
        text = self.text(name).strip().upper()
        if text in ("", "UNLIMITED"):
            return 0
        found = re.fullmatch(r"([0-9]{1,12})(?:\.0+)? ?([A-Z]*)", text)
        if not found or (found[2] and found[2] not in (units or {})):
            raise self._invalid(name, f"cannot be {self.text(name)[:64]!r}", "write a whole number")
        return int(found[1]) * (units or {}).get(found[2], 1)

    def unasked(self) -> list[str]:
        return [name for name, value in self.fields.items() if name not in self._asked and value not in (None, "")]

    def _invalid(self, name: str, message: str, hint: str) -> InvalidInput:
        return InvalidInput([Fault(message, hint, str(self), (name,), self.origin.file, self.line(name))])


@dataclass(slots=True)
class Configuration:
    items: dict[str, dict[str, Item]] = field(default_factory=lambda: {kind: {} for kind in TYPES})
    other_types: list[str] = field(default_factory=list)  # that hold objects, and are not read


def parse_configuration(source: Source) -> Configuration:
    """Several documents, as from one request for each type, add up. Raises InvalidInput."""
    file, configuration = TextFile(source.name, source.text), Configuration()
    try:
        documents = list(file.documents())
    except Unreadable as error:
        raise InvalidInput([Fault(error.message, error.hint, file=file.name, line=error.line)]) from None
    for position, document in enumerate(documents):
        for kind, named in document.items() if isinstance(document, Mapping) else ():
            if kind in TYPES:
                _add(configuration.items[kind], kind, named, FileOrigin(file, (position, kind)))
            elif named and isinstance(named, Mapping | list):
                configuration.other_types.append(kind)
    if not any(configuration.items.values()):
        hint = "export the configuration with GET /ima/v1/configuration"
        raise InvalidInput([Fault("holds no Endpoint and no policy of MessageSight or Amlen", hint, file=file.name)])
    return configuration


def _add(items: dict[str, Item], kind: str, named: object, origin: FileOrigin) -> None:
    def invalid(message: str, hint: str, *path: str) -> InvalidInput:
        return InvalidInput([Fault(message, hint, field=(kind, *path), file=origin.file, line=origin.line(path))])

    if not isinstance(named, Mapping | None):
        raise invalid("must map names to objects", 'write {"NAME": {...}}')
    for name, fields in (named or {}).items():
        if not isinstance(fields, Mapping):
            raise invalid("must be an object", "give its fields in { }", name)
        if name in items:
            raise invalid("is defined twice", "keep one", name)
        items[name] = Item(kind, name, fields, FileOrigin(origin.source, (*origin.path, name)))
