"""What earlier releases left on hosts. These records are frozen: a new format adds a case and changes none."""

import json
import subprocess

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram

SERVICES_1 = '{"version": 1, "stopped": ["nvsm.service", "nvidia-dcgm.service"]}'
BOOT_1 = """{
  "version": 1,
  "gpus": ["0000:07:00.0", "0000:11:00.0"],
  "layout": [
    {"gpus": ["0000:07:00.0"], "mig": false},
    {"gpus": ["0000:11:00.0"], "instances": [
      {"profile": "2g.20gb", "start": 0, "compute": ["1c", "1c"]},
      {"profile": "1g.20gb", "start": 2, "compute": [0]},
      {"profile": "3g.40gb", "start": 4, "compute": []}
    ]}
  ]
}"""
BOOT_1_SLICES = ["2g.20gb@0:1c,1c", "1g.20gb@2:1c", "3g.40gb@4:none"]


def store(host, name, text):
    path = host.root / "var/lib/slicewise" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def boot(tmp_path):
    """Run the boot program on a host, as its unit does."""
    program = tmp_path / "mig.pyz"
    program.write_bytes(BootProgram("mig").zipped())
    return lambda host: subprocess.run([host.python, program, "mig"], capture_output=True, text=True, check=False)


@pytest.fixture
def booted(make_host):
    host = make_host("a100-80gb", "h100-80gb")
    host.set_mode(0, True)
    store(host, "boot/mig.json", BOOT_1)
    return host


def test_boot_record_version_1_is_restored_once(booted, boot):
    assert boot(booted).returncode == 0
    assert booted.layouts() == [None, BOOT_1_SLICES]
    booted.clear_journal()
    assert boot(booted).returncode == 0
    assert booted.journal() == []


@pytest.mark.parametrize("fault", ["removed", "lost"])
def test_a_missing_gpu_fails_the_boot_job_and_stops_no_other(booted, boot, fault):
    if fault == "removed":
        booted.remove_gpu(0)
    else:
        booted.configure_gpu(0, lost=True)
    run = boot(booted)
    assert run.returncode == 1
    assert "0000:07:00.0 is missing" in run.stderr
    assert booted.layouts()[-1] == BOOT_1_SLICES


def test_services_record_version_1_is_restored(host, install_systemd, run_module):
    systemd = install_systemd(host)
    for unit in ("nvsm", "nvidia-dcgm", "dcgm-exporter"):
        systemd.add(unit, active=False)
    record = store(host, "services.json", SERVICES_1)
    run_module(host, "dcgm_service", state="restored")
    assert systemd.changes() == ["start nvidia-dcgm.service", "start nvsm.service"]
    assert not record.exists()


@pytest.mark.parametrize(("text", "advice"), [(json.dumps({"version": 99}), "Upgrade"), (BOOT_1[:40], "damaged")])
def test_a_record_that_cannot_be_read_is_named_and_kept(booted, boot, text, advice):
    record = store(booted, "boot/mig.json", text)
    run = boot(booted)
    assert run.returncode == 1
    assert str(record) in run.stderr
    assert advice in run.stderr
    assert (record.read_text(), booted.journal()) == (text, [])
