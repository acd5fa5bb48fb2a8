"""Which Pending pods count, where they could run, and what they take there."""

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.gangs import PodGroups
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.pending import describe_queue
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.placement import barrier, constraints, requests
from kube_objects import SMALL, asking, node, pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def refused(reason="Unschedulable", message="", **more):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}], **more}


def affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def label(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("spec", "is_admitted"),
    [
        ({"nodeSelector": {"rack": "7"}}, True),
        ({"nodeSelector": {"rack": "7", "zone": "a"}}, False),
        (affinity(label("rack", "In", "1"), label("rack", "Gt", "6")), True),
        (affinity(label("rack", "Lt", "7"), label("zone", "Gt", "0"), label("zone", "Exists"), {}), False),
        (affinity(label("zone", "NotIn", "a")), True),
        (affinity(label("rack", "DoesNotExist")), False),
        (affinity({"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["gpu01"]}]}), False),
    ],
)
def test_selectors_and_affinity(spec, is_admitted):
    assert (barrier(node(labels={"rack": "7"}), constraints(pod("a", **spec))) is None) == is_admitted


@pytest.mark.parametrize(
    ("tolerations", "is_admitted"),
    [
        ([], False),
        ([{"operator": "Exists"}], True),
        ([{"key": "nvidia.com/gpu", "value": "present"}], True),
        ([{"key": "nvidia.com/gpu", "value": "other"}], False),
        ([{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoExecute"}], False),
    ],
)
def test_taints(tolerations, is_admitted):
    tainted = node(spec={"taints": [GPU_TAINT, {"key": "spot", "effect": "PreferNoSchedule"}]})
    assert (barrier(tainted, constraints(pod("a", tolerations=tolerations))) is None) == is_admitted


def test_requests_add_up_as_the_scheduler_has_it():
    inits = [{**asking({}, cpu="500m"), "restartPolicy": "Always"}, asking({SMALL: 1}, cpu="4", memory="1Ki")]
    mains = [asking({SMALL: 1}, cpu="1", memory="1Mi"), {**asking({SMALL: 1}), "ports": [{"hostPort": 80}]}]
    found = requests(pod("a", *mains, initContainers=inits, overhead={"cpu": "100m"}))
    assert found == {SMALL: 2, "cpu": 4600, "memory": 1 << 20, "pods": 1, "port 80/TCP": 1}


@pytest.mark.parametrize(
    ("status", "spec", "reason"),
    [
        (refused(), {}, None),
        (refused("Schedulable"), {}, None),
        (refused(message="Non-preemptible workload is over quota. Workload requested 1 GPUs"), {}, "its quota"),
        (refused(message="team-a quota has reached the allowable limit of GPUs. Limit is 1 GPUs"), {}, "its quota"),
        (refused("SchedulingGated"), {}, "SchedulingGated"),
        ({"phase": "Pending"}, {}, "not tried yet"),
        (refused(message="pod has unbound immediate PersistentVolumeClaims."), {}, "a volume"),
        (refused(nominatedNodeName="gpu01"), {}, "preempted"),
        (refused(), {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "x"}]}}}, "other pods"),
        (refused(), {"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}, None),
    ],
)
def test_only_a_pod_that_waits_for_nothing_else_counts(status, spec, reason):
    (job,) = describe_queue([pod("a", asking({f"{SMALL}.me": 2}), status=status, **spec)], [], [], PodGroups())["jobs"]
    assert job["slices"] == {"1g.10gb+me": 2}
    assert job["ignored_because"] is None if reason is None else reason in job["ignored_because"]


def test_what_each_node_has_left():
    waiting = pod("a", asking({SMALL: 1, "rdma/hca": 1}, cpu="2"), status=refused())
    offer = {SMALL: 7, "cpu": 8, "pods": 110}
    nodes = [
        node("open", offer),
        node("cordoned", offer, spec={"unschedulable": True}),
        node("whole", {"nvidia.com/gpu": 8}),
    ]
    found = describe_queue([waiting], nodes, [pod("b", asking({SMALL: 3}, cpu="7"), nodeName="open")], PodGroups())[
        "nodes"
    ]
    room = {"cpu": 1000, "pods": 109, "rdma/hca": 0}
    assert found["open"] == {"idle": {"1g.10gb": 4}, "room": room, "closed": None, "unfinished": False}
    assert "cordoned" in found["cordoned"]["closed"]
    assert "no slices by profile" in found["whole"]["closed"]
