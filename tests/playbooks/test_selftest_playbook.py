"""The playbook selftest on simulated hosts."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.selection import switched_on

SELFTEST = "slicewise.gpu.selftest"
DRIFT = {"mig_layout": "all-balanced", "mig_persist": True, "gpu_settings": {"persistence": True, "power_limit_w": 99}}


@pytest.fixture
def node(fleet, make_host):
    host = make_host("a30", "a30", fresh_uuids=True)
    host.seed(1, "2g@2", "1g@0")
    return fleet.add("node1", host, gpu_require_plan=True, mig_allow_reboot=True, **DRIFT)


def run(fleet, *arguments, **variables):
    path = fleet.folder / "result.json"
    given = {"gpu_hosts": "node1", "gpu_selftest_gpu": "1", "gpu_selftest_file": str(path), **variables}
    return fleet.play(SELFTEST, *arguments, **given), path


def test_it_tests_one_gpu_between_the_services_and_applies_nothing(fleet, node, install_systemd):
    systemd = install_systemd(node)
    systemd.add("nvidia-dcgm.service", active=True, holds=[{"gpu": 0}, {"gpu": 1}])
    before = node.shape(), node.settings()

    played, path = run(fleet)

    assert played.returncode == 0, played.output
    assert (node.shape(), node.settings()) == before and {write["gpu"] for write in node.journal()} == {1}
    assert systemd.active() == ["nvidia-dcgm.service"]
    assert [path.name for path in (node.root / "var/lib/slicewise").rglob("*.json")] == ["history.json"]
    result = json.loads(path.read_text())
    assert (result["version"], result["outcome"]) == (1, "passed") and "node1" not in path.read_text()
    assert result["findings"][0]["outcome"] == "as_simulated"  # DCGM would have blocked the mode.


def test_a_killed_module_is_put_back_in_the_same_run(fleet, node):
    before = node.shape(), node.settings()
    node.inject("kill_after", write=12)
    played, path = run(fleet, mig_services=[])
    assert played.returncode != 0 and "back as it was" in played.output, played.output
    assert (node.shape(), node.settings()) == before
    assert json.loads(path.read_text())["outcome"] == "failed"


def test_a_run_that_cannot_put_the_gpu_back_keeps_the_record(fleet, node, run_module, tmp_path):
    node.inject("kill_after", write=12)
    run_module(node, "gpu_selftest", gpu=1, state="tested")
    hook = tmp_path / "hook.json"
    hook.write_text(json.dumps([{"ansible.builtin.fail": {}}]))
    played, _path = run(fleet, mig_services=[], gpu_before_change=str(hook))
    assert played.returncode != 0 and (node.root / "var/lib/slicewise/interrupted.json").exists()


def test_check_mode_writes_only_the_file(fleet, node):
    played, path = run(fleet, "--check")
    assert played.returncode == 0, played.output
    assert node.journal() == [] and json.loads(path.read_text())["outcome"] == "read_only"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"gpu_hosts": " "}, "Name the host"),
        ({"gpu_hosts": "all"}, "matches 2 hosts"),
        ({"gpu_selftest_file": "/"}, "Cannot write"),
        ({"gpu_containers": True}, "Run `apply` first"),
    ],
)
def test_a_refusal_writes_nothing(fleet, node, add, variables, words):
    other = add("node2")
    played, path = run(fleet, **variables)
    assert played.returncode != 0 and words in played.output, played.output
    assert node.journal() == other.journal() == [] and not path.exists()


def test_the_selftest_and_the_other_states_never_run_together():
    def names(**variables):
        return [participant.name for participant in switched_on({"gpu_settings": {}, "gpu_slurm": True, **variables})]

    assert names(_gpu_policy="selftest", amd_partition_layout="spx") == ["selftest", "slurm"]
    assert names(_gpu_policy="teardown") == ["mig", "settings", "amd", "slurm"]
