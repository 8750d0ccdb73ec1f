"""A pattern, a name and a client ID, a line each. The matcher must agree with a regular expression."""

import re2

from sluicegate.dialects.subscriptions import filter_matches, is_topic_filter
from sluicegate.identity import Client
from sluicegate.policy.index import Index
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Pattern, PatternError, Syntax, Unbound, Variable

WORDS = [b"${ClientID}", b"${GroupID}", b"${Claim.a}", b"${*}", b"${$}", b"/+/", b"/#", b"%c", b"\n"]
SEEDS = [
    b"A*E\nA/C/E\nc",
    b"dev/${ClientID}/+/#\ndev/c/x\nc",
    b"*/a/+/b*c/+\nx/a/y/bzc/d\nc",
    b"${$}SYS/${*}*\n$SYS/*x\nc",
    b"${GroupID}-${Claim.a}/#\ng-v/+\na/b",
    b"a/${clientId}/+x\na\nc",
]
FINDINGS = []

_EXPRESSIONS = {Wildcard.ANY: ".*", Wildcard.LEVEL: "[^/]*", Wildcard.REST: "(?:/.*)?"}


def _expression(token, client, reserved):
    if isinstance(token, Variable):
        (value,) = token.values(client)
        assert not set(value) & set(reserved), "a value brought a separator or wildcard into a pattern"
        return re2.escape(value)
    return _EXPRESSIONS[token] if isinstance(token, Wildcard) else re2.escape(token)


def check(data):
    text, name, client_id, *_ = [*data.decode(errors="ignore").split("\n"), "", ""]
    client, reserved = Client(client_id, groups=("g",), claims={"a": "v"}), "/+#*"
    for syntax in Syntax if text else ():  # the resource models refuse an empty pattern
        try:
            pattern = Pattern(text, syntax)
            matched = pattern.bind(client, reserved)(name)
        except (PatternError, Unbound):
            continue
        if "#" not in name and len(text) * len(client_id) < 10_000:  # with `#` it is a filter, which `+` declines
            expression = "".join(_expression(token, client, reserved) for token in pattern.tokens)
            assert matched == bool(re2.fullmatch(f"(?s){expression}", name))
        if matched:
            index = Index([(pattern, None)])
            assert list(index.candidates(name, index.for_client())) == [0], "the index hides a match"
        if syntax is Syntax.FIXED_TOPIC:
            topic_filter = pattern.topic_filter()
            assert is_topic_filter(topic_filter)
            if matched and not name.startswith("$") and "#" not in name:
                assert filter_matches(topic_filter, name), "the filter misses a topic of its pattern"
