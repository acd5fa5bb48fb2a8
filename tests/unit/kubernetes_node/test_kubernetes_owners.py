"""What sets a node aside before any change, and what a plan only names."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import HOLD
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.planning import plan
from kube_objects import LARGE, PLUGIN_LABEL, SMALL, UUID, gpu, plugin, pod, snapshot
from scripted_cluster import ScriptedCluster

WHOLE = "nvidia.com/gpu"
TWO = [gpu(0, "1g.10gb", "1g.10gb"), gpu(1)]
ALL = {SMALL: ["0/0", "0/1"], WHOLE: ["1/0"]}
MEDIA = [gpu(0, "1g.10gb", "1g.10gb+me"), gpu(1)]
OLD, BY_DIGEST = (plugin(MIG_STRATEGY="mixed", tag=tag) for tag in ("v0.19.3-ubi9", "latest@sha256:0123"))
FROM_FILE = plugin(CONFIG_FILE="/config/config.yaml")
SHARES = {WHOLE: [f"{UUID}-0", f"{UUID}-1"]}
EXPORTER = {"name": "exporter", "image": "registry.example/k8s/dcgm-exporter:4.2.3"}


def fork(**selector):
    container = {"name": "device-plugin", "command": ["nvidia-device-plugin", "--mig-strategy=none"]}
    return pod("fork", container, owner="DaemonSet", nodeSelector=selector)


def planned(found, coming=TWO):
    context = {"devices_will_change": bool(coming), "in_the_way": [], "coming_gpus": coming}
    return plan(ScriptedCluster(), found, context)


@pytest.mark.parametrize(
    ("found", "coming", "cause"),
    [
        (snapshot([gpu(0)], SHARES, [fork(gpu="on")]), TWO, f"it runs ml/fork and offers {WHOLE} with ids such as"),
        (snapshot([gpu(0)], SHARES, [fork(**{PLUGIN_LABEL: "true"})]), [], "not NVIDIA's"),
        (snapshot([gpu(0)], {}, [fork(**{PLUGIN_LABEL: "true"})]), TWO, "it runs ml/fork."),
        (snapshot(TWO, {**ALL, "example.com/vgpu": [f"{UUID}-3"]}), TWO, "offers example.com/vgpu"),
        (snapshot(TWO, {WHOLE: ["nvidia0/gi1"]}, []), TWO, "ids such as nvidia0/gi1"),
        (snapshot(TWO, {SMALL: ["0:0", "0:1"]}), TWO, "ids such as 0:0"),
        (
            snapshot(TWO, ALL, [FROM_FILE], "flags:\n  migStrategy: mixed\n  plugin: {deviceIDStrategy: index}"),
            TWO,
            "by index",
        ),
        (
            snapshot(TWO, ALL, [OLD]),
            MEDIA,
            "1g.10gb+me under the plain profile's name. Upgrade the device plugin to 0.20",
        ),
        (snapshot(MEDIA, ALL, [BY_DIGEST]), MEDIA, "plain profile's name"),
        (snapshot(TWO, {**ALL, SMALL: ["0/0"]}, capacity={SMALL: 2}), TWO, "a device of GPU 0 unhealthy"),
        (snapshot(TWO, {**ALL, SMALL: ["0/0"]}, allocatable={SMALL: 2, WHOLE: 1}), TWO, "GPU 0 unhealthy"),
        (snapshot([TWO[0], gpu(1, is_excluded=True)], {**ALL, WHOLE: []}, capacity={WHOLE: 1}), TWO, "GPU 1 unhealthy"),
        (snapshot(TWO[:1], {WHOLE: ["0/1"]}, [plugin(MIG_STRATEGY="single")], capacity={WHOLE: 2}), TWO, "unhealthy"),
    ],
)
def test_the_node_is_set_aside_and_the_run_goes_on(found, coming, cause):
    result = planned(found, coming)
    assert (result["status"], cause in result["summary"]) == ("broken", True), result["summary"]


@pytest.mark.parametrize(
    ("found", "coming"),
    [
        (snapshot(TWO, ALL), MEDIA),
        (snapshot(MEDIA, ALL, [OLD]), TWO),
        (
            snapshot(
                TWO,
                ALL,
                [plugin(MIG_STRATEGY="mixed", DEVICE_ID_STRATEGY="uuid")],
                "flags: {plugin: {deviceIDStrategy: index}}",
            ),
            TWO,
        ),
        (snapshot(TWO, {**ALL, "rdma/hca": ["0"]}, capacity={LARGE: 2}), TWO),  # The 3g slices went a minute ago.
        (snapshot([gpu(0, "1g.11gb")], {"nvidia.com/mig-1g.12gb": ["0/0"]}), TWO),
        (snapshot([gpu(0)], {WHOLE: ["0/0"]}, [fork(**{PLUGIN_LABEL: "true"})]), [gpu(0)]),  # A manifest of the site's.
    ],
)
def test_what_only_looks_like_that_is_changed(found, coming):
    assert planned(found, coming)["status"] == "differs"


@pytest.mark.parametrize(
    ("config", "status"), [("flags: {migStrategy: single}", "invalid"), ("[", "invalid"), (None, "differs")]
)
def test_the_strategy_in_the_config_file_is_known_before_the_change(config, status):
    found = snapshot([gpu(0), gpu(1)], {WHOLE: ["0/0", "1/0"]}, [FROM_FILE], config)
    assert planned(found)["status"] == status


def test_another_s_node_that_an_earlier_release_left_cordoned_is_given_back():
    service = {"label": PLUGIN_LABEL, "strategy": "none", "offered_nothing": False, "withheld": []}
    record = {"version": 1, "cordoned": True, "service": service, "reason": "could not go back"}
    found = snapshot([gpu(0)], SHARES, [fork(**{PLUGIN_LABEL: "true"})], annotations={HOLD: json.dumps(record)})
    result = planned(found)
    assert (result["status"], result["held"], result["disruptive"]) == ("busy", True, False)
    assert found.mismatch(going_back=True) is None


def test_a_name_that_does_not_fit_is_noticed_after_the_change_where_the_image_does_not_tell():
    found = snapshot(MEDIA, ALL, [BY_DIGEST])
    assert f"a 1g.10gb+me as {SMALL}. Upgrade the device plugin to 0.20" in found.mismatch(going_back=False)
    assert found.mismatch(going_back=True) is None


@pytest.mark.parametrize(
    ("context", "is_named"), [({"capabilities": {"add": ["SYS_ADMIN"]}}, True), ({"privileged": True}, False)]
)
def test_a_plugin_that_may_not_read_the_slices_is_told_why(context, is_named):
    crashing = plugin(MIG_STRATEGY="mixed")
    crashing.containers[-1]["securityContext"] = context
    assert ("toolkit 1.18.0" in snapshot(TWO, {}, [crashing]).mismatch(going_back=False)) == is_named


@pytest.mark.parametrize(("selector", "count"), [({}, 1), ({"nvidia.com/gpu.deploy.dcgm-exporter": "true"}, 0)])
def test_an_exporter_that_cannot_be_paused_is_named(selector, count):
    pods = [plugin(MIG_STRATEGY="mixed"), pod("metrics", EXPORTER, owner="DaemonSet", nodeSelector=selector)]
    notes = planned(snapshot(TWO, ALL, pods), [])["notes"]
    assert ["ml/metrics" in note and "gpu.deploy.dcgm-exporter=true" in note for note in notes] == [True] * count


@pytest.mark.parametrize(
    ("found", "replicas", "refused"),
    [
        (snapshot(TWO, {**ALL, SMALL: ["0/0", "0/1"] * 4}), {"1g.10gb": 4}, []),
        (
            snapshot(TWO, ALL, config=f"sharing: {{timeSlicing: {{resources: [{{name: {LARGE}, replicas: 3}}]}}}}"),
            {"3g.40gb": 3},
            [],
        ),
        (
            snapshot(
                TWO,
                ALL,
                config="sharing: {timeSlicing: {renameByDefault: true, resources: [{name: mig-3g.40gb, replicas: 2}]}}",
            ),
            {"3g.40gb": 2},
            ["3g.40gb"],
        ),
        (snapshot(TWO, ALL, config="sharing: {timeSlicing: {resources: [7]}}"), {}, []),
        (snapshot(TWO, ALL, [OLD]), {}, ["*gb[+-]*"]),
    ],
)
def test_a_pass_is_told_how_a_new_slice_would_be_offered(found, replicas, refused):
    result = planned(found, [])
    assert (result["replicas"], list(result["refused_profiles"])) == (replicas, refused)
