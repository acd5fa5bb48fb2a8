"""What the mig role learns from mig_plan, and the names of profiles while MIG is off."""

import pytest
from mig_checks import converges, counts, refused, succeeds


@pytest.fixture
def odd_board(make_host):
    """A board whose name for a profile is not the computed one, and which tells it only with MIG on."""
    host = make_host("gb200", no_names_while_off=True)
    host.rename_profile(0, "1g.23gb", "1g.24gb")
    return host


def test_a_name_that_the_driver_gives_only_with_mig_on_is_provisional(odd_board, run_module):
    assert run_module(odd_board, "mig_layout", layout="all-1g.24gb", check=True)["provisional"]
    converges(run_module, odd_board, "mig_layout", layout="all-1g.24gb")
    assert counts(odd_board) == {"1g.24gb": 7}


def test_a_computed_name_that_proves_wrong_is_undone(odd_board, run_module):
    assert run_module(odd_board, "mig_layout", layout="all-1g.23gb", check=True)["provisional"]
    assert run_module(odd_board, "mig_layout", layout="all-1g.23gb")["reason"] == "invalid"
    assert odd_board.layout(0) is None


def test_another_models_name_is_refused_even_while_names_are_computed(odd_board, run_module):
    refused(run_module, odd_board, "mig_layout", "invalid", "no profile", layout="all-1g.10gb")


def test_the_planned_layout_brings_back_what_a_reboot_takes(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "3g@0", "3g@4:2c,1c")
    found = host.layout(0)
    plan = run_module(host, "mig_plan", layout=[{"mig": True}], persist=False, describe=True)
    host.reboot()
    succeeds(run_module(host, "mig_layout", layout=plan["planned_layout"]))
    assert host.layouts() == [found, []]


def test_a_host_with_neither_card_nor_driver_is_passed_over(make_host, run_module):
    host = make_host()
    host.set_driver("absent")
    plan = run_module(host, "mig_plan", layout=[{"gpus": [7], "mig": False}], persist=False)
    assert plan["status"] == "converged"
    assert "passed over" in plan["warnings"][0]


def test_a_host_whose_only_gpu_is_dead_and_excluded_is_not_said_to_have_no_card(make_host, run_module):
    host = make_host("a100-80gb")
    host.configure_gpu(0, lost=True)
    plan = succeeds(run_module(host, "mig_plan", layout="all-7g", persist=False, exclude=[0]))
    assert (plan["status"], plan["warnings"], plan["notes"]) == ("converged", [], ["excludes GPU 0"])


def test_the_summary_names_the_gpus_whose_mode_changes(make_host, run_module):
    host = make_host("a30", "a30", "a30")
    host.seed(0, "4g@0")
    host.seed(1, "4g@0")
    layout = [{"instances": {"2g": 2}}, {"gpus": [1], "mig": False}]
    summary = run_module(host, "mig_plan", layout=layout, persist=False)["summary"]
    assert "MIG to be enabled on GPU 2, MIG to be disabled on GPU 1," in summary
