"""Through every module, and after a kill at any write, a CDI name gives its own slice or nothing."""

import itertools
import json
import re
import subprocess

import pytest
import yaml
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base import records
from ansible_collections.slicewise.gpu.plugins.module_utils._core.containers import kept_specs
from ansible_collections.slicewise.gpu.plugins.module_utils._core.gpus.exclusion import Exclusion
from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.followers import following, renewals
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.driver import read_gpus
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run import followers
from ansible_collections.slicewise.gpu.plugins.module_utils._core.run.runs import Run
from ansible_collections.slicewise.gpu.plugins.plugin_utils._actions.boot import BootProgram
from cdi_checks import (
    NAMED,
    assert_every_device_has_its_names,
    assert_no_name_gives_another_device,
    given,
    install_toolkit,
    put,
    write_spec,
)
from gpusim import files
from mig_checks import succeeds

SHIPPED = {"digest": "d1gest", "program": "ZDFnZXN0"}


def on(gpu, *instances):
    """on(0, "3g@0 chat") is the entry of a layout."""
    fields = (text.replace("@", " ").split() for text in instances)
    slices = [{"profile": one[0], "start": int(one[1]), **({"name": one[2]} if one[2:] else {})} for one in fields]
    return {"gpus": [gpu], "instances": slices}


FIRST = [on(0, "3g@0 chat", "3g@4 payroll"), on(1, "7g@0 ocr")]
SWAPPED = [on(0, "3g@0 payroll", "3g@4 chat")]
RESHAPED = [on(0, "2g@0 payroll", "2g@2 chat", "1g@4")]


@pytest.fixture
def site(make_host):
    """A host on which the collection has set nothing up."""
    host = make_host("h100-80gb", "h100-80gb", fresh_uuids=True)
    host.seed(0, "3g@0", "3g@4")
    host.seed(1, "7g@0")
    install_toolkit(host)
    return host


@pytest.fixture
def host(site, run_module, install_systemd):
    install_systemd(site)
    succeeds(run_module(site, "mig_layout", layout=FIRST))
    succeeds(run_module(site, "container_runtime", shipped=SHIPPED))
    write_spec(site, "/etc/cdi/nvidia.yaml")
    return site


def nodes_of(host, gpu, start):
    (instance,) = (one for one in host.gpus()[gpu]["instances"] if one["start"] == start)
    first = files.gi_minor(gpu, instance["id"])
    return [{"path": path} for path in (f"/dev/nvidia{gpu}", *map(files.capability_node, (first, first + 1)))]


def own_spec(**nodes):
    devices = [{"name": name, "containerEdits": {"deviceNodes": own}} for name, own in nodes.items()]
    return {"cdiVersion": "0.5.0", "kind": "example.org/team", "devices": devices}


def boot(host, job):
    program = host.root / f"var/lib/slicewise/boot/{job}.pyz"
    program.write_bytes(BootProgram(job).zipped())
    return subprocess.run([host.python, "-I", program, job], capture_output=True, text=True, check=False)


def reboot(host):
    host.reboot()
    for path in host.root.glob("run/cdi/*"):
        path.unlink()


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("mig_layout", {"layout": SWAPPED}),
        ("mig_layout", {"layout": RESHAPED}),
        ("mig_layout", {"layout": [on(0, "3g@0 ocr", "3g@4")]}),
        ("mig_layout", {"layout": "all-disabled"}),
        ("gpu_instance", {"gpus": [0], "profile": "3g", "start": 0, "state": "absent", "force": True}),
        ("compute_instance", {"gpus": [0], "state": "absent"}),
    ],
)
def test_every_spec_follows_a_module(host, run_module, module, options):
    result = succeeds(run_module(host, module, **options))
    assert (result["changed"], result["warnings"]) == (True, [])
    assert_every_device_has_its_names(host)
    assert {name for name in given(host) if name.startswith("nvidia.com")} == set(given(host, ["etc/cdi"]))
    assert not run_module(host, "container_runtime", shipped=SHIPPED)["changed"]


