"""Changes to what filters are told. Whether a filter then passes more depends on messages, so it is left undecided."""

import re
from collections.abc import Iterator

from sluicegate.analysis.diff.report import Entry
from sluicegate.analysis.reasoning.search import Reasoner
from sluicegate.engine.revision import Revision
from sluicegate.filters.api import Reads
from sluicegate.filters.chain import Step
from sluicegate.filters.registry import find_type


def changed_inputs(reasoner: Reasoner, old: Revision, new: Revision) -> Iterator[Entry]:
    was, now = old.spec.authentication, new.spec.authentication
    users = list(reasoner.population.regrouped)
    metas = [[(entry.topic, entry.meta) for entry in each.spec.topics] for each in (old, new)]
    has_meta = any(meta for entries in metas for _, meta in entries)
    changes = {
        "groups": users and f"the groups of {', '.join(users[:5])}{' and others' if len(users) > 5 else ''}",
        "user": was.passwords != now.passwords and "which clients have a user",
        "claims": was.jwt and not now.jwt and "which clients have claims",
        "meta": has_meta and metas[0] != metas[1] and "the meta of topics",
    }
    for fact, change in changes.items():
        if change and (readers := [name for name, step in new.filters.items() if _may_read(step, fact)]):
            message = f"filter {', '.join(readers[:5])} may pass other messages, after a change to {change}"
            yield Entry("undecided", new.name, message, widens=True, narrows=True)


def _may_read(step: Step, fact: str) -> bool:
    if step.spec is None or step.audit:
        return False
    if fact == "meta":
        return not type(find_type(step.spec.type, step.spec.version)).__module__.startswith("sluicegate.filters.")
    # A selector has to name what it reads.
    is_named = step.spec.type != "Selector" or re.search(rf"\b{fact}\b", step.spec.query) is not None
    return Reads.CLIENT in step.reads and is_named
