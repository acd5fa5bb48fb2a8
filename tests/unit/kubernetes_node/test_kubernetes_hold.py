"""The record on a node, our taint, and whose cordon it is."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import HOLD, PluginState
from kube_objects import PLUGIN_LABEL, node

SERVICE = {"label": PLUGIN_LABEL, "strategy": "mixed", "offered_nothing": False, "withheld": ["0000:07:00.0"]}
VERSION_1 = {"version": 1, "cordoned": True, "service": SERVICE, "reason": "changing the GPUs"}
VERSION_2 = {
    **VERSION_1,
    "version": 2,
    "service": {**SERVICE, "matched_devices": True, "daemons": [], "had_features": False},
}


def held(record, cordoned_by):
    fields = [{"manager": cordoned_by, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]
    return node(spec={"unschedulable": True}, annotations={HOLD: json.dumps(record)}, managedFields=fields)


@pytest.mark.parametrize("record", [VERSION_1, VERSION_2])
def test_each_version_is_read_and_a_second_hold_keeps_it(record):
    patch = held(record, "slicewise").holding(PluginState())
    assert json.loads(patch["metadata"]["annotations"][HOLD]) == VERSION_2


@pytest.mark.parametrize(
    ("cordoned", "manager", "lifted"),
    [(True, "slicewise", True), (True, "kubectl", False), (False, "slicewise", False)],
)
def test_only_the_cordon_of_an_earlier_release_is_lifted(cordoned, manager, lifted):
    assert ("unschedulable" in held({**VERSION_1, "cordoned": cordoned}, manager).releasing()["spec"]) == lifted


@pytest.mark.parametrize("record", [{**VERSION_1, "version": 3}, {"version": 1}, [], "text"])
def test_a_record_that_is_not_understood_is_left_alone(record):
    with pytest.raises(DriverError, match="kubectl annotate node gpu01"):
        held(record, "slicewise").releasing()


def test_a_node_that_has_lost_its_record_loses_our_taint_and_keeps_all_else():
    theirs = {"key": "sick", "effect": "NoSchedule"}
    found = node(spec={"unschedulable": True, "taints": [theirs, {"key": HOLD, "effect": "NoSchedule"}]})
    assert found.is_held
    assert found.releasing()["spec"] == {"taints": [theirs]}