def test_a_spec_that_went_with_the_last_device_comes_back_with_the_next(site, run_module):
    spec = write_spec(site, "/etc/cdi/site.json")
    succeeds(run_module(site, "mig_layout", layout=[on(0), on(1)]))
    assert not spec.exists()
    succeeds(run_module(site, "mig_mode", gpus=[1], state="disabled"))
    assert_every_device_has_its_names(site)
    assert spec.exists()


@pytest.mark.parametrize("fault", ["kill_after", "fail_from", "fail"])
def test_no_name_gives_another_slice_whichever_write_ends_the_run(host, run_module, enter_host, fault):
    enter_host(host)
    for write in itertools.count(1):
        host.inject(fault, write)
        result = run_module(host, "mig_layout", layout=RESHAPED)
        host.inject("none")
        assert_no_name_gives_another_device(host)
        assert given(host)[f"{NAMED}=ocr"] == given(host)["nvidia.com/gpu=1:0"] == {host.uuid(1, 0)}
        if not result["failed"]:
            break
        assert bool(followers.lagging_in_words()) == (fault == "kill_after")
        assert (followers.catch_up(renewals(Exclusion())), followers.lagging_in_words()) == ([], [])
        assert_every_device_has_its_names(host)
        succeeds(run_module(host, "mig_layout", layout=FIRST))
    assert write > 8


def test_a_name_that_moves_to_another_gpu_is_taken_from_the_first_before_any_write(host, run_module):
    host.inject("kill_before", 1)
    assert run_module(host, "mig_layout", layout=[on(0, "7g@0 ocr")])["failed"]
    assert f"{NAMED}=ocr" not in given(host)


def test_the_module_for_containers_finishes_what_a_killed_run_left(host, run_module):
    host.inject("kill_after", 6)
    assert run_module(host, "mig_layout", layout=RESHAPED)["failed"]
    assert [run_module(host, "container_runtime", shipped=SHIPPED)["changed"] for _run in "12"] == [True, False]
    assert_every_device_has_its_names(host)
    assert "nvidia.com/gpu=0:0" in given(host, ["etc/cdi"])


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("/etc/docker/daemon.json", '{"cdi-spec-dirs": ["/var/run/cdi", "/opt/cdi"]}'),
        ("/etc/containers/containers.conf", "[engine]\ncdi_spec_dirs = [\n  '/opt/cdi',\n]\n"),
    ],
)
def test_a_spec_in_a_folder_that_an_engine_was_given_follows(site, run_module, file, text):
    put(site, file, text)
    put(site, "/opt/cdi/nvidia.yaml", write_spec(site, "/spec.yaml").read_text())
    succeeds(run_module(site, "mig_layout", layout=[on(0, "7g@0")]))
    names = given(site, ["opt/cdi"])
    assert (names["nvidia.com/gpu=0:0"], names.get("nvidia.com/gpu=0:1")) == ({site.uuid(0, 0)}, None)


def test_a_kill_between_any_two_files_loses_no_spec(host, enter_host, monkeypatch):
    enter_host(host)
    specs = {path: path.read_text() for path in host.root.glob("*/cdi/*")}
    write_atomically = records.write_atomically
    for number in itertools.count():
        left = iter(range(number))

        def write(*arguments, left=left):
            if next(left, None) is None:
                raise SystemExit
            write_atomically(*arguments)

        with monkeypatch.context() as patch:
            for module in (records, kept_specs):
                patch.setattr(module, "write_atomically", write)
            try:
                with following(read_gpus(Exclusion())[:1], Run("alone"), Exclusion()):
                    assert "nvidia.com/gpu=0:0" not in given(host)
                break
            except SystemExit:
                pass
        assert followers.catch_up(renewals(Exclusion())) == []
        assert {path: path.read_text() for path in specs} == specs
    assert number > 8


def test_nothing_is_written_if_a_name_cannot_be_taken_away(host, run_module):
    put(host, "/var/lib/slicewise/nvidia_cdi.json", "{")
    host.clear_journal()
    for layout in (RESHAPED, SWAPPED):
        assert "nvidia_cdi.json is damaged" in run_module(host, "mig_layout", layout=layout)["msg"]
        assert_every_device_has_its_names(host)
    assert host.journal() == []


