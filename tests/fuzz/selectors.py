"""A selector, then a NUL, then content. It compiles or is refused; then it gives a verdict or a content error."""

from contextlib import suppress

from sluicegate.filters.api import QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.selector import Selector
from sluicegate.identity import Client

CLIENT = Client("c", "ana", ("ops", "eu"), "van-7", {"level": 3, "tags": ["a", 1], "org": {"id": "x"}})
PROPERTIES = {"n": "123", "f": "1e308", "b": "true", "s": "north", "odd key": "", "big": "9" * 5000}

_CONTENT = b'{"a": {"b": [1, 2.5, "x", null, true]}, "n": 9223372036854775807, "f": -1e308, "s": "it\'s"}'
_SELECTORS = [
    "content.a.b[0] BETWEEN 0 AND 2 AND NOT content.f > -57.9E2",
    "s IN ('north', 'it''s') OR 'ops' IN client.groups OR 1 NOT IN content.a.b",
    "message.topic NOT LIKE 'a!_%b_' ESCAPE '!' AND content['s'] LIKE '%t_s'",
    '"odd key" IS NOT NULL AND (n * 0x1F - 57L) / .5 <> +f AND b = TRUE',
    "content.n * content.n / 0 >= big OR client.claims.org.id != client.user",
    "message.retain OR message.size + message.qos <= 7. OR NULL",
]
WORDS = [word.encode() for selector in _SELECTORS for word in selector.split()]
SEEDS = [b"%b\0%b" % (selector.encode(), _CONTENT) for selector in _SELECTORS]
FINDINGS = []


def check(data):
    query, _, content = data.partition(b"\0")
    text, selector = query.decode(errors="ignore"), Selector()
    for compile_query in (lambda: selector.compile(text, {}), lambda: selector.compile_rule(text)):
        try:
            judge = compile_query()
        except QueryError:
            return
        with suppress(ContentError):
            assert isinstance(judge(Message("a/b", content, "application/json", 1, False, PROPERTIES), CLIENT), Verdict)
