"""Why a document is not valid. libxml2's account quotes values, so only names that the schema has are taken from it."""

import re
from collections.abc import Collection

_NAMESPACE = re.compile(r"\{[^}]*\}")
_ACCOUNT = re.compile(r"Element '([^']*)'(?:, attribute '([^']*)')?: (.*)", re.DOTALL)
_FACET = re.compile(r"\[facet '((?:min|max)(?:Inclusive|Exclusive|Length)|length|pattern|enumeration|\w{5,8}Digits)'\]")
_MISSING_ATTRIBUTE = re.compile(r"The attribute '([^']*)' is required")
_EXPECTED = re.compile(r"(?:Missing child element\(s\)|This element is not expected)\. Expected is [^(]*\( ([^)]*) \)")
_PROBLEMS = {
    "SCHEMAV_CVC_DATATYPE_VALID": "type fails",
    "SCHEMAV_CVC_COMPLEX_TYPE_3_2": "the attribute is not allowed",
    "SCHEMAV_CVC_ELT_1": "the element is not declared",
    "SCHEMAV_ELEMENT_CONTENT": "the element is not expected",
    "SCHEMAV_CVC_IDC": "a key or unique constraint fails",
}


def explain_error(code: str, account: str, declared: Collection[str]) -> str:
    """`declared` has the local names of elements, and those of attributes after an `@`."""
    if not (found := _ACCOUNT.match(_NAMESPACE.sub("", account))):
        return ""
    element, attribute, rest = found.groups()
    place = f"<{element if element in declared else '*'}>"
    if attribute:
        place += f" @{attribute if '@' + attribute in declared else '*'}"
    problem = next(
        (words for prefix, words in _PROBLEMS.items() if code.startswith(prefix)), "the content is not valid"
    )
    if facet := _FACET.match(rest):
        problem = f"{facet[1]} fails"
    elif (missing := _MISSING_ATTRIBUTE.match(rest)) and "@" + missing[1] in declared:
        problem = f"required fails: @{missing[1]} is missing"
    elif (expected := _EXPECTED.match(rest)) and (names := [n for n in expected[1].split(", ") if n in declared]):
        problem = f"<{'> or <'.join(names)}> is missing"
    return f"at {place}, {problem}"
