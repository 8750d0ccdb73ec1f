"""The part of XSLT that a subscriber may use: it only walks down the document, so its cost can be bounded."""

import re
from typing import NamedTuple, NoReturn

from lxml import etree

from sluicegate.filters.api import QueryError
from sluicegate.filters.xpath import syntax
from sluicegate.filters.xpath.cost import ROOT, Estimate, Nodes
from sluicegate.filters.xpath.syntax import Expression, Operation, Path
from sluicegate.filters.xslt.expressions import XSL, expressions

_DECLARATIONS = ("template", "output", "strip-space", "preserve-space")
_INSTRUCTIONS = (
    *("apply-templates", "for-each", "if", "choose", "when", "otherwise"),
    *("value-of", "copy", "copy-of", "element", "attribute", "text", "comment"),
)
_SELECTING = ("apply-templates", "for-each")
_WRITING, _WRITING_A_BYTE, _MATCHING = 1000, 20, 50  # units of work


class _Instruction(NamedTuple):
    name: str  # empty for a literal element
    expressions: tuple[Expression, ...]
    size: int  # of what it writes literally
    children: tuple["_Instruction", ...]


class StylesheetCost:
    """Raises QueryError for a stylesheet that goes beyond that part."""

    def __init__(self, root: etree._Element) -> None:
        if root.tag not in (f"{XSL}stylesheet", f"{XSL}transform") or root.get("extension-element-prefixes"):
            _refuse(root, "anything but a plain xsl:stylesheet")
        self._for_the_root: list[_Instruction] = []
        self._for_others: list[_Instruction] = []
        self._patterns = 0
        for element in root.iterchildren("{*}*"):
            if element.tag not in (XSL + name for name in _DECLARATIONS):
                _refuse(element, etree.QName(element).localname)
            pattern = element.get("match", "").strip()
            if re.search(r"\[|\b(id|key)\s*\(|[^|\s]\s*//", pattern):
                _refuse(element, "a match with a predicate, a function or an inner //")
            self._patterns += len(pattern)
            template = _Instruction("", (), len(element.text or ""), _children(element))
            (self._for_the_root if pattern == "/" else self._for_others).append(template)
        # How many times the templates for one node may ask for the same node below it.
        self._branching = max([1, *map(_branching, self._for_others)])

    def charge(self, estimate: Estimate) -> None:
        asked = 1 + sum(_charge(template, ROOT, estimate) for template in self._for_the_root)
        repeats = asked * float(self._branching) ** estimate.shape.depth
        everything = Nodes(repeats * estimate.shape.nodes, repeats)
        estimate.work += everything.total * (_WRITING + self._patterns * _MATCHING)
        estimate.work += repeats * estimate.shape.size * _WRITING_A_BYTE
        for template in self._for_others:
            _charge(template, everything, estimate)


def _refuse(element: etree._Element, what: str) -> NoReturn:
    raise QueryError(f"a subscriber's stylesheet cannot use {what} (line {element.sourceline})")


def _children(parent: etree._Element, in_loop: bool = False) -> tuple[_Instruction, ...]:
    return tuple(_instruction(element, in_loop) for element in parent.iterchildren("{*}*"))


def _instruction(element: etree._Element, in_loop: bool) -> _Instruction:
    name = element.tag.removeprefix(XSL) if element.tag.startswith(XSL) else ""
    if (name and name not in _INSTRUCTIONS) or any("extension-element" in str(key) for key in element.attrib):
        _refuse(element, name or "extension elements")
    if len(list(element.iterancestors())) > 32:
        _refuse(element, "more than 32 levels")
    prefixes = [prefix for prefix in element.nsmap if prefix]
    texts = [element.get("select", "node()")] if name in _SELECTING else expressions(element)
    found = tuple(syntax.parse(text, prefixes) for text in texts)
    if name in _SELECTING and not syntax.selects_nodes(found[0]):
        _refuse(element, "a select that gives no nodes")
    if name == "apply-templates" and (in_loop or not _levels_down(found[0])):
        _refuse(element, "apply-templates inside for-each, or on anything but a path downwards")
    literal = [element.tag, element.text, element.tail, *element.values(), *element.nsmap.values()]
    size = sum(len(part or "") for part in literal)
    return _Instruction(name, found, size, _children(element, in_loop or name == "for-each"))


def _levels_down(select: Expression) -> int:
    """1 for children and attributes, more for what lies further down, and 0 if it could lead anywhere else."""
    if isinstance(select, Operation):
        levels = [_levels_down(operand) for operand in select.operands]
        return min(levels) and max(levels)
    if isinstance(select, Path) and select.start == ".":
        steps = [step for step in select.steps if step.axis != "self"]
        axes = [step.axis for step in steps if step != syntax.ANY_DESCENDANT or step is steps[-1]]
        if set(axes) <= {"child", "attribute", "descendant"}:
            return len(steps) + axes.count("descendant")
    return 0


def _branching(instruction: _Instruction) -> int:
    if instruction.name == "apply-templates":
        return min(2, _levels_down(instruction.expressions[0]))
    return sum(map(_branching, instruction.children))


def _charge(instruction: _Instruction, context: Nodes, estimate: Estimate) -> float:
    """Returns how often it may apply templates to any one node."""
    estimate.work += context.total * (_WRITING + instruction.size * _WRITING_A_BYTE)
    for expression in instruction.expressions:
        value = estimate.ordered(estimate.evaluate(expression, context))
        if instruction.name in _SELECTING and isinstance(value, Nodes):
            context = Nodes(value.total, value.repeats)
        elif instruction.name not in ("if", "when"):
            estimate.work += estimate.text(value, context.total).total * _WRITING_A_BYTE
    if instruction.name == "copy":
        estimate.work += context.repeats * estimate.shape.size * _WRITING_A_BYTE
    if instruction.name == "apply-templates":
        return context.repeats * (estimate.shape.depth if _levels_down(instruction.expressions[0]) > 1 else 1)
    return sum(_charge(child, context, estimate) for child in instruction.children)
