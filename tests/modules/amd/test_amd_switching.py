"""Which GPUs are switched, and what the plan says beforehand."""

import pytest
from amdsim import mi300a, mi300x, mi308x, vega


def test_a_switch_changes_only_the_gpus_that_differ(amd):
    host = amd(mi300x(), mi300x(compute="CPX"), mi300x(compute="DPX"))

    predicted = host.call(compute="CPX", check=True, diff=True)
    assert host.journal == []
    result = host.call(compute="CPX", diff=True)

    assert host.journal == [(0, "CPX", "ok"), (2, "CPX", "ok")]
    assert host.device_counts == [8, 8, 8]
    assert result == predicted
    assert result["changed"]
    assert [device["render_node"] for device in result["devices"]] == [f"/dev/dri/renderD{n}" for n in range(128, 152)]
    assert result["diff"] == {
        "before": "AMD GPU 0 (0000:1b:00.0): SPX, 1 device\nAMD GPU 2 (0000:4e:00.0): DPX, 2 devices\n",
        "after": "AMD GPU 0 (0000:1b:00.0): CPX, 8 devices\nAMD GPU 2 (0000:4e:00.0): CPX, 8 devices\n",
    }

    host.call(layout=result["previous_layout"])
    assert host.modes == ["SPX", "CPX", "DPX"]


@pytest.mark.parametrize(("fault", "modes"), [(None, ["DPX"] * 3), ("EIO", ["SPX"] * 3)])
def test_rocm_keeps_its_order_of_gpus_where_that_is_not_pci_order(amd, fault, modes):
    host = amd(mi300x(), mi300x(), mi300x(), probe_order=[0, 2, 1])
    if fault:
        host.fail(1, fault)
    host.call(compute="DPX")
    assert (host.modes, host.state["kfd_order"]) == (modes, [0, 2, 1])


def test_eight_gpus_of_eight_partitions_are_no_drift_even_when_busy(amd):
    host = amd(*[mi300x(compute="CPX")] * 8)
    host.run_process(500, uses=[(3, 5, 1024)])

    result = host.call(compute="CPX")

    assert (result["failed"], result["changed"], host.journal) == (False, False, [])
    assert len(result["devices"]) == 64
    assert [device["selector"] for device in result["devices"] if device["busy"]] == ["3:5"]


@pytest.mark.parametrize("kernel", ["6.12", "6.14"])
@pytest.mark.parametrize(
    ("board", "valid"),
    [
        (mi300x(compute="DPX"), {"SPX": 1, "DPX": 2, "QPX": 4, "CPX": 8}),
        (mi300x(compute="CPX", memory="NPS4"), {"QPX": 4, "CPX": 8}),
        (mi308x(), {"SPX": 1, "DPX": 2, "CPX": 4}),
        (mi300a(), {"SPX": 1, "TPX": 3, "CPX": 6}),
        (mi300a(compute="TPX", memory="NPS4"), {"TPX": 3, "CPX": 6}),
    ],
)
def test_every_mode_is_reached_or_refused_without_a_write(amd, board, valid, kernel):
    host = amd(board, kernel=kernel)
    for mode in ("CPX", "SPX", "DPX", "TPX", "QPX"):
        writes = host.journal
        result = host.call(compute=mode)
        if mode in valid:
            assert (result["failed"], host.modes, host.device_counts) == (False, [mode], [valid[mode]])
        else:
            assert (result["reason"], host.journal) == ("invalid", writes)
            assert f"Valid modes: {', '.join(valid)}." in result["msg"]


def test_a_listed_mode_that_clashes_with_the_memory_mode_changes_no_gpu(amd):
    host = amd(mi300x(compute="CPX"), mi300x(compute="CPX", memory="NPS4"))

    result = host.call(compute="SPX")

    assert (result["reason"], result["changed"], host.journal) == ("invalid", False, [])
    assert result["msg"] == (
        "AMD GPU 1 (0000:3d:00.0) cannot be set to SPX in memory mode NPS4. Valid modes: QPX, CPX. "
        "To use it, first change the memory mode by hand."
    )


@pytest.mark.parametrize(("kernel", "writes"), [("6.12", []), ("6.14", [(0, "CPX", "ok")])])
def test_a_driver_that_lists_exactly_what_it_accepts_is_believed(amd, kernel, writes):
    host = amd(mi300x(compute="DPX", memory="NPS2"), kernel=kernel)
    assert host.call(compute="CPX")["failed"] == (not writes)
    assert host.journal == writes


def test_an_unknown_memory_mode_makes_the_plan_provisional(amd):
    host = amd(mi300x(), mi300x(compute="CPX", memory="NPS8"))
    assert not host.call(compute="DPX", gpus=0, check=True)["provisional"]
    assert host.call(compute="DPX", check=True)["provisional"]

    result = host.call(compute="DPX")

    assert (result["reason"], result["changed"], host.modes) == ("invalid", False, ["SPX", "CPX"])


def test_the_plan_tells_the_devices_to_come(amd):
    host = amd(mi300x(compute="QPX"), mi300x(compute="CPX"))
    (planned,) = host.call("amd_plan", layout="QPX", persist=False, describe=True)["planned_gpus"]
    host.call(compute="QPX")
    reached = host.call("gpu_facts")["ansible_facts"]["gpus"][1]
    for device in reached["devices"]:
        del device["memory_used_mib"]  # A reading, which no plan has.
    assert planned == {key: reached[key] for key in ("pci_address", "mig", "devices")}


def test_teardown_leaves_a_gpu_that_cannot_be_whole_and_says_so(amd):
    host = amd(mi300x(compute="CPX"), mi300x(compute="CPX", memory="NPS4"), vega(driver=None))
    plan = host.call("amd_plan", teardown=True, layout="nonsense")
    assert plan["entries"] == [{"gpus": ["0000:1b:00.0"], "compute": "SPX"}]
    assert "AMD GPU 1 (0000:3d:00.0) stays in CPX" in plan["warnings"][0]
