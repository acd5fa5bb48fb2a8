"""Which files of the core a piece of code can come to run, going by its import statements."""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path, PurePosixPath

_MODULE_UTILS = Path(__file__).parent.parent / "module_utils"
_IMPORT = re.compile(rb"^ *(from [\w.]+ import (?:\([^)]*\)|.*))", re.MULTILINE)


def imported_sources(script: bytes) -> dict[str, bytes]:
    """Map the path of each file that `script` imports from `_core`, directly or not, to its content."""
    sources: dict[str, bytes] = {}
    waiting = set(_imported_files(script, package=""))
    while waiting:
        path = waiting.pop()
        sources[path] = (_MODULE_UTILS / path).read_bytes()
        waiting |= _imported_files(sources[path], ".".join(PurePosixPath(path).parent.parts)) - sources.keys()
    return dict(sorted(sources.items()))


@lru_cache(maxsize=None)
def _imported_files(source: bytes, package: str) -> frozenset[str]:
    """Imports inside functions count. Only they are parsed, since this runs at the start of every play."""
    statements = ast.parse(b"\n".join(_IMPORT.findall(source))).body
    names = {
        f"{resolve_name('.' * node.level + (node.module or ''), package)}.{alias.name}"
        for node in statements
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    return frozenset(path for name in names if name.split(".")[0] == "_core" for path in _files(name))


def _files(name: str) -> list[str]:
    """List the packages and the module along a dotted name, whose last part may be a name inside the module."""
    parts = name.split(".")
    stems = ["/".join(parts[: count + 1]) for count in range(len(parts))]
    candidates = [path for stem in stems for path in (f"{stem}/__init__.py", f"{stem}.py")]
    return [path for path in candidates if (_MODULE_UTILS / path).is_file()]
