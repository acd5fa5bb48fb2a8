"""Reboots that the role makes, and the unit that restores the layout at boot."""

import pytest
from lab.commands import wait_until

PINNED = ["3g.40gb@0:2c,1c", "1g.10gb@5"]
UNIT = "slicewise-mig.service"
KUBELETS = ["kubelet", "k3s", "k3s-agent", "rke2-server", "rke2-agent", "snap.microk8s.daemon-kubelite"]
GPU_0_IN_TWO = [{"gpus": [0], "instances": {"3g": 2}}]
TWO_HALVES = ["3g.40gb@0", "3g.40gb@4"]


@pytest.fixture(scope="module", autouse=True)
def driverless(lab):
    """Boot without a driver now, so that its retries pass while the other tests run."""
    host = lab["driverless"]
    lab.playbook("store.yml", limit="driverless")
    host.simulator.set_driver("not_loaded")
    host.reboot(wait=False)
    return host


def unit_log(host):
    return host.output(f"journalctl --boot --unit={UNIT} --output=cat")


def test_the_hosts_are_as_bare_as_real_ones(lab):
    assert lab["ampere"].run("python3 -c 'import pynvml'", check=False).returncode != 0
    assert any("Accepted publickey for tester" in entry["MESSAGE"] for entry in lab["ampere"].journal("--unit=ssh"))


def test_an_ampere_vm_took_one_reboot_and_a_hopper_host_none(lab):
    ampere, hopper = lab["ampere"], lab["hopper"]
    assert (ampere.boots(), hopper.boots()) == (2, 1)
    assert ampere.simulator.shape() == [(True, True, PINNED)] * 3
    assert hopper.simulator.shape() == [(True, True, PINNED)] * 2
    assert ampere.active("nvsm", "nvidia-dcgm", "dcgm") == ["nvsm", "nvidia-dcgm", "dcgm"]


def test_the_layout_is_back_before_its_consumers_start(lab, apply):
    ampere, hopper = lab["ampere"], lab["hopper"]
    for host, consumers in ((ampere, ["nvsm", "dcgm"]), (hopper, ["docker", "slurmd", "nvidia-dcgm", *KUBELETS])):
        host.simulator.clear_journal()
        host.simulator.configure(write_delay_ms=100)  # Long enough for a consumer that does not wait to overtake.
        host.reboot()
        host.simulator.configure(write_delay_ms=0)
        assert all(layout == PINNED for layout in host.simulator.layouts())
        restored = int(host.unit(UNIT)["ExecMainExitTimestampMonotonic"])
        for consumer in consumers:
            assert 0 < restored <= int(host.unit(consumer)["InactiveExitTimestampMonotonic"]), consumer
    assert "set_mode" not in [entry["action"] for entry in ampere.simulator.journal()]
    assert "set_mode" in [entry["action"] for entry in hopper.simulator.journal()]

    recap = apply("ampere,hopper").recap
    assert (recap["ampere"]["changed"], recap["hopper"]["changed"]) == (0, 0)


def test_a_new_card_inherits_the_layout_from_a_driver_that_is_late(lab):
    host = lab["hopper"]
    host.simulator.replace_gpu(0)
    host.simulator.set_driver("not_loaded", inits=3)
    host.reboot()
    assert host.simulator.layouts() == [PINNED, PINNED]
    assert host.active(UNIT)


def test_a_missing_gpu_is_reported_and_the_others_are_restored(lab, apply):
    host = lab["hopper"]
    address = host.simulator.gpus()[0]["pci_address"]
    host.simulator.remove_gpu(0)
    host.reboot()
    assert host.simulator.layouts() == [PINNED]
    assert host.unit(UNIT)["ActiveState"] == "failed"
    assert address in unit_log(host)
    assert host.active("docker") == ["docker"]

    host.simulator.clear_journal()
    assert address in apply("hopper", fails=True, mig_layout="all-1g.10gb").output
    assert host.simulator.journal() == []


def test_without_persistence_no_stale_layout_comes_back(lab, role):
    host = lab["ampere"]
    role("ampere", mig_persist=False)
    assert host.simulator.layouts() == [PINNED] * 3
    host.reboot()
    assert host.simulator.layouts() == [[]] * 3
    assert host.unit(UNIT)["LoadState"] == "not-found"


