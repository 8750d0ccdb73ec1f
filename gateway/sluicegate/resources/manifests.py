"""Parsed resources, and finding one among many."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import orjson

from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath, InvalidInput
from sluicegate.resources.message_schema import MessageSchemaSpec
from sluicegate.resources.policies import ConnectionPolicySpec, MessagingPolicySpec
from sluicegate.resources.values import Model
from sluicegate.resources.vocabulary import API_VERSION, GROUP

KINDS: dict[str, type[Model]] = {
    "MessagingEndpoint": EndpointSpec,
    "ConnectionPolicy": ConnectionPolicySpec,
    "MessagingPolicy": MessagingPolicySpec,
    "AccessFilter": AccessFilterSpec,
    "MessageSchema": MessageSchemaSpec,
    "ClientBlock": ClientBlockSpec,
}

TEST_KIND = "PolicyTest"  # in files only
ACCEPTED_WARNINGS = f"{GROUP}/accepted-warnings"  # an annotation: codes, separated by commas
# A group of its own, which a gateway that predates it passes over. Read as a policy, a deleted one would grant again.
COMPILED_API_VERSION = f"compiled.{GROUP}/v1"

Spec = TypeVar("Spec", bound=Model)
Spec_co = TypeVar("Spec_co", bound=Model, covariant=True)


class Origin(Protocol):
    """Where an object was written."""

    @property
    def file(self) -> str: ...

    def line(self, path: FieldPath) -> int:
        """The line of the field, or of its nearest parent that is written down."""


@dataclass(frozen=True, slots=True)
class Resource(Generic[Spec_co]):
    kind: str
    name: str
    spec: Spec_co
    namespace: str = ""
    origin: Origin | None = field(default=None, compare=False)
    accepted_warnings: frozenset[str] = field(default=frozenset(), compare=False)
    created: str = field(default="", compare=False)  # its creationTimestamp, if it has been in a cluster

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    def fault(self, path: FieldPath, message: str, hint: str = "") -> Fault:
        """A fault at `path`, which starts inside the spec."""
        path = ("spec", *path)
        if self.origin is None:
            return Fault(message, hint, str(self), path, namespace=self.namespace)
        return Fault(message, hint, str(self), path, self.origin.file, self.origin.line(path), self.namespace)

    def manifest(self) -> dict[str, Any]:
        """The resource as a canonical object that parses back to the same meaning."""
        spec = self.spec.manifest()
        return {"apiVersion": API_VERSION, "kind": self.kind, "metadata": {"name": self.name}, "spec": spec}


@dataclass(frozen=True, slots=True)
class DeletedPolicy:
    """A policy that is gone while its endpoint still lists it."""

    key: str  # Kind/name
    last_form: Resource[Model] | None = None  # kept only if it must go on matching

    def manifest(self) -> dict[str, Any]:
        head = {"apiVersion": COMPILED_API_VERSION, "kind": "DeletedPolicy", "policy": self.key}
        return head | ({"lastForm": self.last_form.manifest()} if self.last_form else {})


@dataclass(frozen=True, slots=True)
class Attached:
    """A team's policy, filter or schema as an endpoint holds it, under a name that begins with its namespace."""

    resource: Resource[Any]
    delegation: str  # by which a policy attaches; "" for what policies use
    denies: bool  # it is the last form of a policy that no longer attaches
    text: bytes  # as a compiled configuration has it

    @classmethod
    def of(cls, written: Resource[Any], namespace: str, delegation: str = "", denies: bool = False) -> "Attached":
        resource = _renamed(replace(written, namespace=namespace), lambda name: f"{namespace}/{name}")
        head = {"apiVersion": COMPILED_API_VERSION, "kind": "Attached", "key": str(resource)}
        terms = {name: value for name, value in (("delegation", delegation), ("denies", denies)) if value}
        text = orjson.dumps(head | terms | {"resource": written.manifest()}, option=orjson.OPT_SORT_KEYS)
        return cls(resource, delegation, denies, bytes(memoryview(text)))  # the copy leaves orjson's spare room behind

    @property
    def key(self) -> str:
        return str(self.resource)

    def as_written(self) -> Resource[Any]:
        return _renamed(self.resource, lambda name: name.partition("/")[2])


def _renamed(resource: Resource[Any], rename: Callable[[str], str]) -> Resource[Any]:
    spec = resource.spec
    if isinstance(spec, MessagingPolicySpec) and spec.filters:
        spec = spec.model_copy(update={"filters": tuple(map(rename, spec.filters))})
    return replace(resource, name=rename(resource.name), spec=spec)


def is_attached(name: str) -> bool:
    """Whether a revision's policy, filter or schema is a team's."""
    return "/" in name


Document = tuple[Mapping[str, Any], Origin]


class Manifests:
    """The resources that could be read from some input, and the faults of those that could not."""

    def __init__(
        self,
        resources: Iterable[Resource[Model]],
        faults: Iterable[Fault] = (),
        tests: Iterable[Document] = (),
        deleted: Iterable[DeletedPolicy] = (),
        compiled: bool = False,
        attached: Iterable[Attached] = (),
        labels: Mapping[str, dict[str, str]] | None = None,
    ) -> None:
        self.resources = tuple(resources)
        self.faults = tuple(faults)
        self.tests = tuple(tests)  # PolicyTests, unparsed, so that a bad one cannot stop a gateway
        self.deleted = tuple(deleted)
        self.compiled = compiled  # by the operator, of this release or an earlier one
        self.attached = tuple(attached)
        self.labels = labels or {}  # of each Namespace object
        self._by_name: dict[tuple[type[Model], str], list[Resource[Any]]] = {}
        for resource in self.resources:
            self._by_name.setdefault((type(resource.spec), resource.name), []).append(resource)

    def labels_of(self, namespace: str) -> dict[str, str]:
        """With the one that the API server gives every namespace."""
        return self.labels.get(namespace, {}) | {"kubernetes.io/metadata.name": namespace}

    def all(self, spec: type[Spec]) -> Iterator[Resource[Spec]]:
        return (found for (kind, _), named in self._by_name.items() if kind is spec for found in named)

    def find(self, spec: type[Spec], name: str, namespace: str = "") -> Resource[Spec] | None:
        """Resolve a reference. A resource without a namespace is in whichever one the others are."""
        named = self._by_name.get((spec, name), [])
        for wanted in (namespace, "" if namespace else "default"):
            for resource in named:
                if resource.namespace == wanted:
                    return resource
        return named[0] if len(named) == 1 and not namespace else None

    def endpoint(self, name: str | None = None) -> Resource[EndpointSpec]:
        """The endpoint called `name` or `namespace/name`, or else the only one."""
        endpoints = list(self.all(EndpointSpec))
        chosen = [found for found in endpoints if name in (None, found.name, f"{found.namespace}/{found.name}")]
        if len(chosen) == 1:
            return chosen[0]
        if not endpoints:
            raise InvalidInput([Fault("there is no MessagingEndpoint", "add one, or name the path that holds it")])
        choices = ", ".join(f"{found.namespace}/{found.name}".removeprefix("/") for found in endpoints)
        problem = "there are several MessagingEndpoints" if chosen else f"there is no MessagingEndpoint {name!r}"
        raise InvalidInput([Fault(problem, f"pick one of {choices} with --endpoint")])
