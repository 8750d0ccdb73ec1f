"""Regex: passes content in which an RE2 expression is found."""

import re
from collections.abc import Mapping
from typing import Any

import re2

from sluicegate.filters.api import Check, ContentFilter, QueryError
from sluicegate.filters.budget import RULE_BUDGET, over_budget
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.text_search import searching, without_final_break

_FILTER_MEMORY = 8 * 2**20
_RULE_MEMORY = 256 * 2**10
_CHOICE = re.compile(r"[.|?*+[]|\\[A-Za-z]")
_STEP_COST = 10  # of one instruction on one byte, once RE2 has given up on its DFA


class Regex(ContentFilter):
    name = "Regex"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        query = without_final_break(query)
        return searching(compile_re2(query).search)

    def compile_limited(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        return self.compile_rule(without_final_break(query))

    def compile_rule(self, query: str) -> Check:
        expression = compile_re2(query, _RULE_MEMORY)
        # With few choices in it, an expression's DFA stays small, and each byte takes one step.
        is_simple = "{" not in query and len(_CHOICE.findall(query)) <= 8 and expression.programsize <= 128
        longest = RULE_BUDGET // (_STEP_COST * (2 if is_simple else expression.programsize))

        def finds(content: bytes) -> object:
            if len(content) > longest:
                raise over_budget()
            return expression.search(content)

        return searching(finds)


def compile_re2(query: str, memory: int = _FILTER_MEMORY) -> Any:
    """An expression that searches UTF-8 bytes."""
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = memory, False, True
    try:
        return re2.compile(query.encode(), options)
    except re2.error as error:
        problem, _, part = error.args[0].decode(errors="replace").partition(": ")
        place = f" at position {query.find(part) + 1}" if part and part in query else ""
        hint = "simplify it" if "too large" in problem else "write RE2, which has no lookaround or back references"
        raise QueryError(f"bad regular expression{place}: {problem}", hint) from None
