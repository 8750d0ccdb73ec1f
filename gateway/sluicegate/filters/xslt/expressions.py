"""Finding the XPath in a stylesheet."""

import re

from lxml import etree

XSL = "{http://www.w3.org/1999/XSL/Transform}"

_IN_BRACES = re.compile(r"""\{\{|\{((?:[^'"{}]|'[^']*'|"[^"]*")*)\}""")


def expressions(element: etree._Element) -> list[str]:
    """The XPath in an element's attributes, whole or in braces."""
    found = []
    for name, value in element.items():
        if element.tag.startswith(XSL) and name in ("select", "test", "match", "use", "value"):
            found.append(str(value))
        else:
            found += filter(None, _IN_BRACES.findall(str(value)))
    return found
