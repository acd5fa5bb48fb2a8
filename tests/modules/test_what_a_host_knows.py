"""What a module learns from the host itself: its schedulers, its boot units, and what an entry was meant for."""

import base64
import subprocess

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from cdi_checks import put
from gpusim import files
from mig_checks import refused, succeeds

CHECKPOINT = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
ENABLED = "/etc/systemd/system/multi-user.target.wants/slurmd.service"
NO_DEVICES = '{"Data": {"PodDeviceEntries": null, "RegisteredDevices": {"rdma/hca": ["0"]}}}'


def shipped(job):
    program = BootProgram(job)
    return {"digest": program.digest, "program": base64.b64encode(program.zipped()).decode()}


@pytest.mark.parametrize(
    ("process", "texts", "found"),
    [
        (None, {}, []),
        ("slurmd", {}, ["slurm"]),
        ("slurmstepd", {}, ["slurm"]),
        ("slurmd", {"/etc/slurm/slurm.conf": "ClusterName=cpu\n"}, []),
        ("slurmd", {"/etc/slurm/slurm.conf": "Include a.conf\n", "/etc/slurm/a.conf": "grestypes=GPU\n"}, ["slurm"]),
        ("slurmd", {"/run/slurm/conf/slurm.conf": "GresTypes=gpu\n", "/etc/slurm/slurm.conf": ""}, ["slurm"]),
        (None, {ENABLED: ""}, []),
        (None, {ENABLED: "", "/etc/slurm/slurm.conf": "GresTypes=gpu\n"}, ["slurm"]),
        ("kubelet", {CHECKPOINT: NO_DEVICES}, []),
        (None, {CHECKPOINT: NO_DEVICES.replace("rdma/hca", "nvidia.com/mig-1g.10gb")}, ["kubernetes"]),
        ("kubelet", {CHECKPOINT: "{"}, ["kubernetes"]),
        ("kubelet", {"/var/lib/kubelet/plugins/gpu.nvidia.com/dra.sock": ""}, ["kubernetes"]),
    ],
)
def test_who_hands_out_the_gpus(host, run_module, process, texts, found):
    if process:
        files.add_process(host.root, 900, process, f"{process}.service", [])
    for path, text in texts.items():
        put(host, path, text)
    assert run_module(host, "mig_plan", layout="all-7g", persist=False)["schedulers"] == found
    assert run_module(host, "mig_plan", layout="all-disabled", persist=False)["schedulers"] == []


@pytest.mark.parametrize("job", ["mig", "settings"])
def test_a_boot_gives_another_model_nothing(make_host, run_module, install_systemd, job):
    host = make_host("a100-80gb", "a100-80gb")
    install_systemd(host)
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    succeeds(run_module(host, "mig_boot", layout="all-7g", shipped=shipped("mig")))
    cap = {"model": "*A100*", "power_limit_w": 250}
    succeeds(run_module(host, "gpu_settings", settings=cap, persist=True, shipped=shipped("settings")))
    host.replace_gpu(0, "h100-80gb")  # It has a profile of the same name.
    host.replace_gpu(1)
    host.reboot()
    host.clear_journal()

    program = host.root / f"var/lib/slicewise/boot/{job}.pyz"
    run = subprocess.run([host.python, program], capture_output=True, text=True, check=False)

    assert {write["gpu"] for write in host.journal()} == {1} and "that it replaced" in run.stderr


def test_a_module_says_that_a_boot_would_undo_its_change(host, run_module, install_systemd):
    install_systemd(host)
    assert run_module(host, "mig_layout", layout="all-7g")["warnings"] == []
    succeeds(run_module(host, "mig_boot", layout="all-7g", shipped=shipped("mig")))
    run_module(host, "gpu_settings", settings={"power_limit_w": 250}, persist=True, shipped=shipped("settings"))
    assert "The next boot undoes this on GPU 0" in run_module(host, "mig_layout", layout="all-3g")["warnings"][0]
    assert (
        "boot undoes power_limit_w" in run_module(host, "gpu_settings", settings={"power_limit_w": 200})["warnings"][0]
    )


def test_a_host_whose_next_boot_runs_nvidias_manager_is_not_converged(host, run_module, install_systemd):
    install_systemd(host)
    options = {"layout": "all-disabled", "shipped": shipped("mig")}
    succeeds(run_module(host, "mig_boot", **options))
    assert run_module(host, "mig_plan", **options)["status"] == "converged"
    put(host, "/etc/systemd/system/multi-user.target.wants/nvidia-mig-manager.service")
    plan = run_module(host, "mig_plan", **options)
    assert plan["status"] == "differs" and "systemctl disable" in plan["refusal"]


def test_a_protection_that_all_but_names_what_goes_is_refused(host, run_module):
    named = [{"instances": [{"profile": "3g", "name": "chat"}, {"profile": "3g", "name": "api1"}]}]
    succeeds(run_module(host, "mig_layout", layout=named))
    uuid = host.uuid(0, 0)
    for entry in ("caht", "Chatt", uuid[:-1] + ("0" if uuid[-1] != "0" else "1"), uuid[:9] + uuid[10:]):
        refused(run_module, host, "mig_layout", "invalid", "matches nothing here", layout="all-7g", protect=[entry])
    succeeds(run_module(host, "mig_layout", layout="all-7g", protect=["embed", "api2", "MIG-0badc0de"]))
    assert host.layout(0) == ["7g.80gb@0"]
