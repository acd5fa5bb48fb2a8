import json

import pytest
from amdsim import AmdHost, mi300a, mi300x, mi308x, navi, vega
from ansible_collections.slicewise.gpu.plugins.module_utils._core.amd.holders import amd_rule
from ansible_collections.slicewise.gpu.plugins.module_utils._core.amd.inventory import amd_listing
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from fleet_facts import amd_facts

AMDGPU_IDS = (
    "# device, revision, name\n1.0.0\n687F,\tC3,\tVega 56\n687F,\tC1,\tVega 64\n687F,\t07,\tAMD Radeon Graphics\n"
)
PCI_IDS = (
    "1000  Another vendor\n\t687f  Not a GPU\n"
    "1002  AMD\n\t6860  Some chip\n\t\t1002 687f  A subsystem\n# A comment\n\t687f  Vega 10 [RX Vega]\n"
    "1003  A third vendor\n\t73df  Not a GPU either\n"
)


@pytest.fixture
def amd(tmp_path, monkeypatch):
    monkeypatch.setenv("SLICEWISE_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return lambda *gpus, **settings: AmdHost.create(tmp_path, gpus, **settings)


def put(host, path, text):
    file = host.root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)


def tool(host, path, output):
    put(host, path, f"#!/bin/sh\n/bin/cat <<'END'\n{output}\nEND\n")


def test_a_host_without_amd_gpus_has_no_entries(amd):
    amd()
    assert amd_facts() == []


def test_four_vega_cards(amd):
    host = amd(vega(), vega(load=97), vega(), vega())
    put(host, "usr/share/libdrm/amdgpu.ids", AMDGPU_IDS)
    host.run_process(4100, "trainer", uses=[(1, 0, 2048)])

    gpus = amd_facts()

    assert [gpu["pci_address"] for gpu in gpus] == [gpu["address"] for gpu in host.state["gpus"]]
    assert [len(gpu["processes"]) for gpu in gpus] == [0, 1, 0, 0]
    assert gpus[1] == {
        "vendor": "amd",
        "index": 1,
        "uuid": "GPU-0a5d00000000c0d1",
        "name": "Vega 64",
        "serial": None,
        "pci_address": "0000:3d:00.0",
        "pci_id": "0x687F1002",
        "pci_subsystem_id": "0x0C341002",
        "minor": 129,
        "driver_version": "6.10.5",
        "cuda_version": None,
        "vbios": "113-D0500100-103",
        "memory_total_mib": 8176,
        "memory_used_mib": 2064,
        "utilization_percent": 97,
        "temperature_c": 41,
        "power_w": 23.0,
        "power_limit_w": 220.0,
        "fan_percent": 20,
        "performance_level": "auto",
        "clocks": {"graphics_mhz": 852, "memory_mhz": 167},
        "numa_node": None,
        "cpu_affinity": [0, 1, 4, 5],
        "links": {"pcie_generation": 3, "pcie_width": 16, "nvlinks": []},
        "processes": [{"pid": 4100, "name": "trainer", "memory_mib": 2048}],
        "mig": {"supported": False, "enabled": False, "pending": False, "vgpu": False, "profiles": [], "instances": []},
        "partition": {
            "supported": False,
            "compute": None,
            "memory": None,
            "available_compute": [],
            "available_memory": [],
            "expected_devices": 1,
        },
        "devices": [
            {
                "uuid": "GPU-0a5d00000000c0d1",
                "profile": None,
                "name": None,
                "selector": "1",
                "memory_mib": 8176,
                "memory_used_mib": 2064,
                "busy": True,
                "holders": [
                    {"kind": "process", "id": "4100", "name": "trainer", "user": None, "since": None, "until": None}
                ],
                "gpu": 1,
                "gpu_instance_id": None,
                "compute_instance_id": None,
                "render_node": "/dev/dri/renderD129",
            }
        ],
        "settings": None,
        "excluded": False,
    }


