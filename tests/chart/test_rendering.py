import pytest
import yaml

from sluicegate import __version__
from sluicegate_operator.settings import Settings
from support.kube import CHART, Cluster

EVERYTHING = {
    "gateways": [{"endpoint": "a"}, {"endpoint": "b.c", "namespace": "other", "autoscaling": {"maxReplicas": 4}}],
    "podDisruptionBudget": {"enabled": True},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "podMonitor": {"enabled": True},
    "webhook": {"certificate": {"source": "CertManager"}},
}


def template(values, check=True):
    return Cluster().helm("template", "gateway", CHART, "--namespace", "home", values=values, check=check)


def render(**values):
    objects = yaml.safe_load_all(template({"crds": {"enabled": False}} | values).stdout)
    return {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in objects if obj}


def kinds_in(objects):
    return {obj["kind"] for obj in objects.values()}


def settings_in(objects):
    return Settings.model_validate(yaml.safe_load(objects["ConfigMap/gateway-sluicegate"]["data"]["settings.yaml"]))


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_it_passes_lint_and_renders_the_same_each_time(values):
    Cluster().helm("lint", "--strict", CHART, values=values)
    assert template(values).stdout == template(values).stdout


def test_the_chart_has_the_version_of_the_code():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_what_needs_more_than_kubernetes_is_opt_in():
    extras = {"ServiceMonitor", "PodMonitor", "PodDisruptionBudget", "Certificate", "HorizontalPodAutoscaler"}
    assert not extras & kinds_in(render())
    assert extras <= kinds_in(render(**EVERYTHING))


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        ({"replicas": 3}, "replicas"),
        ({"gateways": [{"replicas": 2}]}, "endpoint"),
        ({"webhook": {"certificate": {"source": "Secret"}}}, "needs webhook.certificate.secretName"),
        ({"webhook": {"certificate": {"secretName": "mine"}}}, "would not be used"),
        ({"watchNamespace": "a", "gateways": [{"endpoint": "e", "namespace": "b"}]}, "does not serve"),
    ],
)
def test_bad_values_are_refused(values, hint):
    done = template(values, check=False)
    assert done.returncode
    assert hint in done.stderr


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({}, f"sluicegate:{__version__}"),
        ({"repository": "example/gate", "tag": 20300101}, "example/gate:20300101"),
        ({"tag": "x", "digest": "sha256:" + "0" * 64}, "sluicegate@sha256:" + "0" * 64),
    ],
)
def test_one_image_serves_operator_and_gateways(image, reference):
    objects = render(image=image, gateways=[{"endpoint": "a"}])
    deployments = [obj for obj in objects.values() if obj["kind"] == "Deployment"]
    assert [each["spec"]["template"]["spec"]["containers"][0]["image"] for each in deployments] == [reference] * 2
    assert settings_in(objects).sidecar.image == reference


def test_watching_one_namespace_grants_and_intercepts_nothing_elsewhere():
    objects = render(watchNamespace="team")
    assert settings_in(objects).watch_namespace == "team"
    assert objects["Role/gateway-sluicegate-home-reconcile"]["metadata"]["namespace"] == "team"
    bound = [obj["roleRef"]["name"] for obj in objects.values() if obj["kind"] == "ClusterRoleBinding"]
    assert bound == ["gateway-sluicegate-home-webhooks"]
    for hook in (hook for obj in objects.values() for hook in obj.get("webhooks", ())):
        assert hook["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "team"}}


@pytest.mark.parametrize("certificate", [{"source": "CertManager"}, {"source": "Secret", "secretName": "mine"}])
def test_a_certificate_from_elsewhere_is_only_read(certificate):
    objects = render(webhook={"certificate": certificate})
    (rule,) = [rule for rule in objects["Role/gateway-sluicegate"]["rules"] if rule["resources"] == ["secrets"]]
    assert (rule["verbs"], rule["resourceNames"]) == (["get"], [settings_in(objects).webhook.secret_name])
    assert "Secret" not in kinds_in(objects)


def test_gateways_select_only_their_own_pods_and_leave_replicas_to_an_autoscaler():
    objects = render(**EVERYTHING)
    deployments = {name: obj["spec"] for name, obj in objects.items() if obj["kind"] == "Deployment"}
    for name, deployment in deployments.items():
        selector = deployment["selector"]["matchLabels"].items()
        assert [other for other, spec in deployments.items() if selector <= labels_of(spec).items()] == [name]
    assert deployments["Deployment/gateway-sluicegate-a"]["replicas"] == 2
    assert "replicas" not in deployments["Deployment/gateway-sluicegate-b-c"]
    assert objects["HorizontalPodAutoscaler/gateway-sluicegate-b-c"]["metadata"]["namespace"] == "other"


def labels_of(deployment):
    return deployment["template"]["metadata"]["labels"]


def test_a_service_with_ports_of_its_own_is_left_alone():
    ports = [{"name": "tls", "port": 443, "targetPort": 8883}]
    service = render(gateways=[{"endpoint": "a", "name": "edge", "service": {"ports": ports}}])["Service/edge"]
    assert service["spec"]["ports"] == ports
    assert "sluicegate.io/ports-from" not in service["metadata"]["labels"]


@pytest.mark.parametrize(
    ("service", "policy"),
    [
        ({}, None),
        ({"type": "LoadBalancer"}, "Local"),
        ({"type": "NodePort", "externalTrafficPolicy": "Cluster"}, "Cluster"),
    ],
)
def test_a_service_keeps_the_addresses_of_clients_unless_told_otherwise(service, policy):
    rendered = render(gateways=[{"endpoint": "a", "name": "edge", "service": service}])["Service/edge"]
    assert rendered["spec"].get("externalTrafficPolicy") == policy


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_aks_is_told_to_leave_the_webhooks_alone(values):
    annotations = [obj["metadata"]["annotations"] for obj in render(**values).values() if "webhooks" in obj]
    assert [each["admissions.enforcer/disabled"] for each in annotations] == ["true", "true"]
