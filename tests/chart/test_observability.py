"""The dashboard, the alert rules and the manual speak only of series and events that exist."""

import json
import re

import prometheus_client
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import sluicegate_operator.metrics  # noqa: F401  (it registers the operator's metrics)
from support.gateway import supervised
from support.kube import CHART, Cluster
from support.manifests import access_filter, messaging_policy
from support.processes import free_port
from support.programs import CHECKOUT

ALERTS = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
DASHBOARD = json.loads((CHART / "files" / "dashboard.json").read_text())
MANUAL = (CHECKOUT / "docs" / "observability.md").read_text()
RULES = [rule for group in ALERTS["groups"] for rule in group["rules"]]
QUERIES = [
    *(rule["expr"] for rule in RULES),
    *(target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]),
    *(variable["query"] for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"),
]
TARGET_LABELS = {"namespace", "pod", "instance", "sluicegate_io_endpoint"}  # Prometheus adds these


@pytest.fixture(scope="module")
def gateway_samples(tmp_path_factory):
    with supervised(tmp_path_factory.mktemp("gateway"), free_port()) as gateway:
        resources = messaging_policy("p", "t", filters=["f"]), access_filter("f", "Contains", "x")
        return gateway.start(*resources, mode="Audit").samples()


def test_queries_use_real_metrics_labels_and_values(gateway_samples):
    families = text_string_to_metric_families(prometheus_client.generate_latest().decode())
    samples = [*gateway_samples, *(sample for family in families for sample in family.samples)]
    for query in QUERIES:
        labels = set(TARGET_LABELS)
        selectors = re.findall(r"\b(?!sluicegate_io_)((?:sluicegate|process)_\w+|up)(?:\{(.*?)\})?", query)
        assert selectors, query
        for name, matchers in selectors:
            series = [{}] if name == "up" else [sample.labels for sample in samples if sample.name == name]
            assert series, f"there is no metric {name}"
            labels |= series[0].keys()
            for label, value in re.findall(r'(\w+)[!=~]+"(.*?)"', matchers):
                assert label in TARGET_LABELS or any(each.get(label) == value for each in series), query
        assert set(re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query)))) <= labels, query


def test_the_manual_lists_every_metric_and_alert(gateway_samples):
    real = {sample.name.removeprefix("sluicegate_") for sample in gateway_samples if "sluicegate_" in sample.name}
    assert set(re.findall(r"^\| `(\w+)`", MANUAL.partition("## Metrics")[2].partition("\n## ")[0], re.M)) == real
    assert set(re.findall(r"`(Sluicegate\w+)`", MANUAL)) == {rule["alert"] for rule in RULES}


def test_the_manual_lists_every_log_event():
    sources = "".join(path.read_text() for path in (CHECKOUT / "gateway").rglob("*.py"))
    events = set(re.findall(r'\blog\.(?:info|warning|error)\(\s*"([^"]+)"', sources))
    assert "reload failed" in events
    assert {event for event in events if f"`{event}`" not in MANUAL} == set()


def test_the_chart_holds_them_only_when_asked():
    def render(**values):
        values["crds"] = {"enabled": False}
        objects = yaml.safe_load_all(Cluster().helm("template", "gateway", CHART, values=values).stdout)
        return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects if obj}

    rules, dashboard = ("PrometheusRule", "gateway-sluicegate"), ("ConfigMap", "gateway-sluicegate-dashboard")
    asked = render(prometheusRule={"enabled": True, "labels": {"team": "a"}}, grafanaDashboard={"enabled": True})
    assert asked.keys() - render().keys() == {rules, dashboard}
    own_leader = 'sluicegate_leader{namespace="default",service="gateway-sluicegate-webhook"}'
    assert ("Service", "gateway-sluicegate-webhook") in asked
    expected = [rule | {"expr": rule["expr"].replace("sluicegate_leader", own_leader)} for rule in RULES]
    assert [rule for group in asked[rules]["spec"]["groups"] for rule in group["rules"]] == expected
    assert asked[rules]["metadata"]["labels"]["team"] == "a"
    assert json.loads(asked[dashboard]["data"]["sluicegate.json"]) == DASHBOARD
    assert asked[dashboard]["metadata"]["labels"]["grafana_dashboard"] == "1"
