"""Access records and spans as OTLP's Protobuf messages. Their attributes are the fields of the access log."""

import json
import os
import socket
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, SEVERITY_NUMBER_WARN
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from sluicegate import __version__
from sluicegate.enforcement.access_log import Span
from sluicegate.engine.decisions import Outcome

_SCOPE = InstrumentationScope(name="sluicegate", version=__version__)
_SAMPLED_WITH_REMOTE_PARENT = 0x301


def resource(endpoint: str) -> Resource:
    facts = {
        "service.name": "sluicegate",
        "service.version": __version__,
        "host.name": socket.gethostname(),
        "sluicegate.endpoint": endpoint,
    }
    return Resource(attributes=_attributes(facts))


def logs(source: Resource, lines: bytes) -> bytes:
    """The body of each is the line itself, so the tools can read what a log store gives back."""
    request, now = ExportLogsServiceRequest(), time.time_ns()
    records = request.resource_logs.add(resource=source).scope_logs.add(scope=_SCOPE).log_records
    for line in lines.decode().splitlines():
        fields = json.loads(line)
        milliseconds = round(datetime.fromisoformat(fields.pop("time")).timestamp() * 1000)
        is_plain = fields["outcome"] == Outcome.FORWARDED and "audited" not in fields
        records.add(
            time_unix_nano=milliseconds * 10**6,
            observed_time_unix_nano=now,
            severity_number=SEVERITY_NUMBER_INFO if is_plain else SEVERITY_NUMBER_WARN,
            attributes=_attributes(fields),
        ).body.string_value = line
    return request.SerializeToString()


def traces(source: Resource, spans: Iterable[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    encoded = request.resource_spans.add(resource=source).scope_spans.add(scope=_SCOPE).spans
    for span in spans:
        fields = json.loads(b"{%b,%b}" % span.access)
        has_failed = fields["outcome"] == Outcome.FAILED  # a refusal is the gateway doing its job
        encoded.add(
            trace_id=bytes.fromhex(span.parent[1]),
            parent_span_id=bytes.fromhex(span.parent[2]),
            span_id=os.urandom(8),
            trace_state=_text(span.state),
            flags=_SAMPLED_WITH_REMOTE_PARENT,
            name=f"sluicegate {fields['stage']}",
            kind=trace_pb2.Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=span.began,
            end_time_unix_nano=span.ended,
            attributes=_attributes(fields),
            status=trace_pb2.Status(code=trace_pb2.Status.STATUS_CODE_ERROR) if has_failed else None,
        )
    return request.SerializeToString()


def _attributes(fields: Mapping[str, Any]) -> list[KeyValue]:
    attributes = []
    for name, value in fields.items():
        attributes.append(attribute := KeyValue(key=name))
        if isinstance(value, bool):
            attribute.value.bool_value = value
        elif isinstance(value, int):
            attribute.value.int_value = value
        elif isinstance(value, list):
            for text in value:
                attribute.value.array_value.values.add(string_value=_text(text))
        else:
            attribute.value.string_value = _text(value) if isinstance(value, str) else json.dumps(value)
    return attributes


def _text(text: str) -> str:
    """Protobuf takes no half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()
