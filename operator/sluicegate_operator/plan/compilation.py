"""Compiles one endpoint from the resources that it refers to.

No resource may hold up another's revocation. So one that cannot be used (invalid, at odds with the endpoint, or too
large) falls back alone: to its last good form if it has one, and otherwise to missing.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import orjson

from sluicegate.engine.bundle import Bundle, as_deleted, gather
from sluicegate.engine.compiler import with_denials
from sluicegate.engine.delegating import Attachment
from sluicegate.resources.client_block import ClientBlockSpec
from sluicegate.resources.compiled import parse_deleted
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.manifests import COMPILED_API_VERSION, DeletedPolicy, Manifests, Resource
from sluicegate.resources.vocabulary import API_VERSION
from sluicegate_operator import kinds
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.conditions import Problem, Reason
from sluicegate_operator.plan.validation import (
    Form,
    Key,
    Validation,
    compiled_form,
    is_block,
    references,
    validate_object,
)

Texts = Mapping[Key, bytes]

_FILTER = f"{kinds.ACCESS_FILTER.name}/", f"{kinds.MESSAGE_SCHEMA.name}/"  # and the schemas that filters use
_MOST_FAULTS = 10
_SMALL_CHANGE = 1024  # bytes of growth that may use the ConfigMap's reserve, as blocking a client must


@dataclass(frozen=True, slots=True)
class Configuration:
    """What the gateways of one endpoint should run."""

    spec: EndpointSpec
    revision: str
    texts: Texts
    payload: configmaps.Payload
    filter_secrets: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Compilation:
    configuration: Configuration | None  # None if the endpoint itself has no usable form
    fallbacks: Mapping[Key, Problem]
    inputs: Mapping[Key, Validation | None]  # everything that the endpoint refers to; None for what does not exist
    denying: Mapping[Key, Problem] = field(default_factory=dict)  # what is compiled in, but lets nothing through
    awaited: Mapping[Key, Validation | None] = field(default_factory=dict)  # what forms that fell back refer to
    bundle: Bundle | None = None
    answers: Mapping[str, Attachment] = field(default_factory=dict)  # to each team, by namespace
    denying_for_teams: Mapping[Key, Problem] = field(default_factory=dict)  # by Kind/namespace/name

    def is_current(self, validations: Mapping[Key, Validation]) -> bool:
        return all(
            validations.get(key) is validation for key, validation in (*self.inputs.items(), *self.awaited.items())
        )


def endpoint_key(name: str) -> Key:
    return f"{kinds.ENDPOINT.name}/{name}"


def compile_endpoint(name: str, validations: Mapping[Key, Validation], last_good: Texts) -> Compilation:
    root = endpoint_key(name)
    choice = _Choice(validations, last_good)
    while forms := choice.reachable_from(root):
        endpoint = cast(Resource[EndpointSpec], forms[root].resource)
        bundle = gather(Manifests(form.resource for form in forms.values()), endpoint, choice.gone.values())
        if bundle.unseen and choice.is_new(forms[root]):
            choice.wait_for_policies(forms[root], bundle.unseen)
            continue
        bundle = with_denials(bundle, (fault for form in forms.values() for fault in form.faults))
        if at_odds := [key for key in bundle.invalid if key.startswith(_FILTER) and choice.is_new(forms[key])]:
            for key in at_odds:
                choice.fall_back(forms[key], Problem(Reason.CONFLICTED, f"On {root}: {bundle.invalid[key]}"))
            continue
        texts = _texts(bundle, forms)
        growth = {key: len(form.text) - len(last_good.get(key, b"")) for key, form in forms.items()}
        if payload := configmaps.pack(texts.values(), reserve=max(growth.values()) <= _SMALL_CHANGE):
            secrets = tuple(found.spec.secret_name for found in bundle.filters if found.spec.secret_name)
            configuration = Configuration(endpoint.spec, bundle.revision, texts, payload, secrets)
            return Compilation(
                configuration, choice.fallbacks, choice.inputs, denying_problems(bundle), choice.awaited, bundle
            )
        for key in _what_must_give_way(texts, last_good, growth, root):
            message = f"{key} does not fit in the ConfigMap of {root}, even compressed; split the endpoint"
            choice.fall_back(forms[key], Problem(Reason.TOO_LARGE, message))
    return Compilation(None, choice.fallbacks, choice.inputs, awaited=choice.awaited)


def _texts(bundle: Bundle, forms: Mapping[Key, Form]) -> Texts:
    present = {key: forms[key].text for key in map(str, bundle.resources) if key in forms}
    return present | {key: orjson.dumps(deleted.manifest()) for key, deleted in bundle.deleted.items()}


def denying_problems(bundle: Bundle) -> dict[Key, Problem]:
    denying = {}
    for key, fault in bundle.invalid.items():
        effect = "lets nothing through" if key.startswith(_FILTER) else "denies what it matches"
        denying[key] = Problem(Reason.CONFLICTED, f"On {bundle.endpoint} it {effect}: {fault}")
    gone = Problem(Reason.BACKEND_NOT_FOUND, "It was deleted.")
    return denying | {key: gone for key, deleted in bundle.deleted.items() if deleted.last_form}


def compile_deny_all(name: str, last_good: Texts, port: int) -> Compilation:
    """A configuration that lets nobody in, for gateways that outlive their endpoint.

    It keeps the listeners where they are known, so that clients are told why; otherwise it listens on loopback `port`.
    """
    key = endpoint_key(name)
    form = _closed(last_good[key]) if key in last_good else None
    if form is None:
        listener = {"name": "closed", "protocol": "MQTT", "address": "127.0.0.1", "port": port}
        spec = {"listeners": [listener], "broker": {"mqtt": {"host": "closed.invalid", "port": 1}}}
        head = {"apiVersion": API_VERSION, "kind": kinds.ENDPOINT.name, "metadata": {"name": name}}
        form = validate_object(head | {"spec": spec}).form
    return Compilation(compile_endpoint(name, {key: Validation(form)}, {}).configuration, {}, {key: None})


def _closed(endpoint: bytes) -> Form | None:
    """The endpoint with its listeners and no policy."""
    manifest = orjson.loads(endpoint)
    spec = {field: value for field, value in manifest["spec"].items() if field in ("listeners", "broker", "state")}
    return compiled_form(orjson.dumps(manifest | {"spec": spec}))


def _what_must_give_way(texts: Texts, last_good: Texts, growth: Mapping[Key, int], root: Key) -> list[Key]:
    """The fewest changes whose fallback makes room, taken in order of their growth."""
    changed = [key for key in growth if texts[key] != last_good.get(key) and (key != root or root in last_good)]
    changed.sort(key=lambda key: (-growth[key], key))

    def fits_without(count: int) -> bool:
        earlier = {key: last_good.get(key, b"") for key in changed[:count]}
        kept = (earlier.get(key, text) for key, text in texts.items())
        return configmaps.pack(filter(None, kept), reserve=growth[changed[count]] <= _SMALL_CHANGE) is not None

    count = bisect_left(range(len(changed)), True, lo=1, key=fits_without)
    return changed[:count] or [max(growth, key=lambda key: (len(texts[key]), key))]


class _Choice:
    """Picks for each resource its current form, else its last good one, passing over those that cannot be used."""

    def __init__(self, validations: Mapping[Key, Validation], last_good: Texts) -> None:
        self._validations = validations
        self._last_good = last_good
        self._earlier: dict[Key, Form | None] = {}
        self._unusable: set[bytes] = set()
        self.fallbacks: dict[Key, Problem] = {}
        self.gone: dict[Key, DeletedPolicy] = {}
        self.inputs: dict[Key, Validation | None] = {}
        self.awaited: dict[Key, Validation | None] = {}

    def is_new(self, form: Form) -> bool:
        return form.text != self._last_good.get(str(form.resource))

    def fall_back(self, form: Form, problem: Problem) -> None:
        key = str(form.resource)
        self._unusable.add(form.text)
        self.fallbacks.setdefault(key, problem)
        self.awaited |= {reference: self._validations.get(reference) for reference in references(form.resource)}
        if key not in self._last_good and _is_policy(key) and not as_deleted(form.resource).last_form:
            self.gone[key] = DeletedPolicy(key)  # it is known to restrict nobody, so the endpoint need not wait for it

    def wait_for_policies(self, endpoint: Form, unseen: Sequence[Fault]) -> None:
        """A new endpoint lets nobody in meanwhile, so that its pods can start."""
        key, faults = str(endpoint.resource), Problem.invalid(unseen[:_MOST_FAULTS]).message
        self.fall_back(endpoint, Problem(Reason.BACKEND_NOT_FOUND, f"This change waits for its policies. {faults}"))
        if key not in self._last_good:
            self._earlier[key] = _closed(endpoint.text)

    def reachable_from(self, root: Key) -> dict[Key, Form]:
        forms: dict[Key, Form] = {}
        self.inputs = {}
        self._visit([root], forms)
        for key in sorted(filter(is_block, self._validations)) if forms else ():
            self._add_block(key, forms[root].resource.name, forms)
        return forms

    def _add_block(self, key: Key, endpoint: str, forms: dict[Key, Form]) -> None:
        """No endpoint lists a block. One without a usable form may be meant for any, so each reports it."""
        if form := self._form_of(key):
            if cast(ClientBlockSpec, form.resource.spec).covers(endpoint):
                forms[key] = form
            elif key not in self.fallbacks:
                del self.inputs[key]

    def _visit(self, keys: Iterable[Key], forms: dict[Key, Form]) -> None:
        for key in keys:
            if key not in self.inputs and (form := self._form_of(key)):
                forms[key] = form
                self._visit(references(form.resource), forms)

    def _form_of(self, key: Key) -> Form | None:
        validation = self.inputs[key] = self._validations.get(key)
        if validation and validation.form and validation.form.text not in self._unusable:
            return validation.form
        if validation and not validation.form:
            self.fallbacks[key] = validation.problem
        earlier = self._earlier_form(key)
        if validation is None:
            if earlier and _is_policy(key):
                self.gone[key] = as_deleted(earlier.resource)
            return None
        return earlier if earlier and earlier.text not in self._unusable else None

    def _earlier_form(self, key: Key) -> Form | None:
        if key not in self._earlier and key in self._last_good:
            manifest = orjson.loads(self._last_good[key])
            if manifest["apiVersion"] == COMPILED_API_VERSION:
                self._earlier[key] = None
                with suppress(InvalidInput):
                    self.gone[key] = parse_deleted(manifest)
            else:
                self._earlier[key] = compiled_form(self._last_good[key])
        return self._earlier.get(key)


def _is_policy(key: Key) -> bool:
    return key.partition("/")[0] in (kinds.CONNECTION_POLICY.name, kinds.MESSAGING_POLICY.name)
