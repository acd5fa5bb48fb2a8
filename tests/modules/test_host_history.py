"""What a host remembers of its changes, and the way back that it gives."""

import json

import pytest
from mig_checks import succeeds

HALVES, WHOLE = ["2g.12gb@0", "2g.12gb@2"], ["4g.24gb@0"]
FIRST, SECOND = "0000:07:00.0", "0000:11:00.0"


def in_run(run, playbook="apply", **more):
    return {"origin": {"run": run, "playbook": playbook, "user": "ops", "controller": "desk"}, **more}


def changes(host):
    return json.loads((host.root / "var/lib/slicewise/history.json").read_text())["changes"]


@pytest.fixture
def pair(make_host):
    host = make_host("a30", "a30")
    for gpu in (0, 1):
        host.seed(gpu, *HALVES)
    return host


@pytest.fixture
def change(pair, run_module):
    def make(run, instances, gpus=(0,), **more):
        return run_module(
            pair, "mig_layout", layout=[{"gpus": list(gpus), "instances": instances}], run=in_run(run, **more)
        )

    return make


@pytest.fixture
def undo(pair, run_module):
    def go_back(run):
        found = succeeds(run_module(pair, "gpu_history", undo=run))
        if layout := found["way_back"].get("mig"):
            succeeds(run_module(pair, "mig_layout", layout=layout, run=in_run(f"undo {run}", "rollback")))
        return " ".join(found["refusals"])

    return go_back


def test_a_change_has_its_run_and_only_its_own_gpus(pair, change):
    change("one", "all-4g")
    change("idle", "all-4g")
    pair.inject("fail", write=2)
    change("two", "all-1g")
    first, second = changes(pair)
    assert (first["run"], first["user"], first["outcome"], list(first["gpus"])) == ("one", "ops", "changed", [FIRST])
    assert first["summary"] == "GPU 0: 2 x 2g.12gb to 4g.24gb"
    assert (second["outcome"], second["summary"]) == ("failed", "no GPU changed") and "Could not" in second["reason"]


def test_the_history_is_bounded_and_passes_push_out_no_other_run(pair, change, run_module):
    change("one", "all-4g")
    (first,) = changes(pair)
    many = [{**first, "run": f"{kind} {n}", "playbook": kind} for kind in ("apply", "rebalance") for n in range(50)]
    (pair.root / "var/lib/slicewise/history.json").write_text(json.dumps({"version": 1, "changes": many}))
    change("a pass", "all-1g", playbook="rebalance")
    runs = [one["run"] for one in changes(pair)]
    assert (len(runs), runs[0], runs[50], runs[-1]) == (70, "apply 0", "rebalance 31", "a pass")
    assert run_module(pair, "gpu_history", undo="last")["run"] == "apply 49"


def test_runs_are_undone_newest_first(pair, change, undo):
    change("one", "all-4g", gpus=[0, 1])
    change("two", "all-1g")
    assert "run two (apply by ops" in undo("one")
    assert len(pair.layout(0)) == 4 and pair.layout(1) == HALVES
    assert undo("two") == undo("one") == "" and pair.layouts() == [HALVES, HALVES]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_gpu_that_the_site_has_changed_since_stays(pair, change, undo, is_killed):
    pair.inject("kill_after" if is_killed else "none", write=3)
    change("one", "all-4g")
    pair.seed(0, "1g@1")
    assert "changed since, by hand" in undo("one") and pair.layout(0) == ["1g.6gb@1"]


def test_a_killed_run_can_be_undone(pair, change, undo):
    pair.inject("kill_after", write=5)
    change("one", "all-4g", gpus=[0, 1])
    assert changes(pair)[0]["outcome"] == "interrupted"
    assert undo("last") == "" and pair.layouts() == [HALVES, HALVES]


def test_another_model_and_a_name_that_has_moved_are_refused(pair, change, undo):
    change("named", [{"profile": "2g", "name": "chat"}])
    change("one", "all-4g")
    change("two", [{"profile": "4g", "name": "chat"}], gpus=[1])
    assert "the name chat now stands for a slice of another GPU" in undo("one")
    pair.replace_gpu(1, "h200")
    assert "it is now NVIDIA H200" in undo("two") and pair.layouts() == [WHOLE, None]


@pytest.mark.parametrize("trouble", ["fails", "dies"])
def test_on_the_way_back_one_gpu_strands_no_other(pair, run_module, trouble):
    layout = [{"gpus": [address], "instances": {"2g": 2}} for address in (FIRST, SECOND)]
    for gpu in (0, 1):
        pair.seed(gpu, *WHOLE)
    pair.inject("fail", write=8) if trouble == "fails" else pair.configure_gpu(1, lost=True)
    run_module(
        pair, "mig_layout", layout=layout, on_busy="skip", run={**in_run("one"), "run": "one", "going_back": True}
    )
    assert pair.layouts() == [HALVES, WHOLE]


def test_settings_go_back_gpu_by_gpu(pair, run_module):
    pair.inject("fail", write=2)
    result = run_module(pair, "gpu_settings", settings={"power_limit_w": 120}, run=in_run("one", "rollback"))
    assert [one["power_limit_w"] for one in pair.settings()] == [120, 165] and result["skipped_gpus"] == [1]
