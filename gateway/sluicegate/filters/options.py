"""Checking the options of a filter."""

from collections.abc import Mapping

from sluicegate.filters.api import QueryError
from sluicegate.resources.faults import nearest


def refuse_unknown_options(options: Mapping[str, str], *known: str) -> None:
    """Raise QueryError for an option that is not among `known`."""
    for name in options:
        if name not in known:
            if guess := nearest(name, known):
                hint = f"did you mean {guess}?"
            else:
                hint = f"the options are {', '.join(known)}" if known else "remove it, as this type has none"
            raise QueryError(f"{name!r} is not an option of this filter type", hint, option=name)
