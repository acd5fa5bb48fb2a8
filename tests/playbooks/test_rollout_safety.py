"""What must fail a host and stop a roll-out, although it looks like success or like a harmless refusal."""

from amdsim import AmdHost, mi300x

STOPPED = "0 changed, 0 unchanged, 0 deferred, 1 failed, 1 not reached"


def test_a_host_that_differs_again_after_its_change_fails(fleet, add, install_systemd):
    first, second = add("first", mig_layout="all-4g", mig_services=["rival"]), add("second")
    # Every step succeeds. Then the service comes back and imposes its own layout.
    install_systemd(first).add("rival", seeds=[(0, "2g@0")])

    run = fleet.play("slicewise.gpu.apply")

    made = [(entry["action"], entry["refused"]) for entry in first.journal()]
    assert made[:3] == [("set_mode", False), ("create_gi", False), ("create_ci", False)]
    assert "first failed: Still short of its layout after the change" in run.output
    assert second.journal() == []
    assert run.summary == STOPPED
    assert run.recap["first"]["failed"]


def test_a_gpu_that_is_refused_midway_as_in_use_goes_back_and_defers_its_host(fleet, add):
    first, second = add("first", mig_layout="all-4g"), add("second")
    first.seed(0, "2g@0", "2g@2")
    first.hold(0, start=2, ci=0)  # In no process list, so the plan finds the host idle.
    found = first.shape()

    run = fleet.play("slicewise.gpu.apply")

    refusals = [entry["refused"] for entry in first.journal()]
    assert any(refusals[1:]) and not refusals[0]
    assert first.shape() == found
    assert second.journal()
    assert "first deferred: Could not destroy" in run.output


def test_no_reboot_is_prepared_while_a_gpu_cannot_be_read(fleet, add):
    """The connection is local, over which Ansible itself refuses to reboot."""
    host = add("vm", mig_allow_reboot=True)
    host.configure_gpu(0, reset="required")
    # Of the other vendor, since an unreadable NVIDIA GPU already stops the plan.
    AmdHost.inside(host, [mi300x(driver=None)])
    found = host.shape()

    run = fleet.play([{"ansible.builtin.import_role": {"name": "slicewise.gpu.mig"}}])

    # One request and its cancellation. The way to a reboot would request the mode again.
    assert [entry["action"] for entry in host.journal()] == ["set_mode", "set_mode"]
    assert host.shape() == found
    assert run.recap["vm"]["failed"]
    assert "No driver is bound" in run.output
