"""One node with every participant switched on, from the last release to teardown.

Each test starts where the one before ended.
"""

import re

import pytest
from lab.commands import wait_until
from released import install_release
from together_site import DEVICE_USERS, KEPT, Layout, Site

FIRST = Layout({KEPT: 1, "2g.20gb": 2}, ["CPX", "DPX"])
SECOND = Layout({KEPT: 1, "1g.10gb": 3}, ["QPX", "QPX"])
WHOLE = Layout({}, ["SPX", "SPX"])
TO_FIRST = [(0, "CPX", "ok"), (1, "DPX", "ok")]
TO_SECOND = [(0, "QPX", "ok"), (1, "QPX", "ok")]


@pytest.fixture(scope="module")
def shared_site(lab):
    return Site(lab)


@pytest.fixture
def site(shared_site):
    shared_site.forget_writes()
    return shared_site


def summary(changed=0, unchanged=0, deferred=0, failed=0):
    return f"{changed} changed, {unchanged} unchanged, {deferred} deferred, {failed} failed, 0 not reached"


def created(site):
    """The profiles of the GPU instances that the driver made, in order."""
    writes = site.simulator.journal()
    return [write["subject"] for write in writes if write["action"] == "create_gi" and not write["refused"]]


def intercept_once(site, command, script, ending=""):
    """Run a script ahead of the next call that starts with `command`, and has that `ending`."""
    program, _space, arguments = command.partition(" ")
    text = f'#!/bin/sh\ncase "$*" in "{arguments}"*{ending}) rm "$0"; {script};; esac\nexec /usr/bin/{program} "$@"\n'
    site.node.write(f"/usr/local/bin/{program}", text, mode="755")


def intercept_sync_of_containers(site, script):
    """The change itself keeps the entries right. New settings make the sync write the whole spec."""
    site.node.run("mkdir -p /etc/nvidia-container-toolkit")
    site.node.write("/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env", "NVIDIA_CTK_DEBUG=false\n")
    intercept_once(site, "nvidia-ctk cdi generate", script, "nvidia.yaml")


def fails_and_goes_back(site, cause):
    """Ask for FIRST under jobs, and end with SECOND, now and at the next boot."""
    records = site.boot_records()
    site.start_jobs_around_a_drain("1g.10gb")

    run = site.apply(FIRST, fails=True)

    assert summary(failed=1) in run.output
    assert re.search(f"node1 failed: .*{cause}", run.output)
    assert "2g.20gb" in created(site), "the fault came before the change"
    site.check(SECOND)
    assert site.boot_records() == records


def test_the_last_release_sets_the_node_up(lab, site, tmp_path):
    release = {"ANSIBLE_COLLECTIONS_PATH": install_release(tmp_path)}
    lab.playbook("dcgm.yml", environment=release)
    run = site.apply(FIRST, environment=release)

    assert f"{tmp_path}/installed/ansible_collections/slicewise/gpu/roles/" in run.output
    site.node.import_image()
    site.check(FIRST)


def test_an_upgrade_writes_to_no_driver_drains_nothing_and_restarts_nothing(site):
    site.start_container()
    job = site.start_job("2g.20gb", until="test -e /tmp/upgraded")
    before = site.drains(), site.invocations()

    site.apply(FIRST)  # The boot programs may be new, so this run may report a change.
    again = site.apply(FIRST)

    assert summary(unchanged=1) in again.output
    assert again.recap["node1"]["changed"] == 0
    assert (site.simulator.journal(), site.amd_writes()) == ([], [])
    assert (site.drains(), site.invocations()) == before
    assert site.job_state(job) == "RUNNING"
    site.node.run("touch /tmp/upgraded")
    site.check(FIRST)


def test_a_boot_after_the_upgrade_restores_the_layout_ahead_of_its_users(site):
    node, started = site.node, site.head.output("scontrol show node | grep SlurmdStartTime")
    site.end_container()
    node.reboot()
    wait_until(lambda: site.head.output("scontrol show node | grep SlurmdStartTime") != started, "slurmd to register")
    wait_until(lambda: node.run("curl -fs 127.0.0.1:9400/metrics", check=False).stdout, "the exporter")

    assert node.output("systemctl is-system-running") == "running"
    assert (sorted(created(site)), site.amd_writes()) == (["2g.20gb", "2g.20gb", KEPT], TO_FIRST)
    restored = int(node.unit("slicewise-amd")["ActiveEnterTimestampMonotonic"])
    for unit in ("gpuagent", "docker", "slurmd"):
        assert 0 < restored <= int(node.unit(unit)["InactiveExitTimestampMonotonic"])
    site.check(FIRST)


