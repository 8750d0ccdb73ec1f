"""Plain requests to the API server. kopf watches and logs in, but has no public client."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus

import aiohttp
import orjson

from sluicegate import __version__
from sluicegate_operator import metrics, names
from sluicegate_operator.cluster.kopf_client import log_in
from sluicegate_operator.kinds import Kind, Object

_ATTEMPTS = 4
_LONGEST_RETRY_AFTER = 10
_PAGE = 500
_LARGEST_ANSWER = 8 * 2**20  # above any one object


class ApiError(Exception):
    """The API server refused a request, or, with status 0, did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_outdated(self) -> bool:
        """The request rested on a view of the object that is no longer true."""
        return self.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


class _TooLarge(ApiError):
    pass


class Api:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._log_in()

    def _log_in(self) -> None:
        login = log_in()
        self._server = login.server.rstrip("/")
        self._tls: ssl.SSLContext = login.as_ssl_context()
        self._headers = login.as_http_headers() | {"User-Agent": f"{names.MANAGER}/{__version__}"}

    async def get(self, path: str) -> Object | None:
        try:
            return await self._request("GET", path)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def pages(self, kind: Kind, namespace: str | None) -> AsyncIterator[Object]:
        """One consistent list, a page at a time. Pages get shorter where the objects are large."""
        query, limit = {"labelSelector": kind.selector, "continue": ""}, _PAGE
        while True:
            try:
                page = await self._request("GET", kind.path(namespace), query=query | {"limit": str(limit)})
            except _TooLarge:
                if limit == 1:
                    raise
                limit = max(limit // 8, 1)
                continue
            limit = min(limit + limit // 8 + 1, _PAGE)
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def create(self, path: str, obj: Object) -> Object:
        return await self._request("POST", path, obj)

    async def replace(self, path: str, obj: Object) -> Object:
        return await self._request("PUT", path, obj)

    async def patch(self, path: str, changes: Object, *, of: Object | None = None) -> Object:
        """A JSON merge patch. With `of`, it fails if the object is no longer that version."""
        if of is not None:
            changes = changes | {"metadata": {"resourceVersion": of["metadata"]["resourceVersion"]}}
        return await self._request("PATCH", path, changes)

    async def delete(self, path: str, uid: str) -> None:
        await self._request("DELETE", path, {"preconditions": {"uid": uid}})

    async def _request(
        self, method: str, path: str, body: Object | None = None, query: Mapping[str, str] | None = None
    ) -> Object:
        for attempts_left in reversed(range(_ATTEMPTS)):
            status, retry_after, content = await self._send(method, path, body, query)
            if status < HTTPStatus.MULTIPLE_CHOICES:
                answer: Object = orjson.loads(content)
                return answer
            if status == HTTPStatus.TOO_MANY_REQUESTS and attempts_left:
                await asyncio.sleep(min(int(retry_after) if retry_after.isdecimal() else 1, _LONGEST_RETRY_AFTER))
            elif status == HTTPStatus.UNAUTHORIZED:
                self._log_in()  # the kubelet rotates the token
            else:
                break
        raise ApiError(status, f"{method} {path}: {status} {_error_message(content)}")

    async def _send(
        self, method: str, path: str, body: Object | None, query: Mapping[str, str] | None
    ) -> tuple[int, str, bytes]:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        status = 0
        try:
            async with self._session.request(
                method,
                self._server + path,
                params=query,
                data=None if body is None else orjson.dumps(body),
                headers=self._headers | {"Content-Type": content_type},
                ssl=self._tls,
                timeout=aiohttp.ClientTimeout(total=30, sock_connect=3, sock_read=10),
            ) as response:
                status = response.status
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > _LARGEST_ANSWER:
                        raise _TooLarge(0, f"{method} {path}: the answer is larger than {_LARGEST_ANSWER} bytes")
                return status, response.headers.get("Retry-After", ""), bytes(content)
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(0, f"{method} {path}: {str(error) or 'no answer in time'}") from error
        finally:
            metrics.API_REQUESTS.labels(method, status).inc()


def _error_message(content: bytes) -> str:
    try:
        return str(orjson.loads(content)["message"])
    except (ValueError, KeyError, TypeError):
        return content[:200].decode(errors="replace")
