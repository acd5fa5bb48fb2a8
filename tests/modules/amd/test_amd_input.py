"""Requests as people type them, right and wrong."""

import pytest
from amdsim import mi300x, vega


@pytest.mark.parametrize(
    "options",
    [
        {"gpus": " 1 ", "compute": " cpx\r\n"},
        {"gpus": ["3D:00.0"], "compute": "Cpx"},
        {"gpus": "0x0A5D00000000C0D1", "compute": "CPX"},
        {"layout": {"GPUs": "1-1", "Compute": "cpx"}},
        {"layout": [{"compute": "TPX"}, {"compute": "SPX"}, {"gpus": [1, 5], "compute": "CPX", "optional": "yes"}]},
    ],
)
def test_spellings_of_one_request(amd, options):
    host = amd(mi300x(), mi300x(), vega())
    assert not host.call(**options)["failed"]
    assert host.journal == [(1, "CPX", "ok")]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "layout is empty"),
        ({"layout": []}, "layout is empty"),
        ({"layout": " "}, "layout is empty"),
        ({"compute": ""}, "not a compute mode"),
        ({"compute": "CPX8"}, "SPX, DPX, TPX, QPX, CPX"),
        ({"compute": "CPX", "gpus": []}, "`gpus` is empty"),
        ({"compute": "CPX", "gpus": None}, "`gpus` is empty"),
        ({"compute": "CPX", "gpus": [0, 9]}, "no GPU 9"),
        ({"compute": "CPX", "gpus": [420.0]}, "quotes"),
        ({"compute": "CPX", "gpus": "0-1"}, "AMD GPU 1 (0000:3d:00.0) cannot be set to CPX: it has no compute modes"),
        ({"compute": "CPX", "gpus": "0,2"}, "hypervisor"),
        ({"compute": "CPX", "protect": ["0"]}, "UUIDs"),
        ({"layout": [{"gpus": 0}]}, "lacks `compute`"),
        ({"layout": [{"gpu": 0, "compute": "CPX"}]}, "unknown key 'gpu'"),
        ({"layout": {"compute": "CPX", "memory": "NPS4"}}, "never changed"),
        ({"layout": [{"compute": "CPX"}] * 257}, "limit is 256"),
    ],
)
def test_a_wrong_request_changes_nothing(amd, options, complaint):
    host = amd(mi300x(), vega(), mi300x(guest=True))
    result = host.call(**options)
    assert (result["reason"], host.journal) == ("invalid", [])
    assert complaint in result["msg"]


def test_all_passes_over_gpus_without_modes_and_says_when_that_is_all(amd):
    result = amd(*[vega()] * 4).call(compute="CPX")
    assert (result["failed"], result["changed"], len(result["devices"])) == (False, False, 4)
    assert "matches no GPU" in result["warnings"][0]
