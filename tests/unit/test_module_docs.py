"""The manual and ansible-doc agree on whom each module is for."""

import re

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
