"""What a roll-out costs a host and a reader, counted and not timed."""

import json
import shlex

from gpusim import files


def count_module_runs(fleet, name):
    """Each module run starts the host's Python once."""
    log, python = fleet.folder / f"{name}.runs", fleet.folder / f"{name}-python"
    log.write_text("")
    real = shlex.quote(str(fleet.hosts[name].python))
    files.write_script(python, f'#!/bin/sh\necho >>{shlex.quote(str(log))}\nexec {real} "$@"\n')
    fleet.variables[name]["ansible_python_interpreter"] = str(python)
    return lambda: len(log.read_text())


def printed(run):
    return [line for line in run.output.splitlines() if line.strip()]


def test_a_change_takes_six_module_runs_and_seventy_lines_and_a_converged_host_one_run(fleet, host, install_systemd):
    fleet.add("node", host, mig_layout="all-3g")
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    runs = count_module_runs(fleet, "node")

    run = fleet.play("slicewise.gpu.apply")
    changed = runs()
    fleet.play("slicewise.gpu.apply")

    assert host.layout(0) == ["3g.40gb@0", "3g.40gb@4"]
    assert systemd.changes() == ["stop nvidia-dcgm.service", "daemon-reload", "start nvidia-dcgm.service"]
    assert changed <= 6
    assert runs() - changed == 1
    assert len(printed(run)) <= 70


def test_a_power_limit_stops_nothing_and_a_host_with_settings_still_costs_one_run(fleet, host, install_systemd):
    host.seed(0, "3g@0", "3g@4")
    host.start_job(0, 0)
    fleet.add("node", host, mig_layout="all-3g", gpu_settings={"power_limit_w": 300})
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    assert fleet.play("slicewise.gpu.apply").returncode == 0
    assert [entry["action"] for entry in host.journal()] == ["set_power_limit"]
    assert set(systemd.changes()) == {"daemon-reload"}

    runs = count_module_runs(fleet, "node")
    assert "0 changed, 1 unchanged" in fleet.play("slicewise.gpu.apply").output
    assert runs() == 1


def test_a_failure_is_printed_once_and_then_summed_up_last(fleet, add):
    add("node").inject("fail", write=3)

    lines = printed(fleet.play("slicewise.gpu.apply"))

    assert sum('"undone"' in line for line in lines) == 1
    recap = next(number for number, line in enumerate(lines) if line.startswith("PLAY RECAP"))
    assert lines[recap - 3] == "0 changed, 0 unchanged, 0 deferred, 1 failed, 0 not reached"
    assert lines[recap - 2].startswith("node failed: Could not create")


def test_a_hosts_services_do_not_wait_for_the_rest_of_its_batch(fleet, add, install_systemd):
    log = fleet.folder / "systemctl.log"
    for name in "abcde":
        systemd = install_systemd(add(name, mig_services=["nvidia-dcgm"]))
        systemd.add("nvidia-dcgm")
        systemd.log_to(log)

    run = fleet.play("slicewise.gpu.apply", gpu_serial="100%", gpu_wave=2)

    assert run.returncode == 0, run.output
    verbs = [line.split()[0] for line in log.read_text().splitlines()]
    assert verbs == [verb for size in (2, 2, 1) for verb in ["stop"] * size + ["start"] * size]


def test_a_plan_sends_little_back(fleet, make_host):
    host = fleet.add("node", make_host(*["h100-80gb"] * 8), mig_layout="all-1g", mig_persist=False, gpu_dcgm=True)
    for gpu in range(8):
        host.seed(gpu, "3g@0", "3g@4")
    plans = fleet.folder / "plans.json"
    content = "{{ [_gpu_plan_mig, _gpu_plan_dcgm] | to_json }}"
    keep = {"hosts": "all", "gather_facts": False, "tasks": [{"copy": {"content": content, "dest": str(plans)}}]}

    fleet.play([{"ansible.builtin.import_playbook": "slicewise.gpu.plan"}, keep])

    assert [plan["status"] for plan in json.loads(plans.read_text())] == ["differs", "converged"]
    assert plans.stat().st_size < 10_000