@pytest.mark.parametrize("release", ["1.14.6", "1.17.8", "1.20.0"])
@pytest.mark.parametrize("path", ["/etc/cdi/nvidia.yaml", "/run/cdi/site.json"])
def test_a_sites_spec_follows_and_keeps_what_the_site_put_in_it(site, run_module, release, path):
    install_toolkit(site, release)
    spec = write_spec(site, path)
    spec.write_text(spec.read_text().replace("rbind", "nosuid"))
    spec.chmod(0o640)
    before = yaml.safe_load(spec.read_text())
    succeeds(run_module(site, "mig_layout", layout=RESHAPED))
    assert_every_device_has_its_names(site)
    after, fresh = (yaml.safe_load(one.read_text()) for one in (spec, write_spec(site, "/fresh.json")))
    assert {**after, "devices": []} == {**before, "devices": []}
    assert sorted(after["devices"], key=lambda entry: entry["name"]) == fresh["devices"]
    assert spec.stat().st_mode & 0o777 == 0o640


def test_a_gpu_that_is_split_loses_its_own_name_and_new_entries_use_the_sites_root(site, run_module):
    site.set_mode(0, False)
    spec = write_spec(site, "/etc/cdi/nvidia.json")
    spec.write_text(re.sub('"path": "(.*?)"', r'"path": "\1", "hostPath": "/driver\1"', spec.read_text()))
    succeeds(run_module(site, "mig_layout", layout=RESHAPED))
    entries = {entry["name"]: entry["containerEdits"] for entry in json.loads(spec.read_text())["devices"]}
    assert {name for name in entries if "-" not in name} == {"0:0", "0:1", "0:2", "1:0", "all"}
    assert all(node["hostPath"] == f"/driver{node['path']}" for node in entries["0:2"]["deviceNodes"])


def test_a_spec_keeps_its_kind_of_names_and_its_choice_of_gpus(site, run_module):
    install_toolkit(site, "1.20.0")
    write_spec(site, "/etc/cdi/a.yaml", VENDOR="example.org", DEVICE_NAME_STRATEGIES="type-index", DEVICE_IDS="1:0")
    succeeds(run_module(site, "mig_layout", layout="all-3g"))
    first, second = (site.uuid(1, start) for start in (0, 4))
    assert {name: uuids for name, uuids in given(site).items() if name != "example.org/gpu=all"} in (
        {"example.org/gpu=mig1:0": {one}, "example.org/gpu=mig1:1": {other}}
        for one, other in ((first, second), (second, first))
    )
    succeeds(run_module(site, "mig_layout", layout=[on(0, "7g@0")]))
    assert given(site)["example.org/gpu=all"] == {first, second}


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho no NVML >&2; exit 1\n"])
def test_names_follow_without_a_toolkit_that_works(host, run_module, script):
    (host.bin / "nvidia-ctk").unlink()
    if script:
        files.write_script(host.bin / "nvidia-ctk", script)
    result = succeeds(run_module(host, "mig_layout", layout=RESHAPED))
    assert_every_device_has_its_names(host)
    assert ("no NVML" in str(result["warnings"])) == bool(script)


@pytest.mark.parametrize("flow", [False, True])
def test_a_name_of_the_sites_own_goes_with_its_slice_and_comes_back_with_it(site, run_module, flow):
    text = yaml.safe_dump(own_spec(train=nodes_of(site, 0, 0), serve=nodes_of(site, 0, 4)), default_flow_style=flow)
    spec = put(site, "/etc/cdi/team.yaml", text)
    result = succeeds(run_module(site, "mig_layout", layout=[on(0, "4g@0", "3g@4")]))
    assert given(site) == ({} if flow else {"example.org/team=serve": {site.uuid(0, 4)}})
    assert "team.yaml.stale" in result["warnings"][0]
    assert spec.with_name("team.yaml.stale").read_text() == text
    warnings = succeeds(run_module(site, "mig_layout", layout=[on(0, "7g@0")]))["warnings"]
    assert flow or "has lost serve," in warnings[0]
    succeeds(run_module(site, "mig_layout", layout=[on(0, "3g@0", "3g@4")]))
    assert spec.read_text() == text


