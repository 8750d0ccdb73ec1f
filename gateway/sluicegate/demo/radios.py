"""The aircraft's and controllers' MQTT clients: unmodified paho, all driven from one thread."""

import select
import time
from collections.abc import Sequence

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from sluicegate.demo import DemoFailure
from sluicegate.demo.processes import LOOPBACK
from sluicegate.demo.sky import TOPIC, Position, Sector


class Radio:
    """One connection. It is never made again: losing it fails the demo."""

    def __init__(self, user: str, password: str, port: int, mqtt_version: str) -> None:
        self.user = user
        self.unanswered = 1  # requests that the gateway has yet to answer, starting with CONNECT
        protocol = paho.MQTTv5 if mqtt_version == "5" else paho.MQTTv311
        self._client = paho.Client(CallbackAPIVersion.VERSION2, user, protocol=protocol, reconnect_on_failure=False)
        self._client.username_pw_set(user, password)
        self._client.on_connect = lambda _client, _data, _flags, code, _properties: self._granted("connect", code)
        self._client.on_publish = lambda *_: self._answered()
        self._client.connect(LOOPBACK, port)

    def report(self, position: Position) -> None:
        self.unanswered += 1
        self._client.publish(TOPIC, position.to_json(), qos=1)

    def fileno(self) -> int:
        connection = self._client.socket()
        if connection is None:
            raise DemoFailure(f"{self.user} lost its connection")
        return connection.fileno()

    def serve(self) -> None:
        """Reads and writes what can be, without waiting."""
        if self._client.loop(timeout=0) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise DemoFailure(f"{self.user} lost its connection")

    def close(self) -> None:
        self._client.disconnect()

    def _answered(self) -> None:
        self.unanswered -= 1

    def _granted(self, request: str, code: ReasonCode) -> None:
        if code.is_failure:
            raise DemoFailure(f"{self.user} could not {request}: {code}")
        self._answered()


class Controller(Radio):
    def __init__(self, sector: Sector, password: str, port: int, mqtt_version: str) -> None:
        super().__init__(sector.name, password, port, mqtt_version)
        self.sector = sector
        self.received: list[Position] = []
        self._client.on_subscribe = lambda _client, _data, _id, codes, _properties: self._granted("subscribe", codes[0])
        self._client.on_message = lambda _client, _data, message: self._receive(message)

    def subscribe(self) -> None:
        self.unanswered += 1
        self._client.subscribe(f"$filter/Selector:{self.sector.selector}/{TOPIC}", qos=1)

    def _receive(self, message: paho.MQTTMessage) -> None:
        self.received.append(Position.from_json(message.payload))


def serve_all(radios: Sequence[Radio], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for radio in radios:
        radio.serve()  # Keep-alives and unfinished writes need this even where nothing is to be read.
    while (left := deadline - time.monotonic()) > 0:
        for radio in select.select(radios, [], [], left)[0]:
            radio.serve()
