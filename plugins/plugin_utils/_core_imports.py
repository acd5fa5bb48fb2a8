"""Which files of the core a piece of code can come to run, going by its import statements."""

from __future__ import annotations

import ast
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path, PurePosixPath
from typing import Iterable, Iterator

_MODULE_UTILS = Path(__file__).parent.parent / "module_utils"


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
    modules = set(_imported_names(ast.parse(source), package))
    return frozenset(path for module in modules if module.split(".")[0] == "_core" for path in _files(module))


def _imported_names(node: ast.AST, package: str) -> Iterator[str]:
    """Imports inside functions count. Those that only a type checker follows do not."""
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING":
        children = node.orelse
    for child in children:
        if not isinstance(child, ast.expr):  # Expressions are most of the tree, and hold no import.
            yield from _imported_names(child, package)


def _files(name: str) -> list[str]:
    """List the packages and the module along a dotted name, whose last part may be a name inside the module."""
    parts = name.split(".")
    stems = ["/".join(parts[: count + 1]) for count in range(len(parts))]
    candidates = [path for stem in stems for path in (f"{stem}/__init__.py", f"{stem}.py")]
    return [path for path in candidates if (_MODULE_UTILS / path).is_file()]
