"""The changelog's entries are reStructuredText, in which single backticks mark a title and not code."""

import re

from source_tree import PROJECT


def test_code_has_double_backticks():
    sources = [PROJECT / "changelogs/changelog.yaml", *(PROJECT / "changelogs/fragments").glob("*.y*ml")]
    lines = [line for source in sources for line in source.read_text().splitlines()]

    assert [line for line in lines if re.search("(?<!`)`(?!`)", line)] == []
    assert "<em class" not in (PROJECT / "CHANGELOG.md").read_text()
