"""What the MIG modules report: the diff, devices and previous_layout."""

import threading

import pytest
from gpusim.fleet import COLLECTIONS
from mig_checks import converges, succeeds, unchanged
from module_server import ModuleServer


def cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


@pytest.mark.parametrize("check", [True, False])
def test_the_diff_is_one_line_for_each_changed_gpu_with_busy_slices_marked(make_host, run_module, check):
    host = make_host("a100-80gb", "a100-80gb", "a100-80gb")
    host.seed(0, "3g@0", "1g@4", "1g@5")
    host.seed(1, "2g@0", "2g@2", "1g@4")
    host.start_job(0, 4)
    diff = succeeds(run_module(host, "mig_layout", layout={"2g": 2, "1g": 1}, check=check, diff=True))["diff"]
    before, after = (
        {line.split()[1]: line for line in diff[side].splitlines() if line.startswith("GPU")}
        for side in ("before", "after")
    )
    assert list(before) == list(after) == ["0", "2"]
    assert cells(before["0"]) == ["3g.40gb", "1g.10gb*", "1g.10gb", "free"]
    assert cells(after["0"]) == ["2g.20gb", "2g.20gb", "1g.10gb*", "free"]
    assert before["0"].index("1g.10gb*") == after["0"].index("1g.10gb*")
    assert before["2"].endswith("MIG off")


def test_the_diff_shows_a_change_of_compute_instances(host, run_module):
    host.seed(0, "4g@0")
    diff = succeeds(run_module(host, "mig_layout", layout={"2c.4g.40gb": 2}, diff=True))["diff"]
    assert (cells(diff["before"])[0], cells(diff["after"])[0]) == ("4g.40gb", "4g.40gb(2c+2c)")


def test_no_change_is_no_diff(host, run_module):
    host.seed(0, "7g@0")
    diff = unchanged(run_module, host, "mig_layout", layout="all-7g", diff=True)["diff"]
    assert diff["before"] == diff["after"]


@pytest.mark.parametrize("newest_first", [False, True])
def test_devices_are_read_back_from_the_driver(make_host, run_module, newest_first):
    host = make_host("a100-80gb", "l40s", fresh_uuids=True, newest_first=newest_first)
    host.seed(0, "3g@4")
    host.start_job(0, 4)
    devices = succeeds(run_module(host, "mig_layout", layout={"3g": 1, "4g": 1}))["devices"]
    assert [(device["selector"], device["uuid"], device["profile"], device["busy"]) for device in devices] == [
        ("0:0", host.uuid(0, 0), "4g.40gb", False),
        ("0:1", host.uuid(0, 4), "3g.40gb", True),
        ("1", host.uuid(1), None, False),
    ]
    facts = succeeds(run_module(host, "gpu_facts"))["ansible_facts"]["gpus"]
    described = [device for gpu in facts for device in gpu["devices"]]
    assert devices == [{key: value for key, value in one.items() if key != "memory_used_mib"} for one in described]


def test_actions_match_the_journal_and_a_failed_run_still_lists_its_own(host, run_module):
    host.seed(0, "3g@0", "3g@4")
    actions = converges(run_module, host, "mig_layout", layout="all-7g")["actions"]
    assert [(action["gpu"], action["profile"], action["start"]) for action in actions] == [
        (entry["gpu"], entry["subject"], entry["start"]) for entry in host.journal()
    ]
    host.inject("fail", 3)
    assert len(run_module(host, "mig_layout", layout="all-3g")["actions"]) == 2


def test_previous_layout_leads_back(make_host, run_module):
    host = make_host("h100-80gb", "l40s", "a30", "h200", "rtx-pro-6000")
    host.seed(0, "1g.20gb@0:1c", "1g.10gb+me@3:none", "3g@4:2c,1c")
    host.seed(3)
    host.seed(4, "1g.24gb+me.all@3", "2g.48gb-me@6")
    before = host.shape()
    previous = converges(run_module, host, "mig_layout", layout="all-2g")["previous_layout"]
    converges(run_module, host, "mig_layout", layout=previous)
    assert host.shape() == before


def test_two_runs_at_once_take_turns(make_host, run_module):
    host = make_host("a100-80gb", write_delay_ms=30)
    other, results = ModuleServer(COLLECTIONS), []
    succeeds(other.run(host, "mig_layout", layout="all-1g", check=True))
    rival = threading.Thread(target=lambda: results.append(other.run(host, "mig_layout", layout="all-1g")))
    rival.start()
    results.append(run_module(host, "mig_layout", layout="all-1g"))
    rival.join()
    other.close()
    assert sorted(succeeds(result)["changed"] for result in results) == [False, True]
    assert len(host.journal()) == 15
