"""Generated MQTT sessions of several clients, and a player that writes down all that each client is sent."""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple

from support.mqtt import V5, V31, V311, Kind, Packet, Will
from support.processes import eventually

_TOPICS = ["a", "a/b", "a/c", "a/b/c", "b", "é/ /", "a//b"]
_FILTERS = [*_TOPICS, "#", "a/#", "+", "a/+", "+/b", "+/+/#"]
_SIZES = [0, 1, 90, 127, 300, 17_000]
_MESSAGE_PROPERTIES = {
    "content_type": "text/plain; charset=utf-8",
    "payload_format": 1,
    "message_expiry": 90_000,
    "response_topic": "answers",
    "correlation_data": b"\0\xff",
    "user_properties": [("k", "1"), ("other", "x" * 130), ("k", "2")],
}


@dataclass
class Step:
    """One client sends packets in one write; or, with none, vanishes."""

    client: str
    version: int
    packets: list
    deaf: bool = False  # from now on the client answers nothing, until it connects again


class Reader(NamedTuple):
    client: str
    version: int
    ending: bool = False  # the connection that the step ends, rather than the one that it opens


class _Author:
    """Writes the steps of one client."""

    def __init__(self, rng, space, name, version):
        self.rng, self.space, self.name, self.version = rng, space, f"{space}-{name}", version
        self.connected = self.deaf = self.narrow = False
        self.aliases, self.filters, self.last_id = {}, [], 0
        # One QoS for all of an MQTT 3 client's filters: which of several a broker picks is its own affair.
        self.only_qos = None if version == V5 else rng.randrange(3)

    def step(self):
        rng = self.rng
        acts = {self.publish: 12, self.subscribe: 5, self.unsubscribe: 1, self.connect: 1, self.leave: 2}
        act = rng.choices(list(acts), acts.values())[0] if self.connected else self.connect
        if self.deaf:
            act = rng.choice([self.connect, self.leave]) if self.connected else self.connect
        packets = act()
        self.deaf = act == self.subscribe and not self.narrow and rng.random() < 0.2
        return Step(self.name, self.version, packets, self.deaf)

    def some(self, properties):
        return {name: value for name, value in properties.items() if self.version == V5 and self.rng.random() < 0.3}

    def topic(self, choices=_TOPICS):
        return f"{self.space}/{self.rng.choice(choices)}"

    def next_id(self):
        self.last_id += 1
        return self.last_id

    def connect(self):
        """On a client that is connected, a takeover."""
        rng, clean = self.rng, self.rng.random() < 0.3
        will = Will(self.topic(), b"will", rng.randrange(3), rng.random() < 0.3, self.some(_MESSAGE_PROPERTIES))
        properties = self.some({"receive_maximum": 1, "topic_alias_maximum": 5, "request_problem_information": 0})
        if self.version == V5 and rng.random() < 0.7:
            properties["session_expiry"] = 600
        self.connected, self.aliases, self.narrow = True, {}, "receive_maximum" in properties
        login = {"client_id": self.name, "clean": clean, "will": rng.choice([will, None])}
        return [Packet(Kind.CONNECT, properties=properties, **login)]

    def leave(self):
        self.connected = False
        with_will = Packet(Kind.DISCONNECT, code=4 if self.version == V5 else 0)
        return self.rng.choice([[], [Packet(Kind.DISCONNECT)], [with_will]])

    def publish(self):
        rng, packets, qos = self.rng, [], self.rng.randrange(3)
        for _ in range(rng.choice([1, 1, 3])):
            topic, properties = self.topic(), self.some(_MESSAGE_PROPERTIES | {"topic_alias": rng.randint(1, 2)})
            if alias := properties.get("topic_alias"):
                topic = "" if alias in self.aliases and rng.random() < 0.6 else topic
                self.aliases[alias] = topic
            payload = rng.choice([b"x", b"y"]) * rng.choice(_SIZES)
            packet_id = self.next_id() if qos else 0
            packets.append(Packet(Kind.PUBLISH, packet_id, 0, properties, topic, payload, qos, rng.random() < 0.25))
        return packets

    def subscribe(self):
        rng, filters = self.rng, {}
        for _ in range(rng.choice([1, 1, 3])):
            name, options = self.topic(_FILTERS), self.only_qos
            if self.version == V5:
                options = rng.randrange(3) | rng.choice([0, 4]) | rng.choice([0, 8]) | rng.choice([0, 16, 32])
                if rng.random() < 0.15:
                    name, options = f"$share/{self.name}/{name}", options & ~4
            filters[name] = options
        self.filters += filters
        properties = self.some({"subscription_ids": [rng.choice([1, 200, 268_435_455])]})
        return [Packet(Kind.SUBSCRIBE, self.next_id(), properties=properties, filters=list(filters.items()))]

    def unsubscribe(self):
        names = {self.rng.choice([*self.filters, self.topic()]) for _ in range(2)}
        return [Packet(Kind.UNSUBSCRIBE, self.next_id(), filters=sorted(names))]


def scenario(seed, length):
    """Steps whose topics and client IDs no other seed uses, so that scenarios can share a broker."""
    rng = random.Random(seed)
    authors = [_Author(rng, f"s{seed}", name, version) for name, version in enumerate((V5, V5, V311, V31))]
    return [rng.choice(authors).step() for _ in range(length)]


class Player:
    """Plays steps at `server`, which is `broker` or stands before it, and lets all come to rest after each."""

    def __init__(self, server, broker):
        self._server, self._log = server, broker.folder / "mosquitto.log"
        self._clients, self._deaf, self._ended = {}, set(), {}

    def play(self, step):
        """What each client was sent because of the step."""
        name, kind = step.client, step.packets[0].kind if step.packets else None
        old, heard = self._clients.pop(name, None), {}
        (self._deaf.add if step.deaf else self._deaf.discard)(name)
        client = self._server.dial(step.version) if kind is Kind.CONNECT else old
        client.send(*step.packets)
        if kind is Kind.CONNECT:
            heard[Reader(name, step.version)] = [client.expect(Kind.CONNACK)]
        if old and kind in (Kind.CONNECT, Kind.DISCONNECT, None):
            heard[Reader(name, step.version, ending=True)] = old.until_closed() if kind else []
            old.vanish()
            self._await_end(name)
        if kind not in (Kind.DISCONNECT, None):
            self._clients = {name: client, **self._clients}  # first, as the others hear only what it has done
        while any(self._listen(each, heard) for each in self._clients):
            pass
        return heard

    def close(self):
        for client in self._clients.values():
            client.vanish()

    def _await_end(self, name):
        """Only the broker's log tells that it has dealt with the end of a connection."""
        count = self._ended[name] = self._ended.get(name, 0) + 1
        line = re.compile(rf"Client {name} ")
        eventually(lambda: len(line.findall(self._log.read_text())) >= count, f"the end of {name}")

    def _listen(self, name, heard):
        """Takes what came ahead of the answer to a ping. True if any of it was answered, which may bring more."""
        client = self._clients[name]
        client.ping()
        packets, client.unread = client.unread, []
        heard.setdefault(Reader(name, client.version), []).extend(packets)
        answers = [answer for packet in packets if name not in self._deaf and (answer := _answer(packet))]
        client.send(*answers)
        return bool(answers)


def _answer(packet):
    if packet.kind is Kind.PUBLISH and packet.qos:
        return Packet(Kind.PUBACK if packet.qos == 1 else Kind.PUBREC, packet.id)
    if packet.kind in (Kind.PUBREC, Kind.PUBREL):
        return Packet(Kind(packet.kind + 1), packet.id)
    return None
