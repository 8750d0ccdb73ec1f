"""What a reviewer asks of `diff` and `test`: lost access, dropped connections, wills and reasons."""

import pytest

from support import tools
from support.manifests import access_filter, messaging_policy, resource
from support.ways_in import listener

OPEN = messaging_policy("p", "a/*")
SHORT = access_filter("short", "ContentLength", "5")
TLS = {"secretName": "server", "clientCASecretName": "ca", "clientCertificate": "Optional"}
WAY = listener("way", tls=TLS)


@pytest.mark.parametrize(
    ("after", "failing"),
    [
        ([OPEN], []),
        ([messaging_policy("p", "*")], ["gained", "any"]),
        ([messaging_policy("p", "a/b")], ["lost", "any"]),
        ([messaging_policy("p", "a/*", filters=["short"]), SHORT], ["lost", "any"]),
        ([messaging_policy("p", "a/*", maxMessages=5)], ["any"]),
    ],
)
def test_fail_on(tmp_path, after, failing):
    paths = tools.save(tmp_path / "old.yaml", OPEN), tools.save(tmp_path / "new.yaml", *after)
    assert [
        on for on in ("gained", "lost", "any") if tools.sluicegate("diff", *paths, "--fail-on", on).status
    ] == failing


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"listeners": [WAY | {"port": WAY["port"] + 1}]}, "at listener way: the listener has been removed or moved"),
        ({"listeners": [WAY | {"tls": TLS | {"clientCertificate": "Required"}}]}, "requires a client certificate"),
        ({"listeners": [WAY | {"tls": TLS | {"minVersion": "1.3"}}]}, "requires TLS 1.3"),
        ({"blockedClients": [{"clientIDs": ["van"]}]}, "the clients that lose Connect"),
        ({"listeners": [WAY | {"tls": TLS | {"secretName": "renewed"}}]}, None),
    ],
)
def test_diff_says_when_connections_would_drop(tmp_path, change, says):
    old = tools.save(tmp_path / "old.yaml", OPEN, listeners=[WAY])
    new = tools.save(tmp_path / "new.yaml", OPEN, **{"listeners": [WAY]} | change)
    dropped = tools.sluicegate("diff", old, new, "--output", "json").json["disconnects"]
    assert [says in each["message"] for each in dropped] == ([True] if says else [])
    assert ("would drop connections" in tools.sluicegate("diff", old, new).out) == bool(says)


@pytest.mark.parametrize(
    ("case", "failure", "not_run"),
    [
        ({"topic": "b", "expect": "Denied", "reason": "no policy grants"}, "", []),
        ({"topic": "b", "expect": "Denied", "reason": "blocked"}, "expected a reason with 'blocked'", []),
        ({"topic": "a/b", "retain": True, "expect": "Filtered", "filter": "fresh"}, "", ["short"]),
        ({"topic": "a/b", "qos": 1, "expect": "Allowed"}, "", ["short"]),
        ({"topic": "a/b", "expect": "Allowed"}, "", []),
        ({"will": {"topic": "a/b", "content": "gone"}, "expect": "Allowed", "policy": "p"}, "", []),
        ({"will": {"topic": "b"}, "expect": "Denied", "reason": "the will is refused"}, "", []),
        ({"will": {"topic": "a/b", "content": "too long"}, "expect": "Filtered", "filter": "short"}, "", []),
        ({"will": {"topic": "a/b", "retain": True}, "expect": "Allowed"}, "but it is Filtered", ["short"]),
    ],
)
def test_a_case(tmp_path, case, failure, not_run):
    case = {"name": "c", "action": "Connect" if "will" in case else "Publish"} | case
    fresh = access_filter("fresh", "Selector", "NOT message.retain")
    policy = messaging_policy("p", "a/*", filters=["short", "fresh"])
    path = tools.save(tmp_path / "a.yaml", policy, SHORT, fresh, resource("PolicyTest", "t", cases=[case]))
    (result,) = tools.sluicegate("test", path, "--output", "json").json["cases"]
    assert (result["passed"], failure in result["message"], result["notRun"]) == (not failure, True, not_run)
