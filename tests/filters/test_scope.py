"""Which messages a filter sees, whatever their labels say."""

import pytest

from sluicegate.filters.message import Message, TypeSource
from sluicegate.filters.scope import scope_of

JSON, XML = scope_of(["application/json"]), scope_of(["application/xml"])


def seen_by(message):
    return "json" * JSON.sees(message) + "xml" * XML.sees(message)


@pytest.mark.parametrize(
    ("content", "labelled", "unlabelled"),
    [
        (b' \r\n{"a": 1}', "json", "json"),
        (b"\xef\xbb\xbf[1]", "json", "json"),
        (b'{"a": 1, "a": 2}', "json", "json"),
        (b'{"a": NaN, "b": "\\ud800\xff"}', "json", "json"),
        (b"[" * 5000 + b"]" * 5000, "json", "json"),
        ('{"a": 1}'.encode("utf-16"), "json", "json"),
        ('{"a": 1}'.encode("utf-32-be"), "json", "json"),
        (b'{"a": 1,}', "", "json"),
        (b'[ {"a"', "", "json"),
        (b"[INFO] up", "", ""),
        (b"21.5", "", ""),
        (b"\x89PNG", "", ""),
        (b"", "", ""),
        (b"\n<?xml version='1.0'?><a/>", "xml", "xml"),
        (b"<undeclared:a/>", "xml", "xml"),
        (b'<!DOCTYPE a [<!ATTLIST a b CDATA "1">]><a/>', "xml", "xml"),
        ("<a/>".encode("utf-16"), "xml", "xml"),
        (b"<p>one<br>two</p>", "", "xml"),
    ],
    ids=range(18),
)
def test_each_filter_looks_for_its_own_format(content, labelled, unlabelled):
    assert seen_by(Message("t", content, "text/plain")) == labelled
    assert seen_by(Message("t", content, type_source=TypeSource.NONE)) == unlabelled
    assert seen_by(Message("t", content, "text/plain", type_source=TypeSource.TOPICS)) == ""


@pytest.mark.parametrize(("claimed", "used"), [("cp037", "cp037"), ("utf-7", "utf-8"), ("utf-16", "utf-8")])
def test_a_charset_hides_nothing(claimed, used):
    assert seen_by(Message("t", '{"a": 1}'.encode(used), f"text/plain; charset={claimed}")) == "json"


def test_a_filter_for_one_kind_of_json_skips_the_other_kinds():
    geo = scope_of(["application/json"], ["application/geo+json"])
    assert [geo.sees(Message("t", b"{}", label)) for label in ("text/plain", "application/ld+json")] == [True, False]
