"""Requests take turns at judging messages, so that however many come at once, other clients are served between."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from time import perf_counter

from sluicegate.enforcement.delivery import Deliver
from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.filtering import apply_rules
from sluicegate.enforcement.subscriptions import Subscription
from sluicegate.enforcement.turns import Turns
from sluicegate.engine.decisions import Refusal
from sluicegate.filters.rules import NO_RULES, Rules

_SMALL_BYTES = 64 * 2**10


class Jobs:
    """Each job judges one message, in steps. Small ones wait for no large one, and one of each is open at a time."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._lanes: tuple[deque[Iterator[None]], ...] = (deque(), deque())
        self._is_busy = False  # running, or queued for a turn

    def take(self, job: Iterator[None], size: int) -> None:
        """The job begins at once if there is time."""
        self._lanes[size > _SMALL_BYTES].append(job)
        self._run()

    def _run(self) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        try:
            while any(self._lanes) and not self._turns.is_spent:
                started = perf_counter()
                for lane in self._lanes:
                    if lane and next(lane[0], self) is self:
                        lane.popleft()
                self._turns.charge(perf_counter() - started)
        finally:
            self._is_busy = any(self._lanes)
            if self._is_busy:
                self._turns.wait(self, True, self._resume)

    def _resume(self) -> None:
        self._is_busy = False
        self._run()


def split_rules(subscription: Subscription) -> tuple[Subscription, Rules]:
    """The subscription to judge by, and the rules to apply in steps after that. Async ones stay in the subscription."""
    rules = subscription.rules
    return (subscription, NO_RULES) if rules.waits else (replace(subscription, rules=NO_RULES), rules)


def ruled(principal: Principal, rules: Rules, passed: Deliver) -> Generator[None, None, Deliver | Refusal]:
    """Hold a message that the policies have passed to a subscriber's rules, one rule in each step."""
    for step in rules.steps:
        yield
        result = apply_rules(principal, replace(rules, steps=(step,)), passed.message)
        if isinstance(result, Refusal):
            return principal.refuse_message(passed.takers[0].decision.action, passed.message.destination, result)
        passed.message = result
    return passed
