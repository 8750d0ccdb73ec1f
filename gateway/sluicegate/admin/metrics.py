"""Every metric's name, labels and help. The data path counts in plain integers, which are read only at a scrape."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from sluicegate import __version__
from sluicegate.admin.status import Status
from sluicegate.admin.workers import Counts
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import Outcome
from sluicegate.resources.vocabulary import Action, Protocol, Stage

_Series = Mapping[tuple[str, ...], float]

# Counters are summed over all processes. The first one knows every gauge but these, which are merged so.
_GAUGES_OF_ALL: dict[str, Callable[[list[float]], float]] = {
    "process_virtual_memory_bytes": sum,
    "process_resident_memory_bytes": sum,
    "process_open_fds": max,  # as their limit is each process's own
    "sluicegate_access_log_stalled": max,
    "sluicegate_state_store_up": min,
}
_PROCESS = ProcessCollector(registry=None)


async def exposition(status: Status) -> bytes:
    counts, gauges = await asyncio.gather(status.workers.total(_counts), status.workers.ask(_gauges))
    return generate_latest(_Merged(_GatewayCollector(status), counts, gauges))


async def _counts(status: Status) -> Counts:
    counters = (family for family in _GatewayCollector(status).collect() if family.type == "counter")
    return {_key(sample): sample.value for family in counters for sample in family.samples if sample.value}


async def _gauges(status: Status) -> dict[str, float]:
    families = _GatewayCollector(status).of_process()
    return {family.name: family.samples[0].value for family in families if family.name in _GAUGES_OF_ALL}


def _key(sample: Sample) -> tuple[str, ...]:
    return sample.name, *map(str, sample.labels.values())


class _Merged(Collector):
    def __init__(self, own: Collector, counts: Counts, gauges: list[dict[str, float]]) -> None:
        self._own, self._counts, self._gauges = own, counts, gauges

    def collect(self) -> Iterator[Metric]:
        for family in self._own.collect():
            if family.type == "counter" and self._counts:
                family.samples = [s._replace(value=s.value + self._counts.get(_key(s), 0)) for s in family.samples]
            elif merge := _GAUGES_OF_ALL.get(family.name):
                theirs = [each[family.name] for each in self._gauges if family.name in each]
                family.samples = [s._replace(value=merge([s.value, *theirs])) for s in family.samples]
            yield family


def _counter(name: str, help_text: str, labels: Iterable[str], series: _Series) -> Metric:
    family = CounterMetricFamily(f"sluicegate_{name}", help_text, labels=list(labels))
    for values, count in series.items():
        family.add_metric(values, count)
    return family


def _gauge(name: str, help_text: str, value: float, **labels: str) -> Metric:
    family = GaugeMetricFamily(f"sluicegate_{name}", help_text, labels=list(labels))
    family.add_metric(list(labels.values()), value)
    return family


class _GatewayCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        self._status.enforcer.records.settle()
        yield from self.of_process()
        yield from self._traffic()
        yield from self._rules()
        yield from self._configuration()

    def of_process(self) -> Iterator[Metric]:
        status, is_stalled = self._status, self._status.enforcer.records.is_stalled
        yield from _PROCESS.collect()
        yield _gauge("access_log_stalled", "1 while traffic waits for the access log's output.", is_stalled)
        yield _gauge("state_store_up", "0 while the state store cannot be used.", status.store.trouble is None)
        yield _gauge("workers", "Processes that take clients.", status.workers.serving)
        yield _counter("worker_restarts", "Workers that ended and were replaced.", (), {(): status.workers.replaced})

    def _traffic(self) -> Iterator[Metric]:
        records = self._status.enforcer.records
        yield _counter(
            "messages",
            "Messages received, by the stage at which they were judged and what became of them.",
            ("stage", "outcome"),
            {(s.lower(), outcome): getattr(records.counters(s), outcome) for s in Stage for outcome in Outcome},
        )
        yield _counter(
            "connections",
            "Logins, by whether the client was let in.",
            ("protocol", "decision"),
            {
                (p, word): records.connections[p, word == "accepted"]
                for p in Protocol
                for word in ("accepted", "refused")
            },
        )
        yield _gauge("active_connections", "Clients that are connected or logging in.", self._status.connections.total)
        limit = self._status.enforcer.revision.spec.limits.max_connections
        yield _gauge("max_connections", "The endpoint's limits.maxConnections.", limit)
        yield _counter(
            "protocol_errors",
            "Connections closed for a malformed packet or a broken limit.",
            ("protocol",),
            {(protocol,): records.protocol_errors[protocol] for protocol in Protocol},
        )
        for name, help_text, counts in (
            ("refusals", "Refusals of any kind, by the action refused.", records.refusals),
            ("audited", "Refusals that Audit mode waived, by action.", records.audited),
        ):
            yield _counter(name, help_text, ("action",), {(a,): counts[a] for a in (CONNECT, *Action)})
        yield _counter("dead_letters", "Dead letters that the broker accepted.", (), {(): records.dead_letters})
        yield _counter(
            "dead_letters_discarded",
            "Dead letters that the store gave up for newer ones, or could not take.",
            ("cause",),
            {("evicted",): self._status.letters.evicted, ("unwritten",): self._status.letters.unkept},
        )
        yield _counter(
            "suppressed_log_lines", "Refusals that the log's rate limit left out.", (), {(): records.suppressed_lines}
        )
        yield _counter(
            "records_lost",
            "Events that an output never got, as it had stalled or was down.",
            ("output",),
            {(output,): records.lost[output] for output in ("access_log", "otlp_logs", "otlp_traces")},
        )

    def _rules(self) -> Iterator[Metric]:
        revision = self._status.enforcer.revision
        stats = {name: step.stats for name, step in revision.filters.items()}
        yield _counter(
            "policy_grants",
            "Messages and subscriptions that each messaging policy granted.",
            ("policy",),
            {(name,): hits.count for name, hits in revision.hits.items()},
        )
        yield _counter(
            "filter_decisions",
            "Messages that each filter judged, by its decision.",
            ("filter", "decision"),
            {(name, d): getattr(of, d) for name, of in stats.items() for d in ("passed", "rejected", "failed")},
        )
        yield _counter(
            "filter_duration_seconds",
            "Time spent in each filter.",
            ("filter",),
            {(name,): of.seconds for name, of in stats.items()},
        )

    def _configuration(self) -> Iterator[Metric]:
        status, revision = self._status, self._status.enforcer.revision
        yield _counter(
            "config_reloads",
            "Changes to the manifests, by whether they loaded.",
            ("outcome",),
            {("success",): status.reloads, ("failure",): status.failed_reloads},
        )
        yield _gauge("config_last_reload_successful", "0 while /status reports an error.", status.error is None)
        yield _gauge(
            "config_last_reload_success_timestamp_seconds", "When the manifests last loaded.", status.loaded_at
        )
        yield _gauge(
            "config_missing_references", "Listed policies and filters that do not exist.", len(revision.bundle.missing)
        )
        yield _gauge(
            "config_info",
            "The configuration in force.",
            1,
            endpoint=revision.name,
            revision=status.revision,
            mode=revision.spec.mode,
        )
        yield _gauge("build_info", "The version of the gateway.", 1, version=__version__)
