"""The recipe of docs/time-of-day.md, as it is written there."""

import re

import yaml
from source_tree import PROJECT


def test_a_run_without_a_shift_leaves_the_last_one_in_force(fleet, host, install_systemd):
    recipe = re.search("```yaml\n(.*?)```", (PROJECT / "docs/time-of-day.md").read_text(), re.DOTALL)[1]
    install_systemd(host)
    fleet.add("teach01", host, **yaml.safe_load(recipe))

    night = fleet.play("slicewise.gpu.apply", "-e", "shift=night")
    check = fleet.play("slicewise.gpu.plan", gpu_fail_on_drift=True)

    assert night.returncode == 0 and [write["action"] for write in host.journal()].count("create_gi") == 2, night.output
    assert check.returncode == 0 and "1 unchanged" in check.summary, check.output
