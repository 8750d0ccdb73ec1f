"""Compiles all the endpoints of a namespace, redoing only what a change touches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sluicegate_operator import kinds, names
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import Compilation, Texts, compile_deny_all, compile_endpoint, endpoint_key
from sluicegate_operator.plan.pods import GatewayPod
from sluicegate_operator.plan.validation import Key, Validation, validate_object

_RECENT_REVISIONS = 8


@dataclass(slots=True)
class History:
    """What the operator remembers of one endpoint. A new leader recovers it from the ConfigMap."""

    compilation: Compilation | None = None
    last_good: Texts = field(default_factory=dict)
    revisions: dict[str, Texts] = field(default_factory=dict)  # oldest first

    def record(self, compilation: Compilation) -> None:
        self.compilation = compilation
        if configuration := compilation.configuration:
            self.revisions.pop(configuration.revision, None)
            self.last_good = self.revisions[configuration.revision] = configuration.texts

    def forget_revisions_except(self, running: set[str | None]) -> None:
        for revision in list(self.revisions)[:-_RECENT_REVISIONS]:
            if revision not in running:
                del self.revisions[revision]


class NamespacePlan:
    def __init__(self) -> None:
        self._validated_versions: dict[Key, tuple[str, int]] = {}
        self.validations: dict[Key, Validation] = {}
        self.histories: dict[str, History] = {}

    def update(
        self, resources: Mapping[Key, Object], config_maps: Mapping[str, Object], pods: Iterable[GatewayPod]
    ) -> dict[str, Compilation]:
        """The compilation of each endpoint that exists, and of each that is gone but still has gateways."""
        self._validate(resources)
        declared = [obj["metadata"]["name"] for obj in resources.values() if obj["kind"] == kinds.ENDPOINT.name]
        orphans = {pod.endpoint: pod for pod in pods if pod.injected and endpoint_key(pod.endpoint) not in resources}
        self.histories = {
            name: self.histories.get(name) or _recover(config_maps.get(names.config_map_name(name)))
            for name in (*declared, *orphans)
        }
        compilations = {}
        for name, history in self.histories.items():
            compilation = history.compilation
            if compilation is None or not compilation.is_current(self.validations):
                if name in orphans:
                    compilation = compile_deny_all(name, history.last_good, orphans[name].listener_port)
                else:
                    compilation = compile_endpoint(name, self.validations, history.last_good)
                history.record(compilation)
            compilations[name] = compilation
        return compilations

    def _validate(self, resources: Mapping[Key, Object]) -> None:
        versions = {key: (obj["metadata"]["uid"], obj["metadata"]["generation"]) for key, obj in resources.items()}
        self.validations = {
            key: self.validations[key] if self._validated_versions.get(key) == versions[key] else validate_object(obj)
            for key, obj in resources.items()
        }
        self._validated_versions = versions


def _recover(config_map: Object | None) -> History:
    if config_map and (texts := configmaps.unpack(config_map)):
        revision = config_map["metadata"]["annotations"].get(names.REVISION_ANNOTATION, "")
        return History(last_good=texts, revisions={revision: texts})
    return History()
