"""A job's artifacts, as an operator pastes them."""

import json
import textwrap

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.previous_layouts import previous_layouts

LAYOUTS = {"gpu01": {"mig_layout_override": [{"gpus": ["0000:07:00.0"], "mig": False}]}}
ARTIFACTS = {"gpu_summary": {"changed": ["gpu01"]}, "gpu_previous_layouts": LAYOUTS}


@pytest.mark.parametrize(
    "given",
    [
        LAYOUTS,
        ARTIFACTS,
        "\ufeff" + json.dumps(ARTIFACTS, indent="\t"),
        yaml.safe_dump(ARTIFACTS, explicit_start=True).replace("\n", "\r\n"),
        textwrap.indent(yaml.safe_dump(LAYOUTS), "  "),
    ],
)
def test_every_form_gives_the_same(given):
    assert previous_layouts(given, ["gpu01", "gpu02"]) == LAYOUTS


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "names no host"),
        ({**ARTIFACTS, "gpu_previous_layouts": {}}, "names no host"),
        ("{", "neither YAML nor JSON"),
        ({"gpu03": LAYOUTS["gpu01"]}, "'gpu03', which is not in the inventory"),
        ({"gpu01": {**LAYOUTS["gpu01"], "ansible_host": "elsewhere"}}, "may give gpu01 only"),
    ],
)
def test_anything_else_is_refused(given, words):
    with pytest.raises(Invalid, match=words):
        previous_layouts(given, ["gpu01"])
