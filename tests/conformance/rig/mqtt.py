"""The client interface over MQTT, at QoS 1."""

from conformance.rig.connection import CLOSED, Connection
from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, THROTTLED, Message
from support import codes
from support.mqtt import V5, V31, V311, Client, Kind, Packet, durable

_NO_SUBSCRIBERS = 0x10


class Mqtt5(Connection):
    protocol, version = "MQTT", V5
    answers = (
        (FORWARDED, {codes.SUCCESS, _NO_SUBSCRIBERS}),
        (DENIED, {codes.NOT_AUTHORIZED}),
        (THROTTLED, {codes.QUOTA_EXCEEDED}),
        (FILTERED, {codes.PAYLOAD_INVALID}),
        (FAILED, {codes.PAYLOAD_INVALID, Kind.DISCONNECT.name}),
    )
    explain_options = ("--qos=1",)

    def open(self):
        login, options = self.login, durable(self.version) if self.login.durable else {}
        if login.slow and self.version == V5:
            options["receive_maximum"] = 1
        self._client = Client(self.dial(), self.version)
        connack = self._client.connect(login.id, user=login.user, password=login.token or login.password, **options)
        self.ended = connack.code != codes.SUCCESS
        return not self.ended

    def _expect(self, kind):
        """The next packet of this kind, or None if the connection ends first."""
        while (packet := self._client.read()) and packet.kind not in (kind, Kind.DISCONNECT):
            self._client.unread.append(packet)
        self.ended = packet is None or packet.kind is Kind.DISCONNECT
        self._ending = Kind.DISCONNECT.name if packet else CLOSED
        self.reason = packet.properties.get("reason_string", "") if packet else ""
        return None if self.ended else packet

    def write(self, destination, message):
        properties = {
            "content_type": message.content_type,
            "message_expiry": message.expiry,
            "user_properties": list(message.properties.items()),
        }
        given = {name: value for name, value in properties.items() if value}
        self._client.send(self._client.publication(destination, message.content, 1, message.retain, **given))

    def answer(self):
        puback = self._expect(Kind.PUBACK)
        return puback.code if puback else self._ending

    def subscribe(self, subscription):
        self._client.send_subscribe(subscription.topic_filter())
        suback = self._expect(Kind.SUBACK)
        assert suback or self.version == V31, "only MQTT 3.1 refuses a subscription by closing"
        return bool(suback) and suback.codes == [1]

    def resume(self, subscription):
        assert self._client.connack.session_present or self.version == V31

    def receive(self):
        self._last = packet = self._client.expect(Kind.PUBLISH)
        found = packet.properties.get
        properties = dict(reversed(found("user_properties", [])))
        expiry = found("message_expiry")
        return Message(packet.payload, found("content_type"), properties, expiry, packet.retain, packet.topic)

    def acknowledge(self):
        self._client.acknowledge(self._last)

    def unread(self):
        self._client.send(Packet(Kind.PINGREQ))
        self._expect(Kind.PINGRESP)
        return len(self._client.unread)

    def wait_until_ended(self):
        farewell = [Kind.DISCONNECT] if self.version == V5 else []
        assert [packet.kind for packet in self._client.until_closed()] == farewell
        self.ended = True

    def leave(self):
        self._client.disconnect()


class Mqtt311(Mqtt5):
    version = V311
    answers = (
        (FORWARDED, {codes.SUCCESS}),
        (DENIED, {codes.SUCCESS}),
        (FILTERED, {codes.SUCCESS}),
        (FAILED, {codes.SUCCESS, CLOSED}),
    )


class Mqtt31(Mqtt311):
    version = V31
