"""The most work that libxml2 could do for an expression on a document, worked out before it starts.

libxml2 cannot be interrupted, so this is what keeps a subscriber's XPath from holding the event loop. Each part of an
expression is costed over all of its evaluations together. That is what shows `//a[b > 1]` to be linear, as every `b`
has only one parent, and `//a[//b]` to be quadratic.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sluicegate.filters.api import QueryError
from sluicegate.filters.xml_content import Shape
from sluicegate.filters.xpath.syntax import ANY_DESCENDANT, Call, Constant, Expression, Group, Operation, Path, Step

# Units of work, each about a nanosecond.
_OPERATION = 60
_VISIT = 25
_FORMATTING = 500  # a number as text
_BYTE = 1.5
_PAIR = 2  # node sets are merged by comparing each node with every other
_SORTED_PAIR = 5  # and put in order by walking along siblings
_LONGEST_NUMBER = 32

_DOWNWARD = ("child", "attribute", "descendant", "descendant-or-self")
_OF_THE_CONTEXT = ("string", "string-length", "normalize-space", "number", "name", "local-name", "namespace-uri")


class Nodes(NamedTuple):
    """Bounds on the node sets that one part of an expression yields, over all its evaluations."""

    total: float
    repeats: float  # how often any one node is among them
    largest: float = 1  # set
    in_order: bool = True
    disjoint: bool = True  # no node of a set lies inside another
    kind: str = "any"  # or root, element, leaf


class _Text(NamedTuple):
    total: float
    longest: float


_Value = Nodes | _Text | None  # None for a number or a boolean

ROOT = Nodes(1, 1, kind="root")


class Estimate:
    """Adds up `work`. `count` bounds how many elements have a name."""

    def __init__(self, shape: Shape, count: Callable[[str], int] | None = None) -> None:
        self.work = 0.0
        self.shape, self._count = shape, count

    def evaluate(self, expression: Expression, context: Nodes) -> _Value:
        """`context` holds one node for each evaluation."""
        self.work += context.total * _OPERATION
        match expression:
            case Constant(text, is_number):
                self.work += context.total * len(text) * _BYTE
                size = len(text.encode())
                return None if is_number else _Text(context.total * size, size)
            case Path(start, steps):
                return self._path(start, steps, context)
            case Group(inner, predicates):
                value = self.ordered(self.evaluate(inner, context))
                return self._filtered(value, predicates, context.total) if isinstance(value, Nodes) else value
            case Call(function, arguments):
                return self._call(function, arguments, context)
        return self._operation(expression, context)

    def text(self, value: _Value, evaluations: float) -> _Text:
        """Converting a value to a string: every node of a set, since a comparison may."""
        if value is None:
            self.work += evaluations * _FORMATTING
            return _Text(evaluations * _LONGEST_NUMBER, _LONGEST_NUMBER)
        if isinstance(value, Nodes):
            # An element's string is all the text below it, so each byte is read once for each ancestor in the sets.
            passes = min(value.total, value.repeats * (1 if value.kind == "leaf" else self.shape.depth + 2))
            self.work += value.total * _OPERATION + (value.kind != "leaf") * passes * self.shape.nodes * _VISIT / 4
            value = _Text(passes * self.shape.size, self.shape.size)
        self.work += value.total * _BYTE
        return value

    def _path(self, start: Expression | str, steps: Sequence[Step], context: Nodes) -> Nodes:
        if isinstance(start, str):
            nodes = context if start == "." else Nodes(context.total, context.total, kind="root")
        else:
            nodes = self._nodes(start, context)
        pending = list(reversed(steps))
        while pending:
            step = pending.pop()
            if step == ANY_DESCENDANT and pending and pending[-1].axis == "child" and not pending[-1].predicates:
                step = pending.pop()._replace(axis="descendant")  # as libxml2 rewrites it
            nodes = self._step(step, nodes, context.total)
        return nodes

    def _nodes(self, expression: Expression, context: Nodes) -> Nodes:
        value = self.evaluate(expression, context)
        assert isinstance(value, Nodes)
        return value

    def _step(self, step: Step, source: Nodes, evaluations: float) -> Nodes:
        found = self._along(step.axis, source)
        self.work += evaluations * _OPERATION + source.total * _VISIT + found.total * (_VISIT + len(step.test) / 4)
        found = self._filtered(self._tested(step, source, found), step.predicates, evaluations)
        if source.largest > 1 and step.axis not in ("self", "child", "attribute"):
            self.work += found.total * found.largest * _PAIR
        return found._replace(
            total=min(found.total, evaluations * found.largest), repeats=min(found.repeats, evaluations)
        )

    def _along(self, axis: str, source: Nodes) -> Nodes:
        """What an axis visits, before duplicates are removed."""
        nodes, depth = self.shape.nodes, self.shape.depth + 2
        if axis == "namespace":
            raise QueryError("a subscriber cannot use the namespace axis", "use namespace-uri()")
        if axis == "self":
            return source
        if axis in ("child", "attribute"):
            in_order = source.in_order and source.disjoint
            return Nodes(source.repeats * nodes, source.repeats, nodes, in_order, source.disjoint)
        if axis in _DOWNWARD:
            repeats = min(source.total, source.repeats * depth)
            return Nodes(repeats * nodes, repeats, nodes, source.in_order and source.disjoint, disjoint=False)
        reach = 1 if axis == "parent" else depth if axis.startswith("ancestor") else nodes
        return Nodes(source.total * reach, source.total, min(nodes, source.largest * reach), False, False)

    def _tested(self, step: Step, source: Nodes, found: Nodes) -> Nodes:
        if step.test == "node()" and step.axis != "attribute":
            return found
        if step.axis == "attribute" and step.test[-1] not in "*)":
            return found._replace(total=min(found.total, source.total), largest=source.largest, kind="leaf")
        if step.axis == "attribute" or step.test.endswith(")"):
            return found._replace(kind="leaf", in_order=found.in_order and step.axis != "attribute")
        most = found.largest
        if source.kind == "root" and step.axis == "child":
            most = 1
        elif self._count and step.test != "*" and ":" not in step.test:
            most = min(most, self._count(step.test))
        return found._replace(total=min(found.total, found.repeats * most), largest=most, kind="element")

    def _filtered(self, nodes: Nodes, predicates: Sequence[Expression], evaluations: float) -> Nodes:
        for predicate in predicates:
            self.work += evaluations * _OPERATION
            self.evaluate(predicate, Nodes(nodes.total, min(nodes.repeats, nodes.total), kind=nodes.kind))
        return nodes

    def ordered(self, value: _Value) -> _Value:
        """Putting node sets in document order."""
        if not isinstance(value, Nodes) or value.largest <= 1:
            return value
        # To place a node that is no element, libxml2 walks back to the element before it.
        walk = 0 if value.kind == "element" else 2 * self.shape.comments
        walk = walk if value.in_order else self.shape.nodes
        self.work += value.total * (walk + self.shape.depth) * _SORTED_PAIR
        return value._replace(in_order=True)

    def _operation(self, operation: Operation, context: Nodes) -> _Value:
        if operation.operator == "|":
            return self._union([self._nodes(operand, context) for operand in operation.operands])
        values = [self.evaluate(operand, context) for operand in operation.operands]
        if operation.operator in ("or", "and"):
            return None
        if operation.operator[0] not in "=!<>":
            values = [self.ordered(value) for value in values]  # arithmetic takes the first node of a set
        texts = [None if value is None else self.text(value, context.total) for value in values]
        if operation.operator[0] in "=!<>":
            for value, other, other_text in zip(values[:2], values[1::-1], texts[1::-1], strict=True):
                if isinstance(value, Nodes) and other_text:
                    # Each node may be compared with all of the other side.
                    pairs = value.total * (other.largest if isinstance(other, Nodes) else 1)
                    self.work += pairs * _SORTED_PAIR + min(
                        pairs * other_text.longest, value.largest * other_text.total
                    )
        return None

    def _union(self, parts: Sequence[Nodes]) -> Nodes:
        total = repeats = largest = 0.0
        for part in parts:
            self.work += (part.total * largest + total) * _PAIR
            total, repeats = total + part.total, repeats + part.repeats
            largest = min(self.shape.nodes, largest + part.largest)
        return Nodes(total, repeats, largest, in_order=False, disjoint=False)

    def _call(self, function: str, arguments: Sequence[Expression], context: Nodes) -> _Value:
        if function == "id":
            raise QueryError("a subscriber cannot use id()", "compare the attribute, as in //*[@id='a']")
        values = [self.evaluate(argument, context) for argument in arguments]
        if function == "count":
            return None
        values = [self.ordered(value) for value in values] or ([context] if function in _OF_THE_CONTEXT else [])
        if function in ("boolean", "not") or not values:
            return None
        if function in ("name", "local-name") and isinstance(values[0], Nodes):
            return self.text(values[0]._replace(kind="leaf"), context.total)
        if function in ("namespace-uri", "lang"):  # one declaration serves any number of nodes
            self.work += context.total * self.shape.nodes * _VISIT if function == "lang" else 0
            values.append(_Text(context.total * self.shape.size, self.shape.size))
        numbers = function in ("floor", "ceiling", "round", "number", "substring")
        texts = [self.text(value, context.total) for value in values if value is not None or not numbers]
        whole = _Text(sum(text.total for text in texts), sum(text.longest for text in texts))
        if function in ("contains", "substring-before", "substring-after", "translate"):
            searches = min(texts[0].total * texts[1].longest, texts[1].total * texts[0].longest)
            self.work += searches * (_BYTE if function != "translate" else 4 * _BYTE)
        if function == "translate":
            self.work += texts[0].total * (_VISIT + texts[2].longest * _BYTE)
            return _Text(texts[0].total * 4, texts[0].longest * 4)
        self.work += whole.total * _BYTE * {"concat": len(texts), "normalize-space": 8, "contains": 0}.get(function, 1)
        if function == "substring" and values[0] is None:
            return self.text(None, context.total)
        is_text = function.startswith("substring") or function in ("string", "concat", "normalize-space")
        return whole if is_text or function == "namespace-uri" else None
