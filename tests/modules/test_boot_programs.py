"""Each boot job's program: what it holds, that this is enough to run it, and how it replaces an earlier one."""

import importlib
import json
import shutil
import subprocess
import zipfile

import pytest
from amdsim import AmdHost, mi300x
from ansible_collections.slicewise.gpu.plugins.plugin_utils import _core_imports
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from dcgmsim.engine import Engine
from gpusim import files
from gpusim.workloads import add_container
from source_tree import PROJECT

JOBS = ("amd", "containers", "dcgm", "mig", "settings", "slurm")
FOLDER = "var/lib/slicewise/boot"


def digests():
    return {job: BootProgram(job).digest for job in JOBS}


@pytest.mark.parametrize(
    ("file", "drifting"),
    [
        ("dcgm/groups.py", {"dcgm"}),
        ("dcgm/exporter.py", set()),
        ("amd/executor.py", {"amd"}),
        ("amd/inventory.py", set()),
        ("amd/listing.py", {"slurm"}),
        ("holders/rule.py", {"amd", "mig"}),
        ("amd/kfd.py", {"amd", "slurm"}),
        ("containers/cdi.py", {"containers", "mig"}),
        ("slurm/gres.py", {"slurm"}),
        ("mig/executor.py", {"mig"}),
        ("nvidia/model.py", set(JOBS)),
        ("settings/planner.py", {"settings"}),
        ("mig/converge.py", set()),
        ("mig/role_plan.py", set()),
        ("run/boot.py", set()),
        ("base/records.py", set(JOBS)),
    ],
)
def test_an_edit_is_drift_only_for_the_jobs_that_run_the_file(tmp_path, monkeypatch, file, drifting):
    before = digests()
    shutil.copytree(PROJECT / "plugins/module_utils/_core", tmp_path / "_core")
    with (tmp_path / "_core" / file).open("a") as source:
        source.write("EDITED = True\n")
    monkeypatch.setattr(_core_imports, "_MODULE_UTILS", tmp_path)
    assert {job for job, digest in digests().items() if digest != before[job]} == drifting


@pytest.mark.parametrize(("package", "jobs"), [("dcgm", {"dcgm"}), ("slurm", {"slurm"}), ("amd", {"amd", "slurm"})])
def test_a_neighbours_code_stays_out_of_the_other_programs(package, jobs):
    sources = {job: set(BootProgram(job).sources) for job in JOBS}
    assert {job for job in JOBS if any(name.startswith(f"_core/{package}/") for name in sources[job])} == jobs


@pytest.mark.parametrize(
    ("action", "job"),
    [
        ("amd_boot", "amd"),
        ("amd_plan", "amd"),
        ("container_runtime", "containers"),
        ("dcgm_setup", "dcgm"),
        ("mig_boot", "mig"),
        ("mig_plan", "mig"),
        ("slurm_gres_host", "slurm"),
    ],
)
def test_each_action_ships_its_own_job(action, job):
    plugin = importlib.import_module(f"ansible_collections.slicewise.gpu.plugins.action.{action}")
    assert plugin.ActionModule.program.digest == BootProgram(job).digest


@pytest.fixture
def host(make_host):
    """It runs a container, so that the jobs reach the code that they import only then."""
    host = make_host("a100-80gb")
    add_container(host, ["/dev/nvidia7"])
    for path in ("dev/nvidia0", "dev/nvidia-uvm"):
        put(host, path, "")
    put(host, "proc/driver/nvidia-caps/mig-minors", host.mig_minors())
    return host


def put(host, path, text):
    (host.root / path).parent.mkdir(parents=True, exist_ok=True)
    (host.root / path).write_text(text)


