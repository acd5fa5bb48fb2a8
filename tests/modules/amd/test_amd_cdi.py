"""AMD's CDI spec follows a change of the compute mode."""

import json

import pytest
from amdsim import kernel, mi300x
from gpusim import files


def render_nodes(host):
    """In amd-ctk's order: by PCI address, and then by render node."""
    nodes = sorted((node["gpu"], node["minor"]) for node in kernel.kfd_nodes(host.state))
    return [f"/dev/dri/renderD{minor}" for _gpu, minor in nodes]


def spec_of(nodes, **marks):
    """What amd-ctk writes, after its source."""
    named = {**{str(number): [node] for number, node in enumerate(nodes)}, "all": nodes}
    devices = [
        {"name": name, "containerEdits": {"deviceNodes": [{"path": path, **marks} for path in (*own, "/dev/kfd")]}}
        for name, own in named.items()
    ]
    return json.dumps({"cdiVersion": "0.6.0", "kind": "amd.com/gpu", "devices": devices, "containerEdits": {}})


def names_in(text):
    devices = json.loads(text)["devices"]
    return {entry["name"]: {node["path"] for node in entry["containerEdits"]["deviceNodes"]} for entry in devices}


@pytest.fixture
def host(amd):
    host = amd(mi300x(), mi300x(), mi300x(), probe_order=[2, 0, 1])
    host.spec = host.root / "etc/cdi/amd.json"
    host.spec.parent.mkdir()
    host.spec.write_text(spec_of(render_nodes(host), type="c"))
    return host


def test_the_spec_gets_the_entries_of_amd_ctk(host, amd):
    twin = amd(mi300x(), mi300x(), mi300x(), probe_order=[2, 0, 1])
    twin.call(gpus=[1], compute="QPX")
    text = spec_of(render_nodes(twin), type="c")
    script = f"#!/bin/sh\ntest \"$1 $2 ${{3##*/}}\" = 'cdi generate amd.json' && echo '{text}' >\"${{3#--output=}}\"\n"
    files.write_script(host.machine.bin / "amd-ctk", script)
    assert host.call(gpus=[1], compute="QPX")["warnings"] == []
    assert json.loads(host.spec.read_text()) == json.loads(text)


def test_the_spec_follows_without_amd_ctk_and_is_as_it_was_when_the_mode_is(host):
    before = host.spec.read_text()
    assert "amd-ctk is not installed" in host.call(gpus=[1], compute="DPX")["warnings"][0]
    assert names_in(host.spec.read_text()) == names_in(spec_of(render_nodes(host)))
    host.call(gpus=[1], compute="SPX")
    assert host.spec.read_text() == before


def test_a_killed_run_leaves_only_the_names_that_cannot_shift(host):
    host.fail(1, "kill")
    host.call(gpus=[1], compute="CPX")
    assert list(names_in(host.spec.read_text())) == ["0"]
    host.call(gpus=[1], compute="DPX")
    assert names_in(host.spec.read_text()) == names_in(spec_of(render_nodes(host)))