@pytest.mark.parametrize(
    ("board", "profile", "count", "memory_mib"),
    [
        (mi300x(), None, 1, 196608),
        (mi300x(compute="DPX", memory="NPS2"), "dpx", 2, 98304),
        (mi300x(compute="QPX"), "qpx", 4, 49152),
        (mi300x(compute="CPX", memory="NPS4"), "cpx", 8, 24576),
        (mi308x(compute="CPX"), "cpx", 4, 49152),
        (mi300a(compute="TPX"), "tpx", 3, 32768),
        (mi300a(compute="CPX"), "cpx", 6, 16384),
    ],
)
@pytest.mark.parametrize("partition_shift", [0, 28])
def test_partitions_are_devices_of_their_gpu(amd, board, profile, count, memory_mib, partition_shift):
    amd(board, {**board, "address": "0001:1b:1f.0"}, partition_shift=partition_shift)

    _first, second = amd_facts()

    assert (second["partition"]["compute"], second["partition"]["memory"]) == (board["compute"], board["memory"])
    assert second["partition"]["expected_devices"] == count
    assert [(d["selector"], d["render_node"], d["profile"], d["memory_mib"]) for d in second["devices"]] == [
        (f"1:{n}" if profile else "1", f"/dev/dri/renderD{136 + n}", profile, memory_mib) for n in range(count)
    ]


def test_eight_gpus_of_eight_partitions_have_one_mode_each(amd):
    amd(*[mi300x(compute="CPX")] * 8)
    assert [(gpu["partition"]["compute"], len(gpu["devices"])) for gpu in amd_facts()] == [("CPX", 8)] * 8


@pytest.mark.parametrize(("gpus", "minors", "found"), [(8, 63, 7), (8, 60, 4), (1, 7, 7)])
def test_a_short_gpu_shows_what_it_should_have(amd, gpus, minors, found):
    amd(*[mi300x(compute="CPX")] * gpus, drm_minors=minors)
    last = amd_facts()[-1]
    assert (len(last["devices"]), last["partition"]["expected_devices"]) == (found, 8)


@pytest.mark.parametrize(("kernel", "distinct"), [("6.12", 0), ("6.14", 8)])
def test_a_partition_has_a_uuid_only_if_it_is_its_own(amd, kernel, distinct):
    amd(mi300x(compute="CPX"), kernel=kernel)
    assert len({device["uuid"] for device in amd_facts()[0]["devices"]} - {None}) == distinct


def test_a_process_counts_only_where_it_has_memory_or_a_queue(amd):
    host = amd(mi300x(compute="QPX"), mi300x(), mi300x())
    host.run_process(700, uses=[(0, 1, 100), (0, 3, 200), (2, 0, 0)])
    host.run_process(701, "watcher")

    gpus = amd_facts()

    assert [[(p["pid"], p["memory_mib"]) for p in gpu["processes"]] for gpu in gpus] == [[(700, 300)], [], [(700, 0)]]
    assert [device["busy"] for gpu in gpus for device in gpu["devices"]] == [False, True, False, True, False, True]


@pytest.mark.parametrize(
    ("files", "watts"),
    [
        ({"power1_average": 36_000_000}, 36.0),
        ({"power1_input": 139_500_000}, 139.5),
        ({"power1_average": "", "power1_input": 6_000_000}, 6.0),
        ({"power1_average": 0, "power1_input": 6_000_000}, 0.0),
        ({}, None),
    ],
)
def test_power_is_one_number_or_null(amd, files, watts):
    amd(navi(power=files))
    assert amd_facts()[0]["power_w"] == watts


def test_a_gpu_without_an_edge_sensor_gives_its_junction(amd):
    amd(mi300x())
    gpu = amd_facts()[0]
    assert (gpu["temperature_c"], gpu["fan_percent"], gpu["clocks"]["graphics_mhz"]) == (47, None, 132)


def test_a_suspended_card_is_listed_and_its_sensors_are_not_read(amd):
    host = amd(navi(suspended=True), navi())
    put(host, "sys/bus/pci/devices/0000:1b:00.0/gpu_busy_percent", "55\n")

    asleep, awake = amd_facts()

    assert asleep.keys() == awake.keys()
    readings = ("utilization_percent", "temperature_c", "power_w", "power_limit_w", "fan_percent", "performance_level")
    assert [asleep[key] for key in readings] == [None] * 6
    assert [awake[key] for key in readings] == [0, 41, 23.0, 186.0, 0, "auto"]
    assert asleep["links"] == {"pcie_generation": None, "pcie_width": None, "nvlinks": []}
    assert (asleep["uuid"], asleep["memory_total_mib"], len(asleep["devices"])) == (None, 12272, 1)


