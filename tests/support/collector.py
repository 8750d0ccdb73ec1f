"""An OTLP/HTTP receiver that reads what it gets with OpenTelemetry's published Protobuf definitions."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.processes import LOOPBACK


def attributes(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__((LOOPBACK, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.server_port}"
        self.logs, self.spans, self.headers = [], [], []
        self.status = 200
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        status = server.status
        server.headers.append(self.headers)
        if status == 200 and self.path == "/v1/logs":
            server.logs += ExportLogsServiceRequest.FromString(body).resource_logs[0].scope_logs[0].log_records
        elif status == 200 and self.path == "/v1/traces":
            server.spans += ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
