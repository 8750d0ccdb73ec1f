"""Whatever a filter does, short of passing a message, stops it."""

import pytest

from sluicegate.filters.api import QueryError, Verdict
from sluicegate.filters.chain import Step, Stop, compile_filter, compiled, run_chain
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


def test_an_async_check_is_refused_when_it_is_compiled():
    async def check(_message, _client):
        return Verdict.PASS

    with pytest.raises(QueryError, match="async"):
        compiled(lambda: check)


@pytest.mark.parametrize(
    ("kind", "query", "runs"),
    [("Redact", "$.a", 1), ("Selector", "content.a = 1", 1), ("Selector", "client.id = 'c'", 3)],
)
def test_a_shared_message_is_judged_once_unless_the_client_matters(kind, query, runs):
    step, calls = compile_filter("f", AccessFilterSpec(type=kind, query=query)), []
    check, shared = step.check, Message("t", b'{"a":1}', "application/json")
    step.check, shared.outcomes = lambda *arguments: calls.append(1) or check(*arguments), {}
    results = [run_chain([step], shared, Client("c")) for _ in range(3)]
    assert results[0] is results[1] is results[2]
    assert (len(calls), step.stats.passed) == (runs, 3)
