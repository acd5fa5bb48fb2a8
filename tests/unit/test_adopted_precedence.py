"""An adopted variable never hides the operator's in silence. Ansible itself loads the inventories."""

import pytest
import yaml
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._layout_text import stated_layout
from ansible_collections.slicewise.gpu.plugins.plugin_utils._settings_variables import plan_options
from ansible_collections.slicewise.gpu.plugins.plugin_utils._variables import Variables

ADOPTED = """\
gpu_adopted:
  vars: {gpu_slurm: true, gpu_settings: {power_limit_w: 250}}
  children:
    adopted_4x_a100:
      vars: {mig_layout: all-disabled}
      hosts:
        n1: {slurm_gres_node_name: found}
"""
MINE = {"mig_layout": "all-1g"}


def group(**variables):
    return {"all": {"children": {"inference": {"hosts": {"n1": None}, "vars": variables}}}}


@pytest.fixture(params=[1, -1], ids=["adopted last", "adopted first"])
def load(request, tmp_path):
    """load(files) gives the variables of n1. The first file is the operator's inventory."""

    def variables_of(files, **more):
        for name, content in {**files, "gpu-adopted.yml": ADOPTED}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        sources = [str(tmp_path / name) for name in (next(iter(files)), "gpu-adopted.yml")][:: request.param]
        loader = DataLoader()
        inventory = InventoryManager(loader, sources)
        manager = VariableManager(loader, inventory)
        HostVars(inventory, manager, loader)
        found = manager.get_vars(host=inventory.get_host("n1"))
        return Variables({**found, "ansible_inventory_sources": sources, **more})

    return variables_of


@pytest.mark.parametrize(
    ("files", "hidden"),
    [
        ({"hosts.yml": group(**MINE)}, "`mig_layout` in the group inference"),
        ({"hosts.yml": {"all": {"hosts": {"n1": None}, "vars": MINE}}}, "`mig_layout` in the group all"),
        ({"hosts.yml": group(), "group_vars/all.yml": {"slurm_gres_node_name": "mine"}}, "in group_vars/all"),
        ({"hosts.yml": {"all": {"hosts": {"n1": None}, "vars": {"gpu_settings": {"ecc": True}}}}}, "`gpu_settings`"),
        ({"hosts": "[a]\nn1\n[a:vars]\ngpu_slurm=false\n"}, "`gpu_slurm` in the group a"),
        ({"hosts.yml": group(slurm_gres_node_name="mine")}, "`slurm_gres_node_name` in the group inference"),
    ],
)
def test_a_hidden_variable_is_refused_by_name(load, files, hidden):
    for read in (stated_layout, plan_options):
        with pytest.raises(Invalid, match=f"{hidden}.* is hidden by the adopted one"):
            read(load(files))


def test_a_hosts_own_variable_wins_or_is_refused(load):
    variables = load({"hosts": "n1 slurm_gres_node_name=mine\n"})
    if variables["slurm_gres_node_name"] == "mine":
        assert stated_layout(variables) == "all-disabled"
    else:
        with pytest.raises(Invalid, match=r"`slurm_gres_node_name` in \S+/hosts is hidden"):
            stated_layout(variables)


@pytest.mark.parametrize(
    ("files", "layout"),
    [
        ({"hosts.yml": group(mig_layout="all-2g"), "group_vars/all.yml": MINE}, "all-1g"),
        ({"hosts.yml": group(), "group_vars/inference.yml": MINE}, "all-1g"),
        ({"hosts.yml": group(mig_layout="all-2g"), "host_vars/n1.yml": MINE}, "all-1g"),
        ({"hosts.yml": group(**MINE), "host_vars/n1.yml": {"mig_layout": "all-disabled"}}, "all-disabled"),
        ({"hosts.yml": {"all": {"hosts": {"n1": MINE}}}}, "all-1g"),
        ({"hosts.yml": group(**MINE, mig_layout_override="all-3g")}, "all-3g"),
        ({"hosts": "[a]\nn1\n[a:vars]\ngpu_slurm=true\nmig_layout=all-disabled\n"}, "all-disabled"),
        ({"hosts.yml": group(gpu_slurm="")}, "all-disabled"),
    ],
)
def test_what_wins_agrees_or_is_blank_goes_ahead(load, files, layout):
    assert stated_layout(load(files)) == layout


def test_a_rollback_is_not_held_up(load):
    assert stated_layout(load({"hosts.yml": group(**MINE)}, _gpu_policy="rollback")) == "all-disabled"
