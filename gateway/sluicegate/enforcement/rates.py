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
        # A hash, so that a long client ID costs no memory here.
        key = hash((policy, client.user, client.common_name or client.alt_names, client.id or client.address))
        now, burst, rate = self._clock(), limit.burst or limit.messages, limit.messages / limit.per
        tokens, counted = self._buckets.get(key, (burst, now))
        tokens = min(burst, tokens + (now - counted) * rate)
        self._buckets.put(key, (tokens - 1 if tokens >= 1 else tokens, now))
        return 0.0 if tokens >= 1 else (1 - tokens) / rate
