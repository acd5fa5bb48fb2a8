"""Named slices, through the modules."""

import json

import pytest
from gpusim.workloads import KINDS, occupy
from mig_checks import refused

CHAT = {"profile": "3g", "name": "chat"}
SMALL = {"profile": "1g", "name": "ocr"}


def on(gpu, *instances):
    return {"gpus": [gpu], "instances": list(instances)}


def succeeds(run_module, host, module, **options):
    result = run_module(host, module, **options)
    assert not result.get("failed"), result
    return result


def names(run_module, host):
    gpus = run_module(host, "gpu_facts")["ansible_facts"]["gpus"]
    return {device["name"]: device["uuid"] for gpu in gpus for device in gpu["devices"] if device["name"]}


def reach(run_module, host, *entries, **options):
    """Returns the number of driver writes."""
    host.clear_journal()
    before = names(run_module, host)
    predicted = succeeds(run_module, host, "mig_layout", layout=list(entries), check=True, diff=True, **options)
    assert names(run_module, host) == before
    result = succeeds(run_module, host, "mig_layout", layout=list(entries), diff=True, **options)
    assert (predicted["changed"], predicted["diff"]) == (True, result["diff"])
    assert result["changed"]
    assert not succeeds(run_module, host, "mig_layout", layout=list(entries), **options)["changed"]
    return len(host.journal())


@pytest.fixture
def two(make_host):
    host = make_host("a100-80gb", "a100-80gb", fresh_uuids=True)
    host.seed(0, "3g@0", "3g@4")
    host.seed(1, "3g@4")
    return host


def test_giving_changing_and_dropping_a_name_makes_no_write(two, run_module):
    assert reach(run_module, two, on(0, {**CHAT, "start": 4}, {"profile": "3g"})) == 0
    assert names(run_module, two) == {"chat": two.uuid(0, 4)}
    occupy(two, "process", 0, 4)
    assert reach(run_module, two, on(0, {"profile": "3g"}, {**CHAT, "name": "Talk.v2"})) == 0
    assert names(run_module, two) == {"Talk.v2": two.uuid(0, 4)}
    assert reach(run_module, two, on(0, {"profile": "3g", "count": 2})) == 0
    assert names(run_module, two) == {}


@pytest.mark.parametrize("start", [0, 4])
def test_at_equal_cost_the_named_slice_is_the_one_that_stays(two, run_module, start):
    reach(run_module, two, on(0, {**CHAT, "start": start}, {"profile": "3g"}))
    uuid = two.uuid(0, start)
    result = succeeds(run_module, two, "mig_layout", layout=[on(0, CHAT, SMALL, {"profile": "1g"})])
    assert names(run_module, two)["chat"] == uuid
    succeeds(run_module, two, "mig_layout", layout=result["previous_layout"])
    assert names(run_module, two) == {"chat": uuid}


