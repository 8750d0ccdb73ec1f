"""Keep-alive on both sides. The broker must not take a client for dead because all that it sent was stopped."""

from sluicegate.protocols.context import ignore
from sluicegate.protocols.errors import Hangup
from sluicegate.protocols.mqtt.codec import Code
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.wills import Wills

_TICKS_A_PERIOD = 4
_PATIENCE = 1.5  # periods, as the standard says
_MOST_UNANSWERED = 65_536  # the answers go unread for as long as a slow client holds the broker back


class KeepAlive:
    def __init__(self, context: Context, wills: Wills, client_period: int, broker_period: int) -> None:
        """It starts at once. One of the periods must not be 0."""
        self._context, self._wills, self._silence = context, wills, 0.0
        self._tick = min(filter(None, (client_period, broker_period))) / _TICKS_A_PERIOD
        self._patience = client_period * _PATIENCE
        self._always = broker_period != client_period  # an MQTT 3 client cannot be told
        context.set_timer("keep-alive", self._tick, self._check)

    def _check(self) -> None:
        context, client, broker = self._context, self._context.client, self._context.broker
        alive = client.heard or client.paused
        self._silence = 0.0 if alive else self._silence + self._tick
        if self._patience and self._silence >= self._patience:
            raise Hangup("the client was silent for longer than its keep-alive allows", Code.KEEP_ALIVE_TIMEOUT)
        # With a will to withdraw, the gateway must be the first to give up on the client.
        is_due = not broker.wrote and (alive or self._always or self._wills.withdrawn)
        if is_due and len(context.pings) < _MOST_UNANSWERED:
            context.ping(ignore)
        client.heard = broker.wrote = False
        context.set_timer("keep-alive", self._tick, self._check)
