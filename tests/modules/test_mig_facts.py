"""gpu_facts on NVIDIA cards."""

import shutil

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


@pytest.mark.parametrize("named_by", [None, "index", "pci_address", "uuid"])
def test_a_lost_gpu_keeps_its_address_excluded_or_not(make_host, run_module, named_by):
    host = make_host("a30", "a30", "a30")
    card = {"index": 1, **{key: host.gpus()[1][key] for key in ("pci_address", "uuid")}}
    host.configure_gpu(1, lost=True)

    result = succeeds(run_module(host, "gpu_facts", exclude=[card[named_by]] if named_by else []))

    [dead] = result["dead_gpus"]
    assert {key: dead[key] for key in card} == card
    assert dead["excluded"] is bool(named_by) and "fallen off the bus" in dead["error"]
    assert [gpu["index"] for gpu in result["ansible_facts"]["gpus"]] == [0, 2]
    errors = [error["message"].split(": ")[0] for error in result["ansible_facts"]["gpu_errors"]]
    assert errors == ([] if named_by else [f"GPU 1 ({card['pci_address']})"])


def test_two_names_of_one_lost_gpu_do_not_excuse_another(make_host, run_module):
    host = make_host("a30", "a30", "a30")
    first, second = (gpu["pci_address"] for gpu in host.gpus()[:2])
    for index in (0, 1):
        host.configure_gpu(index, lost=True)
    result = run_module(host, "gpu_facts", exclude=[0, first])
    [error] = result["ansible_facts"]["gpu_errors"]
    assert second in error["message"] and first not in error["message"]
    assert [gpu["excluded"] for gpu in result["dead_gpus"]] == [True, False]


def test_the_failure_of_a_host_whose_only_gpu_is_lost_lists_it(host, run_module):
    host.configure_gpu(0, lost=True)
    result = run_module(host, "gpu_facts")
    assert result["failed"] and "0000:07:00.0" in result["msg"]
    assert [gpu["pci_address"] for gpu in result["dead_gpus"]] == ["0000:07:00.0"]


def add_kernel_card(host, address, blocked="No"):
    folder = host.root / "proc/driver/nvidia/gpus" / address
    folder.mkdir()
    lines = ["Model: \t\t NVIDIA A30", "GPU UUID: \t GPU-????????-????", f"GPU Excluded:\t {blocked}"]
    (folder / "information").write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("exclude", [[], [1], ["0000:ee:00.0"]])
def test_a_card_that_only_the_kernel_has_is_dead_unless_the_site_blocked_it_there(host, run_module, exclude):
    add_kernel_card(host, "0000:ee:00.0")
    add_kernel_card(host, "0000:ef:00.0", blocked="Yes")
    result = succeeds(run_module(host, "gpu_facts", exclude=exclude))
    assert [
        [gpu[key] for key in ("index", "pci_address", "name", "uuid", "excluded")] for gpu in result["dead_gpus"]
    ] == [[None, "0000:ee:00.0", "NVIDIA A30", None, bool(exclude)]]
    assert ["0000:ee:00.0" in error["message"] for error in result["ansible_facts"]["gpu_errors"]] == [True] * (
        not exclude
    )


def test_an_address_is_never_guessed(make_host, run_module):
    host = make_host("a30", "a30")
    host.configure_gpu(1, lost=True)
    add_kernel_card(host, "0000:01:00.0")
    dead = run_module(host, "gpu_facts")["dead_gpus"]
    assert [(gpu["index"], gpu["pci_address"]) for gpu in dead] == [
        (None, "0000:01:00.0"),
        (None, host.gpus()[1]["pci_address"]),
    ]
    shutil.rmtree(host.root / "proc/driver/nvidia/gpus")
    assert [(gpu["index"], gpu["pci_address"]) for gpu in run_module(host, "gpu_facts")["dead_gpus"]] == [(1, None)]


def test_serial_numbers_and_the_memory_in_use_of_each_device(make_host, facts):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "1g@0", "3g@4")
    host.start_job(0, 4, memory_mib=7000)
    host.start_job(1, memory_mib=512)
    gpus = facts(host)["gpus"]
    used = {device["uuid"]: device["memory_used_mib"] for gpu in gpus for device in gpu["devices"]}
    assert used == {host.uuid(0, 0): 0, host.uuid(0, 4): 7000, host.uuid(1): 512}
    assert len({gpu["serial"] for gpu in gpus}) == 2 and all(gpu["serial"].isdigit() for gpu in gpus)

    for call in ("nvmlDeviceGetSerial", "nvmlDeviceGetMemoryInfo"):
        host.refuse(call, 3)
    gpus = facts(host)["gpus"]
    assert {device["memory_used_mib"] for gpu in gpus for device in gpu["devices"]} == {None}
    assert [gpu["serial"] for gpu in gpus] == [None, None]


def test_the_last_change_is_returned_and_a_damaged_history_hides_no_gpu(host, run_module):
    assert run_module(host, "gpu_facts")["last_change"] is None
    succeeds(run_module(host, "mig_layout", layout="all-7g"))
    change = run_module(host, "gpu_facts")["last_change"]
    assert (change["outcome"], "7g.80gb" in change["summary"]) == ("changed", True)

    (host.root / "var/lib/slicewise/history.json").write_text("{")
    result = succeeds(run_module(host, "gpu_facts"))
    assert (len(result["ansible_facts"]["gpus"]), result["last_change"]) == (1, None)
    assert "history.json is damaged" in str(result["warnings"])