def test_without_permission_there_is_no_reboot_and_no_pending_mode(lab, role):
    (host,) = lab.renew("vm")
    before = host.simulator.shape()
    assert "mig_allow_reboot" in role("vm", fails=True, mig_layout="all-1g.10gb").output
    assert host.boots() == 1
    assert host.simulator.shape() == before
    assert host.active("nvsm", "nvidia-dcgm") == ["nvsm", "nvidia-dcgm"]


def test_a_job_on_another_gpu_forbids_the_reboot(lab, role):
    (host,) = lab.renew("vm")
    before, pid = host.simulator.shape(), host.start_job(1, 5)
    run = role("vm", fails=True, mig_layout=GPU_0_IN_TWO, mig_allow_reboot=True)
    assert f"process {pid} (train" in run.output
    assert host.boots() == 1
    assert host.simulator.shape() == before
    assert host.active("train", "nvsm", "nvidia-dcgm") == ["train", "nvsm", "nvidia-dcgm"]


def test_an_older_boot_file_does_not_undo_the_new_mode(lab, role):
    (host,) = lab.renew("vm")
    other = host.simulator.layout(1)
    lab.playbook("store.yml", limit="vm")
    role("vm", mig_layout=GPU_0_IN_TWO, mig_allow_reboot=True)
    assert host.boots() == 2
    assert host.simulator.shape() == [(True, True, TWO_HALVES), (True, True, other)]
    host.reboot()
    assert host.simulator.layouts() == [TWO_HALVES, other]


def test_ecc_shares_the_reboot_of_a_mode_and_its_own_keeps_the_slices(lab, apply):
    (host,) = lab.renew("vm")
    host.simulator.run_persistenced(False)
    capped = {"persistence": True, "power_limit_w": 300, "compute_mode": "default", "ecc": False, "ecc_pending": False}
    wanted = {"persistence": True, "power_limit_w": 300, "ecc": False}
    apply("vm", mig_layout=GPU_0_IN_TWO, mig_allow_reboot=True, gpu_settings=wanted)
    assert (host.boots(), host.simulator.settings()) == (2, [capped] * 2)
    host.reboot()
    assert host.simulator.settings() == [capped] * 2

    host.simulator.seed(1, "3g@0", "1g@5")  # By hand, so no boot unit knows of them.
    before = host.simulator.layouts()
    apply("vm", mig_layout=GPU_0_IN_TWO, mig_allow_reboot=True, gpu_settings={**wanted, "ecc": True})
    assert (host.boots(), host.simulator.layouts()) == (4, before)
    assert host.simulator.settings() == [{**capped, "ecc": True, "ecc_pending": True}] * 2
    assert host.active("nvsm", "nvidia-dcgm") == ["nvsm", "nvidia-dcgm"]


def test_a_reboot_that_does_not_help_is_not_repeated(lab, role):
    (host,) = lab.renew("vm")
    host.simulator.configure_gpu(0, reset="never")
    before = host.simulator.shape()
    role("vm", fails=True, mig_layout=GPU_0_IN_TWO, mig_allow_reboot=True)
    assert host.boots() == 2
    assert host.simulator.shape() == before
    assert host.active("nvsm", "nvidia-dcgm") == ["nvsm", "nvidia-dcgm"]


def test_teardown_of_a_vm_reboots_it(lab):
    (host,) = lab.renew("vm")
    lab.playbook("slicewise.gpu.teardown", variables={"gpu_hosts": "vm", "mig_allow_reboot": True})
    assert (host.boots(), host.simulator.shape()) == (2, [(False, False, None)] * 2)
    assert host.active("nvsm", "nvidia-dcgm") == ["nvsm", "nvidia-dcgm"]


def test_a_driver_that_never_comes_fails_the_unit_and_the_boot_ends(driverless):
    wait_until(lambda: driverless.unit(UNIT)["ActiveState"] == "failed", "the unit to give up")
    assert "Driver Not Loaded" in unit_log(driverless)
    assert driverless.active("multi-user.target")
