"""Keep-alive on both wires. The broker must not take a client for dead because all that it sent was stopped."""

from sluicegate.protocols.context import ignore
from sluicegate.protocols.mqtt.codec import Code, Hangup
from sluicegate.protocols.mqtt.context import Context
from sluicegate.protocols.mqtt.handshake import Agreement
from sluicegate.protocols.ports import Timer

_TICKS_A_PERIOD = 4
_PATIENCE = 1.5  # periods, as the standard says
_MOST_UNANSWERED = 65_536  # the answers go unread for as long as a slow client holds the broker back


class KeepAlive:
    __slots__ = ("_always", "_context", "_patience", "_silence", "_tick", "_timer", "heard", "wrote")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._timer: Timer | None = None
        self.heard = self.wrote = False  # from the client, and to the broker, since the last tick
        self._tick = self._patience = self._silence = 0.0
        self._always = False

    def start(self, terms: Agreement) -> None:
        periods = [period for period in (terms.client_keep_alive, terms.broker_keep_alive) if period]
        if periods:
            self._tick, self._patience = min(periods) / _TICKS_A_PERIOD, terms.client_keep_alive * _PATIENCE
            self._always = terms.broker_keep_alive != terms.client_keep_alive  # an MQTT 3 client cannot be told
            self._timer = self._context.later(self._tick, self._check)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self) -> None:
        context = self._context
        alive = self.heard or context.client_paused
        self._silence = 0.0 if alive else self._silence + self._tick
        if self._patience and self._silence >= self._patience:
            raise Hangup(Code.KEEP_ALIVE_TIMEOUT, "the client was silent for longer than its keep-alive allows")
        # With a will to withdraw, the gateway must be the first to give up on the client.
        if (
            not self.wrote
            and (alive or self._always or context.will_withdrawn)
            and len(context.pings) < _MOST_UNANSWERED
        ):
            context.ping(ignore)
        self.heard = self.wrote = False
        self._timer = context.later(self._tick, self._check)
