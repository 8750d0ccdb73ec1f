"""Several workers as one gateway. They take connections in turn, so two clients in a row meet both."""

import json
import os
import signal

import pytest

from support import codes
from support.commands import ask
from support.gateway import supervised
from support.manifests import access_filter, connection_policy, messaging_policy
from support.mosquitto import Mosquitto
from support.mqtt import MARKER, Will
from support.processes import eventually, free_port, is_listening

OPEN = messaging_policy("open", "open/*")
ANA = {"user": "ana", "password": "pw"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with Mosquitto(folder / "mosquitto") as broker:
        broker.start(users={"ana": "pw", "ben": "pw"})
        with supervised(folder / "gateway", broker.port) as gateway:
            gateway.arguments += ["--workers", 2, "--access-log", folder / "access.jsonl"]
            gateway.add_secret("login", username="ben", password="pw")
            link = {"mqtt": {"port": broker.port}, "credentialsSecretName": "login"}
            settings = {"accessLog": {"interval": "100ms"}, "authentication": {"passwords": "Broker"}}
            yield broker, gateway.start(broker=link, **settings)


@pytest.fixture
def two_workers(site):
    """Each test begins with a revision of its own, and with no client."""
    _, gateway = site
    eventually(lambda: gateway.metric("sluicegate_workers") == 2, "both workers")
    gateway.reload(blockedClients=[{"clientIDs": ["*"]}])
    eventually(lambda: gateway.status()["connections"] == 0, "the last test's clients leaving")
    return gateway


def pair(gateway, name, **options):
    return [gateway.client(f"{name}{number}", **ANA, **options) for number in range(2)]


def page(gateway, path):
    return json.loads(gateway.get(f"/console/{path}")[1])


def test_limits_hold_for_all_workers_together(two_workers):
    limited = messaging_policy("limited", "*", rateLimit={"messages": 3, "per": "1h"})
    two_workers.reload(limited, limits={"maxConnections": 3})
    answers = []
    for _ in range(4):
        client = two_workers.client("same", **ANA)
        answers.append(client.publish("t"))
    assert answers == [0, 0, 0, codes.QUOTA_EXCEEDED]

    eventually(lambda: two_workers.status()["connections"] == 1, "the earlier connections ending")
    logins = [two_workers.dial().connect(f"c{number}", **ANA).code for number in range(4)]
    assert logins == [0, 0, codes.QUOTA_EXCEEDED, codes.QUOTA_EXCEEDED]


def test_a_client_id_is_its_holders_at_every_worker(two_workers):
    two_workers.reload(OPEN)
    two_workers.client("phone", **ANA)
    assert [two_workers.dial().connect("phone", user="ben", password="pw").code for _ in range(2)] == [
        codes.NOT_AUTHORIZED
    ] * 2


def test_returning_by_another_worker_does_not_set_off_a_withdrawn_will(two_workers, site):
    observer = site[0].subscriber("observer", "open/#", **ANA)
    two_workers.reload(OPEN)
    two_workers.client("device", will=Will("open/will", b"gone"), **ANA)
    two_workers.reload(messaging_policy("other", "open/marker"))
    assert two_workers.client("device", **ANA).publish("open/marker", MARKER) == 0
    assert observer.payloads_before() == []


def test_the_console_and_both_logs_show_all_workers(two_workers):
    two_workers.reload(OPEN)
    before = page(two_workers, "activity?after=0")
    after = max((line["sequence"] for line in before["refusals"]), default=0)
    for client in pair(two_workers, "seen") * 2:
        assert [client.publish("open/t"), client.publish("shut")] == [0, codes.NOT_AUTHORIZED]

    activity = page(two_workers, f"activity?after={after}")
    assert activity["connections"] == 2 and activity["published"]["denied"] == before["published"]["denied"] + 4
    assert activity["hits"] == [before["hits"][0] + 4]
    assert [line["client"] for line in activity["refusals"]] == ["seen0", "seen1"] * 2
    assert all(page(two_workers, f"refusal?sequence={line['sequence']}")["steps"] for line in activity["refusals"])
    listed = page(two_workers, "clients?search=seen")
    assert (listed["matching"], sorted(each["id"] for each in listed["clients"])) == (2, ["seen0", "seen1"])

    assert {two_workers.record(event="refused", client=f"seen{number}")["worker"] for number in range(2)} == {1, 2}

    def published():
        records = map(json.loads, (two_workers.folder.parent / "access.jsonl").read_text().split("\n")[:-1])
        return sum(each["count"] for each in records if each["client"].startswith("seen") and "stage" in each)

    eventually(lambda: published() == 8, "both workers' records")


def test_a_clients_history_and_its_dead_letters_are_gathered_from_all_workers(two_workers):
    short = access_filter("short", "ContentLength", "3", onReject="DeadLetter")
    two_workers.reload(messaging_policy("open", "*", filters=["short"]), short, deadLetter={"topic": "dead"})
    for content in (b"too long", b"much too long"):
        client = two_workers.client("roamer", **ANA)
        client.publish("t", content)
    view = ask(two_workers, "client", "roamer").json
    assert view["connected"] and view["messages"]["publish"]["filtered"] == 2

    two_workers.reload(messaging_policy("open", "*"), deadLetter={"topic": "dead"})
    assert ask(two_workers, "dead-letters", "replay", "--all").json == {"replayed": 2, "kept": 0}


def test_a_revision_is_named_only_once_a_stalled_worker_has_it_too(two_workers):
    two_workers.reload(OPEN)
    clients, before, stalled = pair(two_workers, "c"), two_workers.status()["revision"], two_workers.workers()[0]
    port = free_port()
    os.kill(stalled, signal.SIGSTOP)
    try:
        two_workers.write(two_workers.text(port=port))
        eventually(lambda: is_listening(port), "the supervisor having the revision")
        assert two_workers.status()["revision"] == before
    finally:
        os.kill(stalled, signal.SIGCONT)
    eventually(lambda: two_workers.status()["revision"] != before, "the new revision")
    assert [client.disconnect_code() for client in clients] == [codes.NOT_AUTHORIZED] * 2
    two_workers.client("newcomer", port=port, **ANA).ping()


def test_a_dead_worker_is_replaced_under_the_revision_in_force_and_no_count_goes_back(two_workers):
    two_workers.reload(OPEN, connection_policy())
    for client in pair(two_workers, "early"):
        client.publish("open/t")
    two_workers.write("not: [a manifest")
    eventually(lambda: two_workers.status()["error"], "the edit being refused")
    counted = two_workers.outcomes("publish")

    os.kill(two_workers.workers()[0], signal.SIGKILL)
    assert two_workers.record(event="worker ended")["error"] == "it was killed by signal 9"
    assert two_workers.status()["connections"] == 1 and two_workers.get("/readyz")[0] == 200
    assert [client.publish("shut") for client in pair(two_workers, "meanwhile")] == [codes.NOT_AUTHORIZED] * 2
    eventually(lambda: two_workers.metric("sluicegate_workers") == 2, "its replacement")
    assert [client.publish("open/t") for client in pair(two_workers, "late")] == [0, 0]
    assert two_workers.outcomes("publish")["forwarded"] == counted["forwarded"] + 2


def test_all_workers_stop_gently(gateway, observer, source):
    gateway.arguments += ["--workers", 2]
    gateway.start(OPEN, shutdown={"spread": "1h", "wills": "Withdraw"}, accessLog={"interval": "1m"})
    clients = pair(gateway, "c", will=Will("open/will", b"gone"))
    gateway.process.signal(signal.SIGTERM)
    assert gateway.record(event="draining")["connections"] == 2 and gateway.get("/readyz")[0] == 503
    assert [client.publish("open/t", b"served") for client in clients] == [0, 0]
    gateway.process.signal(signal.SIGINT)
    assert [client.disconnect_code() for client in clients] == [codes.SERVER_SHUTTING_DOWN] * 2
    assert gateway.process.wait() == 0
    source.publish("t", MARKER)
    assert observer.payloads_before() == [b"served"] * 2
    assert len(gateway.records(stage="publish")) == 2


def test_workers_end_with_their_supervisor(two_workers):
    """It comes last, as it ends the gateway that the others share."""
    two_workers.reload(OPEN)
    clients = pair(two_workers, "orphan")
    two_workers.kill()
    assert [client.until_closed() for client in clients] == [[], []]
