"""Getting dead letters to the broker, under the gateway's own login."""

from sluicegate.enforcement.dead_letters import Letter
from sluicegate.net.dialer import BrokerError, Dialer
from sluicegate.protocols.ports import Credentials, SecretError
from sluicegate.protocols.stomp.broker_client import LoginRefused, StompClient
from sluicegate.protocols.stomp.flavors import Unsupported
from sluicegate.resources.broker import Broker
from sluicegate.server.mqtt_publisher import MqttPublisher


class DeadLetters:
    def __init__(self, brokers: Dialer, publisher: MqttPublisher) -> None:
        self._brokers, self._publisher = brokers, publisher
        self._stomp: tuple[Broker, Credentials, StompClient] | None = None

    async def send(self, letter: Letter) -> None:
        """Return once the broker has accepted the letter. Raises BrokerError."""
        target, message = letter.target, (letter.content, letter.content_type, letter.properties)
        if target.topic and self._brokers.gate.revision.spec.broker.mqtt:
            await self._publisher.publish(target.name, *message)
            return
        try:
            await self._stomp_client().send(target.space, target.name, *message)
        except LoginRefused as error:
            raise BrokerError("the broker refused the gateway's own login; see broker.credentialsSecretName") from error
        except (SecretError, Unsupported) as error:
            raise BrokerError(str(error)) from error

    def _stomp_client(self) -> StompClient:
        """One that is left behind by a reload finishes its letters, and closes when it is idle."""
        broker, login = self._brokers.gate.revision.spec.broker, self._brokers.own_login()
        if self._stomp is None or self._stomp[:2] != (broker, login):
            self._stomp = broker, login, StompClient(self._brokers, login)
        return self._stomp[2]
