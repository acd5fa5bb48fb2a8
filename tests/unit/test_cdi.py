"""CDI specs in the forms that nvidia-ctk has written, judged against live devices."""

import json
import os
import runpy

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.containers import cdi, cdi_spec, named_spec
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.devices import Device
from gpusim import files
from source_tree import PROJECT

FIRST = Device("0:0", "MIG-aa", ("/dev/nvidia0", files.capability_node(12), files.capability_node(13)))
SECOND = Device("0:1", "MIG-bb", ("/dev/nvidia0", files.capability_node(21), files.capability_node(22)))
WHOLE = Device("1", "GPU-cc", ("/dev/nvidia1",))
LIVE = [FIRST, SECOND, WHOLE]
PARENT = Device("0", "GPU-dd", ("/dev/nvidia0",))
LIBRARY = "/usr/lib/libcuda.so.580.65.06"


class IndentedLists(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow, False)


STYLES = {
    "sorted keys": yaml.safe_dump,
    "indented lists": lambda spec: "---\n" + yaml.dump(spec, Dumper=IndentedLists, sort_keys=False),
    "json": json.dumps,
}


def spec_text(entries, style="sorted keys", kind="nvidia.com/gpu", control="/dev/nvidia-uvm"):
    hooks = [{"hookName": "createContainer", "path": "/usr/bin/nvidia-cdi-hook", "args": ["name: x", "--link"]}]
    devices = [
        {
            "name": name,
            "annotations": {"name": "not the name"},
            "containerEdits": {"deviceNodes": [{"path": node} for node in (*nodes, "/dev/dri/card1")], "hooks": hooks},
        }
        for name, nodes in entries.items()
    ]
    common = {"deviceNodes": [{"path": control}], "mounts": [{"hostPath": LIBRARY, "containerPath": LIBRARY}]}
    return STYLES[style]({"cdiVersion": "0.5.0", "kind": kind, "devices": devices, "containerEdits": common})


def entries_of(devices):
    named = {name: device.nodes for device in devices for name in (device.selector, device.uuid)}
    return {**named, "all": sorted({node for device in devices for node in device.nodes})}


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("SLICEWISE_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")

    def write(path, text=""):
        target = tmp_path / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        files.write_script(target, text)
        return target

    for path in (LIBRARY, "/dev/nvidia-uvm", *entries_of(LIVE)["all"]):
        write(path)
    write("nvidia-smi", "#!/bin/sh\n")
    return write


@pytest.mark.parametrize("style", STYLES)
def test_every_style_reads_the_same(style):
    spec = cdi_spec.parse(spec_text(entries_of(LIVE), style))
    assert spec == ("nvidia.com/gpu", {name: set(nodes) for name, nodes in entries_of(LIVE).items()}, {LIBRARY}, True)


@pytest.mark.parametrize("text", ["", "{", "{}", '{"kind": "nvidia.com/gpu", "devices": [1]}', "\0\0", "- a\n- b"])
def test_damaged_text_has_no_kind(text):
    assert cdi_spec.parse(text).kind == ""


@pytest.mark.parametrize(
    ("entries", "rewrite"),
    [
        (entries_of(LIVE), False),
        ({"mig0:0": FIRST.nodes, "mig0:1": SECOND.nodes, "gpu1": WHOLE.nodes}, False),
        ({**entries_of(LIVE), "0:0": SECOND.nodes, "0:1": FIRST.nodes}, True),
        ({**entries_of(LIVE), "MIG-gone": FIRST.nodes}, True),
        ({**entries_of(LIVE), "0": ["/dev/nvidia0"]}, True),
        ({**entries_of(LIVE), "0:1": ["/dev/nvidia0"]}, True),
        ({**entries_of(LIVE), "all": WHOLE.nodes}, True),
        ({"0:0": FIRST.nodes, "1": WHOLE.nodes}, True),
    ],
)
def test_a_spec_is_current_when_its_names_mean_the_live_devices(put, entries, rewrite):
    put(cdi.SPEC_FILE, spec_text(entries))
    assert cdi.plan_cdi(LIVE).rewrite is rewrite


def test_a_driver_upgrade_makes_the_spec_stale(put):
    put(cdi.SPEC_FILE, spec_text(entries_of(LIVE)))
    put(LIBRARY).unlink()
    assert cdi.plan_cdi(LIVE).rewrite


def test_a_spec_without_the_node_that_cuda_needs_is_neither_current_nor_installed(put):
    without = put(cdi.SPEC_FILE, spec_text(entries_of(LIVE), control="/dev/nvidia-uvm-tools"))
    put("nvidia-ctk", f'#!/bin/sh\ncp {without} "${{3#--output=}}"\n')
    with pytest.raises(DriverError, match="nvidia-uvm"):
        cdi.plan_cdi(LIVE).carry_out()


def test_only_specs_that_do_harm_are_set_aside(put):
    put(cdi.SPEC_FILE, spec_text(entries_of(LIVE)))
    kept = [
        put("/etc/cdi/current.yaml", spec_text({"1": WHOLE.nodes})),
        put("/etc/cdi/other.yaml", spec_text({"0": ["/dev/nvidia0"]}, kind="management.nvidia.com/gpu")),
    ]
    harmful = [
        put("/etc/cdi/nvidia.yaml", spec_text({"0": ["/dev/nvidia0"]})),
        put("/run/cdi/nvidia.json", spec_text(entries_of(LIVE), "json")),
    ]
    cdi.plan_cdi(LIVE).carry_out()
    assert all(path.exists() for path in kept)
    assert all(path.with_name(f"{path.name}.stale").exists() and not path.exists() for path in harmful)
    assert cdi.plan_cdi(LIVE).actions == []


