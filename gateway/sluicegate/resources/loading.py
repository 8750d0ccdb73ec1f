"""From paths to resources. Bad input never raises: its faults are returned beside the resources that did parse."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from sluicegate.resources.compiled import is_compiled, parse_attached, parse_deleted
from sluicegate.resources.documents import FileOrigin, TextFile
from sluicegate.resources.faults import Fault, FieldPath, InvalidInput
from sluicegate.resources.manifests import (
    COMPILED_API_VERSION,
    KINDS,
    TEST_KIND,
    Attached,
    DeletedPolicy,
    Document,
    Manifests,
    Resource,
)
from sluicegate.resources.parsing import parse_resource
from sluicegate.resources.sources import Source, read_sources
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import API_VERSION, GROUP
from sluicegate.resources.yaml_reader import Unreadable

MOST_OBJECTS = 100_000  # documents and items in one file, empty ones included
MOST_FAULTS = 100


@dataclass(frozen=True, slots=True)
class _Namespace:
    name: str
    labels: dict[str, str]


_Found = Resource[Model] | DeletedPolicy | Attached | _Namespace | Document | Fault


def load(paths: Sequence[str | Path]) -> Manifests:
    """Read files, directories, and `-` for standard input."""
    return load_sources(read_sources(paths))


def load_sources(sources: Iterable[Source]) -> Manifests:
    """Parse a snapshot from `read_sources`. Of two resources with one name, the second is a fault."""
    resources: list[Resource[Model]] = []
    faults: list[Fault] = []
    tests: list[Document] = []
    by_name: dict[tuple[str, str], dict[str, Resource[Model]]] = {}  # and then by namespace
    deleted: list[DeletedPolicy] = []
    attached: list[Attached] = []
    labels: dict[str, dict[str, str]] = {}
    sources = list(sources)
    for found in (found for source in sources for found in _read(source)):
        if isinstance(found, DeletedPolicy):
            deleted.append(found)
        elif isinstance(found, Attached):
            attached.append(found)
        elif isinstance(found, _Namespace):
            labels[found.name] = labels.get(found.name, {}) | found.labels
        elif isinstance(found, Fault):
            faults.append(found)
        elif isinstance(found, tuple):
            tests.append(found)
        elif first := _clash(found, earlier := by_name.setdefault((found.kind, found.name), {})):
            faults.append(_duplicate(found, first))
        else:
            earlier[found.namespace] = found
            resources.append(found)
        if len(faults) > MOST_FAULTS:
            faults[-1] = Fault(f"reading stopped after {MOST_FAULTS} faults", "mend them to see the rest")
            break
    compiled = {is_compiled(source.text) for source in sources} == {True}
    return Manifests(resources, faults, tests, deleted, compiled, attached, labels)


def _read(source: Source) -> Iterator[_Found]:
    if source.fault:
        yield source.fault
        return
    file = TextFile(source.name, source.text)
    strays: list[FieldPath] = []
    holds_manifests = source.named
    try:
        for path, obj in _objects(enumerate(file.documents()), (), count(1)):
            if isinstance(obj, Mapping) and _is_meant_for_us(obj):
                holds_manifests = True
                yield from _parse(obj, FileOrigin(file, path))
            elif isinstance(obj, Mapping) and (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Namespace"):
                yield _namespace(obj.get("metadata"), FileOrigin(file, path))
            elif isinstance(obj, str) and API_VERSION in obj:
                hint = "put an ordinary space after each colon; text copied from a page may have non-breaking ones"
                yield Fault("this resource is read as one piece of text", hint, file=file.name, line=file.line(path))
            elif not isinstance(obj, Mapping) or "apiVersion" not in obj:
                strays.append(path)
    except Unreadable as error:
        yield Fault(error.message, error.hint, file=file.name, line=error.line)
    # A directory may hold other tools' files. Among manifests, though, this could be the cut-off half of a policy.
    if holds_manifests:
        hint = f"a resource starts with apiVersion: {API_VERSION} and a kind; look for a stray ---"
        for path in strays:
            yield Fault("this is not a resource", hint, file=file.name, line=file.line(path))


def _objects(
    entries: Iterable[tuple[int, object]], parent: FieldPath, counter: Iterator[int]
) -> Iterator[tuple[FieldPath, object]]:
    """What the documents hold, with arrays and `List` objects opened."""
    for position, entry in entries:
        if next(counter) > MOST_OBJECTS:
            raise Unreadable(f"holds more than {MOST_OBJECTS:,} documents and items", "split it into several files")
        path = (*parent, position)
        if isinstance(entry, list) and not parent:
            yield from _objects(enumerate(entry), path, counter)
        elif isinstance(entry, Mapping) and isinstance(kind := entry.get("kind"), str) and _is_list(kind):
            items = entry.get("items", False)
            if not isinstance(items, list | None) or len(path) > 8:
                raise Unreadable(f"a {kind} needs a list of resources in items", "write items: and one entry for each")
            yield from _objects(enumerate(items or ()), (*path, "items"), counter)
        elif entry is not None:
            yield path, entry


def _is_list(kind: str) -> bool:
    return kind.endswith("List") and kind.removesuffix("List") in ("", "Namespace", *KINDS)


def _is_meant_for_us(obj: Mapping[str, Any]) -> bool:
    """Also true of a slip in `apiVersion`: taken for another group's object, a policy would vanish without a word."""
    api_version, kind = obj.get("apiVersion"), obj.get("kind")
    if api_version in (API_VERSION, COMPILED_API_VERSION):
        return True
    has_our_kind = isinstance(kind, str) and (kind in KINDS or kind == TEST_KIND)
    if not isinstance(api_version, str):
        return has_our_kind or ("spec" in obj and "metadata" in obj)
    group = api_version.partition("/")[0].lower()[:253]
    if has_our_kind and ("." not in group or "sluice" in group):
        return True
    return _resembles_our_group(group)


