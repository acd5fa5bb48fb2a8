"""The inventory file of the capacity playbook, and the demand that it takes from inventory."""

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity.planning import plan_fleet
from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity.request import shared_demand
from ansible_collections.slicewise.gpu.plugins.plugin_utils._capacity.review import inventory_text
from ansible_collections.slicewise.gpu.plugins.plugin_utils._inventory_file import refuse_to_overwrite
from fleet_facts import gpu, mixed_fleet, sliced


def test_the_file_holds_the_layouts_under_any_host_name():
    names = ["007", "no", "1e3", "a: b #c", 'knöten"', "fe80::1"]
    fleet = dict(zip(names, mixed_fleet(len(names)).values()))
    with pytest.raises(Invalid) as refusal:
        plan_fleet(fleet, {"2g": 1000}, True)
    demand = refusal.value.details["fits"]
    plan = plan_fleet(fleet, demand, True)
    hosts = yaml.safe_load(inventory_text(plan, demand))["gpu_capacity"]["hosts"]
    assert hosts == {name: {"mig_layout_override": plan.layouts[name]} for name in names}


def test_a_host_cannot_put_a_template_into_the_inventory():
    entry = gpu("a100-80gb", 0, sliced("a100-80gb", "3g.40gb@4"))
    next(profile for profile in entry["mig"]["profiles"] if profile["id"] == 9)["name"] = "{{ 6 * 7 }}"
    with pytest.raises(Invalid, match="not a MIG profile"):
        inventory_text(plan_fleet({"a": [entry]}, {"1g": 1}), {"1g": 1})


def test_what_a_host_said_stays_a_comment():
    text = inventory_text(plan_fleet({}, {"1g": 0}), {"1g": 0}, ["a: \x1b[31mlost\nall: {}\u2028more: {}"])
    assert yaml.safe_load(text) == {"gpu_capacity": {"hosts": {}}}


def test_only_an_earlier_plan_outside_the_inventory_is_replaced(tmp_path):
    path = tmp_path / "plan.yml"
    refuse_to_overwrite(path, ["node1,node2,"], "capacity")
    path.write_text(inventory_text(plan_fleet({}, {"1g": 0}), {"1g": 0}))
    refuse_to_overwrite(path, [str(tmp_path / "hosts.yml")], "capacity")
    for source in (path, tmp_path):
        with pytest.raises(Invalid, match="part of this run's inventory"):
            refuse_to_overwrite(path, [str(source)], "capacity")
    path.write_text("all:\n")
    with pytest.raises(Invalid, match="was not written by capacity"):
        refuse_to_overwrite(path, [], "capacity")
    with pytest.raises(Invalid, match="Is a directory"):
        refuse_to_overwrite(tmp_path, [], "capacity")


def test_the_hosts_share_one_demand():
    assert shared_demand({"login": None, "blank": " ", "a": {"1g": "4", 9: 1}, "b": "{9: 1, 1g: 4}"}) == {
        "1g": 4,
        "9": 1,
    }
    with pytest.raises(Invalid, match="a and b differ in `mig_demand`"):
        shared_demand({"a": {"1g": 4}, "b": {"1g": 5}})
    with pytest.raises(Invalid, match="Set `mig_demand`"):
        shared_demand({"a": None})
