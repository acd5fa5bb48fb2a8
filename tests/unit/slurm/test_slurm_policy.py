"""Partitions and limits from inventory, and settings that are refused."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import controller
from slurmsim import DATABASE


def test_partitions_by_model_and_group(site):
    partitions = [
        {"per_model": True, "allow_groups": "domain users, ml"},
        {"name": "ampere", "model": "*a100*", "options": {"Default": True, "MaxTime": "1-00:00:00"}},
        {"name": "hopper", "model": "h100"},
        {"name": "lab", "group": ["lab", "other"], "allow_accounts": ["a", "b"]},
        {"name": "sales", "group": "sales"},
    ]
    site.apply(partitions=partitions, groups=["lab"])
    assert site.lines()[2:] == [
        'PartitionName=a100 Nodes=n1 AllowGroups="domain users,ml"',
        "PartitionName=ampere Nodes=n1 Default=YES MaxTime=1-00:00:00",
        "PartitionName=lab Nodes=n1 AllowAccounts=a,b",
    ]


def test_a_partition_with_waiting_jobs_stays_until_they_are_gone(site):
    site.configure("PartitionName=other\n")
    site.apply(partitions=[{"name": "p"}])
    site.slurm.waiting_in = ["other,p"]
    assert site.apply()["disruptive"]
    assert site.lines()[-1] == 'PartitionName=p Nodes=""'
    site.slurm.waiting_in = []
    site.apply()
    assert "PartitionName" not in site.slurm.read("slicewise.conf")


def test_a_qos_exists_before_the_restart_and_has_its_limits_after_it(site):
    site.configure(DATABASE)
    site.options["partitions"] = [{"name": "p", "qos": "Fair"}]
    site.apply(cluster={"qos": {"Fair": {"max_per_user": {"gpu": 4, "gres/gpu:7g.80gb": "1"}, "deny": "yes"}}})
    assert [change.split()[0] for change in site.slurm.changes] == [
        "stop",
        "add",
        "restart",
        "modify",
        "update",
        "restart",
        "update",
    ]
    assert "gres/gpu:7g.80gb" in site.lines()[1]
    assert site.slurm.qos["fair"] == {"limits": {"gres/gpu": "4", "gres/gpu:7g.80gb": "1"}, "flags": "DenyOnLimit"}

    site.slurm.qos["fair"]["limits"]["cpu"] = "8"
    site.slurm.changes.clear()
    site.apply(cluster={"qos": {"fair": {"max_per_user": 2}}})
    assert site.slurm.qos["fair"] == {"limits": {"gres/gpu": "2", "cpu": "8"}, "flags": ""}
    assert len(site.slurm.changes) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": {"controller": " "}}, "Set slurm_gres_controller"),
        ({"cluster": {"qos": {"fair": {"max_per_user": 1}}}}, "would have no effect"),
        ({"cluster": {"qos": {"fair": {"max_per_usr": 1}}}}, "unknown key"),
        ({"partitions": [{"name": "p", "qos": "absent"}]}, "does not exist"),
        ({"partitions": [{"name": "p", "allow_groups": []}]}, "no restriction"),
        ({"partitions": [{"name": "p", "allow_users": ["x"]}]}, "unknown key"),
        ({"partitions": [{"name": "p", "options": {"MaxTime": 43200}}]}, "in quotes"),
        ({"partitions": [{"model": "a100"}]}, "either a name"),
        ({"settings": {"mode": "nvml"}}, "auto, autodetect, static"),
        ({"settings": {"node_options": {"Features": "a\nNodeName=x"}}}, "one line"),
        ({"settings": {"node_options": {"Gres": "gpu:2"}}}, "adds the GPUs itself"),
        ({"rollout": {"gpu_max_unavailable": 0}}, "gpu_max_unavailable"),
        ({"name": "n[1-2]"}, "one name"),
    ],
)
def test_bad_settings_are_refused_by_the_plan(site, options, message):
    assert message in site.refusal(**options)


def test_hosts_that_disagree_are_refused(site):
    def statuses(*reports):
        return [found["status"] for found in controller.converge(reports, "planned", False)["hosts"].values()]

    assert statuses(site.report("n1"), site.report("n2", cluster={"controller": "other"})) == ["differs", "invalid"]
    assert statuses(site.report("n1"), {**site.report("n1"), "host": "n1.other.org"}) == ["invalid", "invalid"]
    reports = [site.report(name, partitions=[{"name": "p", "allow_groups": name}]) for name in ("n1", "n2")]
    assert statuses(*reports) == ["invalid", "invalid"]


def test_a_limit_reaches_a_type_with_a_sign_in_its_name(site):
    site.configure(DATABASE)
    site.apply(cluster={"qos": {"fair": {"max_per_user": {"1g.10gb+me": 1, "a100-sxm4": 2}}}})
    assert site.slurm.qos["fair"]["limits"] == {"gres/gpu:1g.10gb+me": "1", "gres/gpu:a100-sxm4": "2"}
