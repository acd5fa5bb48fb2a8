"""The manual, ansible-doc and the action plugins agree about each module."""

import re

import pytest
from quick_plays import action_plugin
from source_tree import PROJECT


def test_every_module_is_listed_for_the_audience_that_it_names():
    sections = (PROJECT / "docs/modules.md").read_text().split("\n## ")[1:]
    first_cells = ("".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)) for section in sections)
    for_users, for_roles = (set(re.findall(r"`(\w+)`", cells)) for cells in first_cells)
    sources = {path.stem: path.read_text() for path in (PROJECT / "plugins/modules").glob("*.py")}

    assert for_users == {name for name, source in sources.items() if "- slicewise.gpu.audience\n" in source}
    assert for_roles == {name for name, source in sources.items() if "- slicewise.gpu.audience.roles\n" in source}
    assert for_roles == {name for name, source in sources.items() if "short_description: Serves the roles." in source}
    assert for_users | for_roles == set(sources)


@pytest.mark.parametrize("path", sorted((PROJECT / "plugins/modules").glob("*.py")), ids=lambda path: path.stem)
def test_every_module_has_an_action_plugin_that_fills_in_its_options(path):
    """Without `exclude`, a module would write to a GPU that is out of service."""
    groups = set(re.findall(r"\*\*(EXCLUDE|SHIPPED|RUN|WRITES)\b", path.read_text()))
    options = {"EXCLUDE": ["exclude"], "SHIPPED": ["exclude"], "RUN": ["run"], "WRITES": ["change_timeout", "run"]}
    filled_in = getattr(action_plugin(path.stem), "filled_in", ())
    assert set(filled_in) == {option for group in groups for option in options[group]}
