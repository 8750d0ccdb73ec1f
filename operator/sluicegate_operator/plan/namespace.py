"""Compiles all the endpoints of a namespace, redoing only what a change touches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sluicegate.engine.delegating import past_work_limits
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate_operator import kinds, names
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import Compilation, Texts, compile_deny_all, compile_endpoint, endpoint_key
from sluicegate_operator.plan.pods import GatewayPod
from sluicegate_operator.plan.quota import Quota
from sluicegate_operator.plan.teams import Attacher, EndpointName, Labels, Request, requests_of
from sluicegate_operator.plan.validation import Key, Validation, is_block, validate_object

_RECENT_REVISIONS = 8


@dataclass(slots=True)
class History:
    """What the operator remembers of one endpoint. A new leader recovers it from the ConfigMap."""

    own: Compilation | None = None  # without what teams attach
    last_good: Texts = field(default_factory=dict)
    revisions: dict[str, Texts] = field(default_factory=dict)  # oldest first
    attacher: Attacher = field(default_factory=Attacher)

    def record(self, compilation: Compilation) -> None:
        if configuration := compilation.configuration:
            self.revisions.pop(configuration.revision, None)
            self.last_good = self.revisions[configuration.revision] = configuration.texts

    def forget_revisions_except(self, running: set[str | None]) -> None:
        for revision in list(self.revisions)[:-_RECENT_REVISIONS]:
            if revision not in running:
                del self.revisions[revision]


class NamespacePlan:
    def __init__(self, quota: Quota) -> None:
        self._quota = quota
        self._validated_versions: dict[Key, tuple[str, int, bool]] = {}
        self.validations: dict[Key, Validation] = {}
        self.histories: dict[str, History] = {}
        self._blocks: dict[Key, Validation] = {}  # as they were last compiled
        self.requests: dict[EndpointName, Request] = {}

    def validate(self, resources: Mapping[Key, Object]) -> Iterator[None]:
        """Bring `validations` up to date. It yields after each resource that needed it, so that others get turns."""
        excess = self._quota.excess(resources)
        for key in self.validations.keys() - resources.keys():
            del self.validations[key], self._validated_versions[key]
        for key, obj in resources.items():
            version = obj["metadata"]["uid"], obj["metadata"]["generation"], key in excess
            if self._validated_versions.get(key) != version:
                found = self._quota.too_large(key) if key in excess else validate_object(kinds.unpacked(obj))
                self.validations[key], self._validated_versions[key] = found, version
                yield

    def ask(self, namespace: str, resources: Mapping[Key, Object]) -> Iterator[None]:
        """After `validate`: bring `requests` up to date, also in turns."""
        requests = requests_of(namespace, resources, self.validations, self.requests)
        before = {each for request in self.requests.values() for each in request.validations.values()}
        for validation in {each for request in requests.values() for each in request.validations.values()} - before:
            if validation.form and isinstance(spec := validation.form.resource.spec, AccessFilterSpec):
                past_work_limits(spec)  # so that the endpoint's pass finds the answer ready
                yield
        self.requests = requests

    def update(
        self,
        resources: Mapping[Key, Object],
        config_maps: Mapping[str, Object],
        pods: Iterable[GatewayPod],
        asked: Mapping[str, Mapping[str, Request | None]] | None = None,
        labels: Labels | None = None,
    ) -> dict[str, Compilation]:
        """After `validate`: compile each endpoint that exists, and each that is gone but still has gateways.

        `asked` has the teams' requests, by endpoint and then by namespace.
        """
        declared = [obj["metadata"]["name"] for obj in resources.values() if obj["kind"] == kinds.ENDPOINT.name]
        orphans = {pod.endpoint: pod for pod in pods if pod.injected and endpoint_key(pod.endpoint) not in resources}
        self.histories = {
            name: self.histories.get(name) or _recover(config_maps.get(names.config_map_name(name)))
            for name in (*declared, *orphans)
        }
        blocks = {key: validation for key, validation in self.validations.items() if is_block(key)}
        compilations = {}
        for name, history in self.histories.items():
            compilation = history.own
            if compilation is None or blocks != self._blocks or not compilation.is_current(self.validations):
                if name in orphans:
                    compilation = compile_deny_all(name, history.last_good, orphans[name].listener_port)
                else:
                    compilation = compile_endpoint(name, self.validations, history.last_good)
                history.own = compilation
            requests = (asked or {}).get(name, {})
            compilations[name] = history.attacher.extend(compilation, requests, labels or {}, history.last_good)
            history.record(compilations[name])
        self._blocks = blocks
        return compilations


def _recover(config_map: Object | None) -> History:
    if config_map and (texts := configmaps.unpack(config_map)):
        revision = config_map["metadata"]["annotations"].get(names.REVISION_ANNOTATION, "")
        return History(last_good=texts, revisions={revision: texts})
    return History()
