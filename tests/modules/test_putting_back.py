"""What a GPU had stays on record through a reboot, a selftest or a kill, until it is back."""

import json

import pytest
from mig_checks import succeeds

ODD = ["2g.12gb@0:1c@1", "1g.6gb@3"]


def record(host):
    return host.root / "var/lib/slicewise/interrupted.json"


def state(host):
    return host.shape(), host.settings()


@pytest.fixture
def site(make_host):
    host = make_host("a30", "a30", "a30")
    host.seed(0, "4g@0")
    host.seed(1, *ODD)
    host.configure_gpu(1, power_cap_mw=120_000)
    host.configure_gpu(2, compute_mode="exclusive_process")
    return host


@pytest.fixture
def restore(site, run_module):
    return lambda **options: run_module(site, "gpu_restore", state="restored", **options)


@pytest.fixture
def rebooted(site, run_module):
    before = state(site)
    succeeds(run_module(site, "gpu_restore", state="stored"))
    site.reboot()
    return before


def test_each_gpu_comes_back_by_itself_and_stays_on_record_until_then(site, rebooted, restore, run_module):
    site.inject("fail", write=1)
    assert "Not put back: GPU 0" in restore()["msg"]
    assert (site.layout(0), site.settings(), site.shape()[1:]) == ([], rebooted[1], rebooted[0][1:])
    plan = run_module(site, "mig_plan")
    assert plan["disruptive"] and "puts back the slices of GPU 0" in plan["summary"]
    succeeds(restore())
    assert state(site) == rebooted and not record(site).exists()


def test_what_somebody_has_made_since_stays(site, rebooted, restore):
    site.seed(1, "2g@0")
    site.configure_gpu(1, power_cap_mw=110_000)
    site.set_mode(0, False)
    succeeds(restore())
    assert (site.layouts()[:2], site.settings()[1]["power_limit_w"]) == ([None, ["2g.12gb@0"]], 110)


def test_another_card_gets_nothing(site, rebooted, restore):
    site.replace_gpu(1, "h200")
    succeeds(restore())
    assert {write["gpu"] for write in site.journal()} == {0, 2}


def test_a_reboot_that_never_came_owes_nothing(site, restore, run_module):
    succeeds(run_module(site, "gpu_restore", state="stored"))
    site.seed(1)
    succeeds(restore())
    assert site.journal() == []


def test_a_layout_takes_the_place_of_the_slices_and_can_be_undone_to_them(site, rebooted, restore, run_module):
    succeeds(run_module(site, "mig_layout", layout=[{"gpus": [0], "instances": "all-1g"}]))
    succeeds(restore())
    assert len(site.layout(0)) == 4 and site.shape()[1:] == rebooted[0][1:]
    (entry,) = run_module(site, "gpu_history", undo=changes(site)[0]["run"])["way_back"]["mig"]
    assert entry["instances"] == [{"profile": "4g.24gb", "start": 0}]


def changes(host):
    return json.loads((host.root / "var/lib/slicewise/history.json").read_text())["changes"]


@pytest.mark.parametrize("write", [3, 15, 40])
def test_a_killed_selftest_is_put_back_whatever_the_layout_covers(site, restore, run_module, write):
    before = state(site)
    site.inject("kill_after", write=write)
    assert run_module(site, "gpu_selftest", gpu=1, state="tested")["failed"]
    layout = [{"gpus": [0], "instances": "all-4g"}]
    succeeds(run_module(site, "mig_layout", layout=layout))
    assert run_module(site, "mig_plan", layout=layout, persist=False)["restores"]
    succeeds(restore())
    assert state(site) == before


def test_a_limit_outlasts_a_kill_at_the_reset_for_a_mode(site, restore, run_module):
    site.set_mode(1, False)
    site.inject("kill_after", write=1)
    run_module(site, "mig_layout", layout=[{"gpus": [1], "instances": "all-4g"}])
    assert site.settings()[1]["power_limit_w"] == 165
    succeeds(restore())
    assert (site.layout(1), site.settings()[1]["power_limit_w"]) == (None, 120)


def test_version_1_gives_its_way_back_and_the_gpu_of_its_selftest(site, restore, run_module):
    compute = [{"slices": 2, "profile_id": 1, "start": 0, "id": 0}]
    tested = {"gpu": "0000:11:00.0", "model": "NVIDIA A30", "mig": True, "settings": {"power_limit_w": 130}}
    layout = [{"gpus": ["0000:07:00.0"], "mig": False}]
    stored = {
        "version": 1,
        "mig": layout,
        "settings": [{"gpus": ["0000:07:00.0"], "power_limit_w": "default"}],
        "amd": [{"gpus": ["0000:05:00.0"], "compute": "CPX"}],
        "selftest": {**tested, "instances": [{"profile": "2g.12gb", "start": 2, "compute": compute}]},
    }
    record(site).parent.mkdir(parents=True)
    record(site).write_text(json.dumps(stored))

    assert run_module(site, "mig_plan")["interrupted_layout"] == layout
    assert run_module(site, "amd_plan", persist=False)["interrupted_layout"] == stored["amd"]
    succeeds(restore())
    closed = run_module(site, "gpu_history", outcome="changed", covers={"0000:07:00.0": ["mig"]})

    assert (site.layout(1), site.settings()[1]["power_limit_w"]) == (["2g.12gb@2"], 130)
    assert closed["way_back"] == {"mig": layout} and not record(site).exists()