def boot(host, job, **record):
    put(host, f"{FOLDER}/{job}.json", json.dumps({"version": 1, **record}))
    program = host.root / FOLDER / f"{job}.pyz"
    program.write_bytes(BootProgram(job).zipped())
    run = subprocess.run([host.python, "-I", program], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")


def test_the_mig_program_restores_the_layout(host):
    entry = {"gpus": ["0000:07:00.0"], "instances": [{"profile": "3g.40gb", "start": 4}]}
    boot(host, "mig", gpus=entry["gpus"], layout=[entry])
    assert host.layouts() == [["3g.40gb@4"]]


def test_the_amd_program_restores_the_mode_without_pynvml(host):
    amd = AmdHost.inside(host, [mi300x()])
    boot(host, "amd", gpus=["0000:1b:00.0"], compute={"0000:1b:00.0": "CPX"})
    assert amd.modes == ["CPX"]
    with zipfile.ZipFile(host.root / FOLDER / "amd.pyz") as archive:
        assert "pynvml.py" not in archive.namelist()


def test_the_containers_program_writes_the_spec(host):
    edits = {"deviceNodes": [{"path": "/dev/nvidia0"}]}
    spec = {
        "kind": "nvidia.com/gpu",
        "devices": [{"name": name, "containerEdits": edits} for name in ("0", host.uuid(0), "all")],
        "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia-uvm"}]},
    }
    files.write_script(host.bin / "nvidia-ctk", f"#!/bin/sh\necho '{json.dumps(spec)}' > \"${{3#--output=}}\"\n")
    boot(host, "containers")
    assert json.loads((host.root / "run/cdi/nvidia.yaml").read_text()) == spec


def listed_at_boot(host):
    put(host, "etc/slurm/gres.conf", "")
    switches = dict.fromkeys(("autodetect", "cores", "links", "central"), False)
    style = {"node": "n1", "sockets": 1, "cores_per_socket": 8, **switches}
    boot(host, "slurm", config_dir="/etc/slurm", types={}, style=style)
    return (host.root / "etc/slurm/gres.conf").read_text()


def test_the_slurm_program_lists_both_vendors(host):
    AmdHost.inside(host, [mi300x()])
    listed = listed_at_boot(host)
    assert "File=/dev/nvidia0" in listed
    assert "File=/dev/dri/renderD" in listed


def test_the_programs_leave_out_an_excluded_gpu(host):
    amd = AmdHost.inside(host, [mi300x()])
    put(host, "var/lib/slicewise/excluded.json", json.dumps({"version": 1, "gpus": ["0000:1b:00.0"]}))
    boot(host, "amd", gpus=["0000:1b:00.0"], compute={"0000:1b:00.0": "CPX"})
    assert amd.modes == ["SPX"]
    listed = listed_at_boot(host)
    assert ("File=/dev/nvidia0" in listed, "renderD" in listed) == (True, False)


def test_the_dcgm_program_restores_groups_and_watches(host, install_systemd):
    host.seed(0, "1g@0", "3g@4")
    install_systemd(host).add("nvidia-dcgm")
    engine = Engine.install(host)
    boot(host, "dcgm", groups=[{"name": "small", "gpus": ["all"], "devices": ["1g"]}], exporter=None)
    assert (engine.groups(), engine.read()["watched"]) == ([("small", {(0, 0)})], True)


def test_an_earlier_releases_program_is_replaced_and_nothing_else_is_touched(make_host, install_systemd, fleet):
    host = fleet.add("node", make_host("a100-80gb"), mig_layout="all-3g.40gb")
    systemd = install_systemd(host)
    assert fleet.play("slicewise.gpu.apply").returncode == 0
    program = host.root / FOLDER / "mig.pyz"
    with zipfile.ZipFile(program, "w") as archive:
        archive.comment = b"0" * 64
    host.clear_journal()
    before = systemd.changes()

    run = fleet.play("slicewise.gpu.apply")
    assert run.returncode == 0, run.output
    assert program.read_bytes().endswith(BootProgram("mig").digest.encode())
    assert (host.journal(), systemd.changes()) == ([], before)
