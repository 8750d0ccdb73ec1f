"""The clients that filled the stores of the samples. The tests play them again, to compare what is written."""

import contextlib
import json
import socket
import socketserver
import threading

from support import stomp
from support.certificates import Authority
from support.manifests import messaging_policy
from support.mqtt import V311, Client, Kind, Packet, Peer, Will
from support.processes import LOOPBACK, PATIENCE, eventually, free_port
from support.rules import as_prefix, topic_query
from support.tokens import Issuer, key_set

NEVER = 0xFFFF_FFFF
LONGEST = NEVER - 1  # 136 years, which gives a row the label `due` and still keeps the sample from expiring
YEAR_3000 = 32_503_680_000
REPORTED = {"disconnectedClientNotification": True}
TOKEN_HOLDER = {"userIDs": ["zoë"], "groupIDs": ["crew"], "claims": {"realm.tier": ["gold"]}}
CERTIFIED = {"commonNames": ["van-7"], "groupIDs": ["vans"], "listeners": ["mqtts"], "protocols": ["MQTT"]}

# Each absent client is granted its topic only by what was stored of its login.
POLICIES = (
    messaging_policy("by-token", "crew/*", "Subscribe", TOKEN_HOLDER, **REPORTED),
    messaging_policy("by-certificate", "vans/*", "Subscribe", CERTIFIED, **REPORTED),
    messaging_policy("by-ipv4", "four/*", "Subscribe", {"addresses": ["192.0.2.7"], "userIDs": ["ana"]}, **REPORTED),
    messaging_policy("by-ipv6", "six/*", "Subscribe", {"addresses": ["2001:db8::7"]}, **REPORTED),
    messaging_policy("reading", "*", "Subscribe", except_=["crew/*", "vans/*", "four/*", "six/*"]),
    messaging_policy("writing", "*", "Publish"),
    messaging_policy("joining", subscription="*", actions="Receive"),
    messaging_policy("creating", subscription="*", actions="Control", clients={"clientIDs": ["founder*"]}),
)
TOPICS = [{"topic": "quotes/*", "meta": "<Stock/>"}, {"topic": "ticker", "meta": "<Stock/>"}]
COUNTED = {"crew/a": 1, "vans/a": 2, "four/a": 3, "six/a": 4}
DURABLE_ON_RABBITMQ = {"durable": "true", "auto_delete": "false"}


class Site:
    """A gateway with every way in that leaves a trace in the store."""

    def __init__(self, gateway, store):
        self.gateway, self._authority, self._issuer = gateway, Authority(gateway.folder), Issuer()
        self.ports = {name: free_port() for name in ("mqtts", "balanced", "stomp")}
        gateway.arguments += ["--state", store.option]
        gateway.add_secret("tls", **self._authority.issue("gateway").secret, **self._authority.secret)
        gateway.add_secret("keys", **{"jwks.json": key_set(self._issuer)})

    def serve(self, stomp_broker=None, *, interval="10000d"):
        """Reports are made at each multiple of `interval`, so by default none is made while a test runs."""
        tls = {"secretName": "tls", "clientCertificate": "Required", "clientCASecretName": "tls"}
        balancers = {"trustedAddresses": [LOOPBACK]}
        listeners = [
            {"name": "mqtt", "protocol": "MQTT", "port": self.gateway.port},
            {"name": "mqtts", "protocol": "MQTT", "port": self.ports["mqtts"], "tls": tls},
            {"name": "balanced", "protocol": "MQTT", "port": self.ports["balanced"], "proxyProtocol": balancers},
        ]
        if stomp_broker:
            listeners.append({"name": "stomp", "protocol": "STOMP", "port": self.ports["stomp"]})
        (self.gateway.reload if self.gateway.process else self.gateway.start)(
            *POLICIES,
            listeners=listeners,
            broker={"mqtt": {"port": self.gateway.broker_port}} | (stomp_broker or {}),
            authentication={"passwords": "Broker", "jwt": [self._issuer.entry(secretName="keys")]},
            topics=TOPICS,
            notifications={"interval": interval},
        )
        return self

    def token(self):
        return self._issuer.token("zoë", exp=YEAR_3000, groups=["crew", "night"], realm={"tier": "gold"}, level=3)

    def certified(self):
        context = self._authority.client(self._authority.issue("van-7", "vans"))
        connection = socket.create_connection((LOOPBACK, self.ports["mqtts"]), PATIENCE)
        return Client(context.wrap_socket(connection, server_hostname=LOOPBACK))

    def balanced(self, family, address, *version):
        client = self.gateway.dial(*version, port=self.ports["balanced"])
        client.send(f"PROXY {family} {address} {address} 1000 1883\r\n".encode())
        return client

    def stomp(self, **headers):
        client = stomp.Client(socket.create_connection((LOOPBACK, self.ports["stomp"]), PATIENCE))
        assert client.connect(**headers).command == "CONNECTED", client.hello
        return client


