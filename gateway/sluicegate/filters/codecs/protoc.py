"""Compiling `.proto` text with protoc.

It runs as a process of its own, because it reports on standard error and its memory is then given back. The
definitions reach it as open files without names, so it needs no writable directory and can read nothing else.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from typing import IO

_SECONDS = 8
_IMPORT_PATH = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*", re.ASCII)
_REPORT = re.compile(r"(?:/dev/fd/(\d+)|[^:]*):(\d+):(\d+): (?!warning)(.*)")
_UNFOUND = re.compile(r'Import "(.*)" was not found')


class DefinitionError(ValueError):
    def __init__(self, problem: str, lacks_import: bool = False) -> None:
        super().__init__(problem)
        self.lacks_import = lacks_import


def compile_definitions(definitions: tuple[tuple[str, str], ...]) -> bytes:
    """The FileDescriptorSet of the first (import path, text), which may import the others. Raises DefinitionError."""
    for path, _ in definitions:
        if not _IMPORT_PATH.fullmatch(path):
            raise DefinitionError(f"the id {path!r} is not a path that could be imported, such as radar/track.proto")
    try:
        compiled = _run(definitions)
    except subprocess.TimeoutExpired:
        raise DefinitionError(f"compiling it takes more than {_SECONDS} s") from None
    if not isinstance(compiled, bytes):
        raise DefinitionError(*compiled)
    return compiled


@lru_cache(maxsize=512)
def _run(definitions: tuple[tuple[str, str], ...]) -> bytes | tuple[str, bool]:
    with ExitStack() as files:
        paths = {files.enter_context(_unnamed_file(text)).fileno(): path for path, text in definitions}
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--include_imports", "-o/dev/stdout"]
        command += [*(f"-I{path}=/dev/fd/{number}" for number, path in paths.items()), f"/dev/fd/{next(iter(paths))}"]
        done = subprocess.run(command, capture_output=True, pass_fds=list(paths), timeout=_SECONDS, check=False)
    if done.returncode == 0:
        return done.stdout
    lines = done.stderr.decode(errors="replace").splitlines()
    for report in filter(None, map(_REPORT.fullmatch, lines)):
        path = paths.get(int(report[1] or -1), definitions[0][0])
        place = f"line {report[2]}, column {report[3]}" + ("" if path == definitions[0][0] else f" of {path}")
        return f"bad definition at {place}: {report[4][:300].rstrip('.')}", bool(_UNFOUND.match(report[4]))
    return f"bad definition: {lines[-1][:300] if lines else 'the compiler failed'}", False


def _unnamed_file(text: str) -> IO[bytes]:
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("definition"), "w+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file
