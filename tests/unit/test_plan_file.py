"""The plan as JSON and as Markdown, which a real parser reads back."""

import json
import re
from pathlib import Path

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._output.plan_file import PlannedHost, plan_path, plan_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables
from hypothesis import example, given, settings, strategies
from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
DRAWING = ["- GPU 0: MIG off", "+ GPU 0: |3g|3g|"]
FLEET = [
    *(PlannedHost(f"n{n}", "differs", "would create 2", DRAWING, False, {"whole A30": 1}, {"3g": 2}) for n in (10, 9)),
    PlannedHost("calm", "unchanged", "no drift", before={"3g": 1}, after={"3g": 1}),
    PlannedHost("gone", "deferred", "unreachable: No route. See `ansible_host`."),
]


def test_the_json_has_every_host_and_the_totals():
    plan = json.loads(plan_text(Path("plan.JSON"), FLEET, ["a note"]))

    assert (plan["version"], plan["notes"]) == (1, ["a note"])
    assert plan["totals"] == [
        {"profile": "3g", "before": 1, "after": 5},
        {"profile": "whole A30", "before": 2, "after": 0},
    ]
    assert [(host["name"], host["state"], host["drawing"]) for host in plan["hosts"]] == [
        *(("calm", "unchanged", []), ("gone", "deferred", [])),
        *(("n9", "differs", DRAWING), ("n10", "differs", DRAWING)),
    ]


def test_the_markdown_draws_alike_hosts_once():
    page = PARSER.render(plan_text(Path("plan.md"), FLEET, []))

    assert "Hosts: 1 would be deferred, 2 would change, 1 unchanged." in page
    assert re.findall(r"<td.*?>(.*)</td>", page) == ["3g", "1", "5", "+4", "whole A30", "2", "0", "-2"]
    assert "<code>n[9-10]</code>: would create 2" in page and page.count('class="language-diff"') == 1
    assert "See <code>ansible_host</code>." in page and "The devices of <code>gone</code> were not read" in page


def outline(word):
    """The page's elements other than text and code, and its plain text."""
    host = PlannedHost(f"h{word}", "differs", word, [f"- {word}"], False, {word: 1}, {word: 1})
    blocks = PARSER.parse(plan_text(Path("plan.md"), [host], [word]))
    inline = [child for block in blocks for child in block.children or ()]
    kinds = [token.type for token in (*blocks, *inline) if token.type not in ("text", "code_inline")]
    return kinds, [token.content for token in inline if token.type == "text"], [token.content for token in inline]


PIECES = ["@all", "#12", "GH-1", "www.a.example", "https://a.example", ":tada:", "<b>", "![a](b)", "&amp;", "1.", "x"]


@settings(max_examples=150)
@given(strategies.lists(strategies.sampled_from([*PIECES, *"`*_|~$\\ \n-#>"]), min_size=1).map("".join))
@example("1. x")
@example("x\\|x")
def test_users_text_stays_text(word):
    kinds, plain, _everything = outline(f"{word}x")

    assert kinds == outline("x")[0]
    assert not re.search(r"[@#<&$*~]|://|www\.a|:tada:|\bGH-1", re.sub(r"\wwww", "", " ".join(plain)))


@pytest.mark.parametrize("word", [*PIECES, "a_b_c", "`", "a|b", "caf\u00e9"])
def test_no_text_is_lost(word):
    assert outline(word)[2].count(word) >= 2


def test_a_drawing_cannot_end_its_own_block():
    blocks = PARSER.parse(plan_text(Path("plan.md"), [PlannedHost("n1", "differs", "x", ["  ```", "+ @all"])], []))

    assert [block.content for block in blocks if block.type == "fence"] == ["  ```\n+ @all\n"]


def test_the_markdown_of_any_fleet_fits_in_a_comment():
    hosts = [PlannedHost(f"{n}x", "differs", f"reason {n}", DRAWING * 8) for n in range(2000)]
    hosts.append(PlannedHost("zz", "failed", "invalid: no such profile"))

    text = plan_text(Path("plan.md"), hosts, [])

    left_out = int(re.search(r"(\d+) more do not fit", text)[1])
    assert len(text) < 65536 and "no such profile" in text and text.count("```diff") + left_out == 2000


def path_for(given, **variables):
    return plan_path(Variables({"gpu_plan_file": given, **variables}))


@pytest.mark.parametrize("name", ["plan.md", "plan.json"])
def test_only_an_earlier_plan_or_an_empty_file_is_replaced(tmp_path, name):
    path = tmp_path / name
    for earlier in ("", plan_text(path, FLEET, [])):
        path.write_text(earlier)
        assert path_for(f" {path} ") == path
    path.write_text("# Our notes\n")
    with pytest.raises(Invalid, match="was not written by plan"):
        path_for(str(path))


def test_a_path_that_will_not_do_is_refused(tmp_path):
    assert path_for("") is None and path_for(None) is None
    with pytest.raises(Invalid, match=r"extension \.json or \.md"):
        path_for("plan.txt")
    with pytest.raises(Invalid, match="part of this run's inventory"):
        path_for(f"{tmp_path}/plan.json", ansible_inventory_sources=[str(tmp_path)])