def test_a_host_with_no_device_has_no_spec(put):
    target = put(cdi.SPEC_FILE, spec_text(entries_of(LIVE)))
    cdi.plan_cdi([]).carry_out()
    assert not target.exists()
    assert cdi.plan_cdi([]).actions == []


@pytest.mark.parametrize(("entries", "kept"), [({"1": WHOLE.nodes}, True), ({"0:0": SECOND.nodes}, False)])
def test_a_failed_generation_keeps_only_a_spec_that_tells_no_lie(put, entries, kept):
    target = put(cdi.SPEC_FILE, spec_text(entries))
    put("nvidia-ctk", "#!/bin/sh\necho no NVML >&2; exit 1\n")
    with pytest.raises(DriverError, match="no NVML"):
        cdi.plan_cdi(LIVE).carry_out()
    assert target.exists() is kept


def test_the_sites_settings_reach_nvidia_ctk(put, tmp_path):
    source = put("wanted.yaml", spec_text(entries_of(LIVE)))
    put(cdi.SETTINGS_FILE, '# NVIDIA_CTK_DEBUG=1\nNVIDIA_CTK_SOURCE="' + str(source) + '"\r\n')
    put("nvidia-ctk", '#!/bin/sh\ntest -z "$NVIDIA_CTK_DEBUG" && cp "$NVIDIA_CTK_SOURCE" "${3#--output=}"\n')
    cdi.plan_cdi(LIVE).carry_out()
    assert (tmp_path / "run/cdi/nvidia.yaml").read_text() == source.read_text()


@pytest.mark.parametrize("release", ["1.14.6", "1.15.0", "1.17.8", "1.18.0", "1.20.0"])
@pytest.mark.parametrize("path", [cdi.SPEC_FILE, "/run/cdi/site.json", "/etc/cdi/nvidia.yaml"])
def test_a_working_spec_of_any_release_is_left_where_it_is(put, tmp_path, release, path):
    (source,) = PROJECT.glob("extensions/molecule/system_containers/packages/**/toolkit_spec.py")
    gpus = [(PARENT[:3], [FIRST[:3], SECOND[:3]]), (WHOLE[:3], None)]
    put(path, runpy.run_path(source)["spec_text"](release, gpus, {LIBRARY: LIBRARY}, {}, path[-5:], tmp_path))
    change = cdi.plan_cdi(LIVE, [PARENT])
    assert (change.rewrite, change.set_aside) == (path.startswith("/etc"), [])
    put(FIRST.nodes[1]).unlink()  # As after a reboot.
    assert cdi.plan_cdi(LIVE, [PARENT]).set_aside == []


def test_a_gpus_own_entry_is_stale_once_it_has_slices_that_the_spec_lacks(put):
    old = put("/etc/cdi/nvidia.yaml", spec_text(entries_of([PARENT, WHOLE])))
    assert cdi.plan_cdi(LIVE, [PARENT]).set_aside == [old]


def test_new_settings_and_the_files_beside_the_spec(put, tmp_path):
    source = put("wanted.yaml", spec_text(entries_of(LIVE)))
    os.utime(put(cdi.SPEC_FILE, source.read_text()), (0, 0))
    gone = put(
        "/run/cdi/nvidia.noncoherent.yaml", spec_text({"7": ["/dev/nvidia7"]}, kind="nvidia.com/gpu.noncoherent")
    )
    put(cdi.SETTINGS_FILE, f"; note\nSOURCE=\\\n{source}\n")
    put("nvidia-ctk", '#!/bin/sh\nto=${3#--output=}\ncp "$SOURCE" "$to"; cp "$SOURCE" "${to%.yaml}.coherent.yaml"\n')
    cdi.plan_cdi(LIVE).carry_out()
    assert sorted(path.name for path in gone.parent.iterdir()) == ["nvidia.coherent.yaml", "nvidia.yaml"]


@pytest.mark.parametrize("folder", ["/run/cdi", "/etc/cdi"])
def test_a_spec_with_names_of_the_sites_own_is_left_alone(put, folder):
    text = spec_text({"training": sorted({*FIRST.nodes, *SECOND.nodes})}).replace(LIBRARY, "/tmp/nvidia-mps")
    put(f"{folder}/team.yaml", text)
    change = cdi.plan_cdi(LIVE, [PARENT])
    assert (change.target.name, change.set_aside) == ("nvidia.yaml", [])


def test_named_slices_get_nvidias_entries_and_a_name_never_stays_on_the_wrong_slice(put, tmp_path):
    source = put("source.json", spec_text(entries_of(LIVE), "json"))
    put("nvidia-ctk", f'#!/bin/sh\ncp {source} "${{3#--output=}}"\n')
    written = tmp_path / "run/cdi/slicewise.json"
    live = [FIRST, SECOND._replace(name="chat"), WHOLE]
    named_spec.plan_named_spec(live).carry_out()
    nvidias, ours = json.loads(source.read_text()), json.loads(written.read_text())
    entry = next(device for device in nvidias["devices"] if device["name"] == "0:1")
    assert ours == {**nvidias, "kind": "slicewise.gpu/slice", "devices": [{**entry, "name": "chat"}]}
    assert named_spec.plan_named_spec(live).actions == []

    put("nvidia-ctk", "#!/bin/sh\nexit 1\n")
    with pytest.raises(DriverError):
        named_spec.plan_named_spec([FIRST._replace(name="chat"), SECOND]).carry_out()
    assert not written.exists()
