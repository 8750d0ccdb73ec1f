import pytest

from sluicegate.filters.mime import MimeSet


@pytest.mark.parametrize(
    ("entry", "content_type", "holds"),
    [
        ("application/json", "Application/JSON; charset=utf-8", True),
        ("application/json", "application/x.t+json", True),
        ("application/json", "text/plain; note=json", False),
        ("application/geo+json", "application/json", False),
        ("text/xml", "application/xml", True),
        ("application/xml", " text/xml ", True),
        ("text/xml", "image/svg+xml", True),
        ("Text/*", "text/csv", True),
        ("text/*", "application/xml", False),
        ("text/*", "text", False),
        ("text/plain; charset=utf-8", "text/plain", True),
        ("*", "nonsense", True),
        ("*/*", "a/b", True),
        ("text/plain", "*/*", False),
    ],
)
def test_membership(entry, content_type, holds):
    types = MimeSet([entry])
    assert [content_type in types, content_type in types] == [holds, holds]


@pytest.mark.parametrize(
    ("wide", "narrow", "covers"),
    [
        ("*", "a/b", True),
        ("a/*", "*", False),
        ("a/*", "a/b a/*", True),
        ("a/b", "a/*", False),
        ("application/xml", "text/xml image/svg+xml", True),
        ("application/*", "application/json", False),
        ("application/json", "application/geo+json text/plain", False),
    ],
)
def test_covering(wide, narrow, covers):
    assert MimeSet(wide.split()).covers(MimeSet(narrow.split())) is covers
