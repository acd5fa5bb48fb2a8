"""Work that was given a device, through the modules: there from the start, or arriving during a change."""

import pytest
from gpusim.workloads import CTR, KINDS, add_container, nodes_of, occupy
from mig_checks import before_write, converges, counts, refused, succeeds, writes

SEVEN = [f"1g@{start}" for start in range(7)]
RESHAPED = {"1g.10gb": 5, "2g.20gb": 1}


@pytest.fixture
def three(make_host):
    host = make_host(*["h100-80gb"] * 3, fresh_uuids=True)
    for gpu in range(3):
        host.seed(gpu, *SEVEN)
    return host


def uuids(host, gpu):
    return {part["uuid"] for instance in host.gpus()[gpu]["instances"] for part in instance["compute"]}


def doomed(run_module, host, gpu):
    """The start of a slice that an undisturbed change would destroy."""
    actions = run_module(host, "mig_layout", layout=RESHAPED, check=True)["actions"]
    return next(step["start"] for step in actions if (step["gpu"], step["action"]) == (gpu, "destroy_gpu_instance"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_held_slice_is_worked_around_beside_a_device_plugin(three, run_module, kind):
    everything = {node for gpu in range(3) for start in range(7) for node in nodes_of(three, gpu, start)}
    add_container(three, everything, CTR, mounts=["/proc/sys", "/var/lib/kubelet/device-plugins"], pid=300)
    start = doomed(run_module, three, 1)
    held = three.uuid(1, start)
    occupy(three, kind, 1, start)

    refused(run_module, three, "mig_layout", "busy", "GPU 1", "trainer", layout="all-7g")
    refused(run_module, three, "gpu_instance", "busy", "trainer", gpus=1, state="absent", force=True)
    refused(run_module, three, "compute_instance", "busy", "trainer", gpus=1, state="absent")
    refused(run_module, three, "mig_mode", "busy", "trainer", state="disabled", force=True)
    converges(run_module, three, "mig_layout", layout=RESHAPED)

    assert held in uuids(three, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_held_whole_gpu_keeps_its_mode_and_its_host_is_not_idle(host, run_module, kind):
    occupy(host, kind, 0)
    refused(run_module, host, "mig_layout", "busy", "trainer", layout="all-7g")
    refused(run_module, host, "gpu_restore", "busy", "trainer", state="idle")


@pytest.mark.parametrize("kind", KINDS)
def test_the_facts_list_the_holders(three, run_module, kind):
    occupy(three, kind, 2, 4)
    gpus = run_module(three, "gpu_facts")["ansible_facts"]["gpus"]
    (busy,) = (device for gpu in gpus for device in gpu["devices"] if device["busy"] or device["holders"])
    (holder,) = busy["holders"]
    assert (busy["uuid"], busy["busy"], holder["kind"]) == (three.uuid(2, 4), True, kind)
    assert list(holder) == ["kind", "id", "name", "user", "since", "until"]
    assert "trainer" in holder["name"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_gpu_is_planned_again_around_work_that_arrives_during_an_earlier_one(three, run_module, kind):
    start = doomed(run_module, three, 2)
    held = three.uuid(2, start)

    with before_write(three, 2, lambda: occupy(three, kind, 2, start)):
        succeeds(run_module(three, "mig_layout", layout=RESHAPED))

    assert held in uuids(three, 2)
    assert [counts(three, gpu) for gpu in range(3)] == [RESHAPED] * 3
    assert len(writes(three)) == 3 * 6
    assert not any(entry["refused"] for entry in writes(three))


@pytest.mark.parametrize(("on_busy", "changed"), [("fail", {0}), ("skip", {0, 2})])
def test_a_gpu_that_has_no_plan_left_undoes_no_other(three, run_module, on_busy, changed):
    with before_write(three, 2, lambda: occupy(three, "container", 1, 4)):
        result = run_module(three, "mig_layout", layout="all-7g", on_busy=on_busy)

    assert {entry["gpu"] for entry in writes(three)} == changed
    assert [three.layout(gpu) for gpu in changed] == [["7g.80gb@0"]] * len(changed)
    assert (result["changed"], result.get("reason")) == (True, "busy" if on_busy == "fail" else None)
    assert "trainer" in " ".join([result["msg"], *result["warnings"]])


def test_a_process_that_starts_between_a_gpus_writes_is_planned_around_once_the_driver_refuses(three, run_module):
    actions = run_module(three, "mig_layout", layout=RESHAPED, check=True)["actions"]
    start = [step["start"] for step in actions if step["action"] == "destroy_compute_instance"][1]
    held = three.uuid(0, start)

    with before_write(three, 2, lambda: occupy(three, "process", 0, start)):
        succeeds(run_module(three, "mig_layout", layout=RESHAPED))

    assert held in uuids(three, 0)
    assert [counts(three, gpu) for gpu in range(3)] == [RESHAPED] * 3


def test_an_undo_spares_work_that_was_given_a_new_slice(three, run_module):
    def take_a_new_slice_and_break_the_driver():
        occupy(three, "container", 0, 0)
        three.refuse("nvmlDeviceCreateGpuInstance", 999)

    with before_write(three, 18, take_a_new_slice_and_break_the_driver):
        result = run_module(three, "mig_layout", layout="all-7g")

    assert [entry["gpu"] for entry in writes(three)].count(0) == 16
    assert three.layout(0) == ["7g.80gb@0"]
    assert "no longer held by container trainer" in result["msg"]
