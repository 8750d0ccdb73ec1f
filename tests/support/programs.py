"""Finds the real programs that tests run against."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]

_FETCHED = "install micromamba and run `make tools`, or put it on PATH"
_HOW_TO_GET = {
    "activemq": "apt-get install activemq",
    "chromedriver": "apt-get install chromium-driver",
    "chromium": "apt-get install chromium",
    "curl": "apt-get install curl",
    "git": "apt-get install git",
    "haproxy": "apt-get install haproxy",
    "java": "apt-get install default-jre-headless",
    "mosquitto": "apt-get install mosquitto, or brew install mosquitto",
    "mosquitto_passwd": "apt-get install mosquitto, or brew install mosquitto",
    "mosquitto_pub": "apt-get install mosquitto-clients, or brew install mosquitto",
    "mosquitto_sub": "apt-get install mosquitto-clients, or brew install mosquitto",
    "schemathesis": "run `make tools`, or put it on PATH",
    **dict.fromkeys(["etcd", "kube-apiserver", "kubectl", "helm"], _FETCHED),
    **dict.fromkeys(["rabbitmq-server", "erl", "epmd", "valkey-server"], _FETCHED),
}


def search_path():
    """Where programs are looked for. Give it as PATH to a program that starts others, as RabbitMQ does."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", str(CHECKOUT / ".tools" / "bin")])


def require(name):
    """The path of a program. Without it the test is skipped; in CI it fails, so that no gap goes unseen."""
    if found := shutil.which(name, path=search_path()):
        return found
    complaint = f"{name} is not installed: {_HOW_TO_GET.get(name, 'put it on PATH')}"
    if os.environ.get("CI") == "true":
        pytest.fail(complaint, pytrace=False)
    pytest.skip(complaint, allow_module_level=True)
