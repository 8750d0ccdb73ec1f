"""Adds to an endpoint what other namespaces attach.

The endpoint's own resources are compiled first, and teams share the room that is left. A team is judged anew only when
it, or the endpoint's terms, have changed.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

import orjson

from sluicegate.engine.bundle import Bundle
from sluicegate.engine.compiler import with_denials
from sluicegate.engine.delegating import ROOM, Attachment, Team, Terms, attach
from sluicegate.engine.teams import joined
from sluicegate.resources.compiled import parse_attached
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.manifests import Attached
from sluicegate.resources.policies import MessagingPolicySpec
from sluicegate_operator import kinds
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import Compilation, Configuration, Texts, denying_problems
from sluicegate_operator.plan.validation import Key, Validation, references

EndpointName = tuple[str, str]  # namespace, name
Labels = Mapping[str, dict[str, str] | None]  # by namespace


@dataclass(frozen=True, slots=True)
class Request:
    """What one namespace asks of one endpoint. Validations are compared by identity, so that is quick."""

    validations: Mapping[Key, Validation]
    created: Mapping[Key, str]

    def team(self, namespace: str, labels: dict[str, str] | None) -> Team:
        forms = {key: validation.form for key, validation in self.validations.items()}
        resources = [replace(form.resource, created=self.created[key]) for key, form in forms.items() if form]
        return Team.of(namespace, labels, resources, [key.partition("/")[2] for key, form in forms.items() if not form])


def requests_of(
    namespace: str,
    resources: Mapping[Key, Object],
    validations: Mapping[Key, Validation],
    earlier: Mapping[EndpointName, Request],
) -> dict[EndpointName, Request]:
    """An invalid policy goes on asking the endpoints that it asked before, or that its text seems to name."""
    asked: dict[EndpointName, dict[Key, Validation]] = defaultdict(dict)
    for key, obj in resources.items():
        if obj["kind"] != kinds.MESSAGING_POLICY.name:
            continue
        validation = validations[key]
        if validation.form is None:
            before = (endpoint for endpoint, request in earlier.items() if key in request.validations)
            for endpoint in (*before, *named_endpoints(namespace, obj)):
                asked[endpoint][key] = validation
            continue
        spec = cast(MessagingPolicySpec, validation.form.resource.spec)
        used = _with_all_it_uses(key, validations) if spec.endpoints else {}
        for wanted in spec.endpoints:
            asked[wanted.namespace or namespace, wanted.name] |= used
    return {
        endpoint: Request(found, {key: resources[key]["metadata"].get("creationTimestamp", "") for key in found})
        for endpoint, found in asked.items()
    }


def _with_all_it_uses(policy: Key, validations: Mapping[Key, Validation]) -> dict[Key, Validation]:
    """An invalid filter or schema counts as missing."""
    found, waiting = {}, [policy]
    for key in waiting:  # which grows meanwhile
        if key not in found and (validation := validations.get(key)) and validation.form:
            found[key] = validation
            waiting += references(validation.form.resource)
    return found


def named_endpoints(namespace: str, policy: Object) -> list[EndpointName]:
    """Those of a packed policy, which need not be valid."""
    with suppress(KeyError, TypeError, AttributeError):
        if b'"endpoints"' in policy["spec"]:
            wanted = orjson.loads(policy["spec"])["endpoints"][:16]
            return [(str(each.get("namespace") or namespace), str(each["name"])) for each in wanted]
    return []


@dataclass(frozen=True, slots=True)
class _Judged:
    request: Request
    labels: dict[str, str] | None
    room: int
    answer: Attachment


@dataclass(slots=True)
class Attacher:
    """What is remembered of one endpoint's teams."""

    _terms: Terms | None = None
    _judged: dict[str, _Judged] = field(default_factory=dict)
    _held: dict[str, Attached] | None = None
    _last: tuple[Compilation, list[Attachment], Compilation] | None = None

    def extend(
        self, own: Compilation, requests: Mapping[str, Request | None], labels: Labels, last_good: Texts
    ) -> Compilation:
        """A request is None where the namespace has yet to be read; what it had attached then speaks for it."""
        if own.configuration is None or own.bundle is None:
            return own
        if self._held is None:
            self._held = _recovered(last_good)
        if not requests:
            self._judged, self._held, self._last = {}, {}, None
            return own
        if (terms := Terms.of(own.bundle)) != self._terms:
            self._terms, self._judged = terms, {}
        self._judged = {namespace: judged for namespace, judged in self._judged.items() if namespace in requests}
        whole = {name: self._answer(terms, name, request, labels.get(name), ROOM) for name, request in requests.items()}
        if self._last and self._last[0] is own and _are_same(self._last[1], list(whole.values())):
            return self._last[2]

        answers, room = whole, ROOM
        while not (extended := _extended(own, own.bundle, own.configuration, answers)):
            # The largest teams give way first, and the others keep all that they have.
            room = min(room, max(answer.size for answer in answers.values())) * 3 // 4
            answers = {
                name: answer if answer.size <= room else self._cut(terms, name, requests[name], labels.get(name), room)
                for name, answer in answers.items()
            }
        assert extended.bundle
        self._held, self._last = dict(extended.bundle.attached), (own, list(whole.values()), extended)
        return extended

    def _answer(
        self, terms: Terms, namespace: str, request: Request | None, labels: dict[str, str] | None, room: int
    ) -> Attachment:
        held, judged = self._held or {}, self._judged.get(namespace)
        if request is None:
            return attach(terms, _recalled(namespace, labels, held), held, room)
        if not judged or (judged.request, judged.labels, judged.room) != (request, labels, room):
            judged = _Judged(request, labels, room, attach(terms, request.team(namespace, labels), held, room))
            if room == ROOM:
                self._judged[namespace] = judged
        return judged.answer

    def _cut(
        self, terms: Terms, namespace: str, request: Request | None, labels: dict[str, str] | None, room: int
    ) -> Attachment:
        answer = self._answer(terms, namespace, request, labels, room)
        return answer if room else Attachment(detached=answer.detached)  # where nothing grants, nothing need deny


def _are_same(ones: list[Attachment], others: list[Attachment]) -> bool:
    return list(map(id, ones)) == list(map(id, others))


def _extended(
    own: Compilation, bundle: Bundle, configuration: Configuration, answers: Mapping[str, Attachment]
) -> Compilation | None:
    """None if it does not fit. The reserve is left to the endpoint's own small changes."""
    if not any(answer.attached for answer in answers.values()):
        return replace(own, answers=answers)
    bundle = with_denials(joined(bundle, answers.values()), bundle.invalid.values())
    texts = {**configuration.texts, **{key: each.text for key, each in bundle.attached.items()}}
    if not (payload := configmaps.pack(texts.values())):
        return None
    denying = {key: problem for key, problem in denying_problems(bundle).items() if key in bundle.attached}
    whole = replace(configuration, revision=bundle.revision, texts=texts, payload=payload)
    return replace(own, configuration=whole, bundle=bundle, answers=answers, denying_for_teams=denying)


def _recovered(texts: Texts) -> dict[str, Attached]:
    held = {}
    for key, text in texts.items():
        if key.count("/") == 2:
            with suppress(InvalidInput):
                held[key] = parse_attached(orjson.loads(text))
    return held


def _recalled(namespace: str, labels: dict[str, str] | None, held: Mapping[str, Attached]) -> Team:
    own = [each for each in held.values() if each.resource.namespace == namespace]
    invalid = [each.as_written().name for each in own if each.denies]
    return Team.of(namespace, labels, [each.as_written() for each in own if not each.denies], invalid)
