"""Secrets as the kubelet mounts them: `<directory>/<secret name>/<key>`."""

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

    def line(self, name: str, key: str) -> bytes:
        """A value of one line, without the byte order mark and line ending that an editor may have added."""
        return self.read(name, key).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")

    def credentials(self, name: str | None) -> Credentials:
        if name is None:
            return Credentials()
        try:
            return Credentials(self.line(name, "username").decode(), self.line(name, "password"))
        except UnicodeDecodeError:
            raise SecretError(f"the username in Secret {name!r} is not UTF-8") from None
