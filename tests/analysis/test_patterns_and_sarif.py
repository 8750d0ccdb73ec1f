import pytest

from sluicegate.analysis.check import check
from support.manifests import messaging_policy
from support.tools import manifests_of, sluicegate


@pytest.mark.parametrize(
    ("topic", "warns"),
    [
        *((topic, True) for topic in ("$queue/*", "$q/#", "$s/+/a", "$stream/x", "$delayed/10/*", "$*", "$de*")),
        *((topic, False) for topic in ("*", "$SYS/#", "$que/#", "$queue", "a/$queue/*", "${ClientID}/*")),
    ],
)
def test_a_prefix_that_wraps_other_topics(topic, warns):
    findings = check(manifests_of(messaging_policy("p", topic)))
    assert any(finding.code == "wrapped-topic" for finding in findings) == warns


@pytest.mark.parametrize(
    ("text", "told"), [("", "no resources"), (None, "does not exist"), ("kind: AccessFilter", "{{name: NAME}}")]
)
def test_every_sarif_result_has_a_place_and_plain_text(tmp_path, monkeypatch, text, told):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        (tmp_path / "a.yaml").write_text(text)
    results = sluicegate("check", tmp_path / "a.yaml", "-o", "sarif").json["runs"][0]["results"]
    place = {"artifactLocation": {"uri": "a.yaml"}, "region": {"startLine": 1}}
    assert all(result["locations"] == [{"physicalLocation": place}] for result in results)
    assert any(told in result["message"]["text"] for result in results)
