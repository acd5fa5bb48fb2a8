"""The record on a node, and whose cordon it is."""

import json

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.plugin_utils._kubernetes.node import PluginState
from kube_objects import PLUGIN_LABEL, node

SERVICE = {"label": PLUGIN_LABEL, "strategy": "mixed", "offered_nothing": False, "withheld": ["0000:07:00.0"]}
VERSION_1 = {"version": 1, "cordoned": True, "service": SERVICE, "reason": "changing the GPUs"}


def held(record, cordoned_by):
    fields = [{"manager": cordoned_by, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]
    annotations = {"slicewise.gpu/hold": json.dumps(record)}
    return node(spec={"unschedulable": True}, annotations=annotations, managedFields=fields)


def test_version_1_is_read_and_a_second_hold_keeps_it():
    patch = held(VERSION_1, "slicewise").holding(PluginState())
    assert json.loads(patch["metadata"]["annotations"]["slicewise.gpu/hold"]) == VERSION_1


@pytest.mark.parametrize(
    ("cordoned", "manager", "lifted"),
    [(True, "slicewise", True), (True, "kubectl", False), (False, "slicewise", False)],
)
def test_only_our_own_cordon_is_lifted(cordoned, manager, lifted):
    assert ("spec" in held({**VERSION_1, "cordoned": cordoned}, manager).releasing()) == lifted


@pytest.mark.parametrize("record", [{**VERSION_1, "version": 2}, {"version": 1}, [], "text"])
def test_a_record_that_is_not_understood_is_left_alone(record):
    with pytest.raises(DriverError, match="kubectl annotate node gpu01"):
        held(record, "slicewise").releasing()


def test_a_node_that_somebody_took_over_loses_our_label_and_keeps_its_cordon():
    taken = node(spec={"unschedulable": True}, labels={"slicewise.gpu/hold": "true"})
    patch = taken.releasing()
    assert taken.is_held
    assert (patch["metadata"]["labels"], "spec" in patch) == ({"slicewise.gpu/hold": None}, False)
