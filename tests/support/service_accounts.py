"""The example in which pods log in with their ServiceAccount tokens."""

import json

import yaml

from support.programs import CHECKOUT

EXAMPLE = CHECKOUT / "examples" / "service-account-tokens"
_ISSUER = "https://kubernetes.default.svc.cluster.local"


def example(name, cluster, changes=None):
    """The objects of one file, with the cluster's own issuer as its README asks, and other `changes` to its text."""
    issuer = json.loads(cluster.kubectl("get", "--raw", "/.well-known/openid-configuration").stdout)["issuer"]
    text = (EXAMPLE / name).read_text()
    for old, new in {_ISSUER: issuer, **(changes or {})}.items():
        text = text.replace(old, new)
    return list(yaml.safe_load_all(text))