def test_amd_facts_need_no_root(lab):
    run = lab.playbook("facts.yml", variables={"ansible_become": False})
    assert "tester sees 10 AMD devices" in run.output


def test_a_change_waits_for_the_job_and_works_around_the_container(site):
    drains, stops = site.drains(), site.amd_agent_stops()
    site.start_container()
    # Long enough for a run that did not wait to reach the slices.
    site.start_jobs_around_a_drain("2g.20gb", overtime=8)

    run = site.apply(SECOND)

    assert summary(changed=1) in run.output
    assert (created(site), site.amd_writes()) == (["1g.10gb"] * 3, TO_SECOND)
    assert site.amd_agent_stops() == stops + 1
    assert site.drains() > drains
    site.check(SECOND)


def test_a_container_with_an_amd_partition_defers_the_node(site):
    before = site.invocations(DEVICE_USERS)
    site.node.run("docker run -d --name encoder --network none --device /dev/dri/renderD137 localhost/busybox sleep 1d")
    try:
        run = site.apply(FIRST, fails=True)
    finally:
        site.node.run("docker rm --force encoder")

    assert re.search("node1 deferred: .*container encoder", run.output)
    assert (site.simulator.journal(), site.amd_writes(), site.invocations(DEVICE_USERS)) == ([], [], before)
    site.check(SECOND)


def test_a_failed_mig_change_goes_back(site):
    # Six writes destroy the three slices, and two make the first new one.
    site.simulator.inject("fail", write=9)
    fails_and_goes_back(site, "GPU 0")
    assert site.amd_writes() == []


def test_a_failed_amd_change_goes_back(site):
    site.node.run("amdsim fail 1 EIO")
    fails_and_goes_back(site, "AMD GPU 1")
    assert site.amd_writes() == [(0, "CPX", "ok"), (1, "DPX", "EIO"), *TO_SECOND]


def test_a_failed_sync_of_containers_goes_back(site):
    intercept_sync_of_containers(site, "echo no room for the spec >&2; exit 1")
    fails_and_goes_back(site, "no room for the spec")
    assert site.amd_writes() == TO_FIRST + TO_SECOND


def test_a_failed_sync_of_dcgm_goes_back(site):
    intercept_once(site, "dcgmi group -c", "echo Error: no room for the group; exit 232")
    fails_and_goes_back(site, "no room for the group")
    assert site.amd_writes() == TO_FIRST + TO_SECOND


def test_a_failed_sync_of_slurm_goes_back(site):
    # By then the controller has been restarted with the new GRES.
    site.node.write(
        "/run/systemd/system/slurmd.service.d/once.conf", "[Service]\nExecStartPre=/bin/sh -c '! rm /run/refuse'\n"
    )
    site.node.run("touch /run/refuse && systemctl daemon-reload")
    fails_and_goes_back(site, "slurmd")
    assert site.amd_writes() == TO_FIRST + TO_SECOND


def test_a_controller_is_killed_in_the_change_and_in_the_sync_and_the_next_run_finishes(site):
    def kill_when(condition):
        run = site.start_apply(FIRST)
        try:
            wait_until(lambda: condition() or run.returncode is not None, "the moment of the kill", timeout=600)
            assert run.returncode is None, run.output
        finally:
            run.kill()
        assert site.slurm("StateLong").rstrip("*") == "drained"

    site.start_jobs_around_a_drain("1g.10gb")
    site.simulator.inject("pause", write=3)
    try:
        kill_when(lambda: len(site.simulator.journal()) >= 2)
    finally:
        site.simulator.inject("none")
    assert site.amd_writes() == []

    # The last run finds the devices right, and only what mirrors them wrong.
    intercept_sync_of_containers(site, "mkfifo /run/paused; cat /run/paused; exit 1")
    try:
        kill_when(lambda: site.node.exists("/run/paused"))
    finally:
        site.node.run("test ! -e /run/paused || : >/run/paused")

    run = site.apply(FIRST)

    assert summary(changed=1) in run.output
    assert (created(site), site.amd_writes()) == (["2g.20gb"] * 2, TO_FIRST)
    site.check(FIRST)


def test_teardown_makes_the_gpus_whole_for_good(lab, site):
    site.end_container()
    lab.playbook("slicewise.gpu.teardown", variables={"gpu_hosts": "node1"})

    assert site.simulator.layouts() == [None]
    site.check(WHOLE)
    for name in ("mig", "amd"):
        assert site.node.unit(f"slicewise-{name}")["LoadState"] == "not-found"
        assert not site.node.exists(f"/var/lib/slicewise/boot/{name}.json")
