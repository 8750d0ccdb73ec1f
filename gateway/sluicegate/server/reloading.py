"""Watching the manifests, and turning each settled change into a revision."""

import asyncio
from collections.abc import Sequence

from sluicegate.guard.compiler import compile_revision
from sluicegate.guard.revision import Revision
from sluicegate.resources.loading import Source, fingerprint, load_sources, read_sources

POLL_SECONDS = 0.1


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
        sources = await asyncio.to_thread(self._settled_sources)
        if sources is None:
            return None
        manifests = await asyncio.to_thread(load_sources, sources)
        # Back on the loop's thread, as filter types are promised. Whatever else appears, it stays the same endpoint.
        several = self._endpoint is None and len(list(manifests.all(type(current.spec)))) > 1
        return compile_revision(manifests, current.name if several else self._endpoint, current)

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
