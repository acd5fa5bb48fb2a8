"""The layers of the core. Imports inside functions count."""

import ast
from importlib.util import resolve_name

from graphlib import TopologicalSorter
from source_tree import PROJECT

CORE = PROJECT / "plugins/module_utils/_core"
LAYERS = ("base", "run", "gpus", "nvidia", "holders")  # Every other package is a feature, and comes after these.


def imports(path):
    package = ".".join(path.parent.relative_to(CORE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


IMPORTS = [(path.relative_to(CORE), name) for path in sorted(CORE.rglob("*.py")) for name in imports(path)]
USES = [(path, name.split(".")[1]) for path, name in IMPORTS if name.startswith("_core.")]


def test_no_file_lies_outside_a_package():
    assert [path.name for path in CORE.glob("*.py")] == ["__init__.py"]


def test_a_layer_uses_only_those_before_it():
    allowed = {layer: LAYERS[: position + 1] for position, layer in enumerate(LAYERS)}
    assert [f"{path} uses {used}" for path, used in USES if used not in allowed.get(path.parts[0], [used])] == []


def test_no_packages_import_each_other():
    sorter = TopologicalSorter()
    for path, used in USES:
        if used != path.parts[0]:
            sorter.add(path.parts[0], used)
    assert next(sorter.static_order()) == "base"  # It raises on a cycle, and names it.


def test_the_core_imports_nothing_of_ansible():
    assert [path for path, name in IMPORTS if name.startswith("ansible")] == []


def test_systemctl_and_sleep_each_have_one_caller():
    def callers(text):
        return {str(path.relative_to(CORE)) for path in CORE.rglob("*.py") if text in path.read_text()}

    assert callers('run(["systemctl"') == {"base/systemd.py"}
    assert callers("time.sleep") == {"base/waiting.py", "run/supervision.py"}  # The second is passed to the first.
