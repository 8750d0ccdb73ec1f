"""A client that may do everything sees the broker's own behaviour: each session is played directly and through."""

import asyncio
import re
import subprocess
import sys

import aio_pika
import pytest
import yaml
from aio_pika.patterns import RPC
from celery import Celery
from pamqp.commands import Basic, Channel, Exchange, Queue

from support.amqp import publish
from support.amqp_site import EVERYTHING
from support.fetched import fetched
from support.manifests import to_yaml
from support.processes import LOOPBACK, PATIENCE, Process, free_port
from support.programs import CHECKOUT, require


def on_both(amqp, q, session):
    """What the session gives through the gateway, which must be what it gives directly."""
    amqp.serve(*EVERYTHING)
    results = [
        repr(session(server, name)).replace(name, "NAME") for server, name in ((amqp.direct, f"{q}a"), (amqp, f"{q}b"))
    ]
    assert results[0] == results[1]
    return results[1]


def test_frame_by_frame(amqp, q):
    def session(server, name):
        client, seen = server.client(), []

        def play(*pieces, answers=1):
            client.send(*pieces)
            for answer in (client.read() for _ in range(answers)):
                properties = answer.properties and dict(answer.properties)
                seen.append((answer.name, dict(answer.method), properties, len(answer.body)))
            if answer.name == "Channel.Close":
                client.send(Channel.CloseOk()).open_channel()

        play(Queue.Declare(queue=name, durable=True, nowait=True), Queue.Bind(exchange="amq.direct"))
        for size in (0, 10, 300_000):
            play(publish(name, "x" * size, exchange="amq.direct", headers={"a": [1]}, priority=1))
        play(publish(f"{name}-none", mandatory=True), answers=2)
        play(Basic.Get())
        play(Basic.Reject(1, requeue=True), Basic.Qos(prefetch_count=2))
        play(Basic.Consume(consumer_tag="c"), answers=3)
        play(Basic.Cancel("c"))
        play(Basic.Recover(requeue=True))
        play(Basic.Consume(consumer_tag="d", no_ack=True, nowait=True), answers=3)
        play(Basic.Ack(99))
        play(Basic.Get())
        play(Queue.Declare(queue=name, durable=False))
        play(Exchange.Declare(exchange=name, passive=True))
        play(publish("k", exchange=name))
        play(Basic.Consume(queue=name, consumer_tag="e"))
        server.client().ok(Queue.Delete(queue=name))
        play()
        play(Channel.Close(200, "", 0, 0))
        return client.greeting.server_properties, seen

    assert "Basic.Cancel'" in on_both(amqp, q, session)


def test_aio_pika_calls_a_procedure(amqp, q):
    async def double(*, number):
        return 2 * number

    async def call(port, name):
        async with asyncio.timeout(PATIENCE), await aio_pika.connect(host=LOOPBACK, port=port) as connection:
            rpc = await RPC.create(await connection.channel())
            await rpc.register(name, double, auto_delete=True)
            return await rpc.call(name, kwargs={"number": 21})

    assert on_both(amqp, q, lambda server, name: asyncio.run(call(server.port, name))) == "42"


def test_celery_runs_a_task_and_returns_its_result(amqp, q, tmp_path):
    amqp.serve(*EVERYTHING)
    servers = {"broker": f"amqp://guest:guest@{LOOPBACK}:{amqp.port}//", "backend": "rpc://"}
    source = f"import celery\napp = celery.Celery(**{servers})\n@app.task\ndef add(a, b): return a + b\n"
    (tmp_path / "sums.py").write_text(source)
    command = [sys.executable, "-m", "celery", "-A", "sums", "worker", "--pool=solo", "--without-mingle", "-Q", q]
    worker = Process(command, tmp_path / "worker.log", cwd=tmp_path)
    try:
        with Celery(**servers, set_as_current=False) as app:
            assert app.send_task("sums.add", (40, 2), queue=q).get(3 * PATIENCE) == 42, worker.output()
            assert len(app.control.ping(timeout=PATIENCE, limit=1)) == 1
    finally:
        worker.kill()


@pytest.mark.maven
def test_rabbitmqs_java_client(amqp, q):
    def session(server, name):
        source = CHECKOUT / "tests" / "brokers" / "servers" / "amqp-client" / "Session.java"
        command = [require("java"), "-cp", fetched("amqp-client") / "*", source, str(server.port), name]
        return subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout

    assert re.search(r"returned 312.*3 300000.*left 0.*ACCESS_REFUSED", on_both(amqp, q, session))


def test_the_tour_prints_what_its_page_shows(amqp, rabbitmq):
    folder = CHECKOUT / "examples" / "amqp-worker"
    endpoint, *resources = yaml.safe_load_all((folder / "gateway.yaml").read_text())
    endpoint["spec"]["broker"] = rabbitmq.settings | rabbitmq.amqp_settings
    for listener in endpoint["spec"]["listeners"]:
        listener["port"] = free_port()
    with amqp.serve().gateway.changing_revision():
        amqp.gateway.write(to_yaml([endpoint, *resources]))
    ports = [str(listener["port"]) for listener in endpoint["spec"]["listeners"]]
    tour = subprocess.run([sys.executable, folder / "tour.py", *ports], capture_output=True, text=True, timeout=90)
    assert f"```text\n{tour.stdout}```" in (folder / "README.md").read_text(), tour.stdout + tour.stderr