def test_a_card_that_kfd_leaves_out_is_still_a_device(amd):
    amd(vega(), navi(in_kfd=False))
    assert [device["render_node"] for device in amd_facts()[1]["devices"]] == ["/dev/dri/renderD129"]


def test_a_guest_reports_a_mode_that_it_cannot_change(amd):
    amd(mi300x(compute="CPX", guest=True))
    partition = amd_facts()[0]["partition"]
    assert (partition["supported"], partition["compute"], partition["expected_devices"]) == (False, "CPX", 1)


def test_the_kernels_own_driver_has_the_kernels_version(amd):
    amd(vega(), driver_version=None)
    assert amd_facts()[0]["driver_version"] == "6.12.0-sim"


def test_a_gpu_passed_to_a_guest_is_left_out(amd):
    amd(vega(driver="vfio-pci"), vega())
    assert [(gpu["index"], gpu["pci_address"]) for gpu in amd_facts()] == [(0, "0000:3d:00.0")]


def test_a_processors_graphics_without_a_driver_is_no_fault(amd):
    host = amd(navi(driver=None))
    put(host, "sys/bus/pci/devices/0000:1b:00.2/vendor", "0x1022\n")
    assert amd_facts() == []


def test_a_missing_driver_is_an_error(amd):
    amd(mi300x(driver=None))
    with pytest.raises(DriverError, match=r"GPU 0 \(0000:1b:00.0\).*modprobe amdgpu"):
        amd_facts()


def test_one_dead_card_hides_no_other_and_shifts_no_index(amd):
    amd(vega(driver=None), vega())
    with pytest.raises(DriverError, match=r"0000:1b:00.0.*dmesg"):
        amd_facts()
    assert [gpu["index"] for gpu in amd_listing(Exclusion(), amd_rule()).gpus] == [1]


def test_names_come_from_the_board_then_libdrm_then_the_pci_list(amd):
    host = amd(vega(product_name="Own name"), vega(), vega(revision=0x07), navi())
    put(host, "usr/share/libdrm/amdgpu.ids", AMDGPU_IDS)
    put(host, "usr/share/hwdata/pci.ids", PCI_IDS)
    assert [gpu["name"] for gpu in amd_facts()] == ["Own name", "Vega 64", "Vega 10 [RX Vega]", None]


AMD_SMI = [
    {"gpu": 0, "asic": {"market_name": "Second"}, "bus": {"bdf": "0000:3d:00.0"}, "board": {"product_name": "N/A"}},
    {"gpu": 1, "asic": "N/A", "bus": {"bdf": "0000:1b:00.0"}, "board": {"product_name": "First"}},
    {"gpu": 2, "asic": {"market_name": "Not a PCI function"}, "bus": {"bdf": "0000:1b:00.1"}, "board": "N/A"},
]
ROCM_SMI = {
    "card0": {"PCI Bus": "0000:3D:00.0", "Card series": "Second"},
    "card1": {"PCI Bus": "0000:1B:00.0", "Card Series": "First"},
    "system": {"Driver version": "6.10.5"},
}


@pytest.mark.parametrize(
    ("path", "output", "names"),
    [
        ("bin/amd-smi", json.dumps(AMD_SMI, indent=1), ["First", "Second"]),
        ("bin/amd-smi", "No access:\n[card0] denied\n" + json.dumps({"gpu_data": AMD_SMI}), ["First", "Second"]),
        ("bin/amd-smi", '{"error": "no driver", "code": -1}', [None, None]),
        ("opt/rocm/bin/rocm-smi", json.dumps(ROCM_SMI), ["First", "Second"]),
        ("bin/rocm-smi", '{"card0": {"PCI Bus": "0000:1B:00.0", "Card series": "0x1002"}}', [None, None]),
        ("bin/rocm-smi", "", [None, None]),
    ],
)
def test_tools_fill_in_names_by_pci_address(amd, path, output, names):
    tool(amd(navi(), navi()), path, output)
    assert [gpu["name"] for gpu in amd_facts()] == names


def test_no_tool_runs_when_the_files_name_every_gpu(amd):
    host = amd(mi300x())
    put(host, "bin/amd-smi", f"#!/bin/sh\n: >{host.root}/asked\n")
    amd_facts()
    assert not (host.root / "asked").exists()
