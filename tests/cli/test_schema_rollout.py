"""The runbook for rolling a schema, followed with its own manifests."""

import json
import textwrap

import yaml

from support.manifests import configuration, messaging_policy, to_yaml
from support.programs import CHECKOUT
from support.tools import sluicegate

SECTION = (CHECKOUT / "docs" / "runbooks.md").read_text().partition("## Roll a schema from v1 to v2")[2]
V1, V2 = {"id": 1, "price": 5}, {"id": 1, "amount": 5, "currency": "EUR"}


def test_both_versions_pass_until_the_filter_takes_v2_alone(tmp_path):
    v1, v2, order, following = yaml.safe_load_all(textwrap.dedent(SECTION.split("```yaml")[1].split("```")[0]))

    def explained(resources, filters, *contents):
        policy = messaging_policy("p", "orders", filters=filters)
        (tmp_path / "all.yaml").write_text(to_yaml(configuration(policy, *resources, deadLetter={"topic": "dead"})))
        request = "explain", tmp_path, "--action=Publish", "--topic=orders", "--output=json"
        return [sluicegate(*request, "--content", json.dumps(each)).json for each in contents]

    old, new, neither = explained([v1, v2, order, following], ["order", "order-next"], V1, V2, {})
    assert [each["allowed"] for each in (old, new, neither)] == [True, True, False]
    assert (new["audited"], f"`{old['audited'][0]}`" in SECTION) == ([], True)

    order["spec"] |= {field: following["spec"][field] for field in ("schemas", "query")}
    assert [each["allowed"] for each in explained([v2, order], ["order"], V1, V2)] == [False, True]
