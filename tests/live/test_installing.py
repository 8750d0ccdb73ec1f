"""The package as users get it: built, installed into a new environment, and run away from the checkout."""

import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support import codes
from support.gateway import supervised
from support.manifests import access_filter, messaging_policy
from support.programs import CHECKOUT, require

OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=150, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of what a commit of the checkout would hold now: no ignored file can make up for a gap."""
    git, folder = require("git"), tmp_path_factory.mktemp("repository")
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this needs a git checkout")
    for name in run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false")
    for arguments in (["init"], ["add", "--all"], [*author, "commit", "--no-verify", "--message=Snapshot"]):
        run(git, *arguments, cwd=folder)
    return folder


def install(requirement, folder):
    """Installs into a new environment that borrows this one's dependencies, and returns its `sluicegate`."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # Python does not follow the .pth files of a folder that is added in this way, so the checkout stays out of reach.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = folder / "bin" / "python"
    run(python, "-m", "pip", "install", "--ignore-installed", *OFFLINE, requirement)
    places = run(
        python, "-c", "import sluicegate as a, sluicegate_operator as b; print(a.__file__, b.__file__)", cwd=folder
    )
    assert places.count(str(packages)) == 2, places
    return folder / "bin" / "sluicegate"


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, repository)
    return install(next(folder.glob("*.whl")), folder / "venv")


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    return install(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_an_installed_gateway_enforces(request, origin, broker, tmp_path):
    with supervised(tmp_path / "gateway", broker.port, program=request.getfixturevalue(origin)) as gateway:
        gateway.start(messaging_policy("p", "t", filters=["fast"]), access_filter("fast", "Selector", "content.v > 1"))
        client = gateway.client("c")
        answers = [client.publish("t", '{"v": 2}'), client.publish("t", '{"v": 1}'), client.publish("u", '{"v": 2}')]
        assert answers == [codes.SUCCESS, codes.PAYLOAD_INVALID, codes.NOT_AUTHORIZED]


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_an_installed_demo_brings_its_manifests(request, origin, tmp_path):
    assert "All of it held" in run(request.getfixturevalue(origin), "demo", "--seconds", "1", cwd=tmp_path)


def test_the_images_lock_meets_the_requirements_and_names_no_index():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    needed = {
        "image": project["project"]["dependencies"] + project["project"]["optional-dependencies"]["operator"],
        "build": project["build-system"]["requires"],
    }
    for name, requirements in needed.items():
        text = (CHECKOUT / "requirements" / f"{name}.txt").read_text()
        locked = dict(re.findall(r"^([\w.-]+)==(\S+).*\\\n +--hash=sha256:", text, re.MULTILINE))
        assert "://" not in text
        for each in map(Requirement, requirements):
            assert each.name in locked and each.specifier.contains(locked[each.name]), f"{each}: run `make lock`"
