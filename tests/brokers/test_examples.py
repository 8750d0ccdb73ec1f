"""The examples for the two brokers do what their pages say."""

import subprocess
import sys

import pytest
import yaml

from support.gateway import sluicegate
from support.manifests import to_yaml
from support.processes import free_port
from support.programs import CHECKOUT


@pytest.mark.parametrize("name", ["activemq", "rabbitmq"])
def test_an_example_has_no_findings(name):
    checked = sluicegate("check", "--strict", CHECKOUT / "examples" / name)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_tour_prints_what_its_page_shows(site, stomp_broker):
    folder = CHECKOUT / "examples" / stomp_broker.flavor.lower()
    endpoint, *resources = yaml.safe_load_all((folder / "gateway.yaml").read_text())
    endpoint["spec"]["broker"] = site.broker.settings
    for listener in endpoint["spec"]["listeners"]:
        listener["port"] = free_port()
    with site.serve().gateway.changing_revision():
        site.gateway.write(to_yaml([endpoint, *resources]))
    ports = [str(listener["port"]) for listener in endpoint["spec"]["listeners"]]
    tour = subprocess.run([sys.executable, folder / "tour.py", *ports], capture_output=True, text=True, timeout=90)
    assert f"```text\n{tour.stdout}```" in (folder / "README.md").read_text(), tour.stdout + tour.stderr
