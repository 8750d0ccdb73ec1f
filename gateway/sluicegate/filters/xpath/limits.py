"""Deciding whether a subscriber's query is affordable on a document."""

from collections.abc import Callable

from sluicegate.filters.api import QueryError
from sluicegate.filters.budget import RULE_BUDGET, over_budget
from sluicegate.filters.xml_content import DEEPEST, Shape, XmlDocument
from sluicegate.filters.xpath.cost import Estimate

_SMALL_DOCUMENT = Shape(nodes=30, depth=4, size=500, comments=0)
_COUNTING = 25  # work for each node, to count the elements of one name


class CostLimit:
    """`charge` adds the work of the query to an estimate. Raises QueryError if even a small document is too much."""

    def __init__(self, charge: Callable[[Estimate], object]) -> None:
        self._charge = charge
        if not self._fits(Estimate(_SMALL_DOCUMENT)):
            raise QueryError("the query is too costly", "avoid searching the whole document inside a predicate")
        # Most messages are so short that no arrangement of their bytes could matter, and need not be measured.
        worst_shapes = (Shape(size // 2, min(DEEPEST, size // 7), size, size // 5) for size in (4096, 512))
        self._always_fits = next((shape.size for shape in worst_shapes if self._fits(Estimate(shape))), 0)

    def check(self, document: XmlDocument) -> None:
        """Raise ContentError if the query could exceed its budget."""
        if document.size <= self._always_fits:
            return
        shape, counted = document.shape, set[str]()

        def count(name: str) -> int:
            if name not in counted and (len(counted) + 1) * shape.nodes * _COUNTING > RULE_BUDGET / 4:
                return shape.nodes
            counted.add(name)
            return document.count(name)

        if not self._fits(Estimate(shape)) and not self._fits(Estimate(shape, count)):
            raise over_budget()

    def _fits(self, estimate: Estimate) -> bool:
        try:
            self._charge(estimate)
        except OverflowError:
            return False
        return estimate.work <= RULE_BUDGET
