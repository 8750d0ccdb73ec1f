"""The gateway's own MQTT connection, on which it publishes dead letters and notifications."""

import asyncio

from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.mqtt import codec
from sluicegate.protocols.mqtt.broker_client import ANSWER_SECONDS, BrokerRefusal, MqttClient, open_client
from sluicegate.protocols.mqtt.codec import ProtocolError
from sluicegate.protocols.mqtt.packets import Publish
from sluicegate.protocols.mqtt.properties import NO_PROPERTIES, Property
from sluicegate.protocols.ports import SecretError


class MqttPublisher:
    """Connects when there is first something to publish, and again whenever it finds the connection gone."""

    def __init__(self, brokers: Dialer) -> None:
        self._brokers = brokers
        self._connection: asyncio.Task[MqttClient] | None = None
        self._broker = brokers.gate.revision.spec.broker

    async def publish(
        self, topic: str, content: bytes, content_type: str | None, properties: tuple[tuple[str, str], ...] = ()
    ) -> None:
        """Return once the broker has accepted the message at QoS 1. Raises BrokerError."""
        try:
            block = NO_PROPERTIES.replace({Property.CONTENT_TYPE: content_type, Property.USER: list(properties)})
            async with asyncio.timeout(ANSWER_SECONDS):
                connection = await asyncio.shield(self._connected())
                await connection.publish(Publish(codec.PUBLISH | 2, topic.encode(), 0, block, content))
        except TimeoutError:
            self.close()
            raise BrokerError(f"the broker did not answer within {ANSWER_SECONDS:.0f} s") from None
        except (SecretError, ProtocolError) as error:
            raise BrokerError(str(error)) from error

    def close(self) -> None:
        if connection := self._current():
            connection.close()

    def _current(self) -> MqttClient | None:
        task = self._connection
        return task.result() if task and task.done() and not task.cancelled() and not task.exception() else None

    def _connected(self) -> asyncio.Task[MqttClient]:
        broker, current = self._brokers.gate.revision.spec.broker, self._current()
        if current and broker != self._broker:
            current.close()
        if self._connection is None or (self._connection.done() and not (current and current.is_open)):
            self._broker, self._connection = broker, asyncio.create_task(self._connect())
        return self._connection

    async def _connect(self) -> MqttClient:
        try:
            return await open_client(self._brokers, self._brokers.own_login())
        except BrokerRefusal as refusal:
            reason = f"the broker refused the gateway's own login with code 0x{refusal.code:02x}"
            raise BrokerError(f"{reason}; see broker.credentialsSecretName") from None
