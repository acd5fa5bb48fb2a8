"""Which files of the core a piece of code can come to run, going by its import statements."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path

_MODULE_UTILS = Path(__file__).parent.parent / "module_utils"
# Parsing the files would add a tenth of a second to every play. Imports inside functions count.
_IMPORT = re.compile(r"^ *from ([\w.]+) import (\([^)]*\)|[^#\n]*)", re.MULTILINE)


def imported_sources(script: bytes) -> dict[str, bytes]:
    """Map the path of each file that `script` imports from `_core`, directly or not, to its content."""
    sources: dict[str, bytes] = {}
    waiting = _imported_files(script, package="")
    while waiting:
        path = waiting.pop()
        sources[path] = (_MODULE_UTILS / path).read_bytes()
        waiting |= _imported_files(sources[path], os.path.dirname(path).replace("/", ".")) - sources.keys()
    return dict(sorted(sources.items()))


def _imported_files(source: bytes, package: str) -> set[str]:
    names = (
        f"{resolve_name(module, package)}.{name}"
        for module, listed in _IMPORT.findall(source.decode())
        for name in re.findall(r"(\w+)(?: as \w+)?", listed)
    )
    return {path for name in names if name.startswith("_core.") for path in _files(name.replace(".", "/"))}


@lru_cache(maxsize=None)
def _files(stem: str) -> tuple[str, ...]:
    """List the packages and the module along a path, whose last part may be a name inside the module."""
    own = (path for path in (f"{stem}/__init__.py", f"{stem}.py") if os.path.isfile(f"{_MODULE_UTILS}/{path}"))
    return (*_files(os.path.dirname(stem)), *own) if stem else ()
