"""AMD GPUs in the gpu_facts module, beside NVIDIA's."""

from amdsim import mi300x, navi, vega


def test_a_mixed_host_has_the_same_keys_for_both_vendors(amd):
    facts = amd(mi300x(compute="DPX"), nvidia=["a100-80gb"]).call("gpu_facts")["ansible_facts"]

    nvidia, instinct = facts["gpus"]
    assert (nvidia["vendor"], instinct["vendor"], facts["gpu_errors"]) == ("nvidia", "amd", [])
    assert instinct.keys() == {*nvidia, "partition"}
    assert instinct["devices"][0].keys() == {*nvidia["devices"][0], "render_node"}
    for group in ("mig", "clocks", "links"):
        assert instinct[group].keys() == nvidia[group].keys()


def test_a_broken_nvidia_driver_does_not_hide_amd(amd):
    host = amd(vega(), nvidia=["a100-80gb"])
    host.machine.set_driver("mismatched")
    facts = host.call("gpu_facts")["ansible_facts"]
    assert [[item["vendor"] for item in facts[key]] for key in ("gpus", "gpu_errors")] == [["amd"], ["nvidia"]]


def test_a_broken_amd_driver_does_not_hide_nvidia(amd):
    facts = amd(vega(driver=None), nvidia=["a100-80gb"]).call("gpu_facts")["ansible_facts"]
    assert [[item["vendor"] for item in facts[key]] for key in ("gpus", "gpu_errors")] == [["nvidia"], ["amd"]]


def test_refused_reads_are_null(amd):
    host = amd(mi300x(compute="QPX", in_reset=True), navi(suspended=True), vega())

    resetting, asleep, awake = host.call("gpu_facts")["ansible_facts"]["gpus"]

    assert [gpu["power_w"] for gpu in (resetting, asleep, awake)] == [None, None, 23.0]
    assert resetting["partition"]["compute"] is None
    assert [device["profile"] for device in resetting["devices"]] == ["qpx"] * 4


def test_a_card_without_a_driver_keeps_its_address_excluded_or_not(amd):
    host = amd(vega(), vega(driver=None))
    for exclude in ([], [1]):
        result = host.call("gpu_facts", exclude=exclude)
        [dead] = result["dead_gpus"]
        assert (dead["vendor"], dead["index"], dead["pci_address"]) == ("amd", 1, "0000:3d:00.0")
        assert dead["excluded"] is bool(exclude) is (not result["ansible_facts"]["gpu_errors"])


def test_serial_numbers_and_the_memory_in_use_of_each_partition(amd):
    host = amd(mi300x(compute="DPX", serial="692412000123"), vega())
    for pid in (900, 901):
        host.run_process(pid, uses=[(0, 1, 512)])
    instinct, radeon = host.call("gpu_facts")["ansible_facts"]["gpus"]
    assert (instinct["serial"], radeon["serial"]) == ("692412000123", None)
    assert [device["memory_used_mib"] for device in instinct["devices"]] == [0, 1024]
