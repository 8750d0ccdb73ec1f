"""What `--workers` takes, and what `auto` comes to."""

import os

import pytest

from sluicegate.resources.workers import parse_workers
from sluicegate.server.cores import available_cores
from sluicegate.server.memory import most_workers


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_the_containers_limit_counts_and_else_the_machine(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert available_cores(tmp_path) == cores


def test_a_small_container_on_a_large_machine_gets_few_workers():
    assert [most_workers(mib * 2**20) for mib in (128, 1024, 4096)] == [1, 2, 12]


@pytest.mark.parametrize("text", ["0", "65", "-1", "1.5", "", "Auto", "2\n", "\u0662", "9" * 5000])
def test_anything_else_is_refused_with_the_range(text):
    with pytest.raises(ValueError, match="give auto, or from 1 to 64"):
        parse_workers(text)
