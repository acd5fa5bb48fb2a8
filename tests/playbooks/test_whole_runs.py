"""Whole runs through every door, with names, settings, reboots, faults and kills, beside a GPU that is the site's."""

import itertools
import os
import random
from collections import Counter

from cdi_checks import NAMED, assert_no_name_gives_another_device, given, install_toolkit
from quick_plays import Killed, Run, reboot

SITE = 2
CHAT, PAYROLL = {"profile": "2g", "name": "chat"}, {"profile": "1g", "name": "payroll"}
# A name always has one profile, so that the simulator alone can tell whose slice it gives.
PROFILES = {"chat": "2g.12gb", "payroll": "1g.6gb"}
# What GPU 0 is asked for, and then holds. GPU 1 follows demand.
LAYOUTS = [
    ({"instances": [{**CHAT, "start": 0}, {**PAYROLL, "start": 2}]}, ["2g.12gb@0", "1g.6gb@2"]),
    ({"instances": [{**PAYROLL, "start": 0}, {**CHAT, "start": 2}]}, ["1g.6gb@0", "2g.12gb@2"]),
    ({"instances": "all-4g"}, ["4g.24gb@0"]),
    ({"mig": False}, None),
]
FAULTS = ["fail", "fail_after", "no_effect", "fail_from", "kill_before", "kill_after"]
ROLE = [{"hosts": "all", "tasks": [{"ansible.builtin.include_role": {"name": "slicewise.gpu.mig"}}]}]
CONTAINERS = [{"hosts": "all", "tasks": [{"slicewise.gpu.container_runtime": {"docker": False}}]}]


