"""Watching the manifests, and turning each settled change into a revision."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from sluicegate.guard.compiler import compile_revision
from sluicegate.guard.revision import Revision
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.loading import Source, fingerprint, load_sources, read_sources

POLL_SECONDS = 0.1

_Result = TypeVar("_Result")


class Configuration:
    """Polls rather than subscribes: that also sees swapped links, replaced directories and network file systems."""

    def __init__(self, paths: Sequence[str], endpoint: str | None) -> None:
        self._paths, self._endpoint = paths, endpoint
        self._loaded = self._seen = fingerprint(paths)

    def first(self) -> Revision:
        """Raises InvalidInput."""
        return compile_revision(load_sources(read_sources(self._paths)), self._endpoint)

    async def changed(self, current: Revision) -> Revision | None:
        """Wait one poll. The revision, if the files have changed and then held still. Raises InvalidInput."""
        await asyncio.sleep(POLL_SECONDS)
        return await asyncio.to_thread(self._next, current, asyncio.get_running_loop())

    def _next(self, current: Revision, loop: asyncio.AbstractEventLoop) -> Revision | None:
        """On a thread of its own, so that traffic flows meanwhile."""

        def on_loop(work: Callable[[], _Result]) -> _Result:
            async def run() -> _Result:
                return work()

            return asyncio.run_coroutine_threadsafe(run(), loop).result()

        sources = self._settled_sources()
        if sources is None:
            return None
        manifests = load_sources(sources)
        # Whatever other endpoints appear beside it, this one stays the one that is served.
        several = self._endpoint is None and len(list(manifests.all(EndpointSpec))) > 1
        return compile_revision(manifests, current.name if several else self._endpoint, current, on_loop)

    def _settled_sources(self) -> Sequence[Source] | None:
        # Half of a file can be valid and grant more than the whole, so nothing is read while it is being written.
        earlier, self._seen = self._seen, fingerprint(self._paths)
        if self._seen != earlier or self._seen == self._loaded:
            return None
        sources = read_sources(self._paths)
        if fingerprint(self._paths) != self._seen:
            return None
        self._loaded = self._seen
        return sources
