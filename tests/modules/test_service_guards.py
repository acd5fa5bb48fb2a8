"""No service stays stopped because a run went wrong."""

import pytest
from mig_checks import succeeds

BOTH = ["nvidia-dcgm.service", "nvsm.service"]


@pytest.fixture
def systemd(host, install_systemd):
    systemd = install_systemd(host)
    for unit in BOTH:
        systemd.add(unit)
    return systemd


@pytest.mark.parametrize("unit", BOTH)
def test_a_run_that_is_killed_while_it_stops_services_loses_none(host, systemd, run_module, unit):
    systemd.add(unit, kills=["stop"])
    assert run_module(host, "dcgm_service", state="stopped") == {"killed": True}
    assert unit not in systemd.active()
    succeeds(run_module(host, "dcgm_service", state="restored"))
    assert systemd.active() == BOTH


def test_a_unit_that_is_down_after_a_start_without_complaint_stays_owed(host, systemd, run_module):
    succeeds(run_module(host, "dcgm_service", state="stopped"))
    systemctl = host.bin / "systemctl"
    working = systemctl.read_text()
    # As with a unit that is skipped for a condition, or whose program ends at once.
    systemctl.write_text(working.replace("\n", '\n[ "$*" = "start nvsm.service" ] && exit 0\n', 1))
    result = run_module(host, "dcgm_service", state="restored")
    assert systemd.active() == ["nvidia-dcgm.service"]

    systemctl.write_text(working)
    succeeds(run_module(host, "dcgm_service", state="restored"))
    assert systemd.active() == BOTH
    assert result["failed"]
