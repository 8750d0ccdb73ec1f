"""ClientBlocks in the tools, and the command that writes them."""

import pytest
import yaml

from support import tools
from support.manifests import messaging_policy, resource

OPEN = messaging_policy("p", "a")


def block(namespace=None, **spec):
    manifest = resource("ClientBlock", "b", **{"clients": {"clientIDs": ["van"]}, "reason": "stolen"} | spec)
    manifest["metadata"] |= {"namespace": namespace} if namespace else {}
    return manifest


def connecting(*paths, client_id="van"):
    return tools.sluicegate("explain", *paths, "--action", "Connect", "--client-id", client_id, "-o", "json").json


@pytest.mark.parametrize("client_id", ["van-13", "*", "${UserID}", "no", "a\n---\nb: \x1b", "007"])
def test_the_command_blocks_just_the_text_that_it_is_given(tmp_path, client_id):
    path = tools.save(tmp_path / "all.yaml", OPEN)
    printed = tools.sluicegate("block", "--client-id", client_id, "--reason", "stolen: #1", "--for", "1h").out
    path.write_text(path.read_text() + printed)
    assert connecting(path, client_id=client_id)["reason"].endswith("Z: stolen: #1")
    assert connecting(path, client_id="other")["allowed"]


def test_blocks_of_different_clients_have_different_names():
    asked = ("--client-id", "van/1"), ("--client-id", "VAN-1"), ("--user", "van/1")
    printed = (tools.sluicegate("block", *each, "--reason", "r").out for each in asked)
    assert len({yaml.safe_load(each)["metadata"]["name"] for each in printed}) == len(asked)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ((), "no client is named"),
        (("--fingerprint", "ab"), "--fingerprint: 'ab' is not a SHA-256 fingerprint"),
        (("--address", "here"), "--address: 'here' is not an address"),
        (("--client-id", ""), "--client-id"),
        (("--user", "u", "--for", "1"), "--for: '1' is not a duration"),
        (("--user", "u", "--will", "maybe"), "--will"),
    ],
)
def test_a_bad_option_is_named(options, says):
    result = tools.sluicegate("block", "--reason", "r", *options)
    assert (result.status, result.out, says in result.err) == (2, "", True)


@pytest.mark.parametrize(
    ("written", "holds", "warning"),
    [
        (block(), True, ""),
        (block(endpoints=["test"], until="2999-01-01T01:00:00+01:00"), True, ""),
        (block(endpoints=["test", "tset"]), True, "'tset' does not exist"),
        (block(until="2020-01-01T00:00:00Z"), False, "has passed"),
        (block(clients={"commonNames": ["van"]}), False, "cannot establish"),
        (block(namespace="other"), False, "holds on no endpoint"),
    ],
)
def test_check_warns_of_a_block_that_holds_less_than_it_says(tmp_path, written, holds, warning):
    path = tools.save(tmp_path / "all.yaml", OPEN, written)
    path.write_text(path.read_text().replace("  name: test\n", "  name: test\n  namespace: plant\n"))
    checked = tools.sluicegate("check", path, "--strict")
    assert (connecting(path)["allowed"], checked.status, warning in checked.out) == (not holds, bool(warning), True)


@pytest.mark.parametrize(
    "until", ["2026-03-09", "2026-03-09T00:00:00", "2026-13-09T00:00:00Z", "9999-12-31T23:59:59-01:00", 5]
)
def test_until_needs_a_whole_time(tmp_path, until):
    checked = tools.sluicegate("check", tools.save(tmp_path / "all.yaml", OPEN, block(until=until)))
    assert "is not a time with its zone" in checked.out + checked.err


@pytest.mark.parametrize(
    ("after", "status", "says"),
    [
        ([], 1, "Connect, for clients that ClientBlock/b blocked"),
        ([block(until="2999-01-01T00:00:00Z")], 1, "the end of ClientBlock/b"),
        ([block(reason="lost")], 0, "No change"),
        ([block(clients={"clientIDs": ["van", "bus"]})], 0, "it would drop connections"),
    ],
)
def test_diff(tmp_path, after, status, says):
    old, new = tools.save(tmp_path / "old.yaml", OPEN, block()), tools.save(tmp_path / "new.yaml", OPEN, *after)
    result = tools.sluicegate("diff", old, new)
    assert (result.status, says in result.out) == (status, True)
