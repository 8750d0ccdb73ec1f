"""Rewrites the generated files. Run it at the top of the checkout."""

from pathlib import Path

import yaml

from sluicegate_operator import kinds
from sluicegate_operator.schema.crds import crd
from sluicegate_operator.schema.reference import reference

_NOTICE = "# Generated from the models by `python -m sluicegate_operator.schema`.\n"


def generated_files() -> dict[str, str]:
    files = {"docs/resources.md": reference()}
    for kind in kinds.CUSTOM:
        text = _NOTICE + yaml.safe_dump(crd(kind), sort_keys=False, width=120)
        # A chart can read only files inside itself.
        files |= {f"{folder}/{kind.plural}.yaml": text for folder in ("crds", "helm/files/crds")}
    return files


if __name__ == "__main__":
    if not Path("helm/Chart.yaml").exists():
        raise SystemExit("Run this at the top of the Sluicegate checkout.")
    for name, content in generated_files().items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
