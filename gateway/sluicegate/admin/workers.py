"""How the admin port learns what a gateway's worker processes know.

A question is a module-level coroutine function of a process's `Status`. A route asks it of its own process and of the
workers, and merges the answers. A gateway that is one process has no workers, so the same route serves it.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Question = Callable[Concatenate[Any, Arguments], Awaitable[Answer]]
Counts = Mapping[Hashable, float]


class Workers:
    """None at all. A supervisor has its own kind."""

    serving = 1  # processes that take clients
    replaced = 0

    async def ask(self, question: Question[..., Answer], *arguments: object) -> list[Answer]:
        """The answer of each that gives one in time. Arguments and answers must pickle."""
        return []

    async def total(self, question: Question[[], Counts]) -> Counts:
        """Counts that only grow, summed by key. A worker that is silent or has ended keeps the last that it gave."""
        return Counter()
