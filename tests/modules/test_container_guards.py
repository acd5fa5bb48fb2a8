"""What the modules leave alone for the sake of running containers."""

import pytest
from gpusim import files
from mig_checks import converges, refused

CONTAINER = "ab" * 32


def run_container(host, nodes):
    """A Docker container that was given these nodes, and has no process on a GPU."""
    (host.root / "run/docker").mkdir()
    files.add_process(host.root, 500, "sleep", f"docker-{CONTAINER}.scope", [])
    (host.root / "proc/500/mountinfo").write_text("".join(f"1 0 0:1 / {mount} ro\n" for mount in ("/proc/sys", *nodes)))
    minors = host.root / "proc/driver/nvidia-caps/mig-minors"
    minors.parent.mkdir(parents=True)
    minors.write_text(host.mig_minors())


@pytest.mark.parametrize("start", [0, 4])
def test_the_slice_of_an_idle_container_is_busy_and_is_worked_around(host, run_module, start):
    host.seed(0, "3g@0", "3g@4")
    (given,) = (instance for instance in host.gpus()[0]["instances"] if instance["start"] == start)
    minor = files.gi_minor(0, given["id"])
    run_container(host, ["/dev/nvidia0", files.capability_node(minor), files.capability_node(minor + 1)])

    refused(run_module, host, "mig_layout", "busy", CONTAINER[:12], layout="all-7g")
    converges(run_module, host, "mig_layout", layout={"3g": 1, "1g": 1})

    assert given in host.gpus()[0]["instances"]


def test_the_whole_gpu_of_an_idle_container_keeps_its_mode(host, run_module):
    run_container(host, ["/dev/nvidia0"])
    refused(run_module, host, "mig_layout", "busy", CONTAINER[:12], layout="all-7g")
