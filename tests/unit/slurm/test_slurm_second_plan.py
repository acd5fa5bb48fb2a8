"""The plan after a change: it confirms that slurmd has registered, and tells whether copies are behind."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller, node


def start(site):
    node.stop(site.request(), False)
    text = site.publish()["include_text"]
    return node.start(site.request(include_text=text), False)["report"]


@pytest.mark.parametrize(
    ("looks", "fault", "summary"),
    [
        (3, None, "Slurm: drain of an earlier run"),
        (3, "Low RealMemory", "Slurm refuses the registration of n1: Low RealMemory"),
        (999, None, "n1 did not register within 120 seconds"),
    ],
)
def test_it_waits_for_the_slurmd_that_was_just_started(site, looks, fault, summary):
    report, left = start(site), iter(range(looks))
    site.slurm.before_call = lambda argv: next(left, None) is None and site.slurm.register("n1", fault)
    plan = controller.converge([report], "planned", False)["hosts"]["n1"]
    assert plan["summary"].startswith(summary)
    assert bool(plan.get("awaits_release")) == summary.startswith("Slurm: ")
    assert "DRAIN" in site.slurm.state("n1")[0]


def test_one_digest_means_that_no_copy_is_behind(site):
    def digests():
        return len(controller.converge([site.report()], "planned", False)["digests"])

    site.apply()
    assert digests() == 1
    site.slurm.put("etc/slurm/slicewise.conf", site.slurm.read("slicewise.conf") + "NodeName=n2 State=FUTURE\n")
    assert digests() == 2
