"""Which store a gateway uses."""

import importlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from sluicegate.credentials.secrets import SecretError, Secrets
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault, InvalidInput
from sluicegate.state.backend import Backend, StoreError
from sluicegate.state.sqlite import SqliteBackend

_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
_SERVER = re.compile(r"(rediss?://)(?:.*@)?([\w.\[\]:-]*(?:/\d+)?)/?(?:\?[^@]*)?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Location:
    endpoint: str
    place: Path | str = field(repr=False)  # a directory, or a URL

    def __str__(self) -> str:
        """Without credentials, which a URL may hold before its host or in its query."""
        if isinstance(self.place, Path):
            return str(self.place)
        server = _SERVER.fullmatch(self.place)
        return server.expand(r"\1\2") if server else "Redis"

    def open(self) -> Backend:
        if isinstance(self.place, Path):
            return SqliteBackend(self.place, self.endpoint)
        from sluicegate.state.redis import RedisBackend

        return RedisBackend(self.place, self.endpoint)


def check_option(option: str | None) -> None:
    """Raises InvalidInput for a `--state` that would otherwise be taken for the name of a directory."""
    if option and "://" in option and not option.startswith(_REDIS_SCHEMES):
        raise InvalidInput([Fault("--state is a URL of an unknown kind", "give a directory, redis:// or rediss://")])


def preload(option: str | None, revision: Revision) -> None:
    """Import the Redis client now if it will be needed, so that the first client does not wait for that."""
    if (option or "").startswith(_REDIS_SCHEMES) or revision.spec.state.redis_secret_name:
        importlib.import_module("sluicegate.state.redis")


def locate(option: str | None, secrets: Secrets, revision: Revision) -> Location:
    """A URL in `--state`, else the endpoint's Secret, else the directory in `--state`, else the default directory."""
    if option and option.startswith(_REDIS_SCHEMES):
        return Location(revision.name, option)
    if name := revision.spec.state.redis_secret_name:
        try:
            url = secrets.line(name, "url").decode(errors="replace").strip()
        except SecretError as error:
            raise StoreError(str(error)) from None
        if not url.startswith(_REDIS_SCHEMES):
            raise StoreError(f"key 'url' of Secret {name!r} is not a redis:// or rediss:// URL")
        return Location(revision.name, url)
    return Location(revision.name, Path(option) if option else _state_home() / "sluicegate" / revision.name)


def _state_home() -> Path:
    for home in (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")):
        if os.path.isabs(home):
            return Path(home)
    raise StoreError("there is no home directory to keep it in; use --state")
