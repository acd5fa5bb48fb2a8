"""A host that an earlier release set up, under this tree. The scenario system_together adds Slurm and a real boot."""

import re
import shlex
import subprocess

from amdsim import AmdHost, mi300x

APPLY = "slicewise.gpu.apply"
LAYOUTS = {
    "mig_layout": [{"gpus": [0], "instances": {"3g": 1, "1g": 2}}, {"gpus": [1], "instances": {"2g": 3}}],
    "amd_partition_layout": [{"compute": "CPX"}, {"gpus": [1], "compute": "DPX"}],
}


def boot(host, amd):
    """Lose what a reboot loses, and run the command of each enabled unit."""
    host.reboot()
    amd.reboot()
    assert (host.layouts(), amd.modes) == ([[], None], ["SPX", "SPX"])
    units = host.root / "etc/systemd/system"
    for link in sorted(units.glob("multi-user.target.wants/*")):
        (command,) = re.findall(r"^ExecStart=(.*)", (units / link.name).read_text(), re.MULTILINE)
        # The host's wrapper takes the interpreter's place, since only it leads to the simulator.
        subprocess.run([host.python, *shlex.split(command)[1:]], check=True)


def test_an_upgrade_disturbs_nothing_and_boots_restore_the_layout(fleet, make_host, install_systemd, release):
    host = make_host("a100-80gb", "h100-80gb")
    amd = AmdHost.inside(host, [mi300x(), mi300x()])
    systemd = install_systemd(host)
    systemd.add("nvidia-dcgm")
    systemd.add("amd-metrics-exporter")
    fleet.add("node", host, **LAYOUTS)

    first = fleet.play(APPLY, env={"ANSIBLE_COLLECTIONS_PATH": release})
    assert first.returncode == 0, first.output
    assert f"{release}/ansible_collections/slicewise/gpu/roles/" in first.output
    layouts = host.layouts()
    assert [len(layout) for layout in layouts] == [3, 3]
    boot(host, amd)
    assert (host.layouts(), amd.modes) == (layouts, ["CPX", "DPX"])

    def traces():
        return host.journal(), amd.journal, [change for change in systemd.changes() if change != "daemon-reload"]

    host.start_job(1, start=0)
    amd.run_process(77, "train", uses=[(0, 0, 512)])
    before = traces()
    # The boot programs may be new, so this run may report a change.
    upgrade = fleet.play(APPLY)
    assert upgrade.returncode == 0, upgrade.output
    assert release not in upgrade.output
    again = fleet.play(APPLY)
    assert "0 changed, 1 unchanged, 0 deferred, 0 failed, 0 not reached" in again.output, again.output
    assert (again.returncode, again.recap["node"]["changed"]) == (0, 0)
    assert traces() == before

    boot(host, amd)
    assert (host.layouts(), amd.modes) == (layouts, ["CPX", "DPX"])