def test_a_name_moves_if_that_destroys_less(host, run_module):
    host.seed(0, "1g@0", "1g@4", "1g@5", "1g@6")
    reach(run_module, host, on(0, {**SMALL, "start": 0}, {"profile": "1g", "count": 3}))
    reach(run_module, host, on(0, {"profile": "3g"}, SMALL, {"profile": "1g", "count": 2}))
    assert [entry["action"] for entry in host.journal()].count("destroy_gi") == 1
    assert names(run_module, host) == {"ocr": host.uuid(0, 4)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_never_moves_off_a_busy_slice(two, run_module, kind):
    reach(run_module, two, on(0, {**CHAT, "start": 4}, {"profile": "3g"}))
    end = occupy(two, kind, 0, 4)
    elsewhere = [
        [on(0, {**CHAT, "start": 0}, {"profile": "3g"})],
        [on(0, {"profile": "3g"}, {**SMALL, "name": "chat"})],
        [on(0, {"profile": "3g", "count": 2}), on(1, CHAT)],
        [on(1, CHAT)],
    ]
    for layout in elsewhere:
        refused(run_module, two, "mig_layout", "busy", "chat", "trainer", layout=layout)
        run_module(two, "mig_layout", layout=layout, on_busy="skip")
        assert names(run_module, two) == {"chat": two.uuid(0, 4)}
    end()
    reach(run_module, two, on(1, CHAT))
    assert names(run_module, two) == {"chat": two.uuid(1, 4)}


def test_protect_takes_a_name(two, run_module):
    reach(run_module, two, on(0, {**CHAT, "start": 0}, {"profile": "3g"}))
    refused(run_module, two, "mig_layout", "busy", "Chat in `protect`", layout="all-7g", protect=["Chat"])
    refused(
        run_module,
        two,
        "mig_layout",
        "busy",
        "protect",
        layout=[on(0, {"profile": "3g", "count": 2})],
        protect=["chat"],
    )


def test_a_name_outlives_other_changes_and_a_failure_but_not_its_slice(two, run_module):
    reach(run_module, two, on(1, CHAT))
    succeeds(run_module, two, "gpu_instance", gpus=[1], profile="1g")
    two.inject("fail", write=5)
    assert run_module(two, "mig_layout", layout=[on(1, {"profile": "7g"})])["undone"]
    assert names(run_module, two) == {"chat": two.uuid(1, 4)}
    succeeds(run_module, two, "gpu_instance", gpus=[1], state="absent", force=True)
    two.seed(1, "3g@4")
    assert names(run_module, two) == {}


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ([{"instances": [CHAT]}], "name chat to 2 slices, on GPU 0, 1"),
        ([on(0, CHAT, {**SMALL, "name": "CHAT"})], "unique on its host"),
        ([on(0, {**CHAT, "count": 2})], "one device"),
        ([on(0, {**CHAT, "count": "max"})], "one device"),
        ([on(0, {**CHAT, "compute": ["1c", "1c"]})], "one device"),
        ([{**on(0, CHAT), "on_demand": ["3g"]}], "cannot have a `name`"),
        *(
            ([on(0, {**CHAT, "name": name})], "cannot name a slice")
            for name in ("", "a b", "-a", "a/b", "a=b", "é", "0:1", 7, "all", "x" * 64, False, ["a"])
        ),
    ],
)
def test_wrong_names_are_refused(two, run_module, layout, words):
    refused(run_module, two, "mig_layout", "invalid", words, layout=layout)


def test_version_1_of_the_record(two, run_module):
    place = {"gpu": two.gpus()[1]["pci_address"], "profile": "3g.40gb", "start": 4}
    (two.root / "var/lib/slicewise").mkdir()
    (two.root / "var/lib/slicewise/names.json").write_text(json.dumps({"version": 1, "names": {"chat": place}}))
    assert names(run_module, two) == {"chat": two.uuid(1, 4)}


def test_adopt_keeps_the_names(two, run_module):
    reach(run_module, two, on(0, {**CHAT, "start": 4}, {"profile": "3g"}))
    adopted = run_module(two, "adopt_info", given={})["variables"]["mig_layout"]
    assert not succeeds(run_module, two, "mig_layout", layout=adopted)["changed"]


def test_a_name_whose_slice_is_gone_does_not_fall_to_the_next_one_there(two, run_module):
    reach(run_module, two, on(0, {**CHAT, "start": 0}))
    two.reboot()
    reach(run_module, two, on(0, {**CHAT, "start": 4}, {"profile": "3g"}), protect=["chat"])
    assert names(run_module, two) == {"chat": two.uuid(0, 4)}


def test_a_gpu_that_begins_to_follow_demand_loses_its_names(two, run_module):
    reach(run_module, two, on(1, CHAT))
    assert reach(run_module, two, {"gpus": [1], "on_demand": ["3g"]}) == 0
    assert names(run_module, two) == {}


def test_a_name_stays_until_the_gpu_that_is_to_take_it_is_free(two, run_module):
    reach(run_module, two, on(1, CHAT))
    occupy(two, "process", 0, 0)
    layout = [on(0, {"profile": "7g", "name": "chat"}), on(1, {"profile": "3g"})]
    assert succeeds(run_module, two, "mig_layout", layout=layout, on_busy="skip")["skipped_gpus"] == [0, 1]
    assert names(run_module, two) == {"chat": two.uuid(1, 4)}
