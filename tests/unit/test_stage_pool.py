"""The pool that runs the stages of .ci/run."""

import re

from stage_pool import Stage, run_stages, with_needs


def shell(name, script="true", **options):
    return Stage(name, ["sh", "-c", script], **options)


def test_a_failure_prints_its_log_fails_the_run_and_stops_only_what_needs_it(tmp_path, capsys):
    stages = [
        shell("broken", "echo the cause | tr a-z A-Z >&2; exit 3"),
        shell("dependent", needs=("broken",)),
        shell("other", "echo quiet | tr a-z A-Z"),
    ]

    assert not run_stages(stages, tmp_path, slots=1)

    output = capsys.readouterr().out
    assert ("THE CAUSE" in output, "QUIET" in output) == (True, False)
    summary = dict(re.findall(r"\d:\d\d (\w+)  +(.*)", output))
    assert summary == {"broken": "FAILED", "dependent": "NOT RUN", "other": "passed"}
    assert (tmp_path / "other.log").read_text() == "QUIET\n"


def test_stages_run_side_by_side_and_after_their_needs(tmp_path):
    pipe = tmp_path / "pipe"
    stages = [
        shell("write", f"timeout 60 sh -c 'echo >{pipe}'", needs=("make",)),
        shell("read", f"timeout 60 cat {pipe}", needs=("make",)),
        shell("make", f"mkfifo {pipe}"),
    ]
    assert run_stages(stages, tmp_path, slots=2)


def test_a_wide_stage_waits_for_room_and_is_not_overtaken(tmp_path, capsys):
    assert run_stages([shell("first"), shell("wide", slots=2), shell("last")], tmp_path, slots=2)

    events = re.findall(r"(\w+): (sh|passed)", capsys.readouterr().out)
    assert events == [(name, event) for name in ("first", "wide", "last") for event in ("sh", "passed")]


def test_a_chosen_stage_brings_what_it_needs():
    stages = [shell("a"), shell("b", needs=("a",)), shell("c", needs=("b",)), shell("d")]
    assert [stage.name for stage in with_needs(stages, ["c"])] == ["a", "b", "c"]
