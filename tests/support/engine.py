"""The engine in this process, and an MQTT session on it with the test in place of sockets and clocks."""

import heapq
import itertools

from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.engine.authorizer import Authorizer
from sluicegate.engine.compiler import compile_revision
from sluicegate.engine.login import Credentials, Peer
from sluicegate.identity import Client
from sluicegate.net.withdrawn import WithdrawnWills
from sluicegate.protocols.mqtt.session import MqttSession
from sluicegate.resources.manifests import Manifests
from sluicegate.resources.parsing import parse_resource
from support.manifests import configuration
from support.mqtt_packets import V5, Kind, Packet, decode, encode


def revision(*resources, **endpoint):
    return compile_revision(Manifests(map(parse_resource, configuration(*resources, **endpoint))))


def authorizer(*resources, client=None, **endpoint):
    return Authorizer(revision(*resources, **endpoint), client or Client("c"))


class FakeTransport:
    def __init__(self, version):
        self.version, self.written, self.closed, self.paused = version, b"", False, False

    def write(self, data):
        assert not self.closed
        self.written += data

    def close(self):
        self.closed = True

    def write_through(self):
        pass

    def unsent(self):
        return 0

    def pause_reading(self):
        self.paused = True

    def resume_reading(self):
        self.paused = False

    def take(self):
        """The packets written since the last call."""
        data, self.written, packets, at = self.written, b"", [], 0
        while at < len(data):
            first, length, shift = data[at], 0, 0
            while True:
                at += 1
                length, shift = length | (data[at] & 0x7F) << shift, shift + 7
                if data[at] < 0x80:
                    break
            body, at = data[at + 1 : at + 1 + length], at + 1 + length
            assert len(body) == length
            packets.append(decode(first, body, self.version))
        return packets


class _Timer:
    def __init__(self, callback):
        self.callback = callback

    def cancel(self):
        self.callback = None


class FakeHost:
    """A host, and its store, whose time passes only when the test says so."""

    def __init__(self, revision):
        self.enforcer, self.sessions = Enforcer(revision, lambda: self._now, self.later), self
        self.enforcer.turns.charge = lambda _seconds: None  # real time would make its sessions yield at random
        self.records, self.letters, self.dialled, self.withdrawn_wills = {}, [], [], WithdrawnWills()
        self._now, self._timers, self._order = 1000.0, [], itertools.count()

    def advance(self, seconds=0.01):
        end = self._now + seconds
        while self._timers and self._timers[0][0] <= end:
            self._now, _, timer = heapq.heappop(self._timers)
            if timer.callback:
                timer.callback()
        self._now = end

    def later(self, seconds, callback):
        timer = _Timer(callback)
        heapq.heappush(self._timers, (self._now + seconds, next(self._order), timer))
        return timer

    def reserve(self, _session):
        return True

    def release(self, _session):
        pass

    def dial(self, _protocol, session):
        self.dialled.append(session)

    def own_login(self):
        return Credentials()

    def send_dead_letter(self, _target, forms, done):
        self.letters.append((forms[0], done))

    def load(self, key, done):
        self.later(0, lambda: done(self.records.get(key)))

    def save(self, record, done):
        self.records[record.key] = record
        self.later(0, lambda: done(None))

    def leave(self, _key, _owner, _expiry):
        pass

    def forget(self, key):
        self.records.pop(key, None)

    def is_held(self, _shared_filter, done):
        self.later(0, lambda: done(False))


class Played:
    """A session whose client and broker the test plays."""

    def __init__(self, host, version=V5):
        self.host, self.client, self.broker = host, FakeTransport(version), FakeTransport(V5)
        self.session = MqttSession(host, host.withdrawn_wills, Peer("MQTT", "mqtt"), self.client)

    def connect(self, offering=None, **fields):
        self.client_sends(Packet(Kind.CONNECT, **{"client_id": "c"} | fields))
        self.session.broker_opened(self.broker)
        (self.asked,) = self.broker.take()
        self.broker_sends(Packet(Kind.CONNACK, properties=offering or {}))
        (self.connack,) = self.client.take()
        return self

    def client_sends(self, *packets):
        self.session.from_client(_joined(packets, self.client.version))
        self.host.advance()

    def broker_sends(self, *packets):
        self.session.from_broker(_joined(packets, V5))
        self.host.advance()

    def reload(self, *resources, **endpoint):
        self.host.enforcer.revision = revision(*resources, **endpoint)
        self.session.revise()


def _joined(packets, version):
    return b"".join(packet if isinstance(packet, bytes) else encode(packet, version) for packet in packets)


def played(*resources, version=V5, **endpoint):
    return Played(FakeHost(revision(*resources, **endpoint)), version)
