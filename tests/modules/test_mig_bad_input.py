"""A wrong request gets one message that names the cause, and no write."""

import pytest
from mig_checks import refused, succeeds


def entry(*instances, **keys):
    return [{"instances": list(instances), **keys}]


BAD_LAYOUTS = [
    ({"2g.10gb": 1}, ["2g.10gb", "2g.20gb", "1g.10gb+me", "GPU 0"]),
    ({"5g": 1}, ["5g"]),
    ({"77": 1}, ["77"]),
    ({"": 1}, []),
    ({"5c.3g.40gb": 1}, ["5c"]),
    ({"3c.4g.40gb": 1}, ["3c"]),
    ("all-9g.1gb", ["9g.1gb"]),
    ("balanced", ["balanced"]),
    ({"1g": -1}, ["-1"]),
    ({"1g": 1.5}, ["1.5"]),
    ({"1g": 10**12}, [str(10**12)]),
    ({"1g": "9" * 5000}, ["999"]),
    ({"1g": "many"}, ["many"]),
    ({"1g": True}, ["True"]),
    ({"1g": None}, ["1g"]),
    ({"1g": [1]}, ["1g"]),
    ({"1g": 0}, []),
    ({"1g": 8}, ["GPU 0", "1g"]),
    ({"4g": 1, "3g": 2}, ["GPU 0"]),
    ({"3g": 2, "1g": 1}, ["GPU 0"]),
    ({"1g.10gb+me": 2}, ["+me"]),
    ({"1c.3g.40gb": 7}, ["3g.40gb"]),
    ({"1g": 1, "1g.10gb": 1}, ["1g.10gb"]),
    ({"19": 1, "MIG 1G.10GB": 1}, []),
    ({"1g": "max", "2g": "max"}, ["max"]),
    ({}, ["empty"]),
    ([], ["empty"]),
    ("", ["empty"]),
    (" \r\n", ["empty"]),
    (7, []),
    (True, []),
    ([{}], []),
    ([None], []),
    ([["1g"]], []),
    ([{"gpus": [0]}], ["instances"]),
    ([{"instances": None}], ["instances"]),
    ([{"instances": ""}], []),
    ([{"instance": {"1g": 1}}], ["instance"]),
    ([{"mig": False, "instances": {"1g": 1}}], ["mig"]),
    ([{"mig": "perhaps"}], ["perhaps"]),
    ([{"gpus": [2], "instances": {}}], ["2"]),
    ([{"gpus": [1], "instances": {}}], ["GPU 1", "L40S"]),
    ([{"gpus": [], "instances": {}}], ["gpus"]),
    ([{"gpus": None, "instances": {}}], ["gpus"]),
    ([{"gpus": "3-1", "instances": {}}], ["3-1"]),
    ([{"gpus": "0-99999999", "instances": {}}], []),
    ([{"gpus": [-1], "instances": {}}], ["-1"]),
    ([{"gpus": [420.0], "instances": {}}], ["quotes"]),
    ([{"gpus": ["GPU-00000000-0000-0000-0000-000000000000"], "instances": {}}], ["GPU-0000"]),
    ([{"pci_id": ["A100"], "instances": {}}], ["A100"]),
    ([{"pci_id": [], "instances": {}}], ["pci_id"]),
    ([{"model": "", "instances": {}}], ["model"]),
    (entry({"profile": "3g", "start": 0}, {"profile": "1g", "start": 3}), ["GPU 0"]),
    (entry({"profile": "1g", "start": 0}, {"profile": "1g", "start": 0}), []),
    (entry({"profile": "3g", "start": 1}), ["0", "4"]),
    (entry({"profile": "1g", "start": -1}), ["-1"]),
    (entry({"profile": "1g", "start": 0, "count": 2}), ["start"]),
    (entry({"profile": "1g", "position": 0}), ["position"]),
    (entry({"count": 1}), ["profile"]),
    (entry({"profile": "3g", "compute": ["2c", "2c"]}), ["3g"]),
    (entry({"profile": "4g", "compute": ["3c"]}), ["3c"]),
    (entry({"profile": "3g", "compute": ["big"]}), ["big"]),
    (entry({"profile": "3g", "compute": ["1c"] * 5000}), []),
    (entry(*[{"profile": "1g"}] * 5000), []),
]


@pytest.fixture
def partitioned(make_host):
    host = make_host("a100-80gb", "l40s")
    host.seed(0, "3g@4", "1g@0")
    return host


@pytest.mark.parametrize(("layout", "words"), BAD_LAYOUTS, ids=[str(layout)[:70] for layout, __ in BAD_LAYOUTS])
def test_bad_layouts(partitioned, run_module, layout, words):
    refused(run_module, partitioned, "mig_layout", "invalid", *words, layout=layout)


