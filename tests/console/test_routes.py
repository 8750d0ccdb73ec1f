import asyncio
import json
import sys
from types import SimpleNamespace

import pytest

from sluicegate.admin.console import views
from sluicegate.admin.status import Status
from sluicegate.enforcement.enforcer import Enforcer
from sluicegate.identity import Client
from sluicegate.net.connections import Connections
from sluicegate.net.sessions import Description
from support.engine import revision
from support.web import Web

PATHS = [
    "/",
    "/console/main.js",
    "/console/activity",
    "/console/configuration",
    "/console/clients",
    "/console/dead-letters",
]
JSON = "application/json"


def statuses(web):
    request = json.dumps({"action": "Connect", "clientID": "a"})
    asked = (
        web.post(f"/console/{name}", request, Content_Type=JSON)
        for name in ("explain", "who-can", "what-can", "client")
    )
    return {*(web.get(path).status for path in PATHS), *(answer.status for answer in asked)}


@pytest.mark.parametrize("host", ["localhost:1234", "127.0.0.1:9464", "[::1]:9464", "localhost"])
def test_it_is_served_under_any_name_for_loopback(gateway, host):
    with Web(gateway.admin_port, Host=host, Origin=f"http://{host}") as web:
        assert statuses(web) == {200}
        assert "default-src 'none'" in web.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example:9464"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"X_Forwarded_For": "192.0.2.1"},
    ],
    ids=str,
)
def test_it_is_refused_to_other_sites_and_to_proxies(gateway, headers):
    with Web(gateway.admin_port, **headers) as web:
        assert statuses(web) == {403}
        assert web.get("/console/refusal?sequence=1").status == 403
        assert web.get("/healthz").status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a second loopback address by default")
def test_it_is_refused_to_other_addresses(gateway):
    with Web(gateway.admin_port, source="127.0.0.6") as web:
        assert statuses(web) == {403}
        assert web.get("/metrics").status == 200


def test_explaining_counts_and_logs_nothing(gateway):
    def counts():
        return [sample for sample in gateway.samples() if sample.name.startswith("sluicegate_")]

    before = counts()
    with Web(gateway.admin_port, Content_Type=JSON) as web:
        for topic, content, outcome in (("dev/a", "x", "Allowed"), ("dev/a", "long", "Filtered"), ("b", "x", "Denied")):
            request = {"action": "Publish", "topic": topic, "clientID": "a", "content": content}
            assert web.post("/console/explain", json.dumps(request)).json()["outcome"] == outcome
        for malformed in ("{", "[]", "[" * 100_000, '{"action": "Publish"}', '{"action": "Connect", "userID": "a"}'):
            assert web.post("/console/explain", malformed).json()["errors"]
    assert counts() == before
    assert gateway.records(event="refused") == []


def test_the_list_of_50000_clients_is_bounded_and_searchable():
    class Crowd(list):
        for_each, count = Connections.for_each, 50_000

    def session(number):
        subscriptions = {f"topic/{number}/{each}": () for each in range(30 if number == 49_999 else 1)}
        return SimpleNamespace(describe=lambda: Description(Client(f"Van-{number}"), subscriptions))

    crowd = Crowd(map(session, range(50_000)))
    status = Status(Enforcer(revision()), crowd, store=None, letters=None, replayer=None, plugins=None, revision="")
    found = {text: asyncio.run(views.clients(status, text)) for text in ("", "van-4", "/49999/29")}
    assert [(len(each["clients"]), each["matching"]) for each in found.values()] == [
        (100, 50_000),
        (100, 11_111),
        (1, 1),
    ]
    (last,) = found["/49999/29"]["clients"]
    assert (last["subscriptionCount"], len(last["subscriptions"])) == (30, 20)
    assert last["subscriptions"][0]["destination"] == "topic/49999/29"
