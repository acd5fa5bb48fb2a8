"""The layout key `on_demand`: any mix of its profiles is converged."""

import pytest

ANY_MIX = {"on_demand": ["1g", "2g", "3g", "7g"]}
WITH_START = {**ANY_MIX, "instances": {"3g": 1, "1g": 4}}
START = ["1g.10gb@0", "1g.10gb@1", "1g.10gb@2", "1g.10gb@3", "3g.40gb@4"]


@pytest.mark.parametrize("layout", [ANY_MIX, WITH_START, {" On_Demand ": "[MIG 1G.10GB, 2g 9]"}])
@pytest.mark.parametrize("mix", [["2g@0"], ["3g@0", "2g@4", "1g@6"]])
def test_any_mix_is_left_as_it_is(host, run_module, layout, mix):
    host.seed(0, *mix)
    assert run_module(host, "mig_plan", layout=layout, persist=False)["status"] == "converged"
    assert (run_module(host, "mig_layout", layout=layout)["changed"], host.journal()) == (False, [])


@pytest.mark.parametrize(
    ("layout", "found", "wanted"),
    [
        (ANY_MIX, None, ["7g.80gb@0"]),
        (ANY_MIX, [], ["7g.80gb@0"]),
        (ANY_MIX, ["4g@0", "1g@6"], ["3g.40gb@0", "2g.20gb@4", "1g.10gb@6"]),
        (WITH_START, None, START),
        (WITH_START, ["4g@0", "3g@4"], START),
        (WITH_START, ["2g@0:none", "3g@4:1c"], ["2g.20gb@0", "3g.40gb@4"]),
    ],
)
def test_a_gpu_without_a_mix_gets_one(make_host, run_module, layout, found, wanted):
    host = make_host("a100-80gb", no_profiles_while_off=True)
    if found is not None:
        host.seed(0, *found)
    assert [run_module(host, "mig_layout", layout=layout)["changed"] for __ in range(2)] == [True, False]
    assert host.layout(0) == wanted


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"on_demand": []}, "`on_demand` must list profiles"),
        ({"on_demand": True}, "`on_demand` must list profiles"),
        ({"on_demand": {"1g": 2}}, "`on_demand` must list profiles"),
        ({"on_demand": ["1g"] * 65}, "the limit is 64"),
        ({"on_demand": ["1c.3g.40gb"]}, "names a compute instance"),
        ({"on_demand": ["6g"]}, "has no profile 6g"),
        ({**ANY_MIX, "mig": False}, "needs MIG on"),
        ({**ANY_MIX, "instances": "all-disabled"}, "needs MIG on"),
        ({**ANY_MIX, "instances": {"4g": 1}}, "is no mix of the `on_demand` profiles"),
        ({**ANY_MIX, "instances": {"1c.3g.40gb": 3}}, "is no mix of the `on_demand` profiles"),
        ({**ANY_MIX, "instances": {"3g": 3}}, "at most 2 x 3g.40gb"),
    ],
)
def test_a_wrong_entry_is_refused(host, run_module, layout, message):
    result = run_module(host, "mig_layout", layout=layout)
    assert (result["reason"], host.journal()) == ("invalid", [])
    assert message in result["msg"]


def test_going_back_keeps_a_later_mix_and_an_approval_binds_none(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "7g@0")
    host.seed(1, "7g@0")
    layout = [{"gpus": [0], "instances": {"3g": 2}}, {"gpus": [1], **ANY_MIX}]
    first = run_module(host, "mig_plan", layout=layout, persist=False)
    run_module(host, "mig_layout", layout=layout)
    host.seed(1, "2g@0")
    assert run_module(host, "mig_plan", layout=layout, persist=False)["entries"] == first["entries"]
    run_module(host, "mig_layout", layout=first["previous_layout"])
    assert host.layouts() == [["7g.80gb@0"], ["2g.20gb@0"]]
