import time

import pytest

from support.activemq import ActiveMQ
from support.manifests import access_filter, messaging_policy
from support.rabbitmq import RabbitMQ
from support.stomp import unique
from support.web import basic


@pytest.fixture(scope="module", params=[ActiveMQ, RabbitMQ])
def server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("broker")) as server:
        yield server.start()


@pytest.fixture
def serve(site, server):
    """Puts resources in force before the broker's STOMP port alone, and returns a client."""

    def reload(*resources, **settings):
        listeners = [{"name": "http", "protocol": "HTTP", "port": site.port}]
        broker = {"flavor": server.flavor, "stomp": {"port": server.stomp_port}}
        site.gateway.reload(*resources, listeners=listeners, broker=broker, **settings)
        return site.web()

    yield reload
    server.close_clients()


def queue_policy(queue, *actions, **spec):
    return messaging_policy("queue", None, actions, queue=queue, **spec)


def test_sending(serve, server):
    queue = unique()
    policy = queue_policy(f"{queue}*", "Send", filters=["short"], maxMessagesTimeToLive="1h")
    web = serve(policy, access_filter("short", "ContentLength", "3"))
    assert web.post("/queues/other").problem == 403
    assert web.post(f"/queues/{queue}", b"long").problem == 422
    assert web.post(f"/queues/{queue}", Authorization=basic("guest", "wrong")).problem == 401
    assert web.post(f"/queues/{queue}?property=reply-to=/queue/other").problem == 400
    assert web.post(f"/queues/{queue}?property=long={'x' * 60_000}").problem == 400
    assert web.get(f"/queues/{queue}").problem == 403
    login = basic("guest", "guest")
    assert web.post(f"/queues/{queue}?property=k=v", b"\0\xff", Content_Type="a/b", Authorization=login).status == 204

    message = server.stomp().subscribe(f"/queue/{queue}").message()
    assert (message.body, message.headers["content-type"], message.headers["k"]) == (b"\0\xff", "a/b", "v")
    if server.flavor == "ActiveMQ":
        assert int(message.headers["expires"]) / 1000 == pytest.approx(time.time() + 3600, abs=60)
        assert web.post(f"/queues/{queue},other").problem == 400
    else:
        assert message.headers["expiration"] == "3600000"


def test_browsing_never_consumes(serve, server):
    queue, bodies = unique(), ["a", "long", *map(str, range(500))]
    web = serve(queue_policy(queue, "Browse", filters=["short"]), access_filter("short", "ContentLength", "3"))
    server.fill(queue, *bodies)
    if server.flavor == "ActiveMQ":
        assert web.get(f"/queues/{queue}").contents == ["a", *bodies[2:]]
        assert web.get(f"/queues/{queue}?filter=Contains:499").contents == ["499"]
        assert web.get(f"/queues/{queue}?filter=Regex:(").problem == 400
        first = web.get(f"/queues/{queue}?limit=1").json()
        assert ([message["queue"] for message in first["messages"]], first["truncated"]) == ([queue], True)
    else:
        assert web.get(f"/queues/{queue}").problem == 501
    assert server.drain(queue) == bodies


def test_topics_can_be_published_to_but_not_retained_or_read(serve, server):
    topic = unique("t")
    web = serve(messaging_policy("topic", f"{topic}/*"))
    reader = server.stomp().subscribe(f"/topic/{topic}.a")
    assert web.post(f"/topics/{topic}/a?retain=true", b"kept").problem == 501
    assert web.post(f"/topics/{topic}/*", b"wild").problem == 400
    assert web.get(f"/topics/{topic}/a").problem == 501
    assert web.post(f"/topics/{topic}/a", b"news").status == 204
    assert reader.texts(1) == ["news"]
