"""What an endpoint records of its traffic, and where it sends that."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Duration, Model, Name, Text


class AccessLogSpec(Model):
    """A complete record of logins, requests and messages, allowed or not."""

    interval: Duration = 10.0
    """For how long at most repeats are folded into one record. From 100ms to 1h."""
    on_full: Literal["Wait", "Drop"] = "Wait"
    """What happens while the output stalls. Wait stops traffic; Drop loses records, and later says how many."""

    @model_validator(mode="after")
    def _interval_is_in_range(self) -> Self:
        if not 0.1 <= self.interval <= 3600:
            raise FieldError("interval", "is out of range; give from 100ms to 1h")
        return self


def _check_collector_url(text: str) -> str:
    try:
        url = urlsplit(text)
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_url = False
    if not is_url or not text.isprintable() or set(text) & set(" ?#"):
        raise ValueError("is not the URL of an OTLP/HTTP receiver; write one such as http://collector:4318")
    if url.username is not None:
        raise ValueError("holds credentials; put them in the Secret that headersSecretName names")
    if url.path.rstrip("/").endswith(("/v1/logs", "/v1/traces")):
        raise ValueError("names one signal; leave out /v1/logs or /v1/traces, which the gateway adds")
    return text


class Otlp(Model):
    """A receiver of OTLP over HTTP."""

    url: Annotated[Text, AfterValidator(_check_collector_url)]
    """Its base URL, to which `/v1/logs` and `/v1/traces` are added. Redirects are not followed."""
    ca_secret_name: Name | None = None
    """The Secret whose `ca.crt` signs its certificate. Defaults to the system's authorities."""
    headers_secret_name: Name | None = None
    """A Secret whose every key is sent as a request header, such as `Authorization`."""

    @property
    def is_secure(self) -> bool:
        return urlsplit(self.url).scheme == "https"

    @model_validator(mode="after")
    def _authority_is_used(self) -> Self:
        if self.ca_secret_name and not self.is_secure:
            raise FieldError("caSecretName", "would not be used; it belongs with an https url")
        return self


class Telemetry(Model):
    """Export to OpenTelemetry."""

    otlp: Otlp
    """Gets the access records as logs, and a span for each message whose `traceparent` property is sampled."""
