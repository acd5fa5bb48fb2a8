"""How `make bench` compares a measurement with the manual."""

import pytest
from bench.figures import stated

PAGE = """
| Case | Figure | Target |
|---|---|---|
| The `apply` playbook | 1.90 | 1.48 |
| Twice | 1 | |
| Twice | 2 | |
| Words | Under 1 | |

| Case | Calls |
|---|---|
| The `apply` playbook | 1,121 calls |
"""


@pytest.mark.parametrize(("measured", "fails"), [(1.2, False), (1.9, False), (2.18, False), (2.2, True)])
def test_a_missed_target_passes_and_a_regression_past_the_noise_fails(measured, fails):
    figure = stated(PAGE, "The apply playbook", "Figure")
    assert (figure.is_exceeded_by(measured, noise=0.15), figure.target) == (fails, "1.48")


def test_a_count_may_not_grow():
    figure = stated(PAGE, "The apply playbook", "Calls")
    assert [figure.is_exceeded_by(calls, noise=0) for calls in (1121, 1122)] == [False, True]


@pytest.mark.parametrize("case", ["Absent", "Twice", "Words"])
def test_a_case_without_one_clear_figure_is_an_error(case):
    with pytest.raises(LookupError, match=case):
        stated(PAGE, case, "Figure")
