"""Writes status and events, apart from everything else: thousands of them must not delay one revocation."""

import asyncio
import logging
from collections import OrderedDict
from typing import NamedTuple

from sluicegate_operator import kinds, names
from sluicegate_operator.clock import timestamp
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.cluster.cache import Cache
from sluicegate_operator.kinds import Kind, Object
from sluicegate_operator.plan import conditions
from sluicegate_operator.plan.conditions import Status

logger = logging.getLogger(__name__)

_WRITERS = 4
_PAUSE_AFTER_FAILURE = 1.0


class _Subject(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str


class Reporter:
    def __init__(self, api: Api, cache: Cache, identity: str) -> None:
        self._api = api
        self._cache = cache
        self._identity = identity
        # The last is written first: whoever has just made an edit is the one who is waiting.
        self._waiting: OrderedDict[_Subject, Status] = OrderedDict()
        self._writing: dict[_Subject, Status] = {}
        self._work = asyncio.Event()

    def report(self, kind: Kind, obj: Object, status: Status) -> None:
        """Have `status` written, in place of whatever still waits for that object."""
        metadata = obj["metadata"]
        subject = _Subject(kind, metadata["namespace"], metadata["name"], metadata["uid"])
        if subject in self._writing:
            self._writing[subject] = status
        elif self._waiting.get(subject) == status:
            if kind is kinds.ENDPOINT:
                self._waiting.move_to_end(subject)
        else:
            self._waiting.pop(subject, None)
            if conditions.merge(conditions.stored_status(obj), status, "") is not None:
                self._waiting[subject] = status
                self._work.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for number in range(_WRITERS):
                group.create_task(self._keep_writing(), name=f"status writer {number}")

    async def _keep_writing(self) -> None:
        while True:
            while not self._waiting:
                self._work.clear()
                await self._work.wait()
            subject, status = self._waiting.popitem()
            self._writing[subject] = status
            try:
                await self._write(subject, status)
                failed = False
            except ApiError as error:
                # After a conflict the cache hears of the newer object, and that brings a new report.
                if failed := not error.is_outdated:
                    logger.warning("Cannot write a status, and will try again: %s", error)
                    await asyncio.sleep(_PAUSE_AFTER_FAILURE)
            latest = self._writing.pop(subject)
            if failed or latest is not status:
                self._waiting[subject] = latest
                self._waiting.move_to_end(subject, last=not failed)

    async def _write(self, subject: _Subject, status: Status) -> None:
        kind, namespace, name, uid = subject
        obj = self._cache.objects(kind, namespace).get(name)
        if obj is None or (obj["metadata"]["uid"], obj["metadata"]["generation"]) != (uid, status.generation):
            return
        before = conditions.stored_status(obj)
        if (after := conditions.merge(before, status, timestamp())) is None:
            return
        written = await self._api.patch(f"{kind.path(namespace, name)}/status", {"status": after}, of=obj)
        self._cache.observe(kind, written)
        for condition in conditions.transitions(before, after):
            await self.post_event(obj, condition["reason"], condition["message"], warning=condition["status"] != "True")

    async def post_event(self, obj: Object, reason: str, message: str, *, warning: bool) -> None:
        namespace, now = obj["metadata"]["namespace"], timestamp()
        level = logging.WARNING if warning else logging.DEBUG
        logger.log(level, "%s %s/%s: %s: %s", obj["kind"], namespace, obj["metadata"]["name"], reason, message)
        event = {
            "metadata": {"generateName": "sluicegate-"},
            "involvedObject": kinds.reference_to(obj) | {"namespace": namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": {"component": names.MANAGER},
            "reportingComponent": names.MANAGER,
            "reportingInstance": self._identity,
        }
        try:
            await self._api.create(kinds.EVENT.path(namespace), event)
        except ApiError as error:
            logger.debug("Cannot post an event: %s", error)
