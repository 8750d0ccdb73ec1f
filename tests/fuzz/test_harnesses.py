"""The harnesses without a fuzzer: their seeds, all that they ever found, and proof that they can fail."""

import gc

import pytest

from fuzz import NAMES, harness
from sluicegate.enforcement import publishing
from sluicegate.protocols.context import BaseContext
from sluicegate.protocols.mqtt.inbound import Inbound


@pytest.mark.parametrize("name", NAMES)
def test_seeds_and_findings(name):
    module = harness(name)
    assert module.SEEDS
    for data in (b"", *module.SEEDS, *module.FINDINGS):
        module.check(data)


@pytest.mark.parametrize("name", ["mqtt", "stomp", "amqp"])
def test_an_ended_session_is_freed_without_the_garbage_collector(name, request):
    def contexts():
        return sum(issubclass(type(found), BaseContext) for found in gc.get_objects())

    module = harness(name)
    gc.disable()
    request.addfinalizer(gc.enable)
    before = contexts()
    for data in module.SEEDS:
        module.check(data)
    assert contexts() == before


@pytest.mark.parametrize(
    ("owner", "method", "fault"),
    [(publishing, "screen", lambda _principal, _decision, message: message), (Inbound, "released", lambda *_: 1 / 0)],
    ids=["a refused message passes", "an exception is swallowed"],
)
def test_a_planted_fault_is_found(monkeypatch, owner, method, fault):
    monkeypatch.setattr(owner, method, fault)
    with pytest.raises(AssertionError, match=r"a session failed|topic='no'"):
        test_seeds_and_findings("mqtt")
