"""Finding the XPath in a stylesheet."""

import re

from lxml import etree

XSL = "{http://www.w3.org/1999/XSL/Transform}"

_IN_BRACES = re.compile(r"""\{\{|\{((?:[^'"{}]|'[^']*'|"[^"]*")*)\}""")
_NAME = r"(?:\*|[^\W\d][\w.-]*(?::(?:\*|[^\W\d][\w.-]*))?)"
_CHILD = re.compile(rf"{_NAME}|(?:node|text|comment|processing-instruction)\(\)")
_ATTRIBUTE = re.compile(f"@{_NAME}")


def without_child_unions(select: str) -> str:
    """A union of kinds of children, such as `@*|*|text()`, as one step. libxml2 merges them in quadratic time."""
    parts = [part.strip() for part in select.split("|")]
    children, attributes = (list(filter(kind.fullmatch, parts)) for kind in (_CHILD, _ATTRIBUTE))
    if len(children) < 2 or len(children) + len(attributes) < len(parts):
        return select
    return "|".join([*attributes, f"node()[{' or '.join(f'self::{child}' for child in children)}]"])


def expressions(element: etree._Element) -> list[str]:
    """The XPath in an element's attributes, whole or in braces."""
    found = []
    for name, value in element.items():
        if element.tag.startswith(XSL) and name in ("select", "test", "match", "use", "value"):
            found.append(str(value))
        else:
            found += filter(None, _IN_BRACES.findall(str(value)))
    return found
