"""TLS, client certificates, WebSocket and PROXY protocol, on one gateway that has a listener of each kind."""

import contextlib
import queue
import socket
import ssl
import subprocess
import time
from datetime import timedelta

import pytest
from paho.mqtt import client as paho
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support import codes
from support.certificates import Authority
from support.gateway import supervised
from support.haproxy import haproxy
from support.manifests import messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import V5, Kind, Packet, Will
from support.mqtt_packets import encode
from support.processes import LOOPBACK, PATIENCE, eventually
from support.programs import require
from support.ways_in import listener, open_socket, open_websocket, proxy_header, with_fresh_ports

SERVER = {"secretName": "server"}
BALANCED = {"proxyProtocol": {"trustedAddresses": [LOOPBACK]}}
TLS = listener("tls", tls=SERVER)
OPTIONAL = listener("optional", tls=SERVER | {"clientCertificate": "Optional", "clientCASecretName": "fleet"})
REQUIRED = listener("required", tls=SERVER | {"clientCertificate": "Required", "clientCASecretName": "fleet"})
WS = listener("ws", transport="WebSocket")
WSS = listener("wss", transport="WebSocket", tls=OPTIONAL["tls"])
PROXIED = listener("proxied", **BALANCED)
PROXIED_TLS = listener("proxied-tls", tls=REQUIRED["tls"], **BALANCED)
EVERYTHING = listener("everything", transport="WebSocket", tls=REQUIRED["tls"], **BALANCED)
ELSEWHERE = listener("elsewhere", proxyProtocol={"trustedAddresses": ["10.0.0.0/8"]})
SITE = "192.0.2.9"
CONNECT = encode(Packet(Kind.CONNECT, client_id="raw", clean=True), V5)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, authority):
    """An intermediate, so that the server's own authority vouches for no client."""
    return Authority(tmp_path_factory.mktemp("fleet"), "fleet", authority)


