"""Selector: passes a message for which a JMS message selector is TRUE."""

from collections.abc import Mapping

from sluicegate.filters.api import Check, FilterType, Reads, Verdict
from sluicegate.filters.budget import RULE_BUDGET
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.selector.compiler import Compiler
from sluicegate.filters.selector.names import is_client, is_content
from sluicegate.filters.selector.syntax import names_in, parse

_VERDICTS = {True: Verdict.PASS, False: Verdict.REJECT, None: Verdict.UNKNOWN}


class Selector(FilterType):
    name = "Selector"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        return _check(query, Compiler())

    def compile_rule(self, query: str) -> Check:
        return _check(query, Compiler(RULE_BUDGET))

    def reads(self, query: str) -> Reads:
        names = list(names_in(parse(query)))
        message = Reads.ENVELOPE | (Reads.DOCUMENT if any(map(is_content, names)) else Reads.NOTHING)
        if any(name.path == ("message", "size") for name in names):
            message |= Reads.SIZE
        return message | Reads.CLIENT if any(map(is_client, names)) else message


def _check(query: str, compiler: Compiler) -> Check:
    truth = compiler.condition(parse(query))
    return lambda message, client: _VERDICTS[truth(message, client)]