class Site:
    def __init__(self, host, server, dice, folder):
        self.host, self.server, self.dice, self.folder = host, server, dice, folder
        self.inventory = {"mig_services": [], "mig_allow_reboot": True, "mig_persist": dice.random() < 0.5}
        self.inventory["gpu_settings_persist"] = self.inventory["mig_persist"]
        self.undoable = {}  # The managed GPUs before and after each run that began and ended well.
        self.is_settled = True  # No failure or kill since the last apply that came through.
        self.seen = Counter()
        self.edit_inventory()
        self.by_hand()

    def state(self, *gpus):
        return [(self.host.layout(gpu), self.host.settings()[gpu]["power_limit_w"]) for gpu in gpus]

    def edit_inventory(self):
        entry, self.slices = self.dice.choice([one for one in LAYOUTS if one[1] != self.host.layout(0)])
        self.inventory["mig_layout"] = [{"gpus": [0], **entry}, {"gpus": [1], "on_demand": ["1g", "2g", "4g"]}]
        ecc = self.host.settings()[0]["ecc"] != (self.dice.random() < 0.3)
        self.inventory["gpu_settings"] = [{"gpus": [0], "power_limit_w": self.dice.choice([120, 140]), "ecc": ecc}]

    def by_hand(self):
        """The site's slices are such that no run of ours could have left them."""
        self.host.seed(SITE, *self.dice.choice([["2g@2:1c,1c", "1g@1"], ["2g@0:1c", "1g@3"], ["4g@0:2c,1c"]]))
        self.host.configure_gpu(SITE, power_cap_mw=self.dice.choice([101_000, 131_000]))
        self.sites_own = self.state(SITE)
        # As the manual says to. The runs have no `gpu_containers`, and the names follow all the same.
        assert Run(self.host, self.server, {}).play(CONTAINERS).succeeded
        self.check_names()

    def reboot(self):
        reboot(self.host)
        self.by_hand()
        self.undoable.clear()

    def check_names(self):
        assert_no_name_gives_another_device(self.host)
        instances = self.host.gpus()[0]["instances"]
        profiles = {part["uuid"]: one["profile"] for one in instances for part in one["compute"]}
        for name, profile in PROFILES.items():
            found = [profiles.get(uuid) for uuid in given(self.host).get(f"{NAMED}={name}", ())]
            assert found in ([], [profile])
            self.seen["a name gave its slice"] += bool(found)

    def run(self, plays, writes=6, **extra):
        """Half of the runs meet a fault, a kill of the controller, or both."""
        trouble, calls = self.dice.choice(["", "", "", "fault", "kill", "both"]), itertools.count(1)
        last_call = self.dice.randint(2, 12)

        def after_module(result):
            if result.get("rebooted"):
                self.seen["reboot"] += 1
                if trouble and self.dice.random() < 0.5:
                    self.host.inject(self.dice.choice(FAULTS), self.dice.randint(1, 4))
            self.check_names()
            if (trouble == "kill" and next(calls) == last_call) or (trouble == "both" and result.get("left", 0) != 0):
                raise Killed
            if trouble == "both" and "was killed" in str(result.get("msg")):
                raise Killed

        if trouble in ("fault", "both"):
            self.host.inject(self.dice.choice(FAULTS), self.dice.randint(1, writes))
        before, was_settled = self.state(0, 1, SITE), self.is_settled
        run = Run(self.host, self.server, self.inventory, after_module).play(plays, **extra)
        self.host.inject("none")
        print(plays if isinstance(plays, str) else "role", trouble, extra, self.host.layouts(), run.output, sep="\n  ")
        self.seen["killed" if run.is_killed else "failed" if run.is_failed else "succeeded"] += 1

        if "back as it was" in run.output:
            assert self.state(0, 1, SITE) == before
        if not run.succeeded:
            self.is_settled = was_settled and not run.is_killed and self.state(0, 1, SITE) == before
        elif was_settled:
            assert self.state(SITE) == self.sites_own
            self.undoable[run.id] = before[:2], self.state(0, 1)
        if self.state(SITE) != self.sites_own:
            assert (
                self.host.gpus()[SITE]["pci_address"]
                in (self.host.root / "var/lib/slicewise/interrupted.json").read_text()
            )
        return run

    def apply(self):
        self.edit_inventory()
        if self.run("apply").succeeded:
            self.check_converged()

    def check_converged(self):
        wanted = self.inventory["gpu_settings"][0]
        assert self.state(0, SITE) == [(self.slices, wanted["power_limit_w"]), *self.sites_own]
        assert self.host.settings()[0]["ecc"] == wanted["ecc"] and self.host.layout(1)
        self.is_settled = True

    def role(self):
        self.edit_inventory()
        if self.run(ROLE).succeeded:
            assert (self.host.layout(0), self.state(SITE)) == (self.slices, self.sites_own)

    def rollback(self):
        changing = [run for run, (before, after) in self.undoable.items() if before != after]
        if not (changing and self.is_settled):
            self.run("rollback", gpu_rollback_run="last", gpu_hosts="node")
        else:
            run = self.dice.choice(changing[-2:])
            (before, after), found = self.undoable[run], self.state(0, 1)
            if self.run("rollback", gpu_rollback_run=run).succeeded:
                for old, new, was, now in zip(
                    *(itertools.chain(*one) for one in (before, after, found, self.state(0, 1)))
                ):
                    assert now == (old if old != new else was)
                self.seen["rollback"] += 1

    def rebalance(self):
        size = self.dice.choice([one for one in ("1g", "2g", "4g") if one not in str(self.host.layout(1))] or ["4g"])
        run = self.run("rebalance", mig_waiting={size: 1})
        if run.succeeded and "node changed" in run.output and "Finishing" not in run.output:
            assert any(one.startswith(size) for one in self.host.layout(1))
            self.seen["rebalance"] += 1

    def selftest(self):
        gpu, path = self.dice.choice([0, SITE, SITE]), str(self.folder / "selftest.json")
        before, was_settled = self.state(gpu), self.is_settled
        if self.run("selftest", writes=40, gpu_hosts="node", gpu_selftest_gpu=gpu, gpu_selftest_file=path).succeeded:
            assert self.state(gpu) == before or not was_settled
            self.seen["selftest"] += 1

    def is_converged(self):
        return self.is_settled and self.host.layout(0) == self.slices

    def quiet_run(self):
        run = Run(self.host, self.server, self.inventory).play("apply")
        assert run.succeeded, run.output
        self.check_converged()
        self.check_names()


def test_the_sites_gpu_stays_names_hold_and_success_is_true(
    make_host, module_server, install_systemd, tmp_path, monkeypatch
):
    """SEEDS="$(seq 0 99)" tries more."""
    monkeypatch.setattr("ansible.constants.ANSIBLE_HOME", str(tmp_path))
    seen = Counter()
    for seed in map(int, os.environ.get("SEEDS", "1 4").split()):
        print(f"\nSeed {seed}")
        dice, host = random.Random(seed), make_host("a30", "a30", "a30", fresh_uuids=True)
        host.configure_gpu(0, reset=dice.choice(["works", "works", "required"]))
        install_systemd(host)
        install_toolkit(host)
        site = Site(host, module_server, dice, tmp_path)
        site.quiet_run()
        events = [site.apply, site.apply, site.role, site.rollback, site.rollback, site.rebalance, site.selftest]
        for event in [site.apply, *dice.sample([*events, site.by_hand, site.reboot, site.rebalance], 10)]:
            event()
            if not site.is_converged() and dice.random() < 0.4:
                site.quiet_run()
        site.quiet_run()
        assert not (host.root / "var/lib/slicewise/interrupted.json").exists()
        seen += site.seen
        print(site.seen)
    assert {"killed", "failed", "reboot", "rollback", "rebalance", "selftest", "a name gave its slice"} <= set(seen)
