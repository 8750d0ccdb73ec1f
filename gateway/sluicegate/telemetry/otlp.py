"""Sending access records and spans to a collector by OTLP/HTTP. Traffic never waits for it."""

import asyncio
import contextlib
import gzip
import logging
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import aiohttp

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError
from sluicegate.enforcement.access_log import Batch, Span
from sluicegate.enforcement.records import Records
from sluicegate.resources.observability import Otlp
from sluicegate.tasks import Tasks
from sluicegate.telemetry import otlp_encoding

_MOST_WAITING_BYTES = 16 * 2**20  # past it the oldest give way
_SPANS_A_REQUEST = 512
_SPAN_SECONDS = 1.0  # for which spans gather
_REQUEST_SECONDS = 10.0
_LAST_SECONDS = 3.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_RETRYABLE = (429, 502, 503, 504)  # by the OTLP specification, no other status is
_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}

log = logging.getLogger("sluicegate")


@dataclass(frozen=True, slots=True)
class _Request:
    signal: str
    encode: Callable[[], bytes]
    count: int
    size: int


class Exporter:
    def __init__(self, keyring: Keyring, records: Records, endpoint: str) -> None:
        self._keyring, self._records, self._resource = keyring, records, otlp_encoding.resource(endpoint)
        self._collector: Otlp | None = None
        self._spans: list[Span] = []
        self._waiting: deque[_Request] = deque()
        self._waiting_bytes = 0
        self._has_work, self._is_closing = asyncio.Event(), asyncio.Event()
        self._is_done = asyncio.Event()
        self._trouble = ""
        self._tasks = Tasks()
        self._tasks.start("telemetry", self._run())

    def follow(self, collector: Otlp | None) -> None:
        self._collector = collector

    def add_records(self, batch: Batch) -> None:
        self._queue("logs", partial(otlp_encoding.logs, self._resource, batch.lines), batch.count, len(batch.lines))

    def add_span(self, span: Span) -> None:
        if not self._spans:
            asyncio.get_running_loop().call_later(_SPAN_SECONDS, self._queue_spans)
        self._spans.append(span)
        if len(self._spans) == _SPANS_A_REQUEST:
            self._queue_spans()

    async def close(self) -> None:
        self._queue_spans()
        self._is_closing.set()
        self._has_work.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_done.wait(), _LAST_SECONDS)
        await self._tasks.stop()

    def _queue_spans(self) -> None:
        if spans := self._spans:
            self._spans = []
            size = sum(len(span.state) + len(span.parent.string) + sum(map(len, span.access)) for span in spans)
            self._queue("traces", partial(otlp_encoding.traces, self._resource, spans), len(spans), size)

    def _queue(self, signal: str, encode: Callable[[], bytes], count: int, size: int) -> None:
        if self._collector:
            self._waiting.append(_Request(signal, encode, count, size))
            self._waiting_bytes += size
            while self._waiting_bytes > _MOST_WAITING_BYTES:
                self._lose(self._next())
            self._has_work.set()

    def _next(self) -> _Request:
        self._waiting_bytes -= self._waiting[0].size
        return self._waiting.popleft()

    def _lose(self, request: _Request) -> None:
        self._records.lost[f"otlp_{request.signal}"] += request.count

    async def _run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_SECONDS)) as session:
            while self._waiting or not self._is_closing.is_set():
                if not self._waiting:
                    self._has_work.clear()
                    await self._has_work.wait()
                elif not await self._deliver(session, request := self._next()):
                    self._lose(request)
        self._is_done.set()

    async def _deliver(self, session: aiohttp.ClientSession, request: _Request) -> bool:
        body, pause = await asyncio.to_thread(lambda: gzip.compress(request.encode(), 1)), _FIRST_PAUSE
        while collector := self._collector:
            try:
                status, retry_after = await self._post(session, collector, request.signal, body)
            except (aiohttp.ClientError, TimeoutError, SecretError) as error:
                # What the HTTP client says of a bad answer may quote the request's headers.
                is_safe = isinstance(error, SecretError | aiohttp.ClientConnectorError)
                self._report(str(error) if is_safe else type(error).__name__)
            else:
                self._report("" if status < 300 else f"the collector answered {status} for {request.signal}")
                if status not in _RETRYABLE:
                    return status < 300
                pause = max(pause, min(retry_after, _LONGEST_PAUSE))
            if self._is_closing.is_set():
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_closing.wait(), pause * random.uniform(1, 1.2))
            pause = min(2 * pause, _LONGEST_PAUSE)
        return False

    async def _post(self, session: aiohttp.ClientSession, collector: Otlp, signal: str, body: bytes) -> tuple[int, int]:
        """The status, and the seconds that the collector asks to be left alone for."""
        url, secret = f"{collector.url.rstrip('/')}/v1/{signal}", collector.headers_secret_name
        context = self._keyring.for_dialling(collector.ca_secret_name).value if collector.is_secure else None
        headers = (self._keyring.headers(secret).value if secret else {}) | _HEADERS
        async with session.post(url, data=body, headers=headers, ssl=context or True, allow_redirects=False) as answer:
            wanted = answer.headers.get("Retry-After", "")
            return answer.status, int(wanted[:6]) if wanted.isdecimal() else 0

    def _report(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            log.warning("collector unavailable", extra={"fields": {"error": trouble}})
        elif self._trouble and not trouble:
            log.info("collector available")
        self._trouble = trouble
