"""Real playbooks on a twin, and all that it must not reach."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from gpusim.twin.source import CARRIED
from source_tree import PROJECT
from twins import Twin, write_report


@pytest.fixture
def report(make_host, run_module, tmp_path):
    gpus = run_module(make_host("a30"), "gpu_facts")["ansible_facts"]["gpus"]
    return write_report(tmp_path / "report.json", n1=gpus)


@pytest.fixture
def site(tmp_path):
    """site(files) writes an inventory folder."""
    folder = tmp_path / "site"

    def write(files):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return folder

    return write


@pytest.fixture
def trap(tmp_path):
    """A folder with an `ssh` and a `sudo` that only leave the file `sprung`, and a hook that does the same."""
    folder = tmp_path / "trap"
    folder.mkdir()
    for name in ("ssh", "sudo", "scp", "sftp"):
        (folder / name).write_text(f"#!/bin/sh\necho {name} >> {folder}/sprung\nexit 255\n")
        (folder / name).chmod(0o755)
    task = {"ansible.builtin.command": f"touch {folder}/sprung", "delegate_to": "localhost"}
    (folder / "hook.yml").write_text(json.dumps([task]))
    return folder


def test_a_change_is_rehearsed_and_reaches_nothing_real(fleet, make_host, site, trap, tmp_path):
    real = fleet.add("n1", make_host("a100-80gb"))
    real.seed(0, "2g@0", "1g@5")
    real.start_job(0, start=5)
    fleet.add("gone", make_host("a30"), ansible_connection="ssh", ansible_ssh_executable="/bin/false")
    fleet.play("slicewise.gpu.report")
    report = tmp_path / "gpu-report/report.json"
    content = json.loads(report.read_text())
    content["hosts"][0].update(status="unreachable")
    content["hosts"].append({**content["hosts"][1], "name": "right"})
    report.write_text(json.dumps(content))
    dangerous = {
        "ansible_host": "real-address",
        "ansible_ssh_executable": str(trap / "ssh"),
        "ansible_become": True,
        "ansible_become_password": "secret-word",
        "gpu_before_change": str(trap / "hook.yml"),
        "gpu_after_change": str(trap / "hook.yml"),
        "slurm_gres_config_tasks": str(trap / "hook.yml"),
        "gpu_rollback_file": str(trap / "sprung"),
        "gpu_slurm": True,
        "slurm_gres_controller": "head",
        "gpu_containers": True,
        "gpu_dcgm": True,
        "kubernetes_node_kubeconfig": "real-kubeconfig",
        "api_token": "secret-word",
    }
    inventory = site(
        {
            "hosts": "[rack]\nn1 shape=mixed\ngone shape=mixed\nright shape=old\n[monitoring]\nhead\n",
            "group_vars/all.yml": {**dangerous, "shapes": {"mixed": {"3g": 1, "1g": 3}, "old": {"2g": 1, "1g": 1}}},
            "group_vars/rack.yml": {"mig_layout": "{{ shapes[shape] }}"},
        }
    )
    twin = Twin(tmp_path, report, inventory)

    planned = twin.play("slicewise.gpu.plan", "-e", "gpu_plan_file=review/plan.md")
    review = (tmp_path / "review/plan.md").read_text()
    assert "n1 would change: GPU 0: 1 instance to destroy, 3 to create" in planned.output
    assert "Hosts: 1 would be deferred, 1 would change, 1 unchanged." in review
    assert "| 1g.10gb | 2 | 4 | +2 |\n| 2g.20gb | 2 | 1 | -1 |\n| 3g.40gb | 0 | 1 | +1 |" in review
    assert re.search(r"```diff\n- GPU 0 .*2g.20gb.*\n\+ GPU 0 .*3g.40gb.*1g.10gb\*", review), review

    run = twin.play("slicewise.gpu.apply", "--diff", "--become", env={"PATH": f"{trap}:{os.environ['PATH']}"})

    assert run.summary == "1 changed, 1 unchanged, 1 deferred, 0 failed, 0 not reached", run.output
    assert twin.host("n1").layout(0) == ["3g.40gb@0", "1g.10gb@4", "1g.10gb@5", "1g.10gb@6"]
    assert twin.host("n1").uuid(0, 5) == real.uuid(0, 5)
    assert real.journal() == []
    assert not (trap / "sprung").exists()
    for word in ("real-", "secret-word", str(trap), "head"):
        assert word not in twin.inventory().read_text()
    assert [name for name in (*dangerous, "the report lacks: head", "unreachable: gone") if name not in twin.said] == []


def test_a_rehearsed_reboot_resets_only_the_twin(report, site, tmp_path):
    variables = {"mig_layout": {"2g": 2}, "mig_allow_reboot": True, "mig_reboot_timeout": 30}
    twin = Twin(tmp_path, report, site({"hosts.yml": {"all": {"hosts": {"n1": variables}}}}))
    twin.host("n1").configure_gpu(0, reset="required")

    run = twin.play("slicewise.gpu.apply")
    assert run.returncode == 0, run.output
    assert twin.host("n1").layout(0) == ["2g.12gb@0", "2g.12gb@2"]

    twin.host("n1").clear_journal()
    twin.play([{"ansible.builtin.reboot": {"reboot_timeout": 30}}])
    assert [entry["action"] for entry in twin.host("n1").journal()].count("create_gi") == 2


def test_no_task_gets_out_of_a_twins_host(report, site, trap, tmp_path):
    sprung = str(trap / "sprung")
    kubeconfig = trap / "kubeconfig"
    kubeconfig.write_text("{")
    # Beside the playbook, where Ansible finds it whatever the inventory.
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("ansible_python_interpreter: /usr/bin/python3\nansible_become: true")
    attempts = [
        {"ansible.builtin.command": f"/usr/bin/touch {sprung}"},
        {"ansible.builtin.raw": f"touch {sprung}"},
        {"ansible.builtin.script": str(trap / "ssh")},
        {"ansible.builtin.copy": {"content": "x", "dest": sprung}},
        {"ansible.builtin.file": {"path": sprung, "state": "touch"}},
        {"ansible.builtin.reboot": {"reboot_command": str(trap / "ssh")}},
        {"ansible.builtin.ping": {}, "delegate_to": "elsewhere.invalid"},
    ]
    tasks = [{**task, "ignore_errors": True, "ignore_unreachable": True} for task in attempts]
    cluster = {"slicewise.gpu.kubernetes_queue_info": {}}
    twin = Twin(tmp_path, report)

    environment = {"PATH": f"{trap}:{os.environ['PATH']}", "KUBECONFIG": str(kubeconfig)}
    run = twin.play([*tasks, {"slicewise.gpu.gpu_facts": {}}, cluster], "-v", env=environment)

    assert not Path(sprung).exists()
    assert run.recap["n1"]["ignored"] == len(attempts), run.output
    assert "since the module file would act on this machine" in run.output
    assert twin.host("n1").uuid(0) in run.output
    assert "a-twin-has-no-cluster" in run.output


@pytest.mark.parametrize("case", ["fact cache", "real inventory last", "real inventory first", "connection"])
def test_a_run_that_could_touch_the_real_site_runs_no_task(report, site, trap, tmp_path, case):
    twin, cache = Twin(tmp_path, report), tmp_path / "facts"
    real = {"ansible_connection": "ssh", "ansible_ssh_executable": str(trap / "ssh"), "ansible_host": "real.invalid"}
    inventory = str(site({"hosts.yml": {"all": {"hosts": {"n1": real, "n2": real}}}}) / "hosts.yml")
    arguments, environment, cause = {
        "fact cache": ([], {"ANSIBLE_CACHE_PLUGIN": "jsonfile"}, "Set ANSIBLE_CACHE_PLUGIN=memory"),
        "real inventory last": (["-i", inventory], {}, "no inventory from outside its folder"),
        "real inventory first": (["-i", inventory, "-i", str(twin.inventory())], {}, "no inventory from outside"),
        "connection": (["-e", json.dumps(real)], {}, "outranks that of the twin"),
    }[case]
    hook = {"ansible.builtin.command": f"touch {trap}/sprung", "delegate_to": "localhost", "ignore_errors": True}

    run = twin.play(
        [hook, {"slicewise.gpu.gpu_facts": {}}],
        *arguments,
        env={**environment, "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(cache)},
    )

    assert not (trap / "sprung").exists()
    assert not list(cache.glob("*"))
    assert run.returncode == 2 and cause in run.output, run.output


def test_variables_have_the_values_that_they_have_in_the_real_inventory(report, site, tmp_path):
    password = tmp_path / "password"
    password.write_text("word")
    vault = [Path(sys.executable).with_name("ansible-vault"), "encrypt_string", "--vault-password-file", password]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    vaulted = subprocess.run([*vault, "all-balanced"], check=True, **options).stdout
    inventory = site(
        {
            "hosts": "[rack]\nn1 room=7\n[hall:children]\nrack\n"
            "[rack:vars]\nmig_on_busy={{ q('pipe', 'true') }}\nmig_busy_timeout=5\n",
            "group_vars/all.yml": "mig_on_busy: wait\nmig_parted_file: '{{ inventory_dir }}/mig.yml'\n",
            "group_vars/hall.yml": f"mig_parted_label: !unsafe '{{{{ größe }}}}'\nmig_layout: {vaulted}\n",
        }
    )
    twin = Twin(tmp_path, report, inventory, keep=["room"])
    names = "mig_on_busy, mig_busy_timeout, mig_parted_file, mig_parted_label, mig_layout, room"
    show = {"ansible.builtin.debug": {"msg": f"{{{{ ([{names}] + group_names) | join('|') }}}}"}}

    run = twin.play([show], "--vault-password-file", str(password))

    assert f"wait|5|{inventory}/mig.yml|{{{{ größe }}}}|all-balanced|7|hall|rack" in run.output
    assert "all-balanced" not in twin.inventory().read_text()
    assert yaml.load(twin.inventory().read_text(), yaml.BaseLoader)["rack"]["vars"]["mig_busy_timeout"] == "5"


@pytest.mark.parametrize(
    ("hosts", "keep", "cause"),
    [
        ("n1 mig_layout='{{ x }}' x='{{ {1: {2: 3}} and q(\"pipe\", \"true\") }}'", [], "`x` calls a lookup"),
        ("n1", ["ansible_host"], "--keep cannot carry ansible_host"),
        ("n1 room=1", ["rom"], "--keep names rom, which the inventory does not set"),
        ("other", [], "none of the report's hosts: n1"),
        ("[broken\n", [], "Ansible cannot read the inventory"),
    ],
)
def test_inventories_that_are_refused(report, site, tmp_path, hosts, keep, cause):
    with pytest.raises(ValueError, match=cause):
        Twin(tmp_path, report, site({"hosts": hosts}) / "hosts", keep=keep)
    assert not (tmp_path / "the twin").exists()


@pytest.mark.parametrize("role", ["mig", "gpu_settings"])
def test_every_variable_of_the_mirrored_roles_is_carried(role):
    specs = yaml.safe_load((PROJECT / f"roles/{role}/meta/argument_specs.yml").read_text())["argument_specs"]

    assert set(specs["main"]["options"]) - CARRIED == set()


def test_a_twin_is_not_made_inside_the_real_inventory(report, site):
    inventory = site({"hosts": "n1"})
    with pytest.raises(ValueError, match="would be part of the inventory"):
        Twin(inventory, report, inventory)
