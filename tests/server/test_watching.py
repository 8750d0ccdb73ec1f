"""Which text of a manifest counts while files are being written, and the log's way of writing."""

import errno
import json
import logging
import os

import pytest

from sluicegate.resources.faults import InvalidInput
from sluicegate.server import watching, writers
from sluicegate.telemetry import logs


@pytest.fixture(params=["own files", "another user's files"])
def watcher(request, tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError

    if request.param != "own files":
        monkeypatch.setattr(writers, "_probe_lease", refuse)
    monkeypatch.setattr(watching, "_PATIENCE_SECONDS", 0)
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text(name)
    watcher = watching.Watcher([str(tmp_path)])
    assert texts(watcher.first()) == ["a", "b"]
    return watcher


def texts(sources):
    return sources and [source.text for source in sources]


def after_two_polls(watcher):
    assert watcher.poll() is None
    return texts(watcher.poll())


@pytest.mark.parametrize(("name", "whole"), [("a.yaml", ["half, whole", "b2"]), ("c.yaml", ["a", "b2", "half, whole"])])
def test_an_open_file_keeps_its_last_text_and_holds_up_no_other(watcher, tmp_path, name, whole):
    with (tmp_path / name).open("w") as file:
        print("half", end="", file=file, flush=True)
        assert after_two_polls(watcher) is None
        (tmp_path / "b.yaml").write_text("b2")
        assert after_two_polls(watcher) == ["a", "b2"]
        file.write(", whole")
    assert after_two_polls(watcher) == whole


def test_a_restless_file_holds_up_no_deletion(watcher, tmp_path):
    (tmp_path / "b.yaml").unlink()
    for length in (2, 3):
        (tmp_path / "a.yaml").write_text("a" * length)
        found = watcher.poll()
    assert (texts(found), texts(watcher.poll())) == (["a"], ["aaa"])


def test_files_that_change_together_count_together(watcher, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_PATIENCE_SECONDS", 60)
    (tmp_path / "a.yaml").write_text("a2")
    assert watcher.poll() is None
    (tmp_path / "b.yaml").write_text("b2")
    assert after_two_polls(watcher) == ["a2", "b2"]


def test_a_file_that_is_cut_without_being_opened_counts(watcher, tmp_path):
    os.truncate(tmp_path / "a.yaml", 0)
    assert after_two_polls(watcher) == ["", "b"]


def test_a_gateway_does_not_start_on_an_open_file(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_START_SECONDS", 0)
    with (tmp_path / "a.yaml").open("w"), pytest.raises(InvalidInput, match="open for writing"):
        watching.Watcher([str(tmp_path)]).first()


def test_a_failed_write_to_the_log_costs_one_line(tmp_path, monkeypatch):
    def write_some(descriptor, data):
        if data.startswith(b"torn"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return os.write(descriptor, data.partition(b"torn")[0])

    monkeypatch.setattr(logs, "write_some", write_some)
    with (tmp_path / "log").open("w") as stream:
        handler = logs._LineHandler(stream, logs.Settings("info", is_plain=False))
        for event in ("before", "torn", "after"):
            handler.emit(logging.makeLogRecord({"msg": event, "levelname": "INFO"}))
        handler.close()
    before, _, after = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["event"] for line in (before, after)] == ["before", "after"]
