"""The smallest useful filter type."""

from collections.abc import Mapping

from sluicegate.plugin import Check, Client, FilterType, Message, QueryError, Verdict


class ContainsChecker(FilterType):
    """Rejects content that holds a word."""

    name = "ContainsChecker"
    version = "7.1"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        if not query:
            raise QueryError("the word is empty", "give the word to reject")
        if options:
            raise QueryError("ContainsChecker has no options", "remove it", option=next(iter(options)))

        def check(message: Message, client: Client) -> Verdict:
            return Verdict.REJECT if query in message.text() else Verdict.PASS

        return check
