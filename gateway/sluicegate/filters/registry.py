"""Finding a filter type, built in or installed as a plugin. Nothing is imported before it is asked for."""

import re
from functools import cache
from importlib import import_module
from typing import NamedTuple

from sluicegate.filters.api import FilterType, QueryError
from sluicegate.resources.faults import nearest

ENTRY_POINT_GROUP = "sluicegate.filters"

_BUILT_IN = {
    "ContentLength": "content_length",
    "Contains": "contains",
    "Regex": "regex",
    "Selector": "selector",
    "XPath": "xpath",
    "JSONSchema": "json_schema",
    "XMLSchema": "xml_schema",
    "Redact": "redact",
    "Mask": "redact",
    "XSLT": "xslt",
}


class _Plugins(NamedTuple):
    types: dict[str, list[FilterType]]
    broken: dict[str, str]  # by entry point name: why it could not be loaded


def find_type(name: str, version: str | None = None) -> FilterType:
    """The type of that name, in its highest version unless one is given. A plugin cannot replace a built-in type."""
    installed = [_built_in(name)] if name in _BUILT_IN else _plugins().types.get(name, [])
    broken = None if name in _BUILT_IN else _plugins().broken.get(name)
    wanted = max((_order(found.version) for found in installed), default=()) if version is None else _order(version)
    chosen = [found for found in installed if _order(found.version) == wanted]
    # The broken plugin may be the highest version, and an older one must not stand in for it unasked.
    if broken and (version is None or not chosen):
        raise QueryError(f"the plugin for {name} cannot be loaded: {broken}", "mend or remove its package")
    if not installed:
        raise QueryError(f"there is no filter type {name[:64]!r}", _suggest(name[:64]))
    if not chosen:
        versions = ", ".join(sorted((found.version for found in installed), key=_order))
        raise QueryError(f"{name} has no version {str(version)[:64]!r}", f"installed: {versions}")
    if len(chosen) > 1:
        raise QueryError(f"several plugins provide {name} version {chosen[0].version}", "remove all but one")
    return chosen[0]


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


def _suggest(name: str) -> str:
    known = [*_BUILT_IN, *_plugins().types]
    if guess := nearest(name, known):
        return f"did you mean {guess}?"
    hint = f"use one of {', '.join(known)}, or install the plugin that adds it"
    return f"{hint} (could not be loaded: {', '.join(_plugins().broken)})" if _plugins().broken else hint


def _order(version: str) -> tuple[tuple[int, int, str], ...]:
    """Puts 7.9 before 7.10, and 2.0rc1 before 2.0, which is the same as 2."""
    parts = re.findall(r"[0-9]{1,18}|[^0-9.]+", re.sub(r"(\.0){1,3}(?![0-9.])", "", version))
    return (*((2, int(part), "") if "0" <= part[0] <= "9" else (0, 0, part) for part in parts), (1, 0, ""))


@cache
def _built_in(name: str) -> FilterType:
    found: FilterType = getattr(import_module(f"sluicegate.filters.{_BUILT_IN[name]}"), name)()
    return found


@cache
def _plugins() -> _Plugins:
    from importlib.metadata import entry_points  # slow to import, and most gateways have no plugin

    plugins = _Plugins({}, {})
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found = _instantiate(entry.load())
        except (Exception, SystemExit) as error:
            plugins.broken[entry.name] = f"{type(error).__name__}: {error}"
            continue
        versions = plugins.types.setdefault(found.name, [])
        if not any(type(other) is type(found) for other in versions):
            versions.append(found)
    return plugins


def _instantiate(declared: object) -> FilterType:
    if not (isinstance(declared, type) and issubclass(declared, FilterType)):
        raise TypeError("the entry point must name a subclass of sluicegate.plugin.FilterType")
    found = declared()
    if not re.fullmatch(r"[A-Za-z][\w.-]*", found.name):
        raise ValueError("name must be a word such as ContainsChecker")
    if not isinstance(found.version, str) or not re.fullmatch(r"[\w.+-]+", found.version):
        raise ValueError('version must be text such as "7.1"')
    # A bare string would be read letter by letter, and the filter skipped for every message.
    if not found.mime_types or not all(re.fullmatch(r"\*|[^/\s]+/[^/]+", entry) for entry in found.mime_types):
        raise ValueError('mime_types must be a tuple such as ("application/json",)')
    return found
