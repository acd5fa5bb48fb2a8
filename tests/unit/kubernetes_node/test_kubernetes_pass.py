"""From a cluster's objects to what a pass does and says."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.facts import from_facts
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.api import ApiError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import HOLD
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.pending import read_queue
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.planning import plan_pass
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.scope import Scope
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.summary import PassSummary
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.supply import Host
from fleet_facts import gpu, sliced
from kube_objects import LARGE, asking, node, pod

CARD, FULL = "a100-80gb", "nvidia.com/mig-7g.80gb"
VOLCANO, KAI = "scheduling.k8s.io/group-name", "pod-group-name"
HELD_BY_A_PASS = json.dumps({"version": 2, "cordoned": False, "service": {}, "reason": "following demand"})


def waiting(name, group=None, reason="Unschedulable", limits=None, key=VOLCANO, **spec):
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    container = asking({LARGE: 1} if limits is None else limits)
    return pod(name, container, status=status, annotations={key: group} if group else {}, **spec)


def gang(name, size, **more):
    return [waiting(f"{name}-{number}", name, **more) for number in range(size)]


def pod_group(name, least, queue="default"):
    return {"metadata": {"name": name, "namespace": "ml"}, "spec": {"minMember": least, "queue": queue}}


def queue(name, state="Open", allocated=0, **spec):
    return {"metadata": {"name": name}, "spec": spec, "status": {"state": state, "allocated": {LARGE: str(allocated)}}}


def a_pass(pods, contents=("7g.80gb@0",), offer=None, node_options=None, host_options=None, **objects):
    """The number of GPUs that change and the pass's words. `objects` are by plural, and None is forbidden."""

    def custom_objects(_group, _version, plural):
        if objects.get(plural, ()) is None:
            raise ApiError("Forbidden.", 403)
        return objects.get(plural, [])

    only = node(allocatable={"pods": 110, "cpu": 8, **(offer or {FULL: len(contents)})}, **(node_options or {}))
    api = SimpleNamespace(
        pods=lambda fields: [one for one in pods if ("nodeName" in one.spec) == ("nodeName!=" in fields)],
        nodes=lambda label: [only],
        custom_objects=custom_objects,
    )
    result = json.loads(json.dumps(read_queue(api)))
    variables = {"gpu_kubernetes": True, "mig_layout": {"on_demand": ["3g", "7g"]}, "_gpu_queue_kubernetes": result}
    scope = Scope({"gpu01": variables}, ["gpu01"])
    found = scope.queue()
    gpus = [from_facts(gpu(CARD, index, sliced(CARD, *one.split()))) for index, one in enumerate(contents)]
    host = Host(found.nodes["gpu01"], gpus, {one.pci_address: ["3g.40gb", "7g.80gb"] for one in gpus})
    hosts = {"gpu01": replace(host, **(host_options or {}))}
    plan = plan_pass(hosts, found.jobs)
    return len(plan.changes.get("gpu01", ())), "\n".join(PassSummary(scope, hosts, found, plan).lines())


THREE_WAYS = {"replicas": {"3g.40gb": 3}}


@pytest.mark.parametrize(("count", "gpus"), [(6, 1), (7, 2)])
def test_pods_share_a_time_sliced_slice(count, gpus):
    changed, words = a_pass([waiting(f"p{n}") for n in range(count)], ["7g.80gb@0"] * 3, host_options=THREE_WAYS)
    assert (changed, f"Served: {count}," in words) == (gpus, True)


@pytest.mark.parametrize(("count", "gpus"), [(5, 0), (6, 1)])
def test_the_shares_that_a_busy_slice_has_left_serve_too(count, gpus):
    pods = [waiting("running", nodeName="gpu01"), *(waiting(f"p{n}") for n in range(count))]
    changed, words = a_pass(pods, ["3g.40gb@0! 3g.40gb@4", "7g.80gb@0"], {LARGE: 6, FULL: 1}, host_options=THREE_WAYS)
    assert (changed, f"Served: {count}," in words) == (gpus, True)


