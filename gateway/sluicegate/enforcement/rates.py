"""Token buckets for `rateLimit`. They outlive connections, so reconnecting earns no fresh burst."""

from collections.abc import Callable

from sluicegate.cache import Cache
from sluicegate.identity import Client
from sluicegate.resources.policies import RateLimit

MOST_BUCKETS = 200_000  # past it, the one unused for longest is forgotten


class Rates:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._buckets: Cache[int, tuple[float, float]] = Cache(MOST_BUCKETS)  # tokens, and when they were counted

    def take(self, policy: str, limit: RateLimit, client: Client) -> float:
        """Take a token and return 0, or else the seconds until there is one."""
        # A hash, so that a long client ID costs no memory here. An IPv6 address would hash differently in each worker.
        key = hash((policy, client.user, client.common_name or client.alt_names, client.id or int(client.address or 0)))
        now, burst, rate = self._clock(), limit.burst or limit.messages, limit.messages / limit.per
        tokens, counted = self._read(key) or (burst, now)
        tokens = min(burst, tokens + (now - counted) * rate)
        self._write(key, tokens - 1 if tokens >= 1 else tokens, now)
        return 0.0 if tokens >= 1 else (1 - tokens) / rate

    def _read(self, key: int) -> tuple[float, float] | None:
        return self._buckets.get(key)

    def _write(self, key: int, tokens: float, counted: float) -> None:
        self._buckets.put(key, (tokens, counted))
