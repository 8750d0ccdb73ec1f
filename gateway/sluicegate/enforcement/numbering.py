"""The numbers by which the console asks for the refusals that it has not shown yet."""


class Numbering:
    _last = 0

    @property
    def last(self) -> int:
        return self._last

    def take(self) -> int:
        self._last += 1
        return self._last
