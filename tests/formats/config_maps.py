"""Compiles the samples' manifests with the operator's code. Run with the Python of a release, it writes the samples."""

import json
from pathlib import Path

import yaml

from sluicegate_operator.plan import configmaps
from sluicegate_operator.plan.compilation import compile_endpoint
from sluicegate_operator.plan.validation import key_of, validate_object

SAMPLES = Path(__file__).with_name("configuration-1")
FORMS = ("plain", "compressed")


def compiled(form):
    manifests = list(yaml.safe_load_all((SAMPLES / "manifests.yaml").read_bytes()))
    if form == "compressed":
        manifests[0]["spec"]["topics"] += [
            {"topic": f"padding/{number}", "meta": f"<a>{'x' * 3000}</a>"} for number in range(100)
        ]
    validations = {key_of(each): validate_object(each) for each in manifests}
    configuration = compile_endpoint("radar", validations, {}).configuration
    return configmaps.config_map("radar", configuration.revision, configuration.payload, [])


if __name__ == "__main__":
    for form in FORMS:
        (SAMPLES / f"{form}.json").write_text(json.dumps(compiled(form), indent=2) + "\n")
