"""Turning each finished change to the manifests into a revision."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from sluicegate.engine.compiler import compile_revision
from sluicegate.engine.revision import Revision
from sluicegate.filters.chain import FilterCaller
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import InvalidInput
from sluicegate.resources.loading import load_sources
from sluicegate.resources.sources import Source
from sluicegate.server.watching import POLL_SECONDS, Watcher

_RETRY_SECONDS = 1.0

_Result = TypeVar("_Result")


def caller_on(loop: asyncio.AbstractEventLoop) -> FilterCaller:
    """For a thread that compiles: filter types are only ever called on the event loop's."""

    def on_loop(work: Callable[[], _Result]) -> _Result:
        async def run() -> _Result:
            return work()

        return asyncio.run_coroutine_threadsafe(run(), loop).result()

    return on_loop


class Configuration:
    def __init__(self, paths: Sequence[str], endpoint: str | None) -> None:
        self._watcher, self._endpoint = Watcher(paths), endpoint
        self._failure: tuple[str, float] | None = None  # one that may pass by itself, and when to try again

    def first(self) -> Revision:
        """Raises InvalidInput."""
        return compile_revision(load_sources(self._watcher.first()), self._endpoint)

    async def changed(self, current: Revision) -> Revision | None:
        """Wait one poll. The revision, if the files have changed and then held still. Raises InvalidInput."""
        await asyncio.sleep(POLL_SECONDS)
        return await asyncio.to_thread(self._next, current, asyncio.get_running_loop())

    def _next(self, current: Revision, loop: asyncio.AbstractEventLoop) -> Revision | None:
        """On a thread of its own, so that traffic flows meanwhile."""
        sources = self._watcher.poll()
        if is_retry := sources is None and self._failure is not None and time.monotonic() > self._failure[1]:
            sources = self._watcher.again()
        if sources is None:
            return None
        failure, self._failure = self._failure, None
        try:
            return self._compile(sources, current, loop)
        except Exception as error:
            # A file or a filter's code may have been out of reach, as for want of descriptors. No edit will follow.
            if not isinstance(error, InvalidInput) or any(source.fault for source in sources):
                self._failure = str(error), time.monotonic() + _RETRY_SECONDS
                if failure and failure[0] == str(error) and is_retry:
                    return None  # reported already
            raise

    def _compile(self, sources: Sequence[Source], current: Revision, loop: asyncio.AbstractEventLoop) -> Revision:
        manifests = load_sources(sources)
        # Whatever other endpoints appear beside it, this one stays the one that is served.
        several = self._endpoint is None and len(list(manifests.all(EndpointSpec))) > 1
        return compile_revision(manifests, current.name if several else self._endpoint, current, caller_on(loop))
