"""Every metric of the operator."""

from prometheus_client import Counter, Gauge, Histogram

from sluicegate import __version__


def _by_outcome(name: str, help_text: str, *outcomes: str) -> Counter:
    counter = Counter(name, help_text, ["outcome"])
    for outcome in outcomes:
        counter.labels(outcome)
    return counter


RECONCILES = _by_outcome("sluicegate_reconciles_total", "Passes over one namespace.", "success", "error")
RECONCILE_DURATION = Histogram("sluicegate_reconcile_duration_seconds", "How long a pass over one namespace takes.")
INJECTIONS = _by_outcome(
    "sluicegate_injections_total",
    "Labelled pods seen at admission: injected, deferred, or else why they were refused.",
    *("injected", "deferred", "endpoint_not_found", "endpoint_invalid", "port_clash", "name_clash"),
    *("volume_not_found", "bad_annotation"),
)
VALIDATIONS = _by_outcome("sluicegate_validations_total", "Reviews of resources at admission.", "allowed", "refused")
API_REQUESTS = Counter(
    "sluicegate_api_requests_total",
    "Requests to the API server other than watches, by HTTP status, or 0 for no answer.",
    ["method", "code"],
)
LEADER = Gauge("sluicegate_leader", "1 on the replica that reconciles.")
LAST_RESYNC = Gauge("sluicegate_last_resync_timestamp_seconds", "When every watched kind was last listed in full.")
CERTIFICATE_EXPIRY = Gauge(
    "sluicegate_webhook_certificate_expiry_timestamp_seconds", "When the certificate that the webhooks show expires."
)
Gauge("sluicegate_operator_build_info", "The operator's version.", ["version"]).labels(__version__).set(1)
