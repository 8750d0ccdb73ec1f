"""An edit reaches live connections, whole or not at all."""

import shutil

from support import codes
from support.manifests import access_filter, connection_policy, messaging_policy, to_yaml
from support.mosquitto import Mosquitto
from support.mqtt import Kind, Packet
from support.processes import eventually, free_port, is_listening

NEWS = messaging_policy("news", "news/*")
LOBBY = messaging_policy("lobby", "lobby")


def test_a_name_that_was_never_checked_does_not_become_an_identity_by_a_reload(gateway):
    """The broker may have been told to check passwords only after this client got in."""
    admins = messaging_policy("admins", "*", clients={"userIDs": ["admin"]})
    client = gateway.start(admins).client("c", user="admin", password="a guess")
    gateway.reload(admins, authentication={"passwords": "Broker"})
    client.send(client.publication("t"))
    assert client.expect(Kind.PUBACK, Kind.DISCONNECT).code == codes.NOT_AUTHORIZED


def test_losing_the_connection_policy_ends_only_that_connection(gateway, version):
    gateway.start(NEWS)
    van, bus = gateway.client("van", version), gateway.client("bus", version)
    gateway.reload(NEWS, connection_policy("anyone", {"clientIDs": ["van"]}))
    assert bus.disconnect_code() == codes.in_disconnect(codes.NOT_AUTHORIZED, version)
    van.ping()


def test_a_reload_during_the_login_is_not_missed(scripted_gateway, scripted_broker):
    client = scripted_gateway.start(NEWS).dial()
    client.send_connect("thief")
    link = scripted_broker.accept()
    link.expect(Kind.CONNECT)
    scripted_gateway.reload(NEWS, blockedClients=[{"clientIDs": ["thief"]}])
    link.send(Packet(Kind.CONNACK))
    assert client.until_closed()[-1].code == codes.NOT_AUTHORIZED


def test_deleting_a_policys_file_revokes_it_and_the_rest_stays(gateway):
    gateway.write(to_yaml([NEWS]), "news.yaml")
    client = gateway.start(LOBBY, messagingPolicies=["news", "lobby"]).client("c")
    assert client.publish("news/a") == codes.SUCCESS
    with gateway.changing_revision():
        (gateway.manifests / "news.yaml").unlink()
    assert (client.publish("news/a"), client.publish("lobby")) == (codes.NOT_AUTHORIZED, codes.SUCCESS)
    assert gateway.status()["error"] is None

    with gateway.changing_revision():
        (gateway.manifests / "team").mkdir()
        gateway.write(to_yaml([NEWS]), "team/news.yml")
    assert client.publish("news/a") == codes.SUCCESS


def test_invalid_input_never_replaces_a_good_revision(gateway):
    client = gateway.start(NEWS).client("c")
    good = gateway.status()["revision"]
    mistakes = {
        "acions": gateway.text(LOBBY).replace("actions:", "acions:"),
        "all.yaml": "kind: [unclosed",
        "${ClientID}": gateway.text(messaging_policy("own", "dev/${clientId}/up")),
        "query": gateway.text(LOBBY, access_filter("f", "Regex", "(")),
        "MessagingEndpoint": "",
    }
    for named, text in mistakes.items():
        gateway.write(text)
        eventually(lambda named=named: named in str(gateway.status()["error"]), f"an error that names {named}")
        assert gateway.status()["revision"] == good
        assert gateway.get("/readyz")[0] == 200
        assert (client.publish("news/a"), client.publish("lobby")) == (codes.SUCCESS, codes.NOT_AUTHORIZED)
    assert "acions" in gateway.output()

    # Other bytes for the meaning that is in force: the error goes, and the revision is the same.
    gateway.write("\ufeff# mended\r\n" + gateway.text(NEWS).replace("\n", "\r\n"))
    eventually(lambda: gateway.status()["error"] is None, "the error being cleared")
    assert gateway.status()["revision"] == good


