"""The stdout callback under ansible-playbook."""

import re

import pytest

PROGRESS = {"ANSIBLE_STDOUT_CALLBACK": "slicewise.gpu.progress", "PYTHONWARNINGS": "ignore"}


def lines_of(run):
    """Without those that a slow machine adds."""
    return [line for line in run.output.splitlines() if line and "still in the task" not in line]


def test_a_sites_own_tasks_hide_no_failure_and_show_no_secret(fleet, make_host, unreachable):
    fleet.add("n1", make_host("a30"), secret="hunter2")
    fleet.add("n2", make_host("a30"), secret="hunter2")
    fleet.add("gone", make_host("a30"), **unreachable)
    on_n2 = {"when": "inventory_hostname == 'n2'"}
    tasks = [
        {"ping": None},
        {"debug": {"msg": "chatter"}},
        {"name": "Secret", "fail": {"msg": "{{ item }}"}, "loop": ["{{ secret }}"], "no_log": True, **on_n2},
        {"name": "Items", "fail": {"msg": "bad {{ item }}"}, "loop": [1, 2], "when": "item == 2", "run_once": True},
    ]
    tasks[2:] = [{**task, "ignore_errors": True} for task in tasks[2:]]
    tasks += [
        {"name": "Write", "copy": {"content": "new\n", "dest": f"{fleet.folder}/file"}, "run_once": True},
        {"copy": {"content": "{{ secret }}", "dest": f"{fleet.folder}/key"}, "no_log": True, "run_once": True},
        {"name": "Check", "command": {"argv": ["/bin/sh", "-c", "echo no queue >&2; exit 3"]}, **on_n2},
    ]

    run = fleet.play(tasks, "--diff", env=PROGRESS)

    lines = lines_of(run)
    assert run.returncode != 0 and "hunter2" not in run.output and "chatter" not in run.output
    assert [line for line in lines if line.startswith("gone unreachable: ")] == lines[:1]
    assert "no_log" in lines[1] and lines[1].startswith("n2 failed (ignored): ")
    assert {"n1 failed (ignored): bad 2", "    item: 2", "n1: Write", "+new"} < set(lines)
    assert lines[-7].startswith("n2 failed: ") and lines[-6:] == [
        *('    in the task "Check"', "    rc: 3", "    no queue"),
        *("1 changed: n1", "1 failed: n2", "1 unreachable: gone"),
    ], run.output


def test_an_unreachable_delegate_and_a_missing_file_are_named(fleet, make_host, unreachable):
    fleet.add("n1", make_host("a30"))
    fleet.add("gone", make_host("a30"), **unreachable)
    each = {"ping": None, "delegate_to": "{{ item }}", "loop": ["gone", "n1"], "ignore_unreachable": True}

    run = fleet.play([each, {"include_tasks": "missing.yml"}], "--limit", "n1", env=PROGRESS)

    lines = lines_of(run)
    assert lines[0].startswith("gone unreachable: ") and lines[-1] == "1 failed: n1", run.output
    assert any(line.startswith("n1 failed: ") and "missing.yml" in line for line in lines), run.output


def test_the_report_says_each_warning_and_failure_once(fleet, make_host, unreachable):
    for name in ("n1", "n2"):
        fleet.add(name, make_host("a30"), mig_layout=[{"model": "*H200*", "mig": False}])
    fleet.add("wrong", make_host("a30"), ansible_python_interpreter="/no/such/python")
    fleet.add("gone", make_host("a30"), **unreachable)

    run = fleet.play("slicewise.gpu.report", env=PROGRESS)

    assert run.returncode == 0 and run.output.count("gone unreachable") == run.output.count("wrong failed") == 1
    assert run.output.count("The layout matches none") == 1 and "n[1-2]: The layout matches none" in run.output
    assert lines_of(run)[-2].startswith("Hosts: 4, 1 faulty, 1 unreachable"), run.output


def test_six_changed_hosts_take_a_line_each_and_share_their_note(fleet, make_host):
    wanted = {"mig_layout": {"2g": 2}, "mig_services": [], "mig_persist": False, "gpu_exclude": [1]}
    hosts = [fleet.add(f"n{number}", make_host("a30", "a30"), **wanted) for number in range(1, 7)]

    run = fleet.play("slicewise.gpu.apply", env=PROGRESS, gpu_serial="1,5")

    lines = lines_of(run)
    assert run.returncode == 0 and all(len(host.layout(0)) == 2 for host in hosts), run.output
    assert sorted(lines[:6]) == [
        f"n{number} changed: GPU 0: MIG enabled, 0 instances destroyed, 2 created" for number in range(1, 7)
    ]
    assert lines[6:8] == [
        "6 changed, 0 unchanged, 0 deferred, 0 failed, 0 not reached",
        "Each of n[1-6] excludes GPU 1",
    ]
    assert len(lines) == 9 and "To undo it" in lines[8] and len(run.output.splitlines()) <= 40


@pytest.mark.parametrize(
    "play",
    ["slicewise.gpu.apply", [{"hosts": "all", "gather_facts": False, "roles": ["slicewise.gpu.mig"]}]],
    ids=["apply", "role"],
)
def test_a_change_shows_its_wait_its_drawing_and_each_failure_once(fleet, add, unreachable, play):
    (fleet.folder / "hook.yml").write_text("- fail: {msg: The queue is closed.}")
    add("hooked", gpu_before_change=str(fleet.folder / "hook.yml"))
    add("fine")
    add("faulty").inject("fail", write=3)
    add("busy", mig_on_busy="wait", mig_busy_timeout=7).start_job(0, name="trainer")
    add("gone", **unreachable)

    run = fleet.play(play, "--diff", env=PROGRESS, gpu_serial=4)

    assert run.returncode != 0 and re.search(r"^busy waiting for jobs to end\. .*trainer", run.output, re.MULTILINE)
    assert re.search(r"^\+GPU 0 .*\|\s*2g.12gb\s*\|", run.output, re.MULTILINE)
    assert run.output.index("hooked failed: The queue") < run.output.index("busy waiting")
    for once in ("fine changed: ", "faulty failed: Could not create", "busy deferred: Waited 7", "gone unreachable: "):
        assert run.output.count(once) == 1, run.output
    lost = re.search("gone unreachable: (.+)", run.output)[1]
    for cause in ("The queue is closed", "Could not create", "Waited 7", lost):
        assert run.output.count(cause) == 1, run.output
    assert "DEPRECATION" not in run.output
    assert "see the summary" not in run.output and run.output.count("To undo it") == 1