@pytest.fixture(scope="module")
def van(authority, fleet):
    return authority.client(fleet.issue("van-7", "north", "vans"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker.start()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker, authority, fleet):
    ways = [TLS, OPTIONAL, REQUIRED, WS, WSS, PROXIED, PROXIED_TLS, EVERYTHING, ELSEWHERE]
    with supervised(tmp_path_factory.mktemp("gateway"), broker.port) as gateway:
        gateway.add_secret("server", **authority.issue("gateway").secret, **authority.secret)
        gateway.add_secret("fleet", **fleet.secret)
        yield gateway.start(
            messaging_policy("open", "open/*"),
            messaging_policy("own", "${GroupID}/${CommonName}"),
            messaging_policy("site", "site", clients={"addresses": [SITE]}),
            listeners=with_fresh_ports(*ways),
        )


def refusal(gateway, way, cause):
    def logged():
        reasons = [record["reason"] for record in gateway.records(event="refused", action="Connect")]
        return any(reason.startswith(f"listener {way['name']}: ") and cause in reason for reason in reasons)

    return eventually(logged, f"a refusal for {cause!r}")


def answer(connection, request):
    with connection, contextlib.suppress(ConnectionResetError):
        connection.sendall(request)
        return connection.makefile("rb").read()
    return b""


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_certificate_gives_the_name_and_every_group(gateway, callers, authority, fleet, version):
    context = authority.client(fleet.issue("van-7", "north", "vans"))
    context.maximum_version = version
    client = callers.client(REQUIRED, "c", tls=context)
    assert client.subscribe("north/van-7", "vans/van-7", "vans/van-8") == [1, 1, codes.NOT_AUTHORIZED]


def test_a_certificate_counts_only_where_it_is_asked_for_and_shown(gateway, callers, authority, van):
    assert callers.client(OPTIONAL, "c", tls=van).subscribe("vans/van-7") == [1]
    assert callers.client(OPTIONAL, "d", tls=authority.client()).subscribe("vans/van-7") == [codes.NOT_AUTHORIZED]
    assert callers.client(TLS, "e", tls=van).subscribe("vans/van-7") == [codes.NOT_AUTHORIZED]


def test_bad_certificates_get_their_alert_and_a_line_in_the_log(gateway, authority, fleet):
    for way, identity, alert, cause in [
        (REQUIRED, None, "CERTIFICATE_REQUIRED", "did not return a certificate"),
        (REQUIRED, fleet.issue("van-7", lasts=timedelta(days=-1)), "CERTIFICATE_EXPIRED", "has expired"),
        (REQUIRED, authority.issue("van-7"), "UNKNOWN_CA", "not trusted: self-signed"),
        (OPTIONAL, authority.issue("van-7"), "UNKNOWN_CA", "not trusted: self-signed"),
    ]:
        with pytest.raises(ssl.SSLError, match=alert):
            answer(open_socket(way["port"], tls=authority.client(identity)), CONNECT)
        assert refusal(gateway, way, cause)


def test_resuming_a_session_keeps_the_identity_but_not_past_its_end(gateway, callers, authority, fleet):
    context, ends = authority.client(fleet.issue("van-7", "vans", lasts=timedelta(seconds=4))), time.time() + 4
    session = callers.client(REQUIRED, "first", tls=context).socket.session
    resumed = callers.client(REQUIRED, "second", tls=context, session=session)
    assert resumed.socket.session_reused
    assert resumed.subscribe("vans/van-7") == [1]
    eventually(lambda: time.time() > ends)
    assert answer(open_socket(REQUIRED["port"], tls=context, session=resumed.socket.session), CONNECT) == b""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_neither_plain_text_nor_old_tls_gets_in(gateway, authority):
    assert not answer(open_socket(TLS["port"]), CONNECT).startswith(b"\x20")
    assert refusal(gateway, TLS, "does not speak TLS")
    old = authority.client()
    old.set_ciphers("DEFAULT:@SECLEVEL=0")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        open_socket(TLS["port"], tls=old)


@pytest.mark.parametrize("way", [TLS, WS], ids=["tls", "ws"])
def test_large_messages_pass_whole_and_a_will_fires(gateway, broker, callers, authority, way):
    watcher, content = broker.subscriber("watcher", "open/will"), bytes(range(256)) * 4001
    client = callers.client(way, "c", tls=way.get("tls") and authority.client(), will=Will("open/will", b"gone"))
    client.subscribe("open/large")
    assert client.publish("open/large", content) == codes.SUCCESS
    assert client.receive().payload == content
    client.vanish()
    assert watcher.receive().payload == b"gone"


def test_what_a_client_sends_just_before_it_ends_tls_is_handed_on(gateway, broker, authority):
    watcher = broker.subscriber("watcher", "open/last")
    with open_socket(TLS["port"], tls=authority.client()) as connection:
        connection.sendall(CONNECT + encode(Packet(Kind.PUBLISH, topic="open/last", payload=b"words"), V5))
        connection.setblocking(False)
        with contextlib.suppress(ssl.SSLError):
            connection.unwrap()
        assert watcher.receive().payload == b"words"


@pytest.mark.parametrize(("way", "transport"), [(REQUIRED, "tcp"), (WSS, "websockets"), (WS, "websockets")])
def test_paho(gateway, van, way, transport):
    client, messages = paho.Client(paho.CallbackAPIVersion.VERSION2, "paho", transport=transport), queue.Queue()
    topic = "vans/van-7" if "tls" in way else "open/paho"
    if "tls" in way:
        client.tls_set_context(van)
    client.on_connect = lambda *_: client.subscribe(topic, 1)
    client.on_subscribe = lambda *_: [client.publish(name, name * 9000, 1) for name in ("closed", topic)]
    client.on_message = lambda _client, _data, message: messages.put(message.payload)
    client.connect(LOOPBACK, way["port"])
    client.loop_start()
    try:
        assert messages.get(timeout=PATIENCE) == topic.encode() * 9000
    finally:
        client.disconnect()
        client.loop_stop()


def test_mosquitto_clients_over_tls(gateway, authority, fleet):
    identity = fleet.issue("van-9", "vans")
    options = ["-h", LOOPBACK, "-p", str(REQUIRED["port"]), "-t", "vans/van-9", "-q", "1"]
    options += ["--cafile", authority.certificate, "--cert", identity.certificate, "--key", identity.key]
    subprocess.run([require("mosquitto_pub"), *options, "-r", "-m", "hello"], check=True, timeout=PATIENCE)
    assert subprocess.check_output([require("mosquitto_sub"), *options, "-C", "1"], timeout=PATIENCE) == b"hello\n"


def test_websocket_takes_fragments_and_pings_and_closes_in_good_order(gateway):
    with open_websocket(open_socket(WS["port"]), "chat", "mqttv3.1") as websocket:
        assert websocket.subprotocol == "mqttv3.1"
        websocket.send([CONNECT[:3], b"", CONNECT[3:]])
        assert websocket.recv(PATIENCE)[0] == 0x20
        assert websocket.ping().wait(PATIENCE)
        websocket.send(b"\xe0\0")
        with pytest.raises(ConnectionClosed) as closed:
            websocket.recv(PATIENCE)
    assert closed.value.rcvd.code == 1000


def test_a_packet_that_is_too_large_is_refused_before_its_frame_ends(gateway, callers):
    client = callers.client(WS, "c")
    frame_of_a_gigabyte = b"\x82\xff" + (2**30).to_bytes(8) + bytes(4)
    client.socket.websocket.socket.sendall(frame_of_a_gigabyte + b"\x30\xff\xff\xff\x7f")
    assert client.disconnect_code() == codes.PACKET_TOO_LARGE


@pytest.mark.parametrize(
    ("frame", "code"), [(b"\x81\x81\0\0\0\0x", 1003), (b"\x82\x01x", 1002)], ids=["text", "unmasked"]
)
def test_a_bad_frame_gets_its_close_code(gateway, frame, code):
    with open_websocket(open_socket(WS["port"])) as websocket, pytest.raises(ConnectionClosed) as closed:
        websocket.socket.sendall(frame)
        websocket.recv(PATIENCE)
    assert closed.value.rcvd.code == code


def test_bad_upgrades_get_their_status_and_no_credential_is_logged(gateway):
    for request, status in [
        (CONNECT, b"400"),
        (b"GET /?token=hunter2 HTTP/1.1\r\nHost: x\r\n\r\n", b"426"),
        (b"GET /\xff HTTP/1.1\r\nHost: \xff\r\nAuthorization hunter2\r\n\r\n", b"426"),
        (b"GET / HTTP/1.1\r\nCookie: " + b"hunter2" * 3000, b"431"),
    ]:
        assert answer(open_socket(WS["port"]), request).split()[1] == status
    with pytest.raises(InvalidStatus, match="400"):
        open_websocket(open_socket(WS["port"]), "v12.stomp")
    assert refusal(gateway, WS, "subprotocol must be")
    assert "hunter2" not in gateway.output()


@pytest.mark.parametrize("option", ["send-proxy", "send-proxy-v2"])
def test_haproxy_passes_on_the_address_ahead_of_tls(gateway, callers, van, tmp_path, option):
    with haproxy(tmp_path, PROXIED_TLS["port"], bind="accept-proxy", server=option) as (port, _):
        inside, outside = (
            callers.client({"port": port}, source, header=proxy_header(source), tls=van)
            for source in (SITE, "192.0.2.1")
        )
        assert inside.subscribe("site", "vans/van-7") == [1, 1]
        assert outside.subscribe("site", "vans/van-7") == [codes.NOT_AUTHORIZED, 1]


def test_a_header_may_share_its_segment_with_what_follows(gateway, callers):
    client = callers.dial(PROXIED)
    client.send(proxy_header(SITE) + CONNECT)
    assert client.expect(Kind.CONNACK).code == codes.SUCCESS
    assert client.subscribe("site") == [1]


def test_all_three_layers_at_once(gateway, callers, van):
    assert callers.client(EVERYTHING, "c", header=proxy_header(SITE), tls=van).subscribe("site", "vans/van-7") == [1, 1]


def test_only_a_trusted_address_may_send_a_header_and_it_must(gateway, callers):
    assert answer(open_socket(ELSEWHERE["port"]), proxy_header(SITE) + CONNECT) == b""
    assert refusal(gateway, ELSEWHERE, "trustedAddresses does not list")
    assert callers.client(ELSEWHERE, "direct").subscribe("site", "open/a") == [codes.NOT_AUTHORIZED, 1]
    assert answer(open_socket(PROXIED["port"]), CONNECT) == b""
    assert refusal(gateway, PROXIED, "sent no PROXY header")


def test_stalled_handshakes_delay_nobody_and_are_ended(gateway, callers, van):
    starts = [(TLS, b""), (REQUIRED, b"\x16\x03\x01\x02"), (WS, b"GET / HT"), (PROXIED, b"PROXY TCP4 ")]
    stalled = [callers.enter_context(open_socket(way["port"], header=start)) for way, start in starts]
    served = callers.client(REQUIRED, "c", tls=van)
    for connection in stalled:
        connection.setblocking(False)
        with pytest.raises(BlockingIOError):
            connection.recv(1, socket.MSG_PEEK)
        connection.settimeout(PATIENCE)
    assert [answer(connection, b"") for connection in stalled] == [b""] * 4
    assert all(refusal(gateway, way, "took more than 10 s") for way, _ in starts)
    assert served.ping()
