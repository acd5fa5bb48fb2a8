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
