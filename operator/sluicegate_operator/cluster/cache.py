"""The operator's cache of the objects it watches, like an informer's.

Watch events keep it quick. Full lists keep it right: a watch that starts over never reports a missed deletion.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from sluicegate_operator import kinds, names
from sluicegate_operator.kinds import Kind, Object

_NamespacedName = tuple[str, str]  # namespace, name


class Cache:
    def __init__(self, on_change: Callable[[str], None]) -> None:
        """`on_change` is given the namespace in which something changed."""
        self._on_change = on_change
        self._objects: dict[Kind, dict[str, dict[str, Object]]] = {kind: {} for kind in kinds.watched()}
        self._listed_at: dict[Kind, int] = defaultdict(int)
        # The version of each object that was seen, or seen deleted, since the latest list began, and just before.
        self._seen: dict[Kind, dict[_NamespacedName, int]] = defaultdict(dict)
        self._seen_before: dict[Kind, dict[_NamespacedName, int]] = defaultdict(dict)

    def namespaces(self) -> set[str]:
        """Those that hold something."""
        return set().union(*(held for kind, held in self._objects.items() if kind is not kinds.NAMESPACE))

    def labels(self, namespace: str) -> dict[str, str] | None:
        """None if they are not known."""
        found = self.objects(kinds.NAMESPACE, namespace).get(namespace)
        return None if found is None else found["metadata"].get("labels", {})

    def objects(self, kind: Kind, namespace: str) -> Mapping[str, Object]:
        return self._objects[kind].get(namespace, {})

    def observe(self, kind: Kind, obj: Object, *, deleted: bool = False) -> None:
        """Take in a watch event, or the answer to a write. What is older than the cache's knowledge is ignored."""
        key, version = _namespaced_name(obj), _version(obj)
        known = self.objects(kind, key[0]).get(key[1])
        seen = self._seen[kind].get(key) or self._seen_before[kind].get(key, 0)
        latest = max(self._listed_at[kind], seen, _version(known) if known else 0)
        if version > latest or (deleted and version == latest):
            self._seen[kind][key] = version
            self._store(kind, key, None if deleted else stripped(kind, obj))

    def begin_list(self, kind: Kind) -> None:
        self._seen_before[kind] |= self._seen.pop(kind, {})

    def finish_list(self, kind: Kind, items: Iterable[Object], version: str) -> None:
        """Make the cache equal to a full list, except for the events that overtook it.

        The list wins even over higher versions from before it began, so that a restored etcd is followed too.
        """
        self._listed_at[kind] = int(version)
        self._seen_before[kind].clear()
        listed = {_namespaced_name(item): item for item in items}
        known = {(namespace, name) for namespace, named in self._objects[kind].items() for name in named}
        for key in known | listed.keys():
            if self._seen[kind].get(key, 0) <= int(version):
                self._store(kind, key, listed.get(key))

    def _store(self, kind: Kind, key: _NamespacedName, obj: Object | None) -> None:
        namespace, name = key
        if self.objects(kind, namespace).get(name) == obj:
            return
        named = self._objects[kind].setdefault(namespace, {})
        if obj is not None:
            named[name] = obj
        else:
            del named[name]
            if not named:
                del self._objects[kind][namespace]
        self._on_change(namespace)


def stripped(kind: Kind, obj: Object) -> Object:
    """The object with its kind, which items of a list lack, and without the bookkeeping that is most of its size."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    annotations = {} if kind is kinds.NAMESPACE else metadata.get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in annotations.items() if key != names.LAST_APPLIED_ANNOTATION}
    obj = obj | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    return kinds.packed(obj) if kind in kinds.CUSTOM else obj


def _namespaced_name(obj: Object) -> _NamespacedName:
    """A Namespace is filed under itself."""
    return obj["metadata"].get("namespace") or obj["metadata"]["name"], obj["metadata"]["name"]


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])
