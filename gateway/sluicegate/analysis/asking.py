"""Async filters for the tools, whose steps do not wait."""

import asyncio
import atexit
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeVar

from sluicegate.filters.questions import Question
from sluicegate.net.plugins import Plugins

Ask = Callable[[Question], Any]
_Result = TypeVar("_Result")


def ask_and_block(question: Question) -> Any:
    """For a command, which has no event loop but this one."""
    runner, plugins = _own_loop()
    runner.run(plugins.wait_for_start(question.wait.kind))  # as a gateway does before its first message
    return runner.run(plugins.outcome(question))


@cache
def _own_loop() -> tuple[asyncio.Runner, Plugins]:
    runner, plugins = asyncio.Runner(loop_factory=asyncio.new_event_loop), Plugins(set())

    def close() -> None:
        runner.run(plugins.close())
        runner.get_loop().close()

    atexit.register(close)
    return runner, plugins


class _Unanswered(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


async def with_answers(plugins: Plugins, attempt: Callable[[Ask], _Result]) -> _Result:
    """For a gateway, whose loop must go on: the attempt begins again after each answer."""
    outcomes: list[Any] = []
    while True:
        try:
            return attempt(partial(_recall, iter(outcomes)))
        except _Unanswered as unanswered:
            outcomes.append(await plugins.outcome(unanswered.question))


def _recall(outcomes: Iterator[Any], question: Question) -> Any:
    if (outcome := next(outcomes, None)) is None:
        raise _Unanswered(question)
    return outcome
