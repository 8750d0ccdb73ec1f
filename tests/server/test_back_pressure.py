"""Neither a layer nor an unfinished handshake lets a client fill the gateway."""

import resource
import threading

import pytest

from sluicegate.net.handshakes import MOST_HANDSHAKES
from support.gateway import supervised
from support.manifests import messaging_policy
from support.mqtt import Kind, Packet, ScriptedBroker
from support.processes import PATIENCE, eventually
from support.ways_in import listener, open_socket, with_fresh_ports

TLS, WS = listener("tls", tls={"secretName": "server"}), listener("ws", transport="WebSocket")
FAR_MORE_THAN_ANY_BUFFER = 2000  # messages of 60,000 bytes


@pytest.fixture(scope="module")
def broker():
    with ScriptedBroker() as broker:
        yield broker


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker, authority):
    with supervised(tmp_path_factory.mktemp("gateway"), broker.port) as gateway:
        gateway.add_secret("server", **authority.issue("gateway").secret)
        yield gateway.start(messaging_policy("open", "*"), listeners=with_fresh_ports(TLS, WS))


@pytest.mark.parametrize("way", [TLS, WS], ids=["tls", "ws"])
@pytest.mark.parametrize("stalled", ["client", "broker"])
def test_a_stalled_reader_holds_the_sender_back_and_loses_nothing(gateway, broker, callers, authority, way, stalled):
    client = callers.dial(way, tls=way.get("tls") and authority.client())
    link = broker.admit(client)
    sender, receiver = (link, client) if stalled == "client" else (client, link)
    progress, enough = threading.Semaphore(0), threading.Event()

    def flood():
        for number in range(FAR_MORE_THAN_ANY_BUFFER):
            sender.send(Packet(Kind.PUBLISH, topic="t", payload=b"%-60000d" % number))
            progress.release()
            if enough.is_set():
                break
        sender.send(Packet(Kind.PUBLISH, topic="t", payload=b"-1"))

    thread, sent = threading.Thread(target=flood, daemon=True), 0
    thread.start()
    while progress.acquire(timeout=0.5):
        sent += 1
    assert sent < FAR_MORE_THAN_ANY_BUFFER, "the gateway goes on reading, though the other side does not"
    enough.set()
    numbers = list(iter(lambda: int(receiver.expect(Kind.PUBLISH).payload), -1))
    thread.join(PATIENCE)
    assert numbers == list(range(max(len(numbers), sent)))


def test_a_crowd_of_stalled_handshakes_loses_its_oldest_and_keeps_nobody_out(gateway, broker, callers, authority):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most_files < MOST_HANDSHAKES + 500:
        pytest.skip("too few files may be open; raise `ulimit -Hn`")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    oldest, *_ = [callers.enter_context(open_socket(TLS["port"])) for _ in range(MOST_HANDSHAKES)]
    broker.admit(callers.dial(TLS, tls=authority.client()))
    assert oldest.recv(1) == b""
    assert eventually(lambda: f"the oldest of {MOST_HANDSHAKES}" in gateway.output())
