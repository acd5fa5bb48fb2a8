"""The ids and the link of a card, where sysfs has more than one to offer."""

import re

import pytest
from amdsim import mi300x, vega
from fleet_facts import amd_facts

BOARD, DIE = "GPU-0a5d00000000c0d0", "GPU-00000000000000ff"


def first_gpu(host, monkeypatch):
    monkeypatch.setenv("SLICEWISE_ROOT", str(host.root))
    monkeypatch.setenv("PATH", str(host.root / "bin"))
    return amd_facts()[0]


def list_in_kfd(host, unique_id):
    for path in host.root.glob("sys/class/kfd/kfd/topology/nodes/*/properties"):
        path.write_text(re.sub(r"unique_id \d+", f"unique_id {unique_id}", path.read_text()))


@pytest.mark.parametrize(
    ("compute", "listed", "of_gpu", "of_device"),
    [("SPX", 255, DIE, DIE), ("SPX", 0, BOARD, None), ("CPX", 255, BOARD, None)],
)
def test_a_device_has_the_uuid_that_kfd_lists(amd, monkeypatch, compute, listed, of_gpu, of_device):
    host = amd(mi300x(compute=compute))
    list_in_kfd(host, listed)
    gpu = first_gpu(host, monkeypatch)
    assert (gpu["uuid"], gpu["devices"][0]["uuid"]) == (of_gpu, of_device)


@pytest.mark.parametrize("uuid", [BOARD, DIE])
def test_either_uuid_selects_and_protects_the_gpu(amd, uuid):
    host = amd(mi300x())
    list_in_kfd(host, 255)
    assert host.call(gpus=uuid, compute="CPX", protect=[uuid])["reason"] == "busy"
    assert host.journal == []


def test_the_link_is_that_of_the_slot_and_not_of_the_cards_own_switch(amd, monkeypatch):
    host = amd(vega())
    card = host.root / "sys/bus/pci/devices" / host.state["gpus"][0]["address"]
    port = host.root / "sys/devices/pci0000:00"
    # The root port, a switch of the mainboard, and the two ports of the card's switch.
    for number, (vendor, speed, width) in enumerate(
        [(0x1022, 32, 16), (0x1000, 16, 8), (0x1002, 5, 4), (0x1002, 8, 16)]
    ):
        port /= f"0000:0{number}:00.0"
        port.mkdir(parents=True)
        files = {"vendor": hex(vendor), "current_link_speed": f"{speed}.0 GT/s PCIe", "current_link_width": width}
        for name, value in files.items():
            (port / name).write_text(f"{value}\n")
    card.symlink_to(card.rename(port / card.name))
    assert first_gpu(host, monkeypatch)["links"] == {"pcie_generation": 2, "pcie_width": 4, "nvlinks": []}
