import sys

import pytest
from amdsim import AmdHost, mi300x, navi
from ansible.errors import AnsibleFilterError
from ansible_collections.slicewise.gpu.plugins.filter.gpu_query import gpu_query
from brute_force import Existing, Part
from fleet_facts import amd_facts, gpu, sliced

FLEET = {
    "a": [gpu("a100-80gb", 0, sliced("a100-80gb", "3g.40gb@0!", "3g.40gb@4"), serial=1), gpu("l40s", 1, serial=1)],
    "b": [
        gpu("h200", 0, [Existing("3g.71gb", 0, frozenset({Part(1, 0)})), *sliced("h200", "3g.71gb@4")], serial=2),
        gpu("h200", 1, [], serial=2),
    ],
    "cpu": [],
}
IDLE_3G = ["MIG-00000001-0000-0004-0000", "MIG-00000002-0000-0004-0000"]


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("[?size == '3g' && state == 'idle'].uuid", IDLE_3G),
        ("[?starts_with(profile, '3g') && !busy].uuid", IDLE_3G),
        ("[?ends_with(profile, '71gb')].size", ["1c.3g", "3g"]),
        ("[?contains(profile, '40gb')].selector", ["0:0", "0:1"]),
        ("[?profile == null].[host, gpu, model]", [["a", 1, "NVIDIA L40S"]]),
        ("[?contains(gpu_processes, 'python') && busy].selector", ["0:0"]),
        ("sum([?host == 'a' && profile].memory_mib)", 2 * 40192),
        (" length(@)\r\n", 5),
        ("[?host == 'cpu']", []),
    ],
)
def test_answers(expression, answer):
    assert gpu_query(FLEET, expression) == answer


def test_facts_and_host_variables_will_do():
    hostvars = {"a": {"ansible_facts": {"gpus": FLEET["a"]}}, "b": {"gpus": FLEET["b"]}, "lost": {"ansible_facts": {}}}
    assert gpu_query(hostvars, "@") == gpu_query(FLEET, "@")


def test_a_device_of_unknown_use_is_not_idle():
    unlisted, unread = gpu("l40s", 0), {**gpu("h200", 1, []), "devices": None, "processes": None}
    unlisted["devices"][0]["busy"] = None
    assert gpu_query({"a": [unlisted, unread]}, "[].state") == ["unknown"]


def test_amd_devices_have_the_same_columns(tmp_path, monkeypatch):
    monkeypatch.setenv("SLICEWISE_ROOT", str(AmdHost.create(tmp_path, [mi300x(compute="CPX"), navi()]).root))
    rows = gpu_query({"amd": amd_facts(), **FLEET}, "@")
    assert len({tuple(row) for row in rows}) == 1
    assert len({row["render_node"] for row in rows if row["profile"] == "cpx"}) == 8


@pytest.mark.parametrize("expression", ["[?size ==", "nope(@)", "sum([].host)", "[::0]", "[?host > `1`]", "", None])
def test_a_wrong_expression_is_refused(expression):
    with pytest.raises(AnsibleFilterError, match="expression"):
        gpu_query(FLEET, expression)


@pytest.mark.parametrize("fleet", ["a", {"a": 3}, {"a": [{"index": 0}]}, {"a": {"ansible_facts": {}}}])
def test_input_that_is_not_facts_is_refused(fleet):
    with pytest.raises(AnsibleFilterError, match=r"ansible_facts\.gpus|gpu_facts module"):
        gpu_query(fleet, "@")


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jmespath", None)
    with pytest.raises(AnsibleFilterError, match="pip install jmespath"):
        gpu_query(FLEET, "@")
