"""Variables, hosts and command lines as people really have them."""

import os
import stat

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from gpusim import files
from mig_checks import counts

COLLECTION = "slicewise.gpu"


def test_words_on_the_command_line_and_a_strict_umask(fleet, host, install_systemd):
    fleet.add("node", host, mig_layout="all-3g")
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    before = set(host.root.rglob("*"))

    umask = os.umask(0o077)
    try:
        run = fleet.play(f"{COLLECTION}.apply", "-e", "mig_on_busy=Wait mig_services=[]")
    finally:
        os.umask(umask)

    assert run.returncode == 0, run.output
    assert counts(host) == {"3g.40gb": 2}
    assert systemd.changes() == ["daemon-reload"]
    made = [path for path in set(host.root.rglob("*")) - before if path.suffix != ".lock" and not path.is_symlink()]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in made} == {(True, 0o755), (False, 0o644)}


def test_a_vaulted_layout(fleet, add):
    password = fleet.folder / "password"
    password.write_text("open sesame")
    secret = VaultSecret(password.read_bytes())
    vaulted = VaultLib([("default", secret)]).encrypt("{2g: 2}").decode()
    host = add("node", mig_layout={"__ansible_vault": vaulted})

    run = fleet.play(f"{COLLECTION}.apply", "--vault-password-file", str(password))

    assert run.returncode == 0, run.output
    assert counts(host) == {"2g.12gb": 2}


def test_a_python_that_is_too_old_gets_one_sentence(fleet, add):
    """This is what Python 3.6 prints for Ansible's wrapper."""
    complaint = "Traceback (most recent call last):\nSyntaxError: future feature annotations is not defined"
    files.write_script(add("old").python, f"#!/bin/sh\necho '{complaint}' >&2\nexit 1\n")

    run = fleet.play(f"{COLLECTION}.plan")

    assert "old would be deferred: broken: This host's Python is too old" in run.output
    assert "Traceback" not in run.output


def test_teardown_needs_gpu_hosts_wherever_it_starts(fleet, add):
    host = add("node")
    host.seed(0, "4g@0")
    fleet.play(f"{COLLECTION}.teardown", "--start-at-task", "Plan the MIG layout")
    assert host.journal() == []
    fleet.play(f"{COLLECTION}.teardown", "--start-at-task", "Plan the MIG layout", gpu_hosts="all")
    assert host.layout(0) is None


def test_a_huge_or_deep_layout_never_reaches_its_host(fleet, add):
    layouts = {"wide": [{"instances": {"1g": 1}}] * 5000, "deep": "[" * 5000 + "]" * 5000}
    for name, layout in layouts.items():
        files.write_script(add(name, mig_layout=layout).python, "#!/bin/sh\nexit 1\n")

    run = fleet.play(f"{COLLECTION}.plan")

    assert all(f"{name} would fail: invalid: The layout is too large" in run.output for name in layouts)


@pytest.mark.parametrize("arguments", [["--check"], []])
def test_the_small_modules_can_be_chained_on_a_fresh_gpu(fleet, host, arguments):
    fleet.add("node", host)
    split = {"gpus": 0, "gpu_instance": "{{ made.created[0].id }}", "profile": "1c", "count": 3}
    tasks = [
        {f"{COLLECTION}.mig_mode": {"gpus": 0, "state": "enabled"}},
        {f"{COLLECTION}.gpu_instance": {"gpus": 0, "profile": "3g"}, "register": "made"},
        {f"{COLLECTION}.compute_instance": split},
    ]

    run = fleet.play(tasks, *arguments)

    assert (run.returncode, run.recap["node"]["changed"]) == (0, 3), run.output
    assert host.layout(0) == (None if arguments else ["3g.40gb@4:1c,1c,1c"])
