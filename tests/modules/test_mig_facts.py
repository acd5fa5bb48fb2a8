"""gpu_facts on NVIDIA cards."""

import pytest
from mig_checks import succeeds


@pytest.fixture
def facts(run_module):
    return lambda host: succeeds(run_module(host, "gpu_facts"))["ansible_facts"]


@pytest.mark.parametrize("driver", ["", "r470"])
def test_a_whole_gpu(make_host, facts, driver):
    host = make_host("a100-80gb", driver=driver)
    host.configure_gpu(0, utilization=87, temperature=66, power_mw=251300, minor=5)
    pid = host.start_job(0, name="trainer", memory_mib=2048)
    [gpu] = facts(host)["gpus"]
    expected = {
        "vendor": "nvidia",
        "index": 0,
        "minor": 5,
        "uuid": host.uuid(0),
        "name": "NVIDIA A100-SXM4-80GB",
        "pci_address": "0000:07:00.0",
        "pci_id": "0x20B210DE",
        "driver_version": "470.256.02" if driver else "580.95.05",
        "vbios": "92.00.45.00.06",
        "memory_total_mib": 81920,
        "memory_used_mib": 2048,
        "utilization_percent": 87,
        "temperature_c": 66,
        "power_w": 251.3,
        "power_limit_w": 400,
        "fan_percent": None,
        "processes": [{"pid": pid, "name": "trainer", "memory_mib": 2048}],
    }
    assert {key: gpu[key] for key in expected} == expected
    assert [link["remote_type"] for link in gpu["links"]["nvlinks"]] == ["switch"] * 12
    assert [(device["selector"], device["busy"]) for device in gpu["devices"]] == [("0", True)]
    assert host.journal() == []


def test_a_partitioned_gpu(host, facts):
    host.seed(0, "1g@0:none", "3g@4:2c,1c")
    host.start_job(0, 4, 1, memory_mib=-1)
    [gpu] = facts(host)["gpus"]
    assert gpu["utilization_percent"] is None
    assert [process["memory_mib"] for process in gpu["processes"]] == [None]
    room = {profile["name"]: (profile["free"], profile["total"]) for profile in gpu["mig"]["profiles"]}
    assert (room["1g.10gb"], room["2g.20gb"], room["3g.40gb"]) == ((3, 7), (1, 3), (0, 2))
    assert [(gi["profile"], gi["start"], gi["busy"]) for gi in gpu["mig"]["instances"]] == [
        ("1g.10gb", 0, False),
        ("3g.40gb", 4, True),
    ]
    assert [(device["profile"], device["uuid"], device["busy"]) for device in gpu["devices"]] == [
        ("2c.3g.40gb", host.uuid(0, 4, 0), False),
        ("1c.3g.40gb", host.uuid(0, 4, 1), True),
    ]


def test_modes(make_host, facts):
    host = make_host("l40s", "a30")
    host.set_mode(1, False, pending=True)
    assert [[gpu["mig"][key] for key in ("supported", "enabled", "pending")] for gpu in facts(host)["gpus"]] == [
        [False, False, False],
        [True, False, True],
    ]


def test_a_refusal_is_never_reported_as_none(host, facts):
    host.seed(0, "7g@0")
    host.start_job(0, 0)
    host.configure(privilege="unprivileged")
    found = facts(host)
    [gpu] = found["gpus"]
    assert (gpu["mig"]["instances"], gpu["devices"], gpu["processes"]) == (None, None, None)
    assert "root" in found["gpu_errors"][0]["message"]


def test_a_lost_gpu_does_not_hide_the_others(make_host, facts):
    host = make_host("a30", "a30")
    host.configure_gpu(0, lost=True)
    found = facts(host)
    assert host.uuid(1) in [gpu["uuid"] for gpu in found["gpus"]]
    assert "GPU 0" in found["gpu_errors"][0]["message"]


def test_a_host_without_gpus_has_no_error_and_one_without_its_driver_fails(host, facts, run_module):
    host.set_driver("absent")
    assert facts(host) == {"gpus": [], "gpu_errors": []}
    card = host.root / "sys/bus/pci/devices/0000:07:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text("0x030200\n")
    assert run_module(host, "gpu_facts")["reason"] == "driver"


def test_a_driver_before_r470_is_named_with_the_version_needed(make_host, facts):
    found = facts(make_host("a100-40gb", driver="r450"))
    assert found["gpus"][0]["driver_version"] == "450.80.02"
    assert "R470" in found["gpu_errors"][0]["message"]
