"""Everything that a layout can say."""

import pytest
from gpusim import MIG_MODELS, MODELS
from mig_checks import converges, counts, refused, succeeds, unchanged, writes

CLEAN = {"3g.40gb": 1, "1g.10gb": 4}


@pytest.fixture
def apply(run_module):
    return lambda host, layout: converges(run_module, host, "mig_layout", layout=layout)


@pytest.mark.parametrize("model", MIG_MODELS)
def test_all_balanced(make_host, apply, model):
    host = make_host(model)
    apply(host, "all-balanced")
    plain = {profile.slices: profile.name for profile in MODELS[model].profiles if profile.enum_index < 5}
    assert counts(host) == {plain[1]: 2, plain[2]: 1, **({plain[3]: 1} if 3 in plain else {})}


@pytest.mark.parametrize("model", ["a30", "h200", "rtx-pro-6000"])
def test_all_profile_fills_the_gpu_in_mig_parted_spelling(make_host, run_module, model):
    host = make_host(model)
    for profile in MODELS[model].profiles:
        succeeds(run_module(host, "mig_layout", layout=f"all-{profile.name.replace('+', '.')}"))
        assert counts(host) == {profile.name: profile.max_count}


def test_all_enabled_and_all_disabled(make_host, apply):
    host = make_host("a100-80gb", "l40s", "h200")
    host.seed(0, "3g@0")
    apply(host, "all-enabled")
    assert host.layouts() == [[], None, []]
    host.seed(2, "7g@0")
    apply(host, "all-disabled")
    assert host.layouts() == [None, None, None]


def test_bare_sizes_serve_a_mixed_fleet(make_host, apply):
    host = make_host("a30", "l40s", "a100-40gb", "h200", "rtx-pro-6000")
    apply(host, {"2g": 1, "1g": 2})
    assert [counts(host, gpu) for gpu in (0, 2, 3, 4)] == [
        {"2g.12gb": 1, "1g.6gb": 2},
        {"2g.10gb": 1, "1g.5gb": 2},
        {"2g.35gb": 1, "1g.18gb": 2},
        {"2g.48gb": 1, "1g.24gb": 2},
    ]


def test_a_name_is_resolved_on_each_gpu(make_host, apply):
    host = make_host("a100-40gb", "a100-80gb")
    apply(host, {"1g.10gb": "max"})
    assert [counts(host, 0), counts(host, 1)] == [{"1g.10gb": 4}, {"1g.10gb": 7}]


def test_entries_where_the_last_match_decides(make_host, apply):
    host = make_host("a100-80gb", "a30", "l40s", "a100-80gb", "a100-80gb")
    host.seed(4, "7g@0")
    long_form = [{"profile": "4g.40gb", "start": 0, "compute": ["2c", "2c"]}, {"profile": "1g", "count": 3}]
    layout = [
        {"instances": {"3g.40gb": 1, "1g.10gb": "max"}},
        {"model": "*A30*", "instances": {"2g": 2}},
        {"gpus": [3], "instances": long_form},
        {"gpus": [4], "mig": False},
    ]
    apply(host, layout)
    assert counts(host, 0) == CLEAN
    assert host.layouts()[1:] == [
        ["2g.12gb@0", "2g.12gb@2"],
        None,
        ["4g.40gb@0:2c,2c", "1g.10gb@4", "1g.10gb@5", "1g.10gb@6"],
        None,
    ]
    assert [entry["gpu"] for entry in writes(host, "destroy_gi")] == [4]


@pytest.mark.parametrize(
    ("entry", "chosen"),
    [
        ({"gpus": "0,2"}, [0, 2]),
        ({"gpus": "1-3"}, [1, 2, 3]),
        ({"gpus": " 0 , 2 - 3 "}, [0, 2, 3]),
        ({"gpus": 0}, [0]),
        ({"gpus": ["1", 3]}, [1, 3]),
        ({"gpus": ["0000:11:00.0", "00000000:1B:00.0"]}, [1, 2]),
        ({"gpus": [1, 9], "optional": True}, [1]),
        ({"model": "*h200*"}, [3]),
        ({"model": "*A100*", "gpus": "1-3"}, [1, 2]),
        ({"pci_id": ["0x20B510DE"]}, [2]),
        ({"pci_id": "0x20b210de"}, [0, 1]),
        ({"pci_id": [0x20B510DE]}, [2]),
        ({"pci_id": ["0x20B210DE:0x147F10DE", "0x233510DE"]}, [1, 3]),
    ],
)
def test_selection_leaves_the_others_alone(make_host, run_module, entry, chosen):
    host = make_host("a100-80gb", "a100-80gb", "a100-80gb-pcie", "h200")
    host.configure_gpu(1, pci_subsystem_id=0x147F10DE)
    succeeds(run_module(host, "mig_layout", layout=[{**entry, "instances": {}}]))
    assert [entry["gpu"] for entry in host.journal()] == chosen
    assert host.layouts() == [[] if gpu in chosen else None for gpu in range(4)]


def test_selection_by_uuid(make_host, apply):
    host = make_host("a30", "a30")
    apply(host, [{"gpus": [host.uuid(1).upper()], "instances": {"4g": 1}}])
    assert host.layouts() == [None, ["4g.24gb@0"]]


def test_mig_false_passes_over_a_named_gpu_without_mig(make_host, run_module):
    unchanged(run_module, make_host("l40s"), "mig_layout", layout=[{"gpus": [0], "mig": False}])


def test_an_entry_for_another_model_changes_nothing(host, run_module):
    host.seed(0, "7g@0")
    layout = [{"instances": {"7g": 1}}, {"model": "*A30*", "instances": {"2g.12gb": 2}}]
    unchanged(run_module, host, "mig_layout", layout=layout)


