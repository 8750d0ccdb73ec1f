import asyncio
import threading

import pytest

from sluicegate_operator import engine, names
from sluicegate_operator.admission.reviews import review_pod
from sluicegate_operator.plan.injection import Refusal
from sluicegate_operator.settings import SidecarSettings


class EmptyApi:
    def __init__(self):
        self.asked = []

    async def get(self, path):
        self.asked.append(path)


@pytest.mark.parametrize(
    ("namespace", "label", "requests"),
    [
        ("home", "radar.eu-1", 1),
        ("home", "../../other/messagingendpoints/radar", 0),
        ("home", "radar?watch=true", 0),
        ("home", "", 0),
        ("..", "radar", 0),
        ("", "radar", 0),
    ],
)
def test_only_a_well_formed_name_is_looked_up(namespace, label, requests):
    api, pod = EmptyApi(), {"metadata": {"labels": {names.ENDPOINT_LABEL: label}}, "spec": {}}
    with pytest.raises(Refusal, match="there is no MessagingEndpoint"):
        asyncio.run(review_pod(api, namespace, pod, SidecarSettings(image="sluicegate:1")))
    assert len(api.asked) == requests


def test_reconciling_waits_for_at_most_one_review():
    done, all_asked = [], threading.Event()

    def review():
        all_asked.wait()
        done.append("review")

    async def flood():
        reviews = [engine.compute_for_review(review) for _ in range(20)]
        everything = asyncio.gather(*reviews, engine.compute(done.append, "reconcile"))
        await asyncio.sleep(0)
        all_asked.set()
        await everything

    asyncio.run(flood())
    assert done.index("reconcile") == 1
