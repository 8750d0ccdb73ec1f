"""The verdicts, as pure functions of what was recorded."""

import enum
import statistics


class Due(enum.Enum):
    """What a receiver is owed of one message."""

    MUST = enum.auto()
    MAY = enum.auto()
    NEVER = enum.auto()


def judge(dues, arrivals, *, once, ordered):
    """The violations between one sender and one receiver, as {kind: message numbers}.

    `dues` has an entry for each message in the order of sending, and `arrivals` their numbers in the order of arrival.
    Order is that of first arrivals, among the messages that must arrive.
    """
    found = {"invented": [], "forbidden": [], "repeated": [], "disordered": []}
    seen, latest = set(), -1
    for number in arrivals:
        if not 0 <= number < len(dues):
            found["invented"].append(number)
        elif dues[number] is Due.NEVER:
            found["forbidden"].append(number)
        elif number in seen:
            if once:
                found["repeated"].append(number)
        elif dues[number] is Due.MUST:
            if ordered and number < latest:
                found["disordered"].append(number)
            latest = max(latest, number)
        seen.add(number)
    found["lost"] = [number for number, due in enumerate(dues) if due is Due.MUST and number not in seen]
    return {kind: numbers for kind, numbers in found.items() if numbers}


def growth(sizes):
    """How much one process grew from the second quarter of its samples to the last. The first is its warming up."""
    quarter = len(sizes) // 4
    if quarter < 3:
        raise ValueError(f"{len(sizes)} samples are too few to show a trend")
    return statistics.median(sizes[-quarter:]) - statistics.median(sizes[quarter : 2 * quarter])
