"""Stands between the operator and a test's API server, to throttle requests, mute or fail watches and count writes."""

import http.client
import json
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.processes import LOOPBACK


class Relay(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, plane):
        super().__init__((LOOPBACK, 0), _Handler)
        self.plane, self.url = plane, f"http://{LOOPBACK}:{self.server_port}"
        self.throttles = lambda method, path: False
        self.muted = False
        self.watch_faults = []  # for the next watches of policies: 401 as a status, others as an ERROR event
        self.throttled, self.writes = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(OSError, http.client.HTTPException):
            if self.server.throttles(self.command, self.path):
                self.server.throttled.append(self.path)
                self.answer(429, {"Retry-After": "1"})
            elif self.server.watch_faults and "watch=true" in self.path and "/messagingpolicies" in self.path:
                self.fail(self.server.watch_faults.pop(0))
            else:
                self.forward(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def fail(self, code):
        status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
        self.answer(401 if code == 401 else 200, {"Content-Type": "application/json"})
        self.wfile.write(json.dumps(status if code == 401 else {"type": "ERROR", "object": status}).encode() + b"\n")

    def forward(self, body):
        if self.command != "GET":
            self.server.writes.append(self.path)
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
        with closing(self.server.plane.connection(timeout=60)) as upstream:
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            self.answer(response.status, {"Content-Type": "application/json"})
            while chunk := response.read1():
                if not (self.server.muted and "watch=true" in self.path):
                    self.wfile.write(chunk)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        """Says nothing."""
