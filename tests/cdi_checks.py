"""The toolkit's stand-in on a simulated host, and what the host's CDI names give, going by the simulator's state."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys

import yaml
from gpusim import files
from source_tree import PROJECT

TOOLKIT = PROJECT / "extensions/molecule/system_containers/packages/nvidia-container-toolkit-base/usr"
LIBRARIES = TOOLKIT / "lib/python3/dist-packages"
STAND_IN = runpy.run_path(str(LIBRARIES / "toolkit_stand_in.py"))
NAMED = "slicewise.gpu/slice"


def put(host, path, text=""):
    file = host.root / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def install_toolkit(host, release="1.18.0"):
    """Give the host nvidia-ctk, the driver's files and every device node. It gets no spec."""
    for path in (*STAND_IN["DRIVER_FILES"], *(node for node, _major, _minor in host.device_nodes())):
        put(host, path)
    put(host, "/proc/driver/nvidia-caps/mig-minors", host.mig_minors())
    put(host, "/etc/lab-toolkit-release", release)
    variables = {
        "PYTHONPATH": f"{LIBRARIES}:{files.PACKAGE.parent}",
        "PYTHONPYCACHEPREFIX": PROJECT / ".build/cache/toolkit",  # Not into the package's folder.
        "GPUSIM_STATE": host.folder,
        "SLICEWISE_ROOT": host.root,
    }
    assignments = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())
    command = shlex.join([os.path.realpath(sys.executable), "-S", str(TOOLKIT / "bin/nvidia-ctk")])
    files.write_script(host.bin / "nvidia-ctk", f'#!/bin/sh\n{assignments} exec {command} "$@"\n')
    files.write_script(host.bin / "nvidia-container-runtime-hook", "#!/bin/sh\n")
    if not (host.bin / "env").exists():
        (host.bin / "env").symlink_to(shutil.which("env", path=os.defpath))


def write_spec(host, path="/run/cdi/nvidia.yaml", **settings):
    """Have the toolkit write a spec, as a site does. `settings` are like DEVICE_NAME_STRATEGIES="type-index"."""
    file = host.root / path.lstrip("/")
    variables = {f"NVIDIA_CTK_CDI_GENERATE_{name}": value for name, value in settings.items()}
    subprocess.run([host.bin / "nvidia-ctk", "cdi", "generate", f"--output={file}"], env=variables, check=True)
    return file


def given(host, folders=("etc/cdi", "run/cdi")):
    """Map each name that the engines know, such as nvidia.com/gpu=0:1, to the UUIDs of the devices that it opens."""
    devices, names = STAND_IN["devices"](host), {}
    for path in (path for folder in folders for path in sorted((host.root / folder).glob("*"))):
        if path.suffix not in (".json", ".yaml") or not path.exists():
            continue
        spec = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())
        assert spec["devices"], f"Engines reject {path}, which has no device"
        assert len({entry["name"] for entry in spec["devices"]}) == len(spec["devices"]), f"{path} has a name twice"
        for entry in spec["devices"]:
            edits = (entry["containerEdits"], spec.get("containerEdits", {}))
            nodes = {node["path"] for one in edits for node in one.get("deviceNodes", ())}
            names[f"{spec['kind']}={entry['name']}"] = {uuid for _index, uuid, own in devices if nodes.issuperset(own)}
    return names


def meant(host):
    """Map each name of a device, without its kind, to the UUIDs that it stands for now."""
    devices = STAND_IN["devices"](host)
    names = {"all": {uuid for _index, uuid, _nodes in devices}}
    for index, uuid, _nodes in devices:
        names.update({name: {uuid} for name in (index, uuid, ("mig" if ":" in index else "gpu") + index)})
    record = host.root / "var/lib/slicewise/names.json"
    slices = {
        (gpu["pci_address"], one["profile"], one["start"]): one["compute"][0]["uuid"]
        for gpu in host.gpus()
        for one in gpu["instances"]
        if len(one["compute"]) == 1
    }
    for name, place in (json.loads(record.read_text())["names"] if record.exists() else {}).items():
        names[name] = {slices.get((place["gpu"], place["profile"], place["start"]))} & names["all"]
    return names


def assert_no_name_gives_another_device(host):
    """Every name in every spec gives its own slice or nothing, also one that a spec in /run hides."""
    own = meant(host)
    for folder in ("etc/cdi", "run/cdi"):
        for name, uuids in given(host, [folder]).items():
            assert uuids in (set(), own.get(name.partition("=")[2])), f"{name} in /{folder} gives {uuids}"


def assert_every_device_has_its_names(host):
    """The same, and each device answers to its index, and each named slice to its name."""
    assert_no_name_gives_another_device(host)
    names = given(host)
    indexes = [index for index, _uuid, _nodes in STAND_IN["devices"](host)]
    other_forms = {"all", *indexes, *(("mig" if ":" in index else "gpu") + index for index in indexes)}
    own = {name: uuids for name, uuids in meant(host).items() if uuids and {name} != uuids}
    wanted = {f"nvidia.com/gpu={name}": own[name] for name in (*indexes, "all") if name in own}
    wanted.update({f"{NAMED}={name}": uuids for name, uuids in own.items() if name not in other_forms})
    assert {name: names.get(name) for name in wanted} == wanted
