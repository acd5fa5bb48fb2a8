"""Services around a change, through failures and kills, and batches over real hosts."""

import re

from lab.commands import wait_until

SERVICES = ["nvsm", "nvidia-dcgm"]
BOOT_FILE = "/var/lib/slicewise/boot/mig.json"
BEFORE = ["3g.71gb@0", "3g.71gb@4"]
WANTED = {"4g": 1, "3g": 1}
AFTER = ["4g.71gb@0", "3g.71gb@4"]
WRITES = 4  # Destroy a compute instance and its GPU instance, then create one of each.


def starts_and_stops(host, unit):
    return [entry["JOB_TYPE"] for entry in host.journal(f"UNIT={unit}.service", "JOB_RESULT=done")]


def kill_controller_at_write(lab, host, write):
    """Leave the module on the host paused before that write, and return its pid."""
    host.simulator.inject("pause", write=write)
    run = lab.start_playbook("role.yml", limit=host.name, variables={"mig_layout": WANTED})
    try:
        wait_until(lambda: len(host.simulator.journal()) == write - 1 or run.returncode is not None, "the write")
    finally:
        run.kill()
    assert host.active(*SERVICES) == [], run.output
    return host.simulator.journal()[0]["pid"]


def test_the_role_gets_past_dcgm_where_the_bare_module_cannot(lab, role):
    (host,) = lab.renew("node1")
    run = lab.playbook("module.yml", limit="node1", variables={"mig_layout": WANTED}, fails=True)
    assert "nvidia-dcgm.service" in run.output
    assert host.simulator.layout(0) == BEFORE

    role("node1", mig_layout=WANTED)
    assert host.simulator.layout(0) == AFTER
    # dcgm.service is an alias here.
    assert starts_and_stops(host, "nvidia-dcgm") == starts_and_stops(host, "nvsm") == ["start", "stop", "start"]


def test_a_failure_halfway_restores_the_layout_and_only_the_services_that_ran(lab, role):
    (host,) = lab.renew("node1")
    lab.playbook("store.yml", limit="node1")
    stored = host.read(BOOT_FILE)
    host.run("systemctl stop nvidia-dcgm")
    host.simulator.inject("fail", write=WRITES)

    role("node1", fails=True, mig_layout=WANTED)
    assert [entry["action"] for entry in host.simulator.journal() if entry["refused"]] == ["create_ci"]
    assert host.simulator.layout(0) == BEFORE
    assert host.active(*SERVICES) == ["nvsm"]
    assert host.read(BOOT_FILE) == stored


def test_a_holder_is_named_and_can_be_added_to_the_services(lab, role):
    (host,) = lab.renew("metal")
    host.run("systemctl stop nvidia-mig-manager")  # Enabled, and idle until the next boot.
    assert "nvidia-mig-manager.service is enabled" in role("metal", fails=True, mig_layout={"3g": 2}).output
    assert host.simulator.journal() == []

    host.run("systemctl disable nvidia-mig-manager")
    run = role("metal", fails=True, mig_layout={"3g": 2})
    assert "nvidia-persistenced.service" in run.output
    assert host.simulator.shape() == [(False, False, None)]

    role("metal", mig_layout={"3g": 2}, mig_services=["nvidia-persistenced"])
    assert host.simulator.layout(0) == ["3g.20gb@0", "3g.20gb@4"]
    assert host.active("nvidia-persistenced")
    assert host.boots() == 1


def test_a_kill_before_the_layout_is_reached_is_made_good_by_the_next_run(lab, apply):
    (host,) = lab.renew("node1")
    host.run(f"kill -KILL {kill_controller_at_write(lab, host, 3)}")
    host.simulator.inject("none")
    assert host.simulator.layout(0) == ["3g.71gb@4"]

    apply("node1", mig_layout=WANTED)
    assert host.simulator.layout(0) == AFTER
    assert host.active(*SERVICES) == SERVICES


def test_a_kill_after_the_layout_is_reached_is_made_good_by_the_next_run(lab, apply):
    (host,) = lab.renew("node1")
    module = kill_controller_at_write(lab, host, WRITES)
    host.simulator.inject("none")
    wait_until(lambda: not host.exists(f"/proc/{module}"), "the orphaned module to finish")
    assert host.simulator.layout(0) == AFTER
    wait_until(lambda: host.active(*SERVICES) == SERVICES, "the orphaned module to start the services", timeout=20)

    host.simulator.clear_journal()
    apply("node1", mig_layout=WANTED)
    assert host.simulator.journal() == []
    assert host.active(*SERVICES) == SERVICES
    host.reboot()
    assert host.simulator.layout(0) == AFTER


