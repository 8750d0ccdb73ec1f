"""These tests run the operator against a real API server, on which the chart is installed."""

import pytest

from support.kube_control_plane import ControlPlane
from support.kube_operator import Operator, install


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        install(plane, gateways=[{"endpoint": "standalone"}])
        yield plane


@pytest.fixture(scope="module")
def operator(plane):
    with Operator(plane) as operator:
        yield operator


@pytest.fixture
def space(plane):
    space = plane.namespace()
    yield space
    # Or a later operator would go on asking their admin ports, which by then may be another test's.
    plane.request("DELETE", f"/api/v1/namespaces/{space.name}/pods")
