"""The claims that policies read. A token's other claims may be personal, and are neither logged nor shown."""

import re
from weakref import WeakKeyDictionary

from sluicegate.engine.revision import Revision
from sluicegate.identity import Client

_VARIABLE = re.compile(r"\$\{Claim\.([^}]+)\}")
_names: WeakKeyDictionary[Revision, list[str]] = WeakKeyDictionary()


def claims_in_use(revision: Revision, client: Client) -> dict[str, object]:
    if not client.claims:
        return {}
    if revision not in _names:
        _names[revision] = _names_read_by(revision)
    return {name: value for name in _names[revision] if (value := client.claim(name)) is not None}


def _names_read_by(revision: Revision) -> list[str]:
    policies = [policy.spec for policy in revision.bundle.messaging_policies]
    admitting = [policy.spec.clients for policy in revision.connection_policies]
    admitting += (each.clients for each in revision.spec.delegations if each.clients)
    criteria = [
        *(block.clients.spec for block in revision.blocked),
        *admitting,
        *(policy.clients for policy in policies),
    ]
    patterns = [text for policy in policies for text in (*policy.destinations.values(), *policy.excepted)]
    patterns += [text for each in criteria for text in each.client_ids or ()]
    names = {name for each in criteria for name in each.claims or ()}
    return sorted(names.union(_VARIABLE.findall("\n".join(patterns))))
