"""Getting dead letters to the broker, under the gateway's own login."""

from sluicegate.protocols.dead_letters import Letter
from sluicegate.server.brokers import Brokers
from sluicegate.server.mqtt_publisher import MqttPublisher


class DeadLetters:
    def __init__(self, brokers: Brokers, publisher: MqttPublisher) -> None:
        self._brokers, self._publisher = brokers, publisher

    async def send(self, letter: Letter) -> None:
        """Return once the broker has accepted the letter. Raises BrokerError."""
        await self._publisher.publish(letter.target.name, letter.content, letter.content_type, letter.properties)
