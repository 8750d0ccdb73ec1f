"""Answers that say no, as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus

import orjson
from aiohttp import web

from sluicegate.engine.decisions import Cause, Outcome, Refusal

_LONGEST_DETAIL = 1024
_CHALLENGES = 'Basic realm="sluicegate", charset="UTF-8"', 'Bearer realm="sluicegate"'
_STATUSES: dict[Cause | None, int] = {
    Cause.BAD_CREDENTIALS: 401,
    Cause.TOKEN_EXPIRED: 401,
    Cause.MALFORMED: 400,
    Cause.UNSUPPORTED: 501,
    Cause.OVER_QUOTA: 429,
    Cause.TOO_LARGE: 413,
    Cause.UNAVAILABLE: 502,
    Cause.PLUGIN_FAULT: 503,
}


class Problem(Exception):
    """Raised anywhere in answering a request. `closes` ends the connection after the answer."""

    def __init__(
        self,
        status: int,
        detail: str,
        *,
        refusal: Refusal | None = None,
        headers: Mapping[str, str] | None = None,
        closes: bool = False,
    ) -> None:
        super().__init__(detail)
        self.status, self.detail, self.closes = status, detail, closes
        self._refusal, self._headers = refusal, headers

    @classmethod
    def of(cls, refusal: Refusal, headers: Mapping[str, str] | None = None) -> "Problem":
        status = _STATUSES.get(refusal.cause, 403 if refusal.outcome is Outcome.DENIED else 422)
        closes = (refusal.disconnect and refusal.cause is not Cause.PLUGIN_FAULT) or status == 401
        return cls(status, refusal.reason, refusal=refusal, headers=headers, closes=closes)

    def document(self) -> bytes:
        detail = self.detail[:_LONGEST_DETAIL].encode(errors="replace").decode()
        fields = {"type": "about:blank", "title": HTTPStatus(self.status).phrase, "status": self.status}
        names = {"policy": self._refusal.policy, "filter": self._refusal.filter} if self._refusal else {}
        return orjson.dumps(fields | {"detail": detail} | {key: name for key, name in names.items() if name})

    def response(self) -> web.Response:
        response = web.Response(
            status=self.status, body=self.document(), content_type="application/problem+json", headers=self._headers
        )
        if self.status == 401:
            response.headers.extend(("WWW-Authenticate", challenge) for challenge in _CHALLENGES)
        if self.closes:
            response.force_close()
        return response
