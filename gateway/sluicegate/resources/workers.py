"""The number of a gateway's workers, as its option and a pod's annotation write it."""

import re

MOST_WORKERS = 64


def parse_workers(text: str) -> int | None:
    """None for `auto`. Raises ValueError."""
    if text == "auto":
        return None
    if not re.fullmatch(r"[0-9]{1,2}", text) or not 1 <= int(text) <= MOST_WORKERS:
        raise ValueError(f"{text!r} is not a number of workers; give auto, or from 1 to {MOST_WORKERS}")
    return int(text)
