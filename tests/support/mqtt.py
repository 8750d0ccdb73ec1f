"""An MQTT client that does only what the test tells it to, and a broker that the test plays by hand."""

import contextlib
import itertools
import socket

from support.mqtt_packets import V5, V31, V311, Kind, Packet, Will, as_bytes, decode, encode
from support.processes import LOOPBACK, PATIENCE, free_port

__all__ = ["MARKER", "V5", "V31", "V311", "Client", "Kind", "Packet", "Peer", "ScriptedBroker", "Server", "Will"]

MARKER = b"end"
"""Content to send last. Once it arrives, whatever has not arrived before it was withheld."""


def durable(version):
    """The options of `connect` for a session that outlives its connection."""
    return {"clean": False} | ({"session_expiry": 600} if version == V5 else {})


class Peer:
    """One end of an MQTT connection."""

    def __init__(self, connection, version=V5):
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.version = connection, version
        self.unread = []
        """Packets that arrived while the test waited for another kind."""
        self._input = connection.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.vanish()

    def send(self, *packets):
        """Sends packets, or raw bytes, in one write."""
        self.socket.sendall(b"".join(encode(p, self.version) if isinstance(p, Packet) else p for p in packets))

    def read(self):
        """The next packet off the wire, or None if the other end has closed."""
        try:
            first = self._input.read(1)
            if not first:
                return None
            length = 0
            for shift in (0, 7, 14, 21):
                (byte,) = self._input.read(1)
                length |= (byte & 0x7F) << shift
                if byte < 0x80:
                    break
            body = self._input.read(length)
        except ConnectionResetError:
            return None
        except TimeoutError:
            raise AssertionError(f"the other end is silent; unread: {self.unread[-5:]}") from None
        assert len(body) == length, "the connection ended inside a packet"
        packet = decode(first[0], body, self.version)
        self.version = packet.version or self.version
        return packet

    def expect(self, *kinds):
        """The oldest packet of one of these kinds, or of any kind. Others are kept in `unread`."""
        __tracebackhide__ = True
        for position, packet in enumerate(self.unread):
            if not kinds or packet.kind in kinds:
                return self.unread.pop(position)
        while packet := self.read():
            if not kinds or packet.kind in kinds:
                return packet
            self.unread.append(packet)
        raise AssertionError(f"closed before {[kind.name for kind in kinds]}; unread: {self.unread[-5:]}")

    def until_closed(self):
        """Waits for the other end to close, and returns every packet not yet read."""
        packets, self.unread = [*self.unread, *iter(self.read, None)], []
        return packets

    def disconnect_code(self):
        """Waits for the other end to close, and returns the code of its DISCONNECT, or None if it sent none."""
        return next((packet.code for packet in self.until_closed() if packet.kind is Kind.DISCONNECT), None)

    def vanish(self):
        """Closes the socket without a word."""
        self._input.close()
        self.socket.close()


