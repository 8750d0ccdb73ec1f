import pytest

from support.certificates import Authority
from support.ways_in import Callers


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def callers():
    with Callers() as callers:
        yield callers