@lru_cache(maxsize=256)
def _resembles_our_group(group: str) -> bool:
    matcher = SequenceMatcher(None, group, GROUP)
    return all(ratio() >= 0.85 for ratio in (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio))


def _parse(obj: Mapping[str, Any], origin: FileOrigin) -> Iterator[_Found]:
    if obj.get("kind") == TEST_KIND:
        yield obj, origin
        return
    try:
        if obj.get("apiVersion") != COMPILED_API_VERSION:
            yield parse_resource(obj, origin)
        else:
            yield parse_attached(obj, origin) if obj.get("kind") == "Attached" else parse_deleted(obj)
    except InvalidInput as invalid:
        yield from invalid.faults


def _namespace(metadata: object, origin: FileOrigin) -> _Namespace | Fault:
    """A label that was passed over could let a selector such as NotIn take the namespace."""
    given = metadata if isinstance(metadata, Mapping) else {}
    name, labels = given.get("name"), given.get("labels") or {}
    if isinstance(name, str) and isinstance(labels, dict) and all(isinstance(each, str) for each in labels.values()):
        return _Namespace(name, labels)
    field, hint = ("metadata",), 'give it a name, and quote each label\'s value, as in "true"'
    return Fault("needs a name, and labels that are text", hint, "Namespace", field, origin.file, origin.line(field))


def _clash(resource: Resource[Model], namesakes: Mapping[str, Resource[Model]]) -> Resource[Model] | None:
    """A resource without a namespace is in every one."""
    if not resource.namespace:
        return next(iter(namesakes.values()), None)
    return namesakes.get(resource.namespace) or namesakes.get("")


def _duplicate(second: Resource[Model], first: Resource[Model]) -> Fault:
    assert first.origin and second.origin
    field = ("metadata", "name")
    message = f"duplicate resource, already defined at {first.origin.file}:{first.origin.line(field)}"
    place = second.origin.file, second.origin.line(field)
    namespace = second.namespace if second.namespace == first.namespace else ""
    return Fault(message, "rename or remove one", str(second), field, *place, namespace)