@pytest.mark.parametrize("podgroups", [[pod_group("train", 2)], None])
def test_the_member_of_a_gang_that_volcano_could_place_counts(podgroups):
    pods = [waiting("train-0", "train", "Schedulable"), waiting("train-1", "train")]
    changed, words = a_pass(pods, ["3g.40gb@4", "7g.80gb@0"], {LARGE: 1, FULL: 1}, podgroups=podgroups)
    assert (changed, "Served: 2," in words) == (1, True)
    assert ("May not list podgroups.scheduling.volcano.sh" in words) == (podgroups is None)


@pytest.mark.parametrize("key", [VOLCANO, KAI])
def test_no_slice_is_destroyed_for_a_part_of_a_gang(key):
    pods, groups = [*gang("a", 3, key=key), *gang("b", 3, key=key)], [pod_group(name, 3) for name in "ab"]
    changed, words = a_pass(pods, podgroups=groups)
    assert (changed, "the gang ml/b needs 3 at once, and there is room for 2" in words) == (0, True)
    changed, words = a_pass([*pods, *gang("c", 2, key=key)], podgroups=[*groups, pod_group("c", 2)])
    assert (changed, "For pod ml/c-0, pod ml/c-1" in words) == (1, True)


@pytest.mark.parametrize(
    ("other", "changed"),
    [
        (waiting("launcher", "a", limits={}), 1),
        (waiting("running", "a", limits={}, nodeName="gpu01"), 1),
        (waiting("gated", "a", "SchedulingGated"), 0),
        (waiting("stranger"), 1),
    ],
)
def test_a_gang_s_other_members(other, changed):
    found, words = a_pass([*gang("a", 2), other], podgroups=[pod_group("a", 3)])
    assert (found, "its gang needs 3 more pods" in words) == (changed, other.name in ("gated", "stranger"))


@pytest.mark.parametrize(
    ("queues", "served", "reason"),
    [
        ([queue("team", capability={"cpu": "1"})], 2, ""),
        ([queue("team", allocated=1, capability={LARGE: "2"})], 1, f"its queue team has no {LARGE} left"),
        ([queue("team", parent="all"), queue("all", capability={LARGE: "0"})], 0, "its queue all has no"),
        ([queue("team", parent="root"), queue("root", capability={LARGE: "0"})], 2, ""),
        ([queue("team", "Closed")], 0, "its queue team is Closed"),
        (None, 2, "May not list queues.scheduling.volcano.sh"),
    ],
)
def test_a_pod_that_volcano_holds_back_for_its_queue_does_not_count(queues, served, reason):
    changed, words = a_pass(gang("web", 2), podgroups=[pod_group("web", 1, "team")], queues=queues)
    assert (changed, f"Served: {served}," in words, reason in words) == (bool(served), True, True)


@pytest.mark.parametrize(
    ("its_pod", "options", "reason"),
    [
        (waiting("a", nodeSelector={"zone": "b"}), {}, "on gpu01, the node lacks the label zone=b of its nodeSelector"),
        (waiting("a"), {"node_options": {"spec": {"taints": [{"key": "sick", "effect": "NoSchedule"}]}}}, "taint sick"),
        (waiting("a"), {"node_options": {"spec": {"unschedulable": True}}}, "the node is cordoned"),
        (
            waiting("a"),
            {"node_options": {"spec": {"unschedulable": True}, "annotations": {HOLD: HELD_BY_A_PASS}}},
            "the node is cordoned",
        ),
        (waiting("a"), {"node_options": {"labels": {HOLD: "true"}}}, "another run holds the node"),
        (waiting("a"), {"node_options": {"annotations": {HOLD: "damaged"}}}, "another run holds the node"),
        (waiting("a", limits={LARGE: 1, "cpu": 9}), {}, "too little is left of cpu"),
        (waiting("a"), {"host_options": {"refused": {"3g.40gb": "the plugin is old"}}}, "on gpu01, the plugin is old"),
        (waiting("a", limits={"nvidia.com/mig-2g.20gb": 1}), {}, "no host has that in `on_demand`"),
    ],
)
def test_the_true_reason_is_given(its_pod, options, reason):
    changed, words = a_pass([its_pod], **options)
    assert (changed, words.endswith(reason)) == (0, True), words
