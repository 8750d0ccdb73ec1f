"""Contains: passes content that holds some text."""

from collections.abc import Mapping

from sluicegate.filters.api import Check, ContentFilter, QueryError
from sluicegate.filters.options import refuse_unknown_options
from sluicegate.filters.text_search import searching, without_final_break


class Contains(ContentFilter):
    name = "Contains"

    def compile(self, query: str, options: Mapping[str, str]) -> Check:
        refuse_unknown_options(options)
        query = without_final_break(query)
        if not query:
            raise QueryError("the text is empty, and all content contains that", "give the text to look for")
        text = query.encode()
        return searching(lambda content: content.find(text) >= 0)