def play(site, store, mqtt_broker, stomp_broker):
    """Ends by killing the gateway, so that its lease and a connected client stay in the store."""
    _play_stomp(site, stomp_broker)
    gateway, durable = site.serve().gateway, {"clean": False, "session_expiry": NEVER}

    ruled = gateway.client("ruled", keep_alive=600, will=Will("gone", properties={"will_delay": 30}), **durable)
    assert ruled.subscribe(as_prefix("news/#", "Contains:keep", "!Contains:spam"), subscription_ids=[7]) == [1]
    assert ruled.subscribe(as_prefix(topic_query("//Stock"), "ContentLength:4")) == [1]
    assert ruled.subscribe("news/é", "marker", options=8) == [1, 1]
    ruled.disconnect()
    gateway.subscriber("founder", "$share/pool/jobs/#", clean=False, session_expiry=LONGEST).disconnect()
    gateway.subscriber("tablet", as_prefix("crew/#", "Contains:e"), password=site.token(), **durable).disconnect()
    for client, name, topic_filter, options in (
        (site.certified(), "van-7", "vans/#", durable),
        (site.balanced("TCP4", "192.0.2.7", V311), "four", "four/#", {"clean": False, "user": "ana", "password": "x"}),
        (site.balanced("TCP6", "2001:db8::7"), "six", "six/#", durable),
    ):
        assert client.connect(name, **options).code == 0
        assert client.subscribe(topic_filter) == [1]
        client.disconnect()
    gateway.subscriber("connected", as_prefix("live", "Contains:e"), keep_alive=600, **durable)

    eventually(lambda: sum("absent" not in labels for _, labels in sessions(store).values()) == 1, "the absences")
    publisher = gateway.client("publisher")
    for topic, count in COUNTED.items():
        for _ in range(count):
            assert publisher.publish(topic) == 0
    eventually(lambda: sum(counts(store).values()) == sum(COUNTED.values()), "the counts")
    eventually(lambda: "reporter" in store.rows(), "the turn to report")
    gateway.kill()
    return {"mqtt": mqtt_broker.seen, "stomp": stomp_broker.seen}


def _play_stomp(site, broker):
    site.serve({"flavor": "ActiveMQ", "stomp": {"port": broker.port}})
    own = {"activemq.subscriptionName": "it's mine"}
    site.stomp(client_id="desk").subscribe("/topic/alerts.>", **own).disconnect()
    site.stomp(client_id="desk", passcode=site.token()).subscribe("/topic/alerts.*", **own).disconnect()
    site.stomp(client_id="founder-1").subscribe("/queue/Consumer.billing.VirtualTopic.orders").disconnect()
    site.serve({"flavor": "RabbitMQ", "stomp": {"port": broker.port}})
    site.stomp(client_id="founder-2").subscribe("/topic/orders.#", id="audit", **DURABLE_ON_RABBITMQ).disconnect()
    for name in ("packers", "é" + "long" * 15):
        founder = site.stomp(client_id="founder-3")
        founder.subscribe("/topic/orders.*", x_queue_name=name, **DURABLE_ON_RABBITMQ).disconnect()


def sessions(store):
    rows = store.rows().items()
    return {key: (json.loads(value), labels) for key, (value, labels) in rows if key.startswith("session:")}


def counts(store):
    absences = [session["absence"] for session, _ in sessions(store).values() if session["absence"]]
    return {key: count for absence in absences for key, count in absence["counts"].items()}


class _RecordingBroker(socketserver.ThreadingTCPServer):
    """Agrees to everything. `seen` has the subscriptions that a real broker would keep, by client ID."""

    daemon_threads = True

    def __init__(self):
        self.port, self.seen = free_port(), {}
        super().__init__((LOOPBACK, self.port), None)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        with contextlib.suppress(AssertionError, OSError):  # which is how the rig says that a connection has ended
            self.converse(request)


class RecordingMqttBroker(_RecordingBroker):
    def converse(self, connection):
        link = Peer(connection)
        client_id = link.expect(Kind.CONNECT).client_id
        link.send(Packet(Kind.CONNACK))
        while (packet := link.expect()).kind is not Kind.DISCONNECT:
            if packet.kind is Kind.SUBSCRIBE:
                for name, options in packet.filters:  # Retain handling, in the upper bits, is not kept.
                    self.seen.setdefault(client_id, {})[name] = {"options": options & 15} | packet.properties
                link.send(Packet(Kind.SUBACK, packet.id, codes=[options & 3 for _, options in packet.filters]))
            elif packet.kind is Kind.PUBLISH and packet.qos:
                link.send(Packet(Kind.PUBACK, packet.id))
            elif packet.kind is Kind.PINGREQ:
                link.send(Packet(Kind.PINGRESP))


class RecordingStompBroker(_RecordingBroker):
    NAMING = ("destination", "id", "activemq.subscriptionName", "x-queue-name")

    def converse(self, connection):
        link = stomp.Client(connection)
        if not (hello := link.read()):
            return
        link.write("CONNECTED", {"version": "1.2"})
        while frame := link.read():
            if frame.command == "SUBSCRIBE":
                naming = {name: frame.headers[name] for name in self.NAMING if name in frame.headers}
                self.seen.setdefault(hello.headers.get("client-id"), []).append(naming)
            if "receipt" in frame.headers:
                link.write("RECEIPT", {"receipt-id": frame.headers["receipt"]})
            if frame.command == "DISCONNECT":
                return
