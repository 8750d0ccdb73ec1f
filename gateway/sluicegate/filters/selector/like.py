"""LIKE patterns, matched in one pass over the text."""

import re


class _Piece:
    """What stands between two `%`: it has a fixed length, so finding it never backtracks."""

    def __init__(self, characters: list[str | None]) -> None:
        self.length = len(characters)
        self._text = "".join(character or "" for character in characters)
        self._expression = None
        if None in characters:
            self._expression = re.compile("".join(re.escape(c) if c else "." for c in characters), re.DOTALL)
        self.cost = 10 + 5 * self.length if self._expression else 5

    def is_at(self, text: str, position: int) -> bool:
        if self._expression:
            return self._expression.match(text, position) is not None
        return text.startswith(self._text, position)

    def find(self, text: str, start: int, end: int) -> int:
        if self._expression:
            found = self._expression.search(text, start, end)
            return found.start() if found else -1
        return text.find(self._text, start, end)


class LikePattern:
    """`%` is any run of characters and `_` any one. `cost` is the most work for each character of the text."""

    def __init__(self, pattern: str, escape: str | None) -> None:
        pieces: list[list[str | None]] = [[]]
        characters = iter(pattern)
        for character in characters:
            if character == escape:
                escaped = next(characters, None)
                if escaped is None:
                    raise ValueError("the pattern ends with its escape character")
                pieces[-1].append(escaped)
            elif character == "%":
                pieces.append([])
            else:
                pieces[-1].append(None if character == "_" else character)
        self._first = _Piece(pieces[0])
        self._last = _Piece(pieces[-1]) if len(pieces) > 1 else None
        self._middle = [_Piece(piece) for piece in pieces[1:-1] if piece]
        self.cost = max((piece.cost for piece in self._middle), default=0)

    def matches(self, text: str) -> bool:
        if self._last is None:
            return len(text) == self._first.length and self._first.is_at(text, 0)
        start, end = self._first.length, len(text) - self._last.length
        if start > end or not self._first.is_at(text, 0) or not self._last.is_at(text, end):
            return False
        # The earliest place for each piece leaves the most room for the rest.
        for piece in self._middle:
            start = piece.find(text, start, end)
            if start < 0:
                return False
            start += piece.length
        return True
