"""Entries leave and enter a CDI spec, however its author wrote it. A YAML library is the judge."""

import json

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.containers.cdi_document import (
    Document,
    Entry,
    as_text,
    plain_entry,
    with_version_of,
)

HOOK = {"hookName": "createContainer", "path": "/usr/bin/hook", "args": ["--link", "a::b", "- name: x"], "env": []}
NEW = {"name": "1:1", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia1", "major": 195}], "hooks": [HOOK]}}
SPEC = {
    "cdiVersion": "0.5.0",
    "kind": "nvidia.com/gpu",
    "devices": [plain_entry("0", ["/dev/nvidia0"]), plain_entry("1", ["/dev/nvidia1"], root="/driver")],
    "containerEdits": {"hooks": [HOOK]},
}
BY_HAND = """\
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:  # Two cards.

  # Not /dev/nvidia7.
  -
    name: '0'
    containerEdits:
      deviceNodes: [{path: /dev/nvidia0}]
# Was /dev/nvidia7.
  - containerEdits:
      deviceNodes:
      - path: /dev/nvidia1
    name: "1\""""
TEXTS = [
    json.dumps(SPEC),
    yaml.safe_dump(SPEC, explicit_start=True, explicit_end=True),
    yaml.safe_dump(SPEC, sort_keys=False).replace("\n", "\r\n"),
    as_text(SPEC, "spec.yaml"),
    BY_HAND,
]


@pytest.mark.parametrize("text", TEXTS)
def test_an_entry_is_replaced_and_all_else_stays(text):
    document, before = Document(text), yaml.safe_load(text)
    assert [entry[:2] for entry in document.entries] == [("0", {"/dev/nvidia0"}), ("1", {"/dev/nvidia1"})]
    assert document.kind == "nvidia.com/gpu"
    after = document.with_entries([document.entries[0], Entry.of(NEW)])
    assert yaml.safe_load(after) == {**before, "devices": [before["devices"][0], NEW]}
    assert [entry.name for entry in Document(after).entries] == ["0", "1:1"]
    assert (document.with_entries(document.entries[::-1]), document.with_entries([])) == (text, None)


@pytest.mark.parametrize(("other", "version"), [("0.7.0", "0.7.0"), ("0.3.0", "0.5.0"), ("0.10.0", "0.10.0")])
@pytest.mark.parametrize("text", TEXTS[:2])
def test_a_spec_gets_the_version_that_its_new_entries_need(text, other, version):
    raised = with_version_of(text, json.dumps({"cdiVersion": other}))
    assert yaml.safe_load(raised) == {**SPEC, "cdiVersion": version}
