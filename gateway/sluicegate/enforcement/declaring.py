"""A sender or consumer can declare a queue in passing. How it does so decides the fate of other clients' messages."""

from collections.abc import Sequence

from sluicegate.dialects.base import Setting
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.operations import Target
from sluicegate.engine.decisions import Refusal, denied
from sluicegate.resources.vocabulary import Action, Space


def check_settings(principal: Principal, settings: Sequence[Setting]) -> Refusal | None:
    """Each setting needs Configure. The refusal is returned unrecorded."""
    for setting in settings:
        found = principal.authorizer.grant(Action.CONFIGURE, Space.QUEUE, setting.queue)
        if not isinstance(found, Refusal):
            principal.granted(Target.of(Action.CONFIGURE, setting.queue), found.name)
            continue
        refusal = denied(
            f"the header {setting.header} would declare a queue that drops or reroutes messages; leave it out, "
            f"use /amq/queue/ for a queue that exists, or grant Configure on queue {setting.queue}"
        )
        if not principal.waives(Action.CONFIGURE, setting.queue, refusal):
            return refusal
    return None
