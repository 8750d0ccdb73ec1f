"""One object, from a file or from the API server, as a resource."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from pydantic import ValidationError

from sluicegate.resources.explaining import Problem, explain, not_one_of, unknown_field, wrong_type
from sluicegate.resources.faults import Fault, FieldPath, InvalidInput, nearest
from sluicegate.resources.manifests import ACCEPTED_WARNINGS, KINDS, Origin, Resource
from sluicegate.resources.scalars import BareKey, keeps_its_spelling
from sluicegate.resources.values import Model, Name
from sluicegate.resources.vocabulary import API_VERSION

_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
MOST_ENTRIES = 500_000  # of all the lists and mappings in one resource, each of which may cost an error
_MOST_OF_A_KIND = 20  # problems of one resource


class _Metadata(Model):
    name: Name
    """The name by which other resources refer to this one."""
    namespace: Name | None = None


def parse_resource(
    obj: Mapping[str, Any], origin: Origin | None = None, kinds: Mapping[str, type[Model]] = KINDS
) -> Resource[Model]:
    """Raises InvalidInput with every fault. `status` is ignored, and so is most of `metadata`."""
    kind, metadata = obj.get("kind"), obj.get("metadata")
    model = kinds.get(kind) if isinstance(kind, str) else None
    problems = list(islice(_check_envelope(obj, model), _MOST_OF_A_KIND))
    identity = {}
    if isinstance(metadata, Mapping):
        identity = {key: metadata[key] for key in ("name", "namespace") if metadata.get(key) not in (None, "")}
        _validate(_Metadata, "metadata", identity, problems)
    spec = _validate(model, "spec", obj["spec"], problems) if model and isinstance(obj.get("spec"), Mapping) else None
    if spec is not None and origin and kind in KINDS:
        problems += islice(_misread_by_kubectl(obj["spec"], ("spec",), kind == "AccessFilter"), _MOST_OF_A_KIND)

    name = identity.get("name")
    label = "/".join(part for part in (kind, name) if isinstance(part, str) and re.fullmatch(r"[ -~]{1,253}", part))
    namespace, file = str(identity.get("namespace", "")), origin.file if origin else ""
    faults = [
        Fault(message, hint, label, field, file, origin.line(field) if origin else 0, namespace)
        for field, message, hint in problems
    ]
    if spec is not None and not faults:
        created = str(obj["metadata"].get("creationTimestamp") or "")
        return Resource(str(kind), str(name), spec, namespace, origin, _accepted_warnings(metadata), created)
    raise InvalidInput(sorted(faults, key=lambda fault: (fault.field == ("spec",), fault.line)))


def _misread_by_kubectl(value: object, path: FieldPath, numbers_are_text: bool) -> Iterator[Problem]:
    """What is valid as it is written, but would reach a cluster as something else."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(step, BareKey):
                yield Problem((*path, step), "kubectl would not read this key as text", f'quote it, as in "{step}"')
            if not isinstance(inner, str):
                yield from _misread_by_kubectl(inner, (*path, step), numbers_are_text)
    elif (numbers_are_text or isinstance(value, float)) and not keeps_its_spelling(value):
        yield Problem(path, f"kubectl would read {value} as a number, and rewrite it", f'quote it, as in "{value}"')


def _accepted_warnings(metadata: object) -> frozenset[str]:
    annotations = metadata.get("annotations") if isinstance(metadata, Mapping) else None
    codes = annotations.get(ACCEPTED_WARNINGS) if isinstance(annotations, Mapping) else None
    return frozenset(codes.replace(",", " ").split() if isinstance(codes, str) else ())


def _validate(model: type[Model], field: str, value: object, problems: list[Problem]) -> Model | None:
    if _has_too_many_entries(value):
        problems.append(Problem((field,), f"holds more than {MOST_ENTRIES:,} entries", "split the resource"))
        return None
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems += (problem._replace(field=(field, *problem.field)) for problem in explain(error, model))
        return None


def _has_too_many_entries(value: object) -> bool:
    pending, total = [value], 0
    while pending:
        if isinstance(found := pending.pop(), dict | list):
            if (total := total + len(found)) > MOST_ENTRIES:
                return True
            pending += found.values() if isinstance(found, dict) else found
    return False


def _check_envelope(obj: Mapping[str, Any], model: type[Model] | None) -> Iterator[Problem]:
    if "apiVersion" not in obj:
        yield Problem(("apiVersion",), "is required", f"add apiVersion: {API_VERSION}")
    elif obj["apiVersion"] != API_VERSION:
        yield not_one_of(("apiVersion",), obj["apiVersion"], [API_VERSION])._replace(hint=f"write {API_VERSION}")
    if "kind" not in obj:
        yield Problem(("kind",), "is required", f"use one of {', '.join(KINDS)}")
    elif model is None:
        yield not_one_of(("kind",), obj["kind"], list(KINDS))
    for field, hint in (("metadata", "add metadata: {name: NAME}"), ("spec", "add it, with the fields below it")):
        if field not in obj:
            yield Problem((field,), "is required", hint)
        elif not isinstance(obj[field], Mapping):
            yield wrong_type((field,), obj[field], "a mapping")
    for field in obj:
        if field not in _TOP_FIELDS:
            inside = [info.alias or name for name, info in model.model_fields.items()] if model else []
            problem = unknown_field((str(field),), _TOP_FIELDS)
            yield problem._replace(hint="indent it below spec") if nearest(str(field), inside) else problem
    # Other metadata is ignored, so a field that slipped into it would be lost without a word.
    if model and isinstance(obj.get("metadata"), Mapping) and len(obj["metadata"]) > 1:
        for name, info in model.model_fields.items():
            if (info.alias or name) in obj["metadata"]:
                yield Problem(("metadata", info.alias or name), "is not metadata", "move it below spec")
