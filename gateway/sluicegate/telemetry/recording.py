"""Taking the access records to their outputs, and doing what `onFull` says while the log's output stalls."""

import asyncio
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sluicegate.credentials.keyring import Keyring
from sluicegate.enforcement.access_log import AccessLog, Batch, members, timestamp
from sluicegate.enforcement.records import Records
from sluicegate.engine.revision import Revision
from sluicegate.net.connections import Connections
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.resources.observability import AccessLogSpec
from sluicegate.telemetry.access_output import AccessOutput

if TYPE_CHECKING:
    from sluicegate.telemetry.otlp import Exporter

FULL_BYTES = 4 * 2**20  # of records that wait for the output
_MOST_BYTES = 256 * 2**20  # while traffic is stopped, refused logins still make records
_STALL_SECONDS = 3.0  # without a byte written, after which traffic stops however little waits
_LAST_SECONDS = 10.0  # without a byte written, after which a gateway that is stopping gives up
_TICK_SECONDS = 0.05

log = logging.getLogger("sluicegate")


class Output(Protocol):
    """It keeps all that it is given until that is written."""

    @property
    def waiting_bytes(self) -> int: ...

    @property
    def waiting_count(self) -> int: ...

    @property
    def seconds_stuck(self) -> float: ...

    def write(self, batch: Batch) -> None: ...


def open_output(path: Path | None) -> AccessOutput:
    """Raises InvalidInput."""
    try:
        return AccessOutput(path)
    except OSError as error:
        problem = f"cannot write the access log to {path}: {error.strerror}"
        raise InvalidInput([Fault(problem, "choose another file with --access-log")]) from None


class Recording:
    def __init__(self, records: Records, connections: Connections, keyring: Keyring, output: Output) -> None:
        self._records, self._connections, self._keyring, self._output = records, connections, keyring, output
        self._log = AccessLog(self._write)
        self._exporter: Exporter | None = None
        self._spec: AccessLogSpec | None = None
        self._source = b""  # the endpoint and revision, for a record of the log's own
        self._unreported = 0  # dropped since the last record that says so
        self._is_on = asyncio.Event()

    def follow(self, revision: Revision) -> None:
        """Call it just before the revision is put in force."""
        self._log.flush()
        self._spec, telemetry = revision.spec.access_log, revision.spec.telemetry
        self._source = members({"endpoint": revision.name, "revision": revision.id})
        if telemetry and self._exporter is None:
            from sluicegate.telemetry.otlp import Exporter  # loads Protobuf, which most endpoints never need

            self._exporter = Exporter(self._keyring, self._records, revision.name)
        if self._exporter:
            self._exporter.follow(telemetry.otlp if telemetry else None)
        self._log.export_span = self._exporter.add_span if self._exporter and telemetry else None
        self._records.access = self._log if self._spec or telemetry else None
        if self._records.access:
            self._is_on.set()

    async def run(self) -> None:
        await self._is_on.wait()
        flushed_at = time.monotonic()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if time.monotonic() + _TICK_SECONDS >= flushed_at + (self._spec or AccessLogSpec()).interval:
                flushed_at = time.monotonic()
                self._log.flush()
            if self._output.waiting_bytes < FULL_BYTES:
                self._report_loss()
            await self._hold_traffic()

    async def close(self) -> None:
        """Write out all that is left."""
        self._log.flush()
        self._report_loss()
        exporting = asyncio.ensure_future(self._exporter.close()) if self._exporter else None
        patience_ends = time.monotonic() + _LAST_SECONDS
        while self._output.waiting_bytes:
            if self._output.seconds_stuck > _LAST_SECONDS and time.monotonic() > patience_ends:
                log.error("access log incomplete", extra={"fields": {"lost": self._output.waiting_count}})
                break
            await asyncio.sleep(_TICK_SECONDS)
        if exporting:
            await exporting

    def _write(self, batch: Batch) -> None:
        if self._exporter:
            self._exporter.add_records(batch)
        if self._spec is None:
            return
        if self._output.waiting_bytes < (FULL_BYTES if self._spec.on_full == "Drop" else _MOST_BYTES):
            self._output.write(batch)
        else:
            self._unreported += batch.count
            self._records.lost["access_log"] += batch.count

    def _report_loss(self) -> None:
        if lost := self._unreported:
            self._unreported = 0
            self._output.write(
                Batch(b'{"time":"%b",%b,"lost":%d}\n' % (timestamp(time.time()), self._source, lost), lost)
            )

    async def _hold_traffic(self) -> None:
        output, records = self._output, self._records
        is_full = output.waiting_bytes >= FULL_BYTES or output.seconds_stuck > _STALL_SECONDS
        must_wait = is_full and self._spec is not None and self._spec.on_full == "Wait"
        if must_wait != records.is_stalled:
            records.is_stalled = must_wait
            log.error("access log stalled") if must_wait else log.info("access log recovered")
            await self._connections.for_each(lambda session: session.revise())
