"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re

from source_tree import PROJECT, source_files


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def leads_somewhere(page, link):
    path, _mark, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_leads_somewhere():
    found = [(name, link) for name in source_files() if name.endswith(".md") for link in links(PROJECT / name)]

    assert found
    assert [(name, link) for name, link in found if not leads_somewhere(PROJECT / name, link)] == []


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in links(PROJECT / "README.md")}

    assert {f"docs/{page.name}" for page in (PROJECT / "docs").glob("*.md")} - linked == set()
