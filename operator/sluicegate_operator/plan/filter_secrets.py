"""The Secrets that an endpoint's filters name, which its pods must mount. Stored objects are packed."""

from collections.abc import Mapping

import orjson

from sluicegate.resources.endpoint import EndpointSpec
from sluicegate_operator.kinds import Object


def filter_secrets(spec: EndpointSpec, policies: Mapping[str, Object], filters: Mapping[str, Object]) -> list[str]:
    keyed = {name: obj["spec"] for name, obj in filters.items() if b'"secretName"' in obj["spec"]}
    if not keyed:
        return []
    listed = set(spec.filters).union(*(each.filters for each in spec.delegations))
    for policy in filter(None, map(policies.get, spec.messaging_policies)):
        listed.update(orjson.loads(policy["spec"]).get("filters", ()))
    named = (orjson.loads(text).get("secretName") for name, text in keyed.items() if name in listed)
    return [secret for secret in named if secret]
