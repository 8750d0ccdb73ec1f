import asyncio
from types import SimpleNamespace

import pytest

from sluicegate_operator.cluster import election


class HeldLease:
    def __init__(self):
        self.spec = {"holderIdentity": "other", "leaseDurationSeconds": 60}

    async def get(self, _path):
        return {"spec": self.spec}

    async def patch(self, _path, changes, of):
        return changes


@pytest.mark.parametrize(("silence", "taken"), [(30, False), (61, True)])
def test_a_lease_lasts_as_long_as_its_holder_said(monkeypatch, silence, taken):
    settings = SimpleNamespace(namespace="home", lease_name="lease", lease_seconds=15)
    candidate = election.Election(HeldLease(), settings, "me", lambda: None)
    monkeypatch.setattr(election, "_now", lambda: 0)
    assert not asyncio.run(candidate._claim())
    monkeypatch.setattr(election, "_now", lambda: silence)
    assert asyncio.run(candidate._claim()) is taken
