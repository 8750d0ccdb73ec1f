"""Secrets as the kubelet mounts them: `<directory>/<secret name>/<key>`."""

import os
import re
from pathlib import Path

from sluicegate.engine.login import Credentials


class SecretError(Exception):
    """A Secret cannot be read. The text names it, and holds none of its content."""


class Secrets:
    """Reads afresh each time, so a rotated Secret needs no reload."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory

    def path(self, name: str, key: str) -> Path:
        if self._directory is None:
            raise SecretError(f"Secret {name!r} is needed, and no directory of Secrets is given; use --secrets")
        return self._directory / name / key

    def read(self, name: str, key: str) -> bytes:
        path = self.path(name, key)
        try:
            return path.read_bytes()
        except OSError as error:
            raise SecretError(f"Secret {name!r} has no readable key {key!r} at {path}: {error.strerror}") from None

    def read_optional(self, name: str, key: str) -> bytes | None:
        return self.read(name, key) if os.path.exists(self.path(name, key)) else None  # never raises

    def line(self, name: str, key: str) -> bytes:
        """A value of one line, without the byte order mark and line ending that an editor may have added."""
        return self.read(name, key).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")

    def headers(self, name: str) -> dict[str, str]:
        """Each key as an HTTP header. Names that begin with a dot are the kubelet's own."""
        folder = self.path(name, "")
        try:
            keys = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise SecretError(f"Secret {name!r} cannot be read at {folder}: {error.strerror}") from None
        headers = {key: self.line(name, key).decode("latin-1") for key in keys}
        for key, value in headers.items():
            if not (re.fullmatch(r"[\w.-]+", key, re.ASCII) and value.isascii() and value.isprintable()):
                raise SecretError(f"key {key!r} of Secret {name!r} is no HTTP header; give it one line of ASCII")
        return headers

    def credentials(self, name: str | None) -> Credentials:
        if name is None:
            return Credentials()
        try:
            return Credentials(self.line(name, "username").decode(), self.line(name, "password"))
        except UnicodeDecodeError:
            raise SecretError(f"the username in Secret {name!r} is not UTF-8") from None
