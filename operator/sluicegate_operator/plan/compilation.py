"""Compiles one endpoint from all the resources of its namespace.

No resource may hold up another's revocation. So one that cannot be used (invalid, at odds with the endpoint, or too
large) falls back alone: to its last good form if it has one, and otherwise to missing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import orjson

from sluicegate.engine.bundle import gather
from sluicegate.engine.validation import conflicts
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.manifests import Manifests, Resource
from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import kinds
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.conditions import Problem, Reason
from sluicegate_operator.plan.validation import Form, Key, Validation, references, validate_object

Texts = Mapping[Key, bytes]


@dataclass(frozen=True, slots=True)
class Configuration:
    """What the gateways of one endpoint should run."""

    spec: EndpointSpec
    revision: str
    texts: Texts
    payload: configmaps.Payload


@dataclass(frozen=True, slots=True)
class Compilation:
    configuration: Configuration | None  # None if the endpoint itself has no usable form
    fallbacks: Mapping[Key, Problem]
    inputs: Mapping[Key, Validation | None]  # everything that the endpoint refers to; None for what does not exist

    def is_current(self, validations: Mapping[Key, Validation]) -> bool:
        return all(validations.get(key) is validation for key, validation in self.inputs.items())


def endpoint_key(name: str) -> Key:
    return f"{kinds.ENDPOINT.name}/{name}"


def compile_endpoint(name: str, validations: Mapping[Key, Validation], last_good: Texts) -> Compilation:
    root = endpoint_key(name)
    choice = _Choice(validations, last_good)
    batch = 1
    while forms := choice.reachable_from(root):
        endpoint = cast(Resource[EndpointSpec], forms[root].resource)
        bundle = gather(Manifests(form.resource for form in forms.values()), endpoint)
        if faults := [fault for fault in conflicts(bundle) if fault.resource.startswith(kinds.ACCESS_FILTER.name)]:
            for fault in faults:
                choice.fall_back(forms[fault.resource], Problem(Reason.CONFLICTED, f"On {root}: {fault}"))
            continue
        texts = {str(resource): forms[str(resource)].text for resource in bundle.resources}
        if payload := configmaps.pack(texts.values()):
            configuration = Configuration(endpoint.spec, bundle.revision, texts, payload)
            return Compilation(configuration, choice.fallbacks, choice.inputs)
        for key in _by_growth(texts, last_good, root)[:batch]:
            message = f"{key} does not fit in the ConfigMap of {root}, even compressed; split the endpoint"
            choice.fall_back(forms[key], Problem(Reason.TOO_LARGE, message))
        batch *= 2
    return Compilation(None, choice.fallbacks, choice.inputs)


def compile_deny_all(name: str, last_good: Texts, port: int) -> Compilation:
    """A configuration that lets nobody in, for gateways that outlive their endpoint.

    It keeps the listeners where they are known, so that clients are told why; otherwise it listens on loopback `port`.
    """
    key = endpoint_key(name)
    listener = {"name": "closed", "protocol": "MQTT", "address": "127.0.0.1", "port": port}
    specs = [{"listeners": [listener], "broker": {"mqtt": {"host": "closed.invalid", "port": 1}}}]
    if key in last_good:
        known = orjson.loads(last_good[key]).get("spec", {})
        specs.insert(0, {field: known[field] for field in ("listeners", "broker", "state") if field in known})
    head = {"apiVersion": API_VERSION, "kind": kinds.ENDPOINT.name, "metadata": {"name": name}}
    validation = next(found for spec in specs if (found := validate_object(head | {"spec": spec})).form)
    return Compilation(compile_endpoint(name, {key: validation}, {}).configuration, {}, {key: None})


def _by_growth(texts: Texts, last_good: Texts, root: Key) -> list[Key]:
    """The resources whose fallback frees room, the most first."""
    growth = {key: len(text) - len(last_good.get(key, b"")) for key, text in texts.items()}
    changed = [key for key in texts if texts[key] != last_good.get(key) and (key != root or root in last_good)]
    return sorted(changed or texts, key=lambda key: (-growth[key], key))


class _Choice:
    """Picks for each resource its current form, else its last good one, passing over those that cannot be used."""

    def __init__(self, validations: Mapping[Key, Validation], last_good: Texts) -> None:
        self._validations = validations
        self._last_good = last_good
        self._unusable: set[bytes] = set()
        self.fallbacks: dict[Key, Problem] = {}
        self.inputs: dict[Key, Validation | None] = {}

    def fall_back(self, form: Form, problem: Problem) -> None:
        self._unusable.add(form.text)
        self.fallbacks.setdefault(str(form.resource), problem)

    def reachable_from(self, root: Key) -> dict[Key, Form]:
        forms: dict[Key, Form] = {}
        self.inputs = {}
        self._visit([root], forms)
        return forms

    def _visit(self, keys: Iterable[Key], forms: dict[Key, Form]) -> None:
        for key in keys:
            if key not in self.inputs and (form := self._form_of(key)):
                forms[key] = form
                self._visit(references(form.resource), forms)

    def _form_of(self, key: Key) -> Form | None:
        validation = self.inputs[key] = self._validations.get(key)
        if validation is None:
            return None
        if validation.form is None:
            self.fallbacks[key] = Problem.invalid(validation.faults)
        elif validation.form.text not in self._unusable:
            return validation.form
        earlier = validate_object(orjson.loads(self._last_good[key])).form if key in self._last_good else None
        return earlier if earlier and earlier.text not in self._unusable else None
