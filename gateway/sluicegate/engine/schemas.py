"""MessageSchemas: who refers to which, whether they fit together, and what they compile to."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

from sluicegate.filters.api import Links, QueryError
from sluicegate.filters.chain import compile_filter, compiled
from sluicegate.filters.codecs.base import Codec
from sluicegate.filters.codecs.protoc import DefinitionError, compile_definitions
from sluicegate.filters.errors import Unavailable
from sluicegate.filters.registry import find_type
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.manifests import Resource, is_attached
from sluicegate.resources.message_schema import MessageSchemaSpec, SchemaReference
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate.resources.values import Model

Schema = Resource[MessageSchemaSpec]
_MOST_TOGETHER = 200  # that one schema or filter reaches


def schema_references(spec: Model) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(spec, AccessFilterSpec | MessageSchemaSpec):
        yield from ((("schemas", position), name) for position, name in enumerate(spec.schemas))
    yield from (((*path, "name"), reference.name) for path, reference in _message_types(spec))


def _message_types(spec: Model) -> Iterator[tuple[FieldPath, SchemaReference]]:
    if isinstance(spec, MessagingPolicySpec) and spec.message_schema:
        yield ("schema",), spec.message_schema
    for position, entry in enumerate(spec.topics) if isinstance(spec, EndpointSpec) else ():
        if entry.message_schema:
            yield ("topics", position, "schema"), entry.message_schema


def gather_schemas(
    owners: Iterable[Resource[Any]], find: Callable[[str], Schema | None]
) -> tuple[tuple[Schema, ...], list[Fault]]:
    """All that the owners reach, and the references that do not resolve."""
    found: dict[str, Schema] = {}
    missing, waiting = [], list(owners)
    for owner in waiting:  # which grows meanwhile
        for path, name in schema_references(owner.spec):
            if not (schema := find(name)):
                missing.append(owner.fault(path, f"MessageSchema {name!r} does not exist", "create it"))
            elif name not in found:
                found[name] = schema
                waiting.append(schema)
    return tuple(found.values()), missing


def definition_problem(schema: Schema) -> tuple[FieldPath, str, str] | None:
    """Judge a definition alone, as far as that can be done without those that it refers to."""
    spec = schema.spec
    try:
        _compile(schema, None if spec.schemas else {})
    except QueryError as error:
        return ("definition",), error.message, error.hint
    except DefinitionError as error:
        if not (error.lacks_import and spec.schemas):
            return ("definition",), str(error), "list its MessageSchema under schemas" if error.lacks_import else ""
    return None


def _compile(schema: Schema, others: dict[str, str] | None) -> None:
    own, spec = {_id_of(schema): schema.spec.definition}, schema.spec
    if spec.format == "Protobuf":
        compile_definitions(tuple((own | (others or {})).items()))
    else:
        links = Links(None if others is None else own | others, own_id=_id_of(schema))
        compiled(lambda: find_type(spec.format).compile_linked(spec.definition, {}, links))


def _id_of(schema: Schema) -> str:
    return schema.spec.id or schema.name.rpartition("/")[2]


class Schemas:
    """Those of one endpoint. The names of a team's resources begin with its namespace, and so do their references."""

    def __init__(self, schemas: Iterable[Schema]) -> None:
        self._by_name = {schema.name: schema for schema in schemas}

    def definitions(self, owner: str, names: Iterable[str], schema_format: str | None) -> dict[str, str]:
        """Those named and all that they reach, by id. Raises Unavailable for a missing one, and else QueryError."""
        prefix, by_id = "".join(owner.rpartition("/")[:2]), dict[str, Schema]()
        waiting = list(names)
        for name in waiting:
            if not (schema := self._by_name.get(prefix + name)):
                raise Unavailable(f"MessageSchema {name} does not exist")
            if schema.spec.format != schema_format:
                raise QueryError(f"{schema} has the format {schema.spec.format}", f"name one of {schema_format}")
            if (other := by_id.get(_id_of(schema))) is None:
                by_id[_id_of(schema)] = schema
                waiting += schema.spec.schemas
            elif other is not schema:
                raise QueryError(f"{other} and {schema} both have the id {_id_of(schema)!r}", "change one")
            if len(by_id) > _MOST_TOGETHER:
                raise QueryError(f"it reaches more than {_MOST_TOGETHER} schemas")
        return {name: schema.spec.definition for name, schema in by_id.items()}

    def for_filter(self, found: Resource[AccessFilterSpec]) -> dict[str, str]:
        spec = found.spec
        if not spec.schemas:
            return {}
        return self.definitions(found.name, spec.schemas, find_type(spec.type, spec.version).schema_format)

    def codec(self, owner: str, reference: SchemaReference) -> Codec:
        """One that fails every filter that needs it, if the schema cannot be used."""
        try:
            return self._codec(owner, reference)
        except Unavailable as error:
            return _Unusable(str(error))
        except (QueryError, DefinitionError):
            return _Unusable(f"MessageSchema {reference.name} is invalid")

    def faults(self, resources: Iterable[Resource[Any]]) -> Iterator[Fault]:
        """What shows only beside the schemas that a resource refers to. A missing one is no fault."""
        for resource in resources:
            for path, judge in self._trials(resource):
                try:
                    judge()
                except Unavailable:
                    pass
                except QueryError as error:
                    yield resource.fault(path, error.message, error.hint)
                except DefinitionError as error:
                    yield resource.fault(path, str(error))

    def _trials(self, resource: Resource[Any]) -> Iterator[tuple[FieldPath, Callable[[], object]]]:
        name, spec = resource.name, resource.spec
        if isinstance(spec, MessageSchemaSpec) and spec.schemas:
            own = [name.rpartition("/")[2]]
            yield ("definition",), lambda: _compile(resource, self.definitions(name, own, spec.format))
        elif isinstance(spec, AccessFilterSpec) and spec.schemas:
            yield ("query",), lambda: compile_filter(name, spec, is_attached(name), self.for_filter(resource))
        for path, reference in _message_types(spec):
            yield path, partial(self._codec, name, reference)

    def _codec(self, owner: str, reference: SchemaReference) -> Codec:
        from sluicegate.filters.codecs.protobuf import protobuf_codec  # most endpoints never need the library

        return protobuf_codec(self.definitions(owner, [reference.name], "Protobuf"), reference.message)


class _Unusable:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def _fail(self, *_arguments: Any, **_named: Any) -> NoReturn:
        raise Unavailable(self._reason)

    decode = edit = encode = _fail