def test_specs_that_no_change_concerns_stay_as_they_are(site, run_module):
    management = {**own_spec(all=nodes_of(site, 0, 0)), "kind": "management.nvidia.com/gpu"}
    write_spec(site, "/etc/cdi/nvidia.yaml")
    texts = {
        "management.json": json.dumps(management),
        "other-gpu.json": json.dumps(own_spec(later=nodes_of(site, 1, 0))),
        "fpga.json": json.dumps(own_spec(first=[{"path": "/dev/fpga0"}])),
        "damaged.yaml": "\0{",
    }
    site.seed(1)  # The site's own script has yet to make this GPU's slice.
    specs = {put(site, f"/etc/cdi/{name}", text): text for name, text in texts.items()}
    assert succeeds(run_module(site, "mig_layout", layout=[on(0, "7g@0")]))["warnings"] == []
    assert {path: path.read_text() for path in specs} == specs
    assert '"1:0"' in (site.root / "etc/cdi/nvidia.yaml").read_text()


def test_a_spec_that_the_site_rewrites_or_deletes_is_not_brought_back(site, run_module):
    rewritten, deleted = (write_spec(site, f"/{folder}/cdi/nvidia.yaml") for folder in ("etc", "run"))
    succeeds(run_module(site, "mig_layout", layout=[on(0, "7g@0")]))
    deleted.unlink()
    rewritten.write_text(f"# Ours\n{rewritten.read_text()}")
    succeeds(run_module(site, "mig_layout", layout="all-3g"))
    assert_every_device_has_its_names(site)
    assert (deleted.exists(), rewritten.read_text()[:6]) == (False, "# Ours")


def test_slices_that_are_made_after_the_boots_spec_get_their_names(host, run_module):
    reboot(host)
    for gpu in range(2):
        host.seed(gpu)
    assert boot(host, "containers").returncode == 0
    assert given(host) == {}
    succeeds(run_module(host, "mig_layout", layout=RESHAPED))
    assert_every_device_has_its_names(host)


def test_specs_in_etc_are_true_after_a_boot_without_the_unit_for_containers(site, run_module, install_systemd):
    install_systemd(site)
    succeeds(run_module(site, "mig_boot", layout=[on(0, "3g@0", "3g@4"), on(1, "7g@0")], shipped=SHIPPED))
    write_spec(site, "/etc/cdi/nvidia.yaml")
    own = put(site, "/etc/cdi/team.json", json.dumps(own_spec(train=nodes_of(site, 1, 0))))
    reboot(site)
    assert boot(site, "mig").returncode == 0
    assert given(site)["example.org/team=train"] == {site.uuid(1, 0)}
    own.unlink()
    assert_every_device_has_its_names(site)
    assert given(site)[f"nvidia.com/gpu={site.uuid(0, 4)}"] == {site.uuid(0, 4)}


def test_a_host_without_specs_gets_none(site, run_module):
    succeeds(run_module(site, "mig_layout", layout=RESHAPED))
    assert [path.name for path in site.root.rglob("*") if "cdi" in path.name or "followers" in path.name] == []


@pytest.mark.parametrize("release", ["1.14.6", "1.18.0", "1.20.0"])
@pytest.mark.parametrize("excluded", [False, True])
def test_a_gpu_that_is_dead_at_boot_costs_the_others_no_name(host, release, excluded):
    install_toolkit(host, release)
    sites_spec = (host.root / "etc/cdi/nvidia.yaml").read_text()
    for path in host.root.glob("run/cdi/*"):
        path.unlink()
    host.configure_gpu(0, lost=True)
    if excluded:
        put(host, "/var/lib/slicewise/excluded.json", '{"version": 1, "gpus": ["0"]}')
    run = boot(host, "containers")
    assert (run.returncode, run.stderr) == (0, "")
    assert_every_device_has_its_names(host)
    assert given(host)[f"{NAMED}=ocr"] == {host.uuid(1, 0)}
    common = yaml.safe_load((host.root / "run/cdi/nvidia.yaml").read_text())["containerEdits"]
    assert {node["path"] for node in common["deviceNodes"]} == {"/dev/nvidiactl", "/dev/nvidia-uvm"}
    assert common["mounts"]

    host.configure_gpu(0, lost=False)
    assert boot(host, "containers").returncode == 0
    assert (host.root / "etc/cdi/nvidia.yaml").read_text() == sites_spec
