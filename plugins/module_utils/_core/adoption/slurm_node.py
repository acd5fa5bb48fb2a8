"""The Slurm variables with which a GPU node stays as it is."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Invalid
from ..base.processes import process_unit
from ..slurm import commands, copies, devices, gres
from ..slurm.config import PER_NODE_KEYS, Config
from ..slurm.gres_file import GresFile, is_same_device, stated_devices
from ..slurm.node import RECORD, GpuNode
from ..slurm.settings import DEFAULT_CONFIG_DIR, DEVICE_KEYS
from .found import Found
from .slurm_site import Installation, written_by_tools

# The take-over keeps these too. In inventory they would only set like hosts apart.
_NOT_OPTIONS = (*PER_NODE_KEYS, "state", "reason")
_MODES = {"off": "static", "nvml": "autodetect"}


def propose(
    found: Found, site: Installation, config: Config, gpus: Sequence[gres.Facts], name: str, controllers_file: str
) -> bool:
    """Return whether Slurm offers any of this node's GPUs."""
    registered = gres.gpu_counts(commands.show_node(name).gres)
    if not registered:
        found.notes.append("Slurm offers none of its GPUs, so gpu_slurm is not set.")
        return False
    _check_installation(found, site, controllers_file)
    found.propose(gpu_slurm=True, slurm_gres_take_over=True)
    places: dict[str, Any] = {"node_name": name, "config_dir": site.config_dir, "bin_dir": site.bin_dir}
    places["shared_config"] = site.files == site.folder and copies.is_on_network(site.folder)
    usual = {"node_name": found.given["inventory_hostname_short"], "config_dir": DEFAULT_CONFIG_DIR}
    found.propose(**{f"slurm_gres_{key}": value for key, value in places.items() if value and value != usual.get(key)})

    settings = (RECORD.read() or {}).get("settings") or _settings(found, site, config, name, gpus, registered)
    found.propose(**{f"slurm_gres_{key}": settings[key] for key in DEVICE_KEYS if settings.get(key)})
    edited = {
        site.files / "slurm.conf",
        site.files / "gres.conf",
        *(one.line.path for one in config.site_nodes.values()),
    }
    found.notes += [
        f"{path.name} says that a tool writes it. Make that tool keep the role's edits, or see "
        "slurm_gres_manage_include."
        for path in written_by_tools(sorted(edited))
    ]
    return True


def _check_installation(found: Found, site: Installation, controllers_file: str) -> None:
    unit = process_unit(site.slurmd.pid) if site.slurmd else None
    if unit != "slurmd.service":
        found.obstacles.append(f"slurmd runs in {unit or 'no systemd unit'}. Run it as slurmd.service.")
    for file in filter(None, {site.config_file, controllers_file}):
        if PurePosixPath(file) != PurePosixPath(site.config_dir, "slurm.conf"):
            found.obstacles.append(
                f"Slurm reads {file}, and the role needs {site.config_dir}/slurm.conf on the nodes and the controller "
                "alike. Link one folder to the other, and name it in slurm_gres_config_dir."
            )


def _settings(
    found: Found,
    site: Installation,
    config: Config,
    name: str,
    gpus: Sequence[gres.Facts],
    registered: Mapping[str, int],
) -> dict[str, Any]:
    file = GresFile(site.files)
    lines = file.as_found(name)
    mode = _MODES.get(file.detection(lines), "auto")
    present = gres.typed_devices(gpus, {}, autodetect=False)
    types = _listed_types(present, lines, registered) if mode == "static" else gres.detected_types(present, registered)
    settings: dict[str, Any] = {"mode": mode, "node_options": _node_options(config, name)}
    with found.noting_faults():
        settings["types"] = _renames(present, types)

    request = {"name": name, "cluster": {"controller": "any", "config_dir": site.config_dir}, "shared_config": False}
    stated = {key for keys in lines for key in conf.folded_keys(keys)}
    for key in stated.intersection(("cores", "links")) if mode == "static" else ():
        try:
            GpuNode({**request, "settings": {**settings, key: True}}, gpus).listing()
            settings[key] = True
        except Invalid:
            found.notes.append(f"Its lines in gres.conf keep {key.title()} only until its devices change.")
    with found.noting_faults():
        if GpuNode({**request, "settings": settings}, gpus).needs_confinement() and not config.confines_devices:
            settings["allow_unconfined"] = True
            found.notes.append(
                "Its jobs can land on a device that is not theirs, since Slurm does not confine them. "
                "slurm_gres_allow_unconfined accepts that. ConstrainDevices=yes in cgroup.conf would end it."
            )
    return settings


def _listed_types(
    present: Sequence[gres.Device], lines: Sequence[Mapping[str, str]], registered: Mapping[str, int]
) -> list[str | None]:
    """slurm.conf decides how a type is spelt, and whether there is one."""
    spelt = {name.lower(): name for name in registered}
    stated = [("" if "" in spelt else spelt.get(name.lower(), name), files) for name, files in stated_devices(lines)]
    if not stated:
        return [device.type for device in present]
    return [
        next((name for name, files in stated if is_same_device(files, devices.device_files(device))), None)
        for device in present
    ]


def _renames(present: Sequence[gres.Device], types: Sequence[str | None]) -> dict[str, Any]:
    """The renames that give the site's types: by type where that is enough, and else by full name."""
    chosen = [False if name is None else name or gres.NO_TYPE for name in types]
    renames = {}
    for device, choice in zip(present, chosen):
        kin = [(other, its) for other, its in zip(present, chosen) if other.type == device.type and its != choice]
        for other, its in kin:
            if other.detected_name == device.detected_name:
                first, second = (f"as {one}" if one else "not at all" for one in (choice, its))
                raise Invalid(
                    f"Slurm offers {device.detected_name} {first} on {gres.label(device.gpu)} and {second} on "
                    f"{gres.label(other.gpu)}. Give like devices one type, or list a GPU that jobs are not to get in "
                    "gpu_exclude."
                )
        if choice != device.type:
            renames[device.detected_name if kin else device.type] = choice
    return renames


def _node_options(config: Config, name: str) -> dict[str, Any]:
    keys = config.nodes[name].keys if name in config.nodes else {}
    others = ",".join(gres.other_resources(conf.lookup(keys, "Gres")))
    return {
        key: int(value) if re.fullmatch(r"[1-9][0-9]*", value) else value
        for key, value in conf.overlay(keys, {"Gres": others or None}).items()
        if key.lower() not in _NOT_OPTIONS and re.fullmatch(r'[^"\\]+', value) and value.isprintable()
    }