def test_a_mounted_config_map_is_followed_through_a_bad_version(gateway):
    mount = gateway.manifests

    def project(number, text):
        """What the kubelet does: write a new folder, swap the `..data` link, and remove the old folder."""
        (mount / f"..{number}").mkdir()
        (mount / f"..{number}" / "all.yaml").write_text(text)
        (mount / "..data_tmp").symlink_to(f"..{number}")
        (mount / "..data_tmp").replace(mount / "..data")
        shutil.rmtree(mount / f"..{number - 1}", ignore_errors=True)

    def allowed():
        return [topic for topic in ("lobby", "news/a") if client.publish(topic) == codes.SUCCESS]

    project(1, gateway.text())
    (mount / "all.yaml").symlink_to("..data/all.yaml")
    client = gateway.run().client("c")
    with gateway.changing_revision():
        project(2, gateway.text(LOBBY))
    assert allowed() == ["lobby"]

    project(3, gateway.text(NEWS).replace("actions:", "acions:"))
    eventually(lambda: gateway.status()["error"], "the error being reported")
    assert allowed() == ["lobby"]

    with gateway.changing_revision():
        project(4, gateway.text(NEWS))
    assert (allowed(), gateway.status()["error"]) == (["news/a"], None)


def test_an_edit_in_place_of_the_same_length_is_seen(gateway):
    client = gateway.start(messaging_policy("p", "aaa")).client("c")
    with gateway.changing_revision():
        (gateway.manifests / "all.yaml").write_text(gateway.text(messaging_policy("p", "bbb")))
    assert client.publish("bbb") == codes.SUCCESS


def test_reloads_under_traffic_drop_nothing(gateway):
    gateway.start(NEWS)
    reader, writer = gateway.subscriber("reader", "news/#"), gateway.client("writer")
    sent = 0

    def revision_after_traffic():
        nonlocal sent
        writer.send(*(writer.publication("news/a", str(sent + offset)) for offset in range(10)))
        assert [writer.expect(Kind.PUBACK).code for _ in range(10)] == [codes.SUCCESS] * 10
        assert [int(reader.receive().payload) for _ in range(10)] == list(range(sent, sent + 10))
        sent += 10
        return gateway.status()["revision"]

    for number in range(3):
        before = revision_after_traffic()
        gateway.write(gateway.text(messaging_policy("other", f"other/{number}"), NEWS))
        eventually(lambda before=before: revision_after_traffic() != before, "a new revision")
    assert gateway.outcomes("deliver") == {"forwarded": sent}


def test_listeners_come_and_go_and_one_that_cannot_open_holds_up_no_revocation(gateway, broker):
    def listeners(*ports):
        return [{"name": f"port-{port}", "protocol": "MQTT", "port": port} for port in (gateway.port, *ports)]

    client, extra = gateway.start(NEWS, listeners=listeners()).client("c"), free_port()
    gateway.reload(NEWS, listeners=listeners(extra))
    gateway.client("d", port=extra).ping()

    gateway.reload(LOBBY, listeners=listeners(extra, broker.port))
    assert str(broker.port) in gateway.status()["error"]
    assert client.publish("news/a") == codes.NOT_AUTHORIZED
    gateway.client("e").ping()

    gateway.reload(NEWS)
    assert not is_listening(extra)
    assert (client.publish("news/a"), gateway.status()["error"]) == (codes.SUCCESS, None)


def test_new_connections_go_to_a_new_broker(gateway, tmp_path):
    gateway.start(NEWS)
    with Mosquitto(tmp_path / "other") as other:
        reader = other.start().subscriber("reader", "#")
        gateway.reload(NEWS, broker={"mqtt": {"port": other.port}})
        gateway.client("c").publish("news/a", "moved")
        assert reader.receive().payload == b"moved"


def test_a_lower_size_limit_reaches_live_connections(gateway):
    client = gateway.start(NEWS).client("c")
    gateway.reload(NEWS, limits={"maxMessageSize": 200})
    client.send(client.publication("news/a", b"x" * 300))
    assert client.disconnect_code() == codes.PACKET_TOO_LARGE