class Client(Peer):
    """Keyword arguments that a method does not name are MQTT 5 properties."""

    def __init__(self, connection, version=V5):
        super().__init__(connection, version)
        self.connack = None
        self._ids = itertools.cycle(range(1, 65_536))

    def send_connect(self, client_id, *, user=None, password=None, clean=True, keep_alive=0, will=None, **properties):
        login = {"client_id": client_id, "user": user, "password": as_bytes(password)}
        self.send(Packet(Kind.CONNECT, clean=clean, keep_alive=keep_alive, will=will, properties=properties, **login))

    def connect(self, client_id, **options):
        """Returns the CONNACK, whatever it says."""
        self.send_connect(client_id, **options)
        self.connack = self.expect(Kind.CONNACK)
        return self.connack

    def publication(self, topic, payload=b"", qos=1, retain=False, **properties):
        """A PUBLISH with the next identifier, not yet sent."""
        packet_id = next(self._ids) if qos else 0
        return Packet(Kind.PUBLISH, packet_id, 0, properties, topic, as_bytes(payload), qos, retain)

    def publish(self, topic, payload=b"", qos=1, retain=False, **properties):
        """Publishes and completes the handshake. Returns the reason code, which is 0 where there can be none.

        "No matching subscribers" (0x10) is a success too, and returned as 0.
        """
        packet = self.publication(topic, payload, qos, retain, **properties)
        self.send(packet)
        if not qos:
            return 0
        answer = self.expect(Kind.PUBACK if qos == 1 else Kind.PUBREC)
        assert answer.id == packet.id
        if qos == 2 and answer.code < 0x80:
            self.send(Packet(Kind.PUBREL, packet.id))
            assert self.expect(Kind.PUBCOMP).id == packet.id
        return 0 if answer.code == 0x10 else answer.code

    def send_subscribe(self, *filters, qos=1, options=0, **properties):
        """`options` are the bits above the QoS: 4 no local, 8 retain as published, 16 and 32 retain handling."""
        pairs = [(name, qos | options) for name in filters]
        packet = Packet(Kind.SUBSCRIBE, next(self._ids), filters=pairs, properties=properties)
        self.send(packet)
        return packet.id

    def subscribe(self, *filters, **options):
        """Returns the code for each filter."""
        return self._codes(Kind.SUBACK, self.send_subscribe(*filters, **options))

    def unsubscribe(self, *filters):
        packet = Packet(Kind.UNSUBSCRIBE, next(self._ids), filters=list(filters))
        self.send(packet)
        return self._codes(Kind.UNSUBACK, packet.id)

    def _codes(self, kind, packet_id):
        answer = self.expect(kind)
        assert answer.id == packet_id
        return answer.codes

    def acknowledge(self, message):
        if message.qos == 1:
            self.send(Packet(Kind.PUBACK, message.id))
        elif message.qos == 2:
            self.send(Packet(Kind.PUBREC, message.id))
            assert self.expect(Kind.PUBREL).id == message.id
            self.send(Packet(Kind.PUBCOMP, message.id))

    def receive(self):
        """The next message, acknowledged."""
        __tracebackhide__ = True
        message = self.expect(Kind.PUBLISH)
        self.acknowledge(message)
        return message

    def messages_before(self, marker=MARKER):
        """The messages that arrive ahead of the one whose content is `marker`."""
        messages = []
        while (message := self.receive()).payload != as_bytes(marker):
            messages.append(message)
        return messages

    def payloads_before(self, marker=MARKER):
        return [message.payload for message in self.messages_before(marker)]

    def ping(self):
        """A round trip, which shows that the connection is still served."""
        self.send(Packet(Kind.PINGREQ))
        return self.expect(Kind.PINGRESP)

    def disconnect(self, code=0, **properties):
        self.send(Packet(Kind.DISCONNECT, code=code, properties=properties))
        self.until_closed()
        self.vanish()


class Server:
    """Something on a loopback port that MQTT clients can dial. It closes their sockets in the end."""

    def __init__(self):
        self.port = free_port()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def dial(self, version=V5, *, port=None):
        """A client that has not sent CONNECT yet."""
        connection = socket.create_connection((LOOPBACK, port or self.port), PATIENCE)
        return self._cleanup.enter_context(Client(connection, version))

    def client(self, client_id, version=V5, *, port=None, **options):
        """A connected client."""
        client = self.dial(version, port=port)
        assert client.connect(client_id, **options).code == 0, client.connack
        return client

    def subscriber(self, client_id, *filters, version=V5, qos=1, **options):
        """A connected client whose subscriptions have been granted."""
        client = self.client(client_id, version, **options)
        assert client.subscribe(*filters, qos=qos) == [qos] * len(filters)
        return client


class ScriptedBroker(Server):
    """For what Mosquitto cannot be made to do. The test reads and writes the broker's side of each link."""

    def __init__(self):
        super().__init__()
        self._listener = self._cleanup.enter_context(socket.create_server((LOOPBACK, self.port)))
        self._listener.settimeout(PATIENCE)

    def accept(self):
        """The next link, with its CONNECT unread."""
        return self._cleanup.enter_context(Peer(self._listener.accept()[0]))

    def admit(self, client, client_id="device", *, offering=None, **options):
        """Connects `client` through to here, answers with the CONNACK properties `offering`, and returns the link."""
        client.send_connect(client_id, **options)
        link = self.accept()
        link.expect(Kind.CONNECT)
        link.send(Packet(Kind.CONNACK, properties=offering or {}))
        client.connack = client.expect(Kind.CONNACK)
        assert client.connack.code == 0, client.connack
        return link


def answer_subscriptions(link, codes):
    """Plays a broker that is asked for just these filters, in this order and in any number of packets."""
    asked = []
    while len(asked) < len(codes):
        request = link.expect(Kind.SUBSCRIBE)
        names = [name for name, _ in request.filters]
        asked += names
        assert asked == list(codes)[: len(asked)]
        link.send(Packet(Kind.SUBACK, request.id, codes=[codes[name] for name in names]))
