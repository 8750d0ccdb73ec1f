"""Whatever a filter does, short of passing a message, stops it."""

import pytest

from sluicegate.filters.api import QueryError, Verdict
from sluicegate.filters.chain import Step, Stop, compiled, run_chain
from sluicegate.filters.message import Message
from sluicegate.identity import Client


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
