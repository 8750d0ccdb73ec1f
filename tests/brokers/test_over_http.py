import time

import pytest

from support.manifests import access_filter, messaging_policy
from support.processes import free_port
from support.stomp import unique
from support.stomp_site import queue_policy
from support.web import Web, basic


@pytest.fixture
def serve(site):
    """Puts resources in force before the broker's STOMP port alone, and returns an HTTP client."""
    with Web(free_port()) as web:

        def reload(*resources):
            listeners = [{"name": "http", "protocol": "HTTP", "port": web.port}]
            broker = {"flavor": site.broker.flavor, "stomp": {"port": site.broker.stomp_port}}
            site.serve(*resources, listeners=listeners, broker=broker)
            return web

        yield reload


def test_sending(serve, stomp_broker):
    queue = unique()
    policy = queue_policy("p", f"{queue}*", "Send", filters=["short"], maxMessagesTimeToLive="1h")
    web = serve(policy, access_filter("short", "ContentLength", "3"))
    assert web.post("/queues/other").problem == 403
    assert web.post(f"/queues/{queue}", b"long").problem == 422
    assert web.post(f"/queues/{queue}", Authorization=basic("guest", "wrong")).problem == 401
    assert web.post(f"/queues/{queue}?property=reply-to=/queue/other").problem == 400
    assert web.post(f"/queues/{queue}?property=long={'x' * 60_000}").problem == 400
    assert web.get(f"/queues/{queue}").problem == 403
    login = basic("guest", "guest")
    assert web.post(f"/queues/{queue}?property=k=v", b"\0\xff", Content_Type="a/b", Authorization=login).status == 204

    message = stomp_broker.stomp().subscribe(f"/queue/{queue}").message()
    assert (message.body, message.headers["content-type"], message.headers["k"]) == (b"\0\xff", "a/b", "v")
    if stomp_broker.flavor == "ActiveMQ":
        assert int(message.headers["expires"]) / 1000 == pytest.approx(time.time() + 3600, abs=60)
        assert web.post(f"/queues/{queue},other").problem == 400
    else:
        assert message.headers["expiration"] == "3600000"


def test_browsing_never_consumes(serve, stomp_broker):
    queue, bodies = unique(), ["a", "long", *map(str, range(500))]
    web = serve(queue_policy("p", queue, "Browse", filters=["short"]), access_filter("short", "ContentLength", "3"))
    stomp_broker.fill(queue, *bodies)
    if stomp_broker.flavor == "ActiveMQ":
        assert web.get(f"/queues/{queue}").contents == ["a", *bodies[2:]]
        assert web.get(f"/queues/{queue}?filter=Contains:499").contents == ["499"]
        assert web.get(f"/queues/{queue}?filter=Regex:(").problem == 400
        first = web.get(f"/queues/{queue}?limit=1").json()
        assert ([message["queue"] for message in first["messages"]], first["truncated"]) == ([queue], True)
    else:
        assert web.get(f"/queues/{queue}").problem == 501
    assert stomp_broker.drain(queue) == bodies


def test_topics_can_be_published_to_but_not_retained_or_read(serve, stomp_broker):
    topic = unique("t")
    web = serve(messaging_policy("topic", f"{topic}/*"))
    reader = stomp_broker.stomp().subscribe(f"/topic/{topic}.a")
    assert web.post(f"/topics/{topic}/a?retain=true", b"kept").problem == 501
    assert web.post(f"/topics/{topic}/*", b"wild").problem == 400
    assert web.get(f"/topics/{topic}/a").problem == 501
    assert web.post(f"/topics/{topic}/a", b"news").status == 204
    assert reader.texts(1) == ["news"]


def test_a_list_that_rabbitmq_cannot_give_is_refused(site, rabbitmq, q):
    with Web(free_port()) as web:
        site.serve(messaging_policy("p", f"{q}/*"), listeners=[{"name": "http", "protocol": "HTTP", "port": web.port}])
        assert web.post(f"/topics/{q}/a?retain=true", b"kept").status == 204
        assert [web.get(f"/topics/{name}").status for name in (f"{q}/a", f"{q}/+", "other/+")] == [200, 501, 403]