def test_a_timer_starts_the_services_of_a_run_that_never_comes_back(lab):
    (host,) = lab.renew("node1")
    writer = kill_controller_at_write(lab, host, 3)
    host.run(f"kill -KILL $(ps -o ppid= -p {writer}) {writer}")
    assert host.active(*SERVICES, "slicewise-restore.timer") == ["slicewise-restore.timer"]

    host.run("systemctl start slicewise-restore.service")  # As the timer does, 16 minutes later.
    wait_until(lambda: host.active(*SERVICES) == SERVICES, "the services")


def test_a_full_disk_leaves_the_layout_that_is_stored(lab, apply):
    (host,) = lab.renew("node1")
    host.run("mkdir /var/lib/slicewise; mount -t tmpfs -o size=1m none /var/lib/slicewise")
    lab.playbook("store.yml", limit="node1")
    stored = host.read(BOOT_FILE)
    host.simulator.inject("pause", write=2)
    run = lab.start_playbook("slicewise.gpu.apply", limit="node1", variables={"mig_layout": WANTED})
    try:
        wait_until(lambda: host.simulator.journal() or run.returncode is not None, "the change to begin")
        host.run("cd /var/lib/slicewise; ln interrupted.json kept")  # Or its removal would make room.
        host.run("cat /dev/zero >/var/lib/slicewise/filler", check=False)
    finally:
        host.simulator.inject("none")

    assert re.search(f"node1 failed: .*{BOOT_FILE}", run.wait().output), run.output
    assert (host.simulator.layout(0), host.read(BOOT_FILE)) == (BEFORE, stored)
    assert host.active(*SERVICES, "slicewise-restore.timer") == SERVICES


def test_services_come_back_after_a_kill_even_if_the_host_has_become_busy(lab, apply):
    (host,) = lab.renew("node1")
    host.run(f"kill -KILL {kill_controller_at_write(lab, host, 3)}")
    host.simulator.inject("none")
    host.start_job(0, 4)
    apply("node1", fails=True, mig_layout={"7g": 1})
    assert host.active("train", *SERVICES) == ["train", *SERVICES]


def test_busy_and_unreachable_hosts_do_not_block_the_rest(lab, apply):
    busy, free, unreachable = lab.renew("node1", "node2", "node3")
    pid = busy.start_job(0, 0)
    unreachable.destroy()
    run = apply("node*", fails=True, mig_layout=WANTED)
    assert free.simulator.layout(0) == AFTER
    # dcgm.service is a unit of its own here.
    assert starts_and_stops(free, "dcgm") == starts_and_stops(free, "nvidia-dcgm") == ["start", "stop", "start"]
    assert busy.simulator.journal() == []
    assert starts_and_stops(busy, "nvsm") == ["start"]
    assert f"process {pid} (train, user root, train.service)" in run.output
    assert run.recap["node2"]["failed"] == 0
    assert run.recap["node1"]["failed"] == run.recap["node3"]["failed"] == 1


def test_services_run_on_while_a_busy_slice_is_waited_for(lab):
    (host,) = lab.renew("node1")
    host.start_job(0, 0)
    run = lab.start_playbook("role.yml", limit="node1", variables={"mig_layout": WANTED, "mig_on_busy": "wait"})
    waiting = "ps -o etimes= -C python3 | sort -n | tail -1"
    wait_until(lambda: int(host.output(waiting) or 0) >= 3 or run.returncode is not None, "the wait to begin")
    assert (run.returncode, host.active(*SERVICES), host.simulator.journal()) == (None, SERVICES, [])
    host.run("systemctl stop train")
    assert run.wait().returncode == 0
    assert host.simulator.layout(0) == AFTER


def test_teardown_leaves_only_the_history(lab):
    (host,) = lab.renew("node2")
    lab.playbook("store.yml", limit="node2")
    run = lab.playbook("slicewise.gpu.teardown", "--check", "--diff", variables={"gpu_hosts": "node2"})
    assert run.recap["node2"]["changed"] > 0
    assert (host.simulator.journal(), starts_and_stops(host, "nvsm"), host.exists(BOOT_FILE)) == ([], ["start"], True)

    lab.playbook("slicewise.gpu.teardown", variables={"gpu_hosts": "node2"})

    actions = [entry["action"] for entry in host.simulator.journal()]
    assert actions == ["destroy_ci", "destroy_ci", "destroy_gi", "destroy_gi", "set_mode"]
    assert host.active(*SERVICES) == SERVICES
    left = host.output("find /etc/systemd /var/lib/slicewise -path '*slicewise*' ! -type d")
    assert left == "/var/lib/slicewise/history.json"  # By which the teardown can be undone.
    host.reboot()
    assert host.simulator.shape() == [(False, False, None)]
