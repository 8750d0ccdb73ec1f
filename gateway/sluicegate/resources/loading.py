"""From paths to resources. Bad input never raises: its faults are returned beside the resources that did parse."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from sluicegate.resources.compiled import is_compiled, parse_deleted
from sluicegate.resources.documents import FileOrigin, TextFile
from sluicegate.resources.faults import Fault, FieldPath, InvalidInput
from sluicegate.resources.manifests import (
    DELETED_API_VERSION,
    KINDS,
    TEST_KIND,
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


def load(paths: Sequence[str | Path]) -> Manifests:
    """Read files, directories, and `-` for standard input."""
    return load_sources(read_sources(paths))


def load_sources(sources: Iterable[Source]) -> Manifests:
    """Parse a snapshot from `read_sources`. Of two resources with one name, the second is a fault."""
    resources: list[Resource[Model]] = []
    faults: list[Fault] = []
    tests: list[Document] = []
    by_name: dict[tuple[str, str], list[Resource[Model]]] = {}
    deleted: list[DeletedPolicy] = []
    compiled: set[bool] = set()
    for source in sources:
        compiled.add(is_compiled(source.text))
        for found in _read(source):
            if isinstance(found, DeletedPolicy):
                deleted.append(found)
                continue
            if isinstance(found, Fault):
                faults.append(found)
                continue
            if isinstance(found, tuple):
                tests.append(found)
                continue
            earlier = by_name.setdefault((found.kind, found.name), [])
            if first := next((other for other in earlier if _share_a_namespace(found, other)), None):
                faults.append(_duplicate(found, first))
            else:
                earlier.append(found)
                resources.append(found)
    return Manifests(resources, faults, tests, deleted, compiled == {True})


def _read(source: Source) -> Iterator[Resource[Model] | DeletedPolicy | Document | Fault]:
    if source.fault:
        yield source.fault
        return
    file = TextFile(source.name, source.text)
    strays: list[FieldPath] = []
    holds_manifests = source.named
    try:
        for path, obj in _objects(enumerate(file.documents()), ()):
            if isinstance(obj, Mapping) and _is_meant_for_us(obj):
                holds_manifests = True
                yield from _parse(obj, FileOrigin(file, path))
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


def _objects(entries: Iterable[tuple[int, object]], parent: FieldPath) -> Iterator[tuple[FieldPath, object]]:
    """What the documents hold, with arrays and `List` objects opened."""
    for position, entry in entries:
        path = (*parent, position)
        if isinstance(entry, list) and not parent:
            yield from _objects(enumerate(entry), path)
        elif isinstance(entry, Mapping) and isinstance(kind := entry.get("kind"), str) and _is_list(kind):
            items = entry.get("items", False)
            if not isinstance(items, list | None) or len(path) > 8:
                raise Unreadable(f"a {kind} needs a list of resources in items", "write items: and one entry for each")
            yield from _objects(enumerate(items or ()), (*path, "items"))
        elif entry is not None:
            yield path, entry


def _is_list(kind: str) -> bool:
    return kind.endswith("List") and kind.removesuffix("List") in ("", *KINDS)


def _is_meant_for_us(obj: Mapping[str, Any]) -> bool:
    """Also true of a slip in `apiVersion`: taken for another group's object, a policy would vanish without a word."""
    api_version, kind = obj.get("apiVersion"), obj.get("kind")
    if api_version in (API_VERSION, DELETED_API_VERSION):
        return True
    has_our_kind = isinstance(kind, str) and (kind in KINDS or kind == TEST_KIND)
    if not isinstance(api_version, str):
        return has_our_kind or ("spec" in obj and "metadata" in obj)
    group = api_version.partition("/")[0].lower()[:253]
    if has_our_kind and ("." not in group or "sluice" in group):
        return True
    return SequenceMatcher(None, group, GROUP).ratio() >= 0.85


def _parse(obj: Mapping[str, Any], origin: FileOrigin) -> Iterator[Resource[Model] | DeletedPolicy | Document | Fault]:
    if obj.get("kind") == TEST_KIND:
        yield obj, origin
        return
    try:
        yield parse_deleted(obj) if obj.get("apiVersion") == DELETED_API_VERSION else parse_resource(obj, origin)
    except InvalidInput as invalid:
        yield from invalid.faults


def _share_a_namespace(one: Resource[Model], other: Resource[Model]) -> bool:
    return one.namespace == other.namespace or not one.namespace or not other.namespace


def _duplicate(second: Resource[Model], first: Resource[Model]) -> Fault:
    assert first.origin and second.origin
    field = ("metadata", "name")
    message = f"duplicate resource, already defined at {first.origin.file}:{first.origin.line(field)}"
    return Fault(message, "rename or remove one", str(second), field, second.origin.file, second.origin.line(field))
