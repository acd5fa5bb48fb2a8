"""The adopt playbook on simulated hosts, and apply with the file that it writes. Slurm is in system_sites."""

import yaml
from amdsim import AmdHost, mi300x

ADOPT = "slicewise.gpu.adopt"
SEVEN = [f"1g@{start}" for start in range(7)]


def test_apply_writes_nothing_to_the_drivers_of_an_adopted_fleet(fleet, make_host, install_systemd):
    for name, starts in (("gpu09", (0, 1)), ("gpu10", (2, 3))):
        host = fleet.add(name, make_host(*["a100-80gb"] * 4, "l40s"))
        host.seed(3, "3g@4", *(f"1g@{start}" for start in starts))
        host.start_job(3, start=4)
    fleet.add("007", make_host("h100-80gb")).seed(0, "4g@0:2c,1c", "1g@4", "1g@5")
    fleet.add("own", make_host("a30"), mig_layout="all-disabled")
    mixed = fleet.add("mixed", make_host("a100-40gb"))
    mixed.seed(0, *SEVEN)
    amd = AmdHost.inside(mixed, [mi300x(compute="CPX"), mi300x(), mi300x(compute="CPX")])
    fleet.add("head", make_host()).set_driver("absent")
    for host in fleet.hosts.values():
        install_systemd(host)
    before = {name: host.layouts() for name, host in fleet.hosts.items()}

    run = fleet.play(ADOPT)

    assert run.returncode == 0, run.output
    assert not any(counts["changed"] for counts in run.recap.values())
    assert not any((host.root / "var/lib/slicewise").exists() for host in fleet.hosts.values())
    file = fleet.folder / "gpu-adopted.yml"
    groups = yaml.safe_load(file.read_text())["gpu_adopted"]["children"]
    assert groups == {
        "adopted_4x_a100_1x_l40s": {
            "vars": {"mig_layout": [{"mig": False}, {"gpus": [3], "instances": {"3g.40gb": 1, "1g.10gb": 2}}]},
            "hosts": {"gpu[09:10]": None},
        },
        "adopted_1x_h100": {
            "vars": {
                "mig_layout": [
                    {"instances": [{"profile": "4g.40gb", "compute": ["2c", "1c"]}, {"profile": "1g.10gb", "count": 2}]}
                ]
            },
            "hosts": {"007": None},
        },
        "adopted_1x_a100_3x_mi300x": {
            "vars": {
                "mig_layout": "all-1g.5gb",
                "amd_partition_layout": [{"compute": "CPX"}, {"gpus": [1], "compute": "SPX"}],
            },
            "hosts": {"mixed": None},
        },
    }

    applied = fleet.play("slicewise.gpu.apply", "-i", str(file), gpu_serial="100%")

    assert applied.summary == "5 changed, 0 unchanged, 0 deferred, 0 failed, 0 not reached, 1 unmanaged", applied.output
    assert (amd.journal, [host.journal() for host in fleet.hosts.values()]) == ([], [[]] * 6)
    assert {name: host.layouts() for name, host in fleet.hosts.items()} == before


def test_a_later_run_keeps_the_edits_and_the_operators_own_variables_are_not_hidden(fleet, make_host):
    old = fleet.add("gpu01", make_host("a30"), mig_persist=False)
    new = fleet.add("new01", make_host("a30"), mig_persist=False)
    new.seed(0, "2g@0", "2g@2")
    file = fleet.folder / "gpu-adopted.yml"
    edited = (
        "# Written by slicewise.gpu.adopt.\n---\ngpu_adopted:\n  children:\n    adopted_1x_a30:\n      vars:\n"
        "        size: 1g  # for the course\n        mig_layout: all-{{ size }}\n      hosts:\n        gpu01:\n"
    )
    file.write_text(edited)

    assert fleet.play(ADOPT, "--limit", "new01").returncode == 0
    assert file.read_text().startswith(edited) and "new01:" in file.read_text()
    again = fleet.play(ADOPT)
    assert again.returncode == 0, again.output
    assert "gpu01: It stays as the file has it. apply would change it" in again.output

    own = fleet.folder / "own.yml"
    own.write_text("all: {children: {inference: {hosts: {gpu01: , new01: }, vars: {mig_layout: all-4g}}}}")
    refused = fleet.play("slicewise.gpu.apply", "-i", str(own), "-i", str(file))
    assert refused.returncode == 2
    assert "`mig_layout` in the group inference is hidden by the adopted one in the group adopted_1x" in refused.output
    assert (old.journal(), new.journal()) == ([], [])


def test_everything_in_the_way_is_listed_in_one_run(fleet, make_host, install_systemd):
    rival = fleet.add("rival", make_host("a100-80gb", "a100-80gb"))
    rival.set_mode(1, False, pending=True)
    wants = rival.root / "etc/systemd/system/multi-user.target.wants"
    wants.mkdir(parents=True)
    (wants / "nvidia-mig-manager.service").touch()
    for name in ("drift1", "drift2"):
        fleet.add(name, make_host("a30"), mig_layout="all-balanced")
    fleet.add("dead", make_host("a30", "a30")).configure_gpu(1, lost=True)
    fleet.add("misspelt", make_host("a30"), gpu_slurm="{{ unknown }}")
    fleet.add("away", make_host("a30"), ansible_python_interpreter="/nonexistent")
    for host in fleet.hosts.values():
        install_systemd(host)
    file = fleet.folder / "site.yml"
    file.write_text("# Written by slicewise.gpu.adopt.\n# my remark\n")

    run = fleet.play(ADOPT, gpu_adopt_file=" site.yml ")

    assert run.returncode == 2
    told = ("rival: nvidia-mig-manager.service is enabled", "`nvidia-smi -i 1 -mig 0`", "`gpu_exclude`")
    for part in (*told, "drift[1-2]: apply would change its devices", "- misspelt: ", "- away: "):
        assert part in file.read_text()
        assert part.lstrip("-") in run.output
    assert "my remark" in (fleet.folder / "site.yml.bak").read_text()
    assert not any(host.journal() for host in fleet.hosts.values())

    refused = fleet.play(ADOPT, "-i", str(file), gpu_adopt_file="site.yml", gpu_hosts="rival")
    assert "is part of this run's inventory" in refused.output