@pytest.mark.parametrize(
    "layout",
    [
        {"3g.40gb": "1", "1g.10gb": "4"},
        {"3G.40GB": 1, "MIG 1g.10gb": 4},
        {" 3g.40gb ": " 1 ", "1g.10gb\r": "4\r\n"},
        {"\ufeff3g.40gb": 1, "1g.10gb": " MAX "},
        {"9": 1, "19": 4},
        {"3g": 1.0, "1g": 4, "2g": 0},
        [{"GPUs": " ALL ", "Instances": CLEAN, "mig": "True"}],
        [{"instances": [{"profile": 9, "start": "4"}, {"profile": " 1G ", "count": "4"}]}],
        [{"instances": [{"profile": "3g"}, {"profile": "1g", "count": "max"}]}],
    ],
    ids=str,
)
def test_input_as_people_type_it_gives_the_same_result(make_host, run_module, layout):
    clean, typed = make_host("a100-80gb"), make_host("a100-80gb")
    succeeds(run_module(clean, "mig_layout", layout=CLEAN))
    succeeds(run_module(typed, "mig_layout", layout=layout))
    assert counts(clean) == CLEAN
    assert typed.layouts() == clean.layouts()


@pytest.mark.parametrize("name", ["ALL-3G.40GB", " all-3g.40gb\r\n", "\ufeffall-3g"])
def test_names_as_people_type_them(host, apply, name):
    apply(host, name)
    assert counts(host) == {"3g.40gb": 2}


def test_profile_id_zero_is_the_whole_gpu(host, apply):
    apply(host, [{"instances": [{"profile": 0}]}])
    assert host.layout(0) == ["7g.80gb@0"]


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"1c.3g.40gb": 3}, {"3g.40gb:1c,1c,1c": 1}),
        ({"1c.3g.40gb": 4}, {"3g.40gb:1c,1c,1c": 1, "3g.40gb:1c": 1}),
        ({"2c.4g.40gb": 1, "1c.4g.40gb": 2, "3g.40gb": 1}, {"4g.40gb:1c,1c,2c": 1, "3g.40gb": 1}),
        ({"3c.3g.40gb": 1}, {"3g.40gb": 1}),
        ({"3c.7g.80gb": 1, "4c.7g.80gb": 1}, {"7g.80gb:3c,4c": 1}),
        ({"1c.3g.40gb": "max"}, {"3g.40gb:1c,1c,1c": 2}),
    ],
    ids=str,
)
def test_counts_of_compute_instances(host, apply, layout, expected):
    apply(host, layout)
    assert counts(host) == expected


def test_counts_of_compute_instances_accept_any_grouping(host, run_module):
    host.seed(0, "3g@0:1c,1c", "3g@4:1c,1c")
    unchanged(run_module, host, "mig_layout", layout={"1c.3g.40gb": 4})


def test_an_instance_can_be_left_without_compute_instances(host, apply):
    apply(host, [{"instances": [{"profile": "3g", "start": 0, "compute": []}]}])
    assert host.layout(0) == ["3g.40gb@0:none"]


def test_max_does_not_depend_on_the_current_state(host, run_module):
    host.seed(0, "3g@0")
    pid = host.start_job(0, 0)
    refused(run_module, host, "mig_layout", "busy", str(pid), layout={"3g": 1, "1g": "max"})
    host.end_job(pid)
    succeeds(run_module(host, "mig_layout", layout={"3g": 1, "1g": "max"}))
    assert counts(host) == CLEAN


def test_max_counts_media_engines(make_host, apply):
    host = make_host("rtx-pro-6000")
    apply(host, {"1g.24gb+me.all": 1, "1g.24gb-me": "max"})
    assert counts(host) == {"1g.24gb+me.all": 1, "1g.24gb-me": 3}


def test_the_full_size_compute_instance_is_the_one_with_most_sms(make_host, apply):
    host = make_host("h100-80gb")
    apply(host, [{"instances": [{"profile": "1g.20gb", "start": 0}, {"profile": "2g", "compute": ["1c", "1c"]}]}])
    assert [[ci["profile_id"] for ci in gi["compute"]] for gi in host.gpus()[0]["instances"]] == [[7], [0, 0]]


def test_a_narrow_compute_instance_made_by_mig_parted_is_not_rebuilt_under_a_job(make_host, run_module):
    host = make_host("h100-80gb")
    host.seed(0, "1g.20gb@0:1c")
    host.start_job(0, 0)
    unchanged(run_module, host, "mig_layout", layout={"1g.20gb": 1})


def test_the_same_input_gives_the_same_plan_on_boards_with_different_ids(make_host, apply):
    host = make_host("a100-80gb", "a100-80gb")
    for gpu in (0, 1):
        host.seed(gpu, *(f"1g@{start}" for start in range(7)))
    apply(host, {"1g": 5, "2g": 1})
    assert host.layout(0) == host.layout(1)
    assert len(writes(host, "destroy_gi")) == 4


def test_eight_fresh_gpus_take_120_writes(make_host, apply):
    host = make_host(*["a100-80gb"] * 8)
    apply(host, "all-1g.10gb")
    assert len(host.journal()) == 120


def test_the_order_of_a_maps_keys_does_not_move_a_slice(host, run_module):
    layouts = ({"1g.10gb": 2, "1g.10gb+me": 1}, {"1g.10gb+me": 1, "1g.10gb": 2})
    first, second = (run_module(host, "mig_layout", layout=layout, check=True)["actions"] for layout in layouts)
    assert first == second