def test_a_null_layout_is_not_a_wipe(partitioned, run_module):
    result = run_module(partitioned, "mig_layout", layout=None)
    assert result["failed"]
    assert "layout" in result["msg"]
    assert partitioned.journal() == []


def test_the_whole_host_is_validated_before_the_first_write(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb", "a30")
    refused(run_module, host, "mig_layout", "invalid", "GPU 2", "A30", layout={"3g": 1})


@pytest.mark.parametrize(
    ("model", "layout"),
    [("a30", {"1g.6gb+me": 1, "2g.12gb+me": 1}), ("rtx-pro-6000", {"1g.24gb+me.all": 1, "1g.24gb": 1})],
)
def test_free_places_without_free_media_engines(make_host, run_module, model, layout):
    refused(run_module, make_host(model), "mig_layout", "invalid", "GPU 0", layout=layout)


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("gpu_instance", {"profile": "2g.10gb"}),
        ("gpu_instance", {"profile": "1g", "count": -1}),
        ("gpu_instance", {"profile": "1g", "count": 1.5}),
        ("gpu_instance", {"profile": "1g", "count": 10**12}),
        ("gpu_instance", {"profile": "1g", "start": 7}),
        ("gpu_instance", {"profile": "1g", "gpus": 5}),
        ("gpu_instance", {"profile": "2g.10gb", "gpus": 0, "state": "absent", "force": True}),
        ("gpu_instance", {"profile": "", "gpus": 0, "state": "absent", "force": True}),
        ("gpu_instance", {"id": "", "gpus": 0, "state": "absent", "force": True}),
        ("gpu_instance", {"gpus": "", "state": "absent", "force": True}),
        ("compute_instance", {"profile": "9c"}),
        ("compute_instance", {"profile": "1c", "count": -2}),
        ("compute_instance", {"gpus": 0, "gpu_instance": "", "state": "absent"}),
        ("compute_instance", {"gpus": 0, "profile": "huge", "state": "absent"}),
        ("mig_mode", {"gpus": "first", "state": "disabled", "force": True}),
        ("mig_layout", {"layout": "all-7g", "protect": ["my/slice"]}),
        ("mig_layout", {"layout": "all-7g", "on_busy": "wait", "timeout": -1}),
    ],
    ids=str,
)
def test_bad_options(partitioned, run_module, module, options):
    refused(run_module, partitioned, module, "invalid", **options)


CHANGES = [
    ("mig_layout", {"layout": "all-7g"}),
    ("mig_mode", {"state": "disabled", "force": True}),
    ("gpu_instance", {"profile": "2g"}),
    ("compute_instance", {"gpus": 0, "state": "absent"}),
]


@pytest.mark.parametrize(("module", "options"), CHANGES)
@pytest.mark.parametrize(("condition", "word"), [("absent", "driver"), ("not_loaded", "load"), ("mismatched", "eboot")])
def test_no_driver(partitioned, run_module, module, options, condition, word):
    partitioned.set_driver(condition)
    refused(run_module, partitioned, module, "driver", word, **options)


@pytest.mark.parametrize(("module", "options"), CHANGES)
def test_not_root(partitioned, run_module, module, options):
    partitioned.configure(privilege="unprivileged")
    refused(run_module, partitioned, module, "driver", "root", **options)


def test_a_lost_gpu_is_named(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb")
    host.configure_gpu(1, lost=True)
    refused(run_module, host, "mig_layout", "driver", f"GPU 1 ({host.gpus()[1]['pci_address']})", layout="all-7g")


def test_a_vgpu_guest_cannot_change_its_gpu_instance_but_can_split_it(host, run_module):
    host.seed(0, "3g@0")
    host.configure_gpu(0, virtualization=2)
    refused(run_module, host, "mig_layout", "invalid", "vGPU", layout={"1g": 3})
    succeeds(run_module(host, "mig_layout", layout={"1c.3g.40gb": 3}))
    assert host.layout(0) == ["3g.40gb@0:1c,1c,1c"]


@pytest.mark.parametrize(
    ("selector", "advice"),
    [({"model": "A100"}, '"*a100*"'), ({"gpus": "GPU-0badc0de", "optional": True}, "whole UUID")],
)
def test_a_selector_that_would_miss_its_gpu_does_not_fall_through(partitioned, run_module, selector, advice):
    layout = [{"mig": False}, {**selector, "instances": {"3g": 2}}]
    refused(run_module, partitioned, "mig_layout", "invalid", advice, layout=layout)
