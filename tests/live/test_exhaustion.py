"""However many newcomers there are, the clients that are connected keep being served."""

import asyncio
import contextlib
import os
import resource
import time
from collections import Counter
from pathlib import Path

import pytest
import uvloop

from support import codes
from support.gateway import SLUICEGATE
from support.manifests import access_filter, messaging_policy
from support.mqtt import V5, V311, Kind, Packet, durable
from support.mqtt_packets import encode
from support.processes import LOOPBACK, PATIENCE, Process, eventually

OPEN = messaging_policy("open", "t")
FEW_FILES = 256
STORM, STORM_WIDTH = 5000, 1000

on_linux = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process")


def limit_files(gateway, soft, hard=FEW_FILES):
    resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (soft, hard))


def cpu_seconds(gateway):
    fields = Path(f"/proc/{gateway.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def assert_served(client, content="still here"):
    assert client.publish("t", content) == codes.SUCCESS
    assert client.receive().payload == content.encode()


def is_admitted(client, client_id):
    """A refusal is a CONNACK that says so, or a closed connection. Silence fails the test."""
    with contextlib.suppress(ConnectionError):
        client.send_connect(client_id)
    try:
        answer = client.socket.recv(1024)
    except ConnectionError:
        return False
    assert not answer or answer[3] in (codes.SUCCESS, codes.SERVER_UNAVAILABLE)
    return bool(answer) and answer[3] == codes.SUCCESS


def crowd_in(gateway):
    """All dial before any logs in, so that descriptors run out both in accepting and in dialling the broker."""
    admitted = []
    for wave, size in enumerate((FEW_FILES // 2, FEW_FILES, FEW_FILES // 2)):
        for number, client in enumerate([gateway.dial() for _ in range(size)]):
            if is_admitted(client, f"newcomer-{wave}-{number}"):
                admitted.append(client)
            else:
                client.vanish()
    return admitted


@on_linux
def test_out_of_descriptors_newcomers_are_refused_and_the_rest_flows(gateway):
    resident = gateway.start(OPEN).subscriber("resident", "t")
    limit_files(gateway, FEW_FILES)
    admitted = crowd_in(gateway)
    assert FEW_FILES // 4 < len(admitted) < FEW_FILES // 2
    assert_served(resident)
    for client in admitted:
        client.ping()

    for _ in range(20):
        gateway.dial()
    before = cpu_seconds(gateway)
    time.sleep(1)
    assert cpu_seconds(gateway) - before < 0.5, "the gateway spins on connections that it cannot accept"

    for client in admitted:
        client.vanish()
    eventually(lambda: is_admitted(gateway.dial(), "latecomer"), "room for a newcomer")
    gateway.reload(messaging_policy("open", "other"))
    assert resident.publish("t") == codes.NOT_AUTHORIZED


@on_linux
def test_newcomers_leave_descriptors_for_probes_reloads_and_dead_letters(gateway, observer):
    resident = gateway.start(OPEN, deadLetter={"topic": "dead"}).client("resident", **durable(V5))
    limit_files(gateway, FEW_FILES)
    crowd_in(gateway)
    for _ in range(FEW_FILES // 2):
        gateway.dial()

    assert gateway.get("/healthz")[0] == 200
    short = access_filter("short", "Selector", "message.size < 5", onReject="DeadLetter")
    gateway.reload(messaging_policy("open", "t", filters=["short"]), short)
    assert resident.publish("t", "too long") == codes.PAYLOAD_INVALID
    assert observer.receive().topic == "dead"
    assert resident.subscribe("t") == [1]
    assert any("file descriptors" in record["reason"] for record in gateway.records(event="refused"))


@on_linux
@pytest.mark.parametrize("path", ["manifests", "manifests/all.yaml"])
def test_a_reload_that_could_not_read_its_files_is_tried_again(gateway, path):
    gateway.write(gateway.text(OPEN))
    command = [SLUICEGATE, "run", path, "--admin", f"{LOOPBACK}:{gateway.admin_port}"]
    gateway.process = Process(command, gateway.log, env=gateway.environment, cwd=gateway.folder)
    gateway.process.wait_until(lambda: gateway.records(event="started"), "the gateway starting", seconds=60)
    resident = gateway.subscriber("resident", "t", **durable(V5))

    with gateway.changing_revision():
        limit_files(gateway, 0)
        gateway.write(gateway.text(messaging_policy("open", "other")))
        assert "too many open files" in gateway.record(event="reload failed")["error"]
        assert_served(resident)
        limit_files(gateway, FEW_FILES)
    assert resident.publish("t") == codes.NOT_AUTHORIZED
    eventually(lambda: gateway.status()["error"] is None, "the error being cleared")


async def storm(port):
    """Clients that log in and vanish, many at a time, each coming back at once. Returns their CONNACK codes."""

    async def keep_reconnecting(name):
        for _ in range(STORM // STORM_WIDTH):
            reader, writer = await asyncio.open_connection(LOOPBACK, port)
            writer.write(encode(Packet(Kind.CONNECT, client_id=name), V311))
            answers[(await reader.readexactly(4))[3]] += 1
            writer.transport.abort()

    answers = Counter()
    async with asyncio.timeout(6 * PATIENCE), asyncio.TaskGroup() as fleet:
        for number in range(STORM_WIDTH):
            fleet.create_task(keep_reconnecting(f"van-{number}"))
    return answers


def test_a_storm_of_reconnects_drops_no_established_client(gateway, broker):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 2 * STORM:
        pytest.skip(f"this needs a hard limit of {2 * STORM} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * STORM), hard))
    broker.start()  # again, to inherit that
    gateway.start(OPEN)
    resident, idlers = gateway.subscriber("resident", "t"), [gateway.client(f"idle-{n}", V311) for n in range(20)]

    async def both():
        raging, round_trips = asyncio.create_task(storm(gateway.port)), 0
        while not raging.done():
            await asyncio.to_thread(assert_served, resident, str(round_trips := round_trips + 1))
            await asyncio.sleep(0.02)
        return raging.result(), round_trips

    answers, round_trips = uvloop.run(both())
    assert answers.total() == STORM and round_trips > 1
    # The broker's own backlog can overflow, and then some are told that it is unavailable.
    assert set(answers) <= {codes.SUCCESS, codes.in_connack(codes.SERVER_UNAVAILABLE, V311)}
    assert answers[codes.SUCCESS] > STORM / 2
    for client in (resident, *idlers):
        client.ping()
    eventually(lambda: gateway.status()["connections"] == 1 + len(idlers), "the storm's sessions being gone")
