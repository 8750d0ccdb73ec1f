"""The store that replicas share: a Redis or Valkey server. This module is imported only when one is named.

Under `sluicegate:ENDPOINT:` it keeps `format`, the hashes `rows` and `labels`, and a sorted set for each label.
No key has a time to live, so that a server short of memory under a `volatile-*` policy evicts none of them.
"""

import contextlib
import os
import ssl
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sluicegate.state.backend import FORMAT, WAIT_SECONDS, StoreError, Swap, require_format

# The arguments are the prefix of the sorted sets, then for each swap: key, expected value, value, labels.
_SWAP = """
local rows, labels, sets, made = KEYS[1], KEYS[2], ARGV[1], {}
for at = 2, #ARGV, 4 do
  local key, value = ARGV[at], ARGV[at + 2]
  local holds = (redis.call('HGET', rows, key) or '') == ARGV[at + 1]
  if holds then
    local readable, old = pcall(cjson.decode, redis.call('HGET', labels, key) or '{}')
    if value == '' then
      redis.call('HDEL', rows, key)
      redis.call('HDEL', labels, key)
    else
      redis.call('HSET', rows, key, value)
      redis.call('HSET', labels, key, ARGV[at + 3])
    end
    for label in pairs(readable and type(old) == 'table' and old or {}) do redis.call('ZREM', sets .. label, key) end
    for label, time in pairs(cjson.decode(ARGV[at + 3])) do redis.call('ZADD', sets .. label, time, key) end
  end
  made[#made + 1] = holds and 1 or 0
end
return made
"""


class RedisBackend:
    def __init__(self, url: str, endpoint: str) -> None:
        self._prefix = f"sluicegate:{endpoint}:"
        # Python 3.13 made strict checking the default, which refuses the CAs that `openssl req -x509` makes.
        tls: dict[str, Any] = (
            {"ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT]} if url.startswith("rediss:") else {}
        )
        with _translated():
            self._server: Any = redis.Redis.from_url(
                url,
                socket_timeout=WAIT_SECONDS,
                socket_connect_timeout=WAIT_SECONDS,
                retry=Retry(NoBackoff(), 0),  # a client is waiting to be told
                **tls,
            )
            self._swap = self._server.register_script(_SWAP)

    def check(self) -> float:
        with _translated():
            key = self._prefix + "format"
            version = self._server.get(key)
            if version is None:
                self._server.set(key, FORMAT, nx=True)
                version = self._server.get(key) or b""
            require_format(version.decode(errors="replace"))
            seconds, microseconds = self._server.time()
        return float(seconds + microseconds / 1e6)

    def read(self, keys: Sequence[str]) -> list[bytes | None]:
        with _translated():
            return list(self._server.hmget(self._prefix + "rows", keys))

    def swap(self, swaps: Sequence[Swap], promised: bool) -> list[bool]:
        arguments: list[str | bytes] = [self._prefix + "label:"]
        for swap in swaps:
            # Times go as text, as Lua would round them.
            labels = {label: repr(time) for label, time in swap.row.labels.items()} if swap.row else {}
            arguments += (swap.key, swap.expected or b"", swap.row.value if swap.row else b"", orjson.dumps(labels))
        with _translated():
            return [bool(made) for made in self._swap([self._prefix + "rows", self._prefix + "labels"], arguments)]

    def find(self, label: str, earliest: float, latest: float, most: int) -> list[tuple[str, float]]:
        with _translated():
            found = self._server.zrangebyscore(f"{self._prefix}label:{label}", earliest, latest, 0, most, True)
        return [(key.decode(errors="replace"), time) for key, time in found]

    def close(self) -> None:
        with contextlib.suppress(redis.RedisError, OSError):
            self._server.close()


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    """The library's own words may quote the URL, and a server's the command that logged in, so few are passed on."""
    try:
        yield
    except redis.AuthenticationError:
        raise StoreError("the server refused the login") from None
    except redis.TimeoutError:
        raise StoreError(f"the server did not answer within {WAIT_SECONDS:.0f} s") from None
    except redis.BusyLoadingError:
        raise StoreError("the server is loading its data") from None
    except (redis.ConnectionError, OSError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        raise StoreError("the server cannot be reached" + _detail(cause)) from None
    except redis.RedisError as error:
        said = str(error).partition(", with args")[0] if isinstance(error, redis.ResponseError) else "not Redis"
        raise StoreError(f"the server's answer is an error: {said[:200]}") from None
    except (ValueError, TypeError):
        raise StoreError("its URL is malformed or has an unknown option; percent-encode the password") from None


def _detail(cause: BaseException | None) -> str:
    if isinstance(cause, ConnectionError) and cause.errno:
        return f" ({os.strerror(cause.errno)})"
    return f" ({getattr(cause, 'reason', None) or cause.strerror})" if isinstance(cause, OSError) else ""
