"""Having nvidia-ctk write a CDI spec."""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base import driver_root
from ..base.errors import DriverError
from ..base.host import run
from ..nvidia.devices import Device, healthy_gpus, live_devices, make_slice_nodes
from .cdi_document import as_text, plain_entry
from .cdi_settings import DEVICE_IDS, NAME_STRATEGIES, Settings
from .cdi_spec import UVM_NODE

_CONTROL_NODES = ("/dev/nvidia-modeset", UVM_NODE, "/dev/nvidia-uvm-tools", "/dev/nvidiactl")


def generate(name: str, variables: Mapping[str, str]) -> dict[str, bytes]:
    """Have nvidia-ctk write a spec of this name. Returns it, and any that it wrote beside it."""
    _make_device_nodes()
    try:
        return _run(name, variables)
    except DriverError:
        devices = _beside_a_dead_gpu(variables)
        if not devices:
            raise
    # Every release gives up at a GPU that does not answer. From 1.19 it can be told which devices to ask.
    with suppress(DriverError):
        return _run(name, {**variables, DEVICE_IDS: ",".join(device.uuid for device in devices)})
    return {name: as_text(_from_management_mode(devices, variables), name).encode()}


def _beside_a_dead_gpu(variables: Mapping[str, str]) -> list[Device]:
    """The devices that the spec is to list, if a GPU is dead."""
    try:
        gpus, has_dead_gpu = healthy_gpus()
    except DriverError:
        return []
    wanted = set((variables.get(DEVICE_IDS) or "all").split(","))
    return [one for one in live_devices(gpus) if has_dead_gpu and wanted & {"all", one.selector, one.uuid}]


def _from_management_mode(devices: Sequence[Device], variables: Mapping[str, str]) -> dict[str, Any]:
    """Build a spec from the toolkit's management mode, which finds the driver's files without asking any GPU."""
    spec = json.loads(_run("driver.json", variables, "--mode=management")["driver.json"])
    strategies = (variables.get(NAME_STRATEGIES) or "index,uuid").split(",")
    entries = [plain_entry(device.named_by(one), device.nodes) for device in devices for one in strategies]
    entries.append(plain_entry("all", {node for device in devices for node in device.nodes}))
    control = [{"path": node} for node in _CONTROL_NODES if driver_root.has_node(node)]
    return {
        "cdiVersion": max(spec["cdiVersion"], "0.5.0"),  # Older versions allow no digit at the start of a name.
        "kind": Settings().kind,
        "devices": entries,
        "containerEdits": {**spec["containerEdits"], "deviceNodes": control},
    }


def _run(name: str, variables: Mapping[str, str], *options: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["nvidia-ctk", "cdi", "generate", f"--output={Path(folder, name)}", *options, *_roots(variables)]
        assignments = [f"{key}={value}" for key, value in variables.items()]
        answer = run(["env", *assignments, *command] if assignments else command)
        if answer.returncode != 0:
            raise DriverError(f"`nvidia-ctk cdi generate` failed: {answer.stderr.strip()[-1000:]}")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def _roots(variables: Mapping[str, str]) -> list[str]:
    root = driver_root.find()
    if root is None or "NVIDIA_CTK_DRIVER_ROOT" in variables:
        return []
    return [f"--driver-root={root.path}", *([] if root.device_root else ["--dev-root=/"])]


def _make_device_nodes() -> None:
    """nvidia-ctk leaves those that are missing out of the spec, which is checked after."""
    make_slice_nodes()
    if not driver_root.has_node(UVM_NODE):
        control_nodes = ["nvidia-ctk", "system", "create-device-nodes", "--control-devices"]
        control_nodes += [f"--driver-root={root}"] if (root := driver_root.device_root()) else []
        # Loading fails as a whole on a host that lacks one module, such as nvidia-modeset.
        if run([*control_nodes, "--load-kernel-modules"]).returncode != 0:
            run(control_nodes)
