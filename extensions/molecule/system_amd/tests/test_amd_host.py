"""One AMD host, from the converged state to teardown. Each test leaves it converged, and teardown comes last."""

import json

import pytest

EXPORTER = ["amd-metrics-exporter", "gpuagent"]
LAYOUT = ["CPX", "DPX"]
STATE = "/var/lib/amdgpu/var/lib/amdsim"
RECORD = "/var/lib/slicewise/boot/amd.json"


@pytest.fixture
def node(lab):
    return lab["instinct"]


def modes(node):
    return [gpu["compute"] for gpu in json.loads(node.read(f"{STATE}/state.json"))["gpus"]]


def writes(node):
    return [tuple(json.loads(line)) for line in node.read(f"{STATE}/journal.jsonl").splitlines()]


def test_two_runs_switched_each_gpu_once_and_restarted_the_exporter_once(node):
    assert writes(node) == [(0, "CPX", "ok"), (1, "DPX", "ok")]
    assert node.active(*EXPORTER) == EXPORTER
    assert len(node.journal("UNIT=gpuagent.service", "JOB_TYPE=stop", "JOB_RESULT=done")) == 1


def test_facts_need_no_root(lab):
    run = lab.playbook("facts.yml", variables={"ansible_become": False})
    assert "tester sees 10 devices" in run.output


def test_the_modes_are_back_after_a_reboot_before_the_exporter_and_docker(node):
    before = writes(node)
    node.reboot()

    assert writes(node) == [*before, (0, "CPX", "ok"), (1, "DPX", "ok")]
    restored = int(node.unit("slicewise-amd")["ActiveEnterTimestampMonotonic"])
    for unit in ("gpuagent", "docker"):
        assert 0 < restored <= int(node.unit(unit)["InactiveExitTimestampMonotonic"])


def test_a_container_with_a_partition_defers_the_host(lab, node):
    before, agent = writes(node), node.unit("gpuagent")["InvocationID"]
    image = node.import_image()
    node.run(f"docker run -d --name notebook --network none --device /dev/dri/renderD137 {image} sleep 600")

    run = lab.playbook("slicewise.gpu.apply", variables={"amd_partition_layout": "QPX"}, fails=True)
    node.run("docker rm -f notebook")

    assert "container notebook" in run.output
    assert (writes(node), node.unit("gpuagent")["InvocationID"]) == (before, agent)


def test_a_failure_halfway_leaves_the_modes_the_record_and_the_exporter(lab, node):
    record = node.read(RECORD)
    node.run("amdsim fail 1 EIO")

    run = lab.playbook("slicewise.gpu.apply", variables={"amd_partition_layout": "QPX"}, fails=True)

    assert "AMD GPU 1" in run.output
    assert writes(node)[-4:] == [(0, "QPX", "ok"), (1, "QPX", "EIO"), (0, "CPX", "ok"), (1, "DPX", "ok")]
    assert (modes(node), node.read(RECORD), node.active(*EXPORTER)) == (LAYOUT, record, EXPORTER)


def test_teardown_makes_the_gpus_whole_for_good(lab, node):
    lab.playbook("slicewise.gpu.teardown", variables={"gpu_hosts": "instinct"})

    assert (modes(node), node.active(*EXPORTER)) == (["SPX", "SPX"], EXPORTER)
    assert node.unit("slicewise-amd")["LoadState"] == "not-found"
    assert not node.exists(RECORD)
