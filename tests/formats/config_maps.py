"""Compiles the samples' manifests with the operator's code. Run with the Python of a release, it writes the samples."""

import json
from pathlib import Path

import yaml

from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.namespace import NamespacePlan

SAMPLES = Path(__file__).with_name("configuration-1")
FORMS = ("plain", "compressed")


def compiled(form):
    manifests = list(yaml.safe_load_all((SAMPLES / "manifests.yaml").read_bytes()))
    if form == "compressed":
        manifests[0]["spec"]["topics"] += [
            {"topic": f"padding/{number}", "meta": f"<a>{'x' * 3000}</a>"} for number in range(100)
        ]
    for manifest in manifests:
        manifest["metadata"] |= {"uid": "1", "generation": 1}
    resources = {f"{each['kind']}/{each['metadata']['name']}": each for each in manifests}
    configuration = NamespacePlan().update(resources, {}, [])["radar"].configuration
    return configmaps.config_map("radar", configuration.revision, configuration.payload, [])


if __name__ == "__main__":
    for form in FORMS:
        (SAMPLES / f"{form}.json").write_text(json.dumps(compiled(form), indent=2) + "\n")
