"""What the importers and `suggest` share: reading the source, naming resources, and writing them out."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from sluicegate.engine.validation import validate
from sluicegate.policy.templates import literal
from sluicegate.resources.faults import Fault, InvalidInput, format_path
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.scalars import resolve
from sluicegate.resources.sources import Source, read_sources
from sluicegate.resources.vocabulary import API_VERSION

__all__ = ["BROKER_PORT", "EVERYONE", "Conversion", "Object", "literal", "read_source"]

Object = dict[str, Any]
EVERYONE = {"clientIDs": ["*"]}
BROKER_PORT = 11883

_LONGEST_NAME = 50


def read_source(path: str) -> Source:
    """Raises InvalidInput."""
    if os.path.isdir(path):
        raise InvalidInput([Fault("is a directory", "name one file", file=path)])
    (source,) = read_sources([path])
    if fault := source.fault:
        raise InvalidInput([replace(fault, hint="") if fault.message == "does not exist" else fault])
    return source


@dataclass(slots=True)
class Conversion:
    file: str
    manifests: list[Object] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)
    _uses: dict[tuple[str, str], int] = field(default_factory=dict)

    def warn(self, message: str, hint: str = "", line: int = 0) -> None:
        self.warnings.append(Fault(message, hint, file=self.file, line=line))

    def reserve(self, taken: Iterable[tuple[str, str]]) -> None:
        """Keep new resources off these kinds and names."""
        self._uses |= dict.fromkeys(taken, 1)

    def add(self, kind: str, title: str, spec: Object, line: int = 0) -> str | None:
        """The new resource's name. One that would be invalid is left out with a warning, as it then grants nothing."""
        manifest: Object = {
            "apiVersion": API_VERSION,
            "kind": kind,
            "metadata": {"name": self._name(kind, title)},
            "spec": spec,
        }
        try:
            faults = validate(parse_resource(manifest))
        except InvalidInput as invalid:
            faults = list(invalid.faults)
        if not faults:
            self.manifests.insert(self._endpoints() if kind == "MessagingEndpoint" else len(self.manifests), manifest)
            return str(manifest["metadata"]["name"])
        problem = f"{format_path(faults[0].field[1:])}: {faults[0].message}".removeprefix(": ")
        if kind == "MessagingEndpoint":
            raise InvalidInput(
                [Fault(f"{title!r} cannot be converted: {problem}", faults[0].hint, file=self.file, line=line)]
            )
        self.warn(f"{title!r} is left out, so less is granted: {problem}", faults[0].hint, line)
        return None

    def as_yaml(self) -> str:
        text = yaml.dump_all(self.manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
        # What is not ASCII stands in double quotes, where an escape means the same and cannot disturb a terminal.
        return re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)

    def _endpoints(self) -> int:
        return sum(manifest["kind"] == "MessagingEndpoint" for manifest in self.manifests)

    def _name(self, kind: str, title: str) -> str:
        plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
        stem = name = re.sub("[^a-z0-9]+", "-", plain).strip("-")[:_LONGEST_NAME].rstrip("-") or "unnamed"
        while (kind, name) in self._uses:
            self._uses[kind, stem] += 1
            name = f"{stem}-{self._uses[kind, stem]}"
        self._uses[kind, name] = 1
        return name


class _Dumper(yaml.SafeDumper):
    """Writes as people do: short lists on one line, no anchors, and quotes around all but plain words."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        is_plain = re.fullmatch(r"[A-Za-z][\w./-]+", text, re.ASCII) and isinstance(resolve(text), str)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')

    def entries(self, entries: list[object]) -> yaml.Node:
        is_short = len(entries) <= 4 and all(isinstance(entry, str) for entry in entries)
        return self.represent_sequence("tag:yaml.org,2002:seq", entries, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.entries)
