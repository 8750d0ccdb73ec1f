"""The one bounded cache. Clients choose most keys, so nothing may be remembered without a limit."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(OrderedDict[Key, Value]):
    """Read it as a dict, which costs no more than one, and write with `put`. The oldest entries give way."""

    __slots__ = ("_capacity", "_weigh", "_weight")

    def __init__(self, capacity: int, weigh: Callable[[Key, Value], int] = lambda _key, _value: 1) -> None:
        """`weigh` must always give the same answer for one entry."""
        self._capacity, self._weigh, self._weight = capacity, weigh, 0

    def put(self, key: Key, value: Value) -> Value:
        """Make the entry the newest, and return its value. One that is over the capacity alone is not kept."""
        if key in self:
            self._weight -= self._weigh(key, self.pop(key))
        if (weight := self._weigh(key, value)) <= self._capacity:
            self[key] = value
            self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._weigh(*self.popitem(last=False))
        return value

    def clear(self) -> None:
        super().clear()
        self._weight = 0
