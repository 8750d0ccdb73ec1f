"""Answers that say no, as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus

import orjson
from aiohttp import web

from sluicegate.engine.decisions import Outcome, Refusal
from sluicegate.net.dialer import BrokerError
from sluicegate.protocols.mqtt.broker_client import BrokerRefusal
from sluicegate.protocols.mqtt.codec import Code

_LONGEST_DETAIL = 1024
_CHALLENGES = 'Basic realm="sluicegate", charset="UTF-8"', 'Bearer realm="sluicegate"'
_BROKER_STATUSES: dict[int, int] = {
    Code.NOT_AUTHORIZED: 403,
    Code.BAD_TOPIC_FILTER: 400,
    Code.BAD_TOPIC_NAME: 400,
    Code.PACKET_TOO_LARGE: 413,
    Code.QUOTA_EXCEEDED: 429,
    Code.BAD_PAYLOAD: 422,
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
    def of(cls, refusal: Refusal) -> "Problem":
        """The answer to a request or a message that the guard has refused."""
        status = 403 if refusal.outcome is Outcome.DENIED else 422
        return cls(status, refusal.reason, refusal=refusal, closes=refusal.disconnect)

    @classmethod
    def of_broker(cls, error: BrokerError | TimeoutError) -> "Problem":
        if isinstance(error, BrokerRefusal):
            return cls(_BROKER_STATUSES.get(error.code, 502), str(error))
        if isinstance(error, TimeoutError):
            return cls(504, "the broker did not answer in time")
        return cls(502, "the broker is unavailable, or failed")  # where it is, and why, are for the log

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
