"""Holders that come and go, failures, signals, kills and reboots, in any order with runs."""

import itertools
import signal
from contextlib import nullcontext

from gpusim.workloads import KINDS, occupy
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from mig_checks import before_write, succeeds, unchanged

LAYOUTS = st.sampled_from(["all-disabled", "all-7g", "all-1g", "all-balanced", {"3g": 1, "1g": 3}, {"2g": 3}])
ON_BUSY = st.sampled_from(["skip", "skip", "fail"])
PICKS = st.integers(0, 20)
WRITES = st.integers(2, 12)


class Site(RuleBasedStateMachine):
    """A new slice gets a new UUID here, so one that was destroyed and made again is noticed."""

    def __init__(self, host, server):
        super().__init__()
        self.host, self.server = host, server
        self.work = {}  # The call that ends it, by its GPU and the UUID of its device.
        self.pids = itertools.count(600, 2)

    def devices(self):
        """The start of each device that could be given out, or None for a whole GPU."""
        found = {}
        for index, gpu in enumerate(self.host.gpus()):
            if not gpu["current"]:
                found[index, gpu["uuid"]] = None
            found.update({(index, part["uuid"]): gi["start"] for gi in gpu["instances"] for part in gi["compute"]})
        return found

    def apply(self, layout, on_busy, meanwhile=None):
        with meanwhile or nullcontext():
            result = self.server.run(self.host, "mig_layout", layout=layout, on_busy=on_busy)
        self.host.inject("none")
        assert "exception" not in result
        return result

    @initialize(layout=LAYOUTS)
    def start(self, layout):
        succeeds(self.apply(layout, "fail"))

    @rule(kind=st.sampled_from(KINDS), pick=PICKS)
    def work_arrives(self, kind, pick):
        free = [(device, start) for device, start in self.devices().items() if device not in self.work]
        if free:
            device, start = free[-1 - pick % len(free)]
            self.work[device] = occupy(self.host, kind, device[0], start, pid=next(self.pids))

    @rule(pick=PICKS)
    def work_ends(self, pick):
        if self.work:
            self.work.pop(list(self.work)[pick % len(self.work)])()

    @rule()
    def reboot(self):
        while self.work:
            self.work_ends(0)
        self.host.reboot()

    @rule(layout=LAYOUTS, on_busy=ON_BUSY)
    def run(self, layout, on_busy):
        assert self.apply(layout, on_busy).get("reason") in (None, "busy")

    @rule(
        layout=LAYOUTS,
        fault=st.sampled_from(["fail", "fail_after", "fail_from", "no_effect", "kill_before", "kill_after"]),
        write=WRITES,
    )
    def run_into_a_fault(self, layout, fault, write):
        self.host.inject(fault, write)
        self.apply(layout, "skip")

    @rule(layout=LAYOUTS, number=st.sampled_from([signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]), write=WRITES)
    def run_into_a_signal(self, layout, number, write):
        if write <= self.count_writes(layout):
            self.apply(layout, "skip", before_write(self.host, write, lambda: self.server.signal(number)))
            assert number == signal.SIGKILL or self.count_writes(layout) == 0

    @rule(layout=LAYOUTS, on_busy=ON_BUSY, kind=st.sampled_from(KINDS), pick=PICKS, write=WRITES)
    def run_while_work_arrives(self, layout, on_busy, kind, pick, write):
        earlier = set(self.work)
        self.apply(layout, on_busy, before_write(self.host, write, lambda: self.work_arrives(kind, pick)))
        # The window that remains: the GPU that was being written had been read before the work came.
        being_written = {entry["gpu"] for entry in self.host.journal()[write - 1 : write]}
        for device in set(self.work) - earlier:
            if device[0] in being_written and kind != "process":
                self.work.pop(device)()

    def count_writes(self, layout):
        return len(self.server.run(self.host, "mig_layout", layout=layout, on_busy="skip", check=True)["actions"])

    @invariant()
    def no_held_device_is_gone(self):
        assert set(self.work) <= set(self.devices())

    def teardown(self):
        while self.work:
            self.work_ends(0)
        succeeds(self.apply("all-3g", "fail"))
        assert self.host.layouts() == [["3g.40gb@0", "3g.40gb@4"]] * 3
        unchanged(self.server.run, self.host, "mig_layout", layout="all-3g")


def test_no_held_device_is_destroyed_and_one_quiet_run_converges(make_host, module_server):
    run_state_machine_as_test(
        lambda: Site(make_host("h100-80gb", "a100-80gb", "h100-80gb", fresh_uuids=True), module_server),
        settings=settings(max_examples=20, stateful_step_count=16),
    )
