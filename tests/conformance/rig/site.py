"""A gateway and its broker, as one test sees them."""

import json
import socket
from functools import partial

import pytest

from conformance.rig.client import Client
from conformance.rig.counters import Counters
from conformance.rig.http import PROBE_TOPIC
from conformance.rig.plugin import install_plugin
from conformance.rig.terms import FORWARDED, Login, Queue, Subscription, as_message
from support.certificates import Authority
from support.gateway import Gateway
from support.manifests import messaging_policy
from support.processes import LOOPBACK, PATIENCE, eventually
from support.stomp import unique
from support.tokens import Issuer, key_set
from support.ways_in import listener

ISSUER = Issuer()
TOKENS = {"jwt": [ISSUER.entry(secretName="keys")]}
"""An endpoint's `authentication`, under which the tokens of `ISSUER` count."""


class Deployment(Gateway):
    """The gateway that all tests of one adapter share. It has the listeners `plain` and `secure`."""

    def __init__(self, folder, protocol):
        super().__init__(folder, None)
        self.authority = Authority(folder)
        self.add_secret("tls", **self.authority.issue("gateway").secret, **self.authority.secret)
        self.add_secret("keys", **{"jwks.json": key_set(ISSUER)})
        self.environment["PYTHONPATH"] = install_plugin(folder / "plugin")
        tls = {"secretName": "tls", "clientCertificate": "Required", "clientCASecretName": "tls"}
        self.listeners = {"plain": listener("plain", protocol), "secure": listener("secure", protocol, tls=tls)}


class Site:
    def __init__(self, adapter, gateway, broker):
        self.adapter, self.gateway, self.broker = adapter, gateway, broker
        self.uses_plugin = False
        self._logged = len(gateway.output())
        self._client_sockets, self._direct_sockets, self._sources = [], [], {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        output = self.gateway.output()[self._logged :]
        print(output[-4000:])  # pytest shows this only beside a failure.
        _shut(self._direct_sockets)
        self.close_clients()
        assert "Traceback" not in self.gateway.output()[self._logged :]

    def can(self, capability):
        return capability in self.adapter.capabilities

    def serve(self, *resources, broker=None, **settings):
        """Puts the resources in force, on an endpoint with these fields. `broker` adds to the broker's fields."""
        needs_mqtt_5 = "deadLetter" in settings or any("maxMessagesTimeToLive" in each["spec"] for each in resources)
        if needs_mqtt_5 and self.broker.settings.get("mqtt", {}).get("version") == "3.1.1":
            pytest.skip("dead letters and expiry caps need a broker that speaks MQTT 5")
        # The exception makes the revision a new one, whatever the last one was.
        probe = messaging_policy("probe", PROBE_TOPIC, "Publish", except_=[unique()])
        settings |= {
            "listeners": list(self.gateway.listeners.values()),
            "broker": self.broker.settings | (broker or {}),
        }
        self.uses_plugin = any(each["spec"].get("type") in ("Describe", "Consult") for each in resources)
        if self.gateway.process and self.gateway.process.running:
            self.gateway.reload(*resources, probe, **settings)
        else:
            self.gateway.write(self.gateway.text(*resources, probe, **settings))
            self.gateway.run()
        return self

    # Through the gateway

    def client(self, role="client", **login):
        """A client that has not connected yet. Unless it is given an `id`, it gets one that begins with `role-`."""
        login, tls = Login(**{"id": unique(f"{role}-")} | login), None
        if login.common_name:
            tls = self.gateway.authority.client(self.gateway.authority.issue(login.common_name, *login.groups))
        name = "secure" if tls else "plain"
        dial = partial(_dial, self.gateway.listeners[name]["port"], self._client_sockets, tls, login.slow)
        return Client(self, login, name, dial)

    def token_holder(self, user, groups=(), claims=None, *, lasts=3600, issuer=ISSUER, **login):
        token = issuer.token(user, lasts=lasts, groups=list(groups), **claims or {})
        return self.client(user=user, token=token, groups=groups, claims=claims or {}, **login)

    def close_clients(self):
        _shut(self._client_sockets)
        if self.gateway.process and self.gateway.process.running:
            eventually(lambda: self.gateway.status()["connections"] == 0, "the clients leaving")

    def at_both_stages(self, destination, *messages, client=None):
        """The outcome of each message, which must be the same when it is published and when it is delivered."""
        client = client or self.client()
        outcomes = [client.publish(destination, message) for message in messages]
        if self.can("subscribe"):
            client.subscribe(destination)
            assert [client.offer(destination, message) for message in messages] == outcomes
        self.close_clients()
        client.connection = None
        return outcomes

    def counters(self):
        return Counters(self.gateway)

    def records(self, **fields):
        """Waits until this test's part of the log has records with these fields, and returns them."""

        def found():
            lines = self.gateway.output()[self._logged :].split("\n")[:-1]
            return [record for record in map(json.loads, lines) if fields.items() <= record.items()]

        return eventually(found, f"a log record with {fields}")

    # At the broker

    def _direct(self, destination):
        kind, port = self.broker.direct(destination)
        connection = kind(partial(_dial, port, self._direct_sockets), Login(unique("direct-")))
        assert connection.open(), connection.reason
        return connection

    def inject(self, destination, *messages):
        """Publishes or sends at the broker, so that the messages meet the gateway only on delivery."""
        way = self.broker.direct(destination)
        source = self._sources[way] = self._sources.get(way) or self._direct(destination)
        for message in messages:
            source.write(destination, as_message(message))
            assert source.answer() in dict(source.answers)[FORWARDED], source.reason

    def observer(self, destination="#"):
        """Subscribes at the broker, to a queue or a topic filter. `messages` needs a queue or the default."""
        return Observer(self, self._direct(destination), destination)

    def drain(self, queue):
        """Takes the texts of the messages in a queue, which must have no other consumer."""
        observer = self.observer(queue)
        texts = observer.texts()
        observer.connection.leave()
        return texts


class Observer:
    """A client of the broker itself, which sees what got through the gateway."""

    def __init__(self, site, connection, destination):
        self._site, self.connection = site, connection
        self._marked = destination if isinstance(destination, Queue) else "marker"
        assert connection.subscribe(Subscription(destination)), connection.reason

    def receive(self):
        message = self.connection.receive()
        self.connection.acknowledge()
        return message

    def messages(self):
        """All that the broker has accepted since the last call."""
        marker, messages = unique("marker").encode(), []
        self._site.inject(self._marked, marker)
        while (message := self.receive()).content != marker:
            messages.append(message)
        return messages

    def texts(self):
        return [message.text for message in self.messages()]


def _dial(port, opened, tls=None, narrow=False):
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    if narrow:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 2**10)
    connection.connect((LOOPBACK, port))
    opened.append(tls.wrap_socket(connection, server_hostname=LOOPBACK) if tls else connection)
    return opened[-1]


def _shut(sockets):
    while sockets:
        # Its own `close` would leave it open for as long as a reader made from it lives.
        if (descriptor := sockets.pop().detach()) != -1:
            socket.close(descriptor)
