"""Whatever a filter does, short of passing a message, stops it."""

import json

import pytest

from sluicegate.filters.api import Verdict
from sluicegate.filters.chain import Step, Stop, compile_filter, run_chain
from sluicegate.filters.message import Message
from sluicegate.identity import Client
from sluicegate.resources.access_filter import AccessFilterSpec


def fails(message, _client):
    raise RuntimeError(message.content)


def exits(_message, _client):
    raise SystemExit


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("check", [fails, exits, lambda *_: True, lambda *_: None, lambda *_: "pass"])
def test_a_broken_filter_lets_nothing_through_and_leaks_no_content(check, negate):
    stop = run_chain([Step("f", check, negate=negate)], Message("t", b"private"), Client())
    assert isinstance(stop, Stop)
    assert stop.failed
    assert "private" not in stop.reason


@pytest.mark.parametrize("negate", [False, True])
def test_unknown_never_passes(negate):
    assert isinstance(
        run_chain([Step("f", lambda *_: Verdict.UNKNOWN, negate=negate)], Message("t", b""), Client()), Stop
    )


@pytest.mark.parametrize(
    ("kind", "query", "runs"),
    [("Redact", "$.a", 1), ("Selector", "content.a = 1", 2), ("Selector", "client.id = 'c'", 3)],
)
def test_deliveries_of_one_message_are_judged_once_unless_their_clients_or_headers_matter(kind, query, runs):
    step, parses = compile_filter("f", AccessFilterSpec(type=kind, query=query)), []
    check, content = step.check, json.dumps({"a": 1, "padding": query * 200})
    step.check = lambda message, client: parses.append(message.shared_json()) or check(message, client)
    copies = [Message("t", content.encode(), "application/json", properties={"id": n}) for n in "12"]
    for message in copies:
        message.share()
    results = [run_chain([step], message, Client("c")) for message in (*copies, copies[1])]
    assert [result.properties["id"] for result in results] == ["1", "2", "2"]
    assert len({id(result.content) for result in results}) == len(set(map(id, parses))) == 1
    assert (len(parses), step.stats.passed) == (runs, 3)
