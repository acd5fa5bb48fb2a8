"""The side of a GPU node: report it to the controller, stop its slurmd, and start it with the new devices."""

from __future__ import annotations

import shutil
import socket
import time
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping, Sequence

from .. import exclusion, runs
from ..errors import Busy, DriverError, GpuError, Invalid
from ..holders.slurm_jobs import running_steps
from ..host import host_path, run
from ..plans import refusal
from ..processes import process_table
from ..records import Record
from ..values import clean
from . import commands, conf, copies, devices, gres, settings
from .boot import UNIT
from .include import HARDWARE_KEYS
from .inventory import live_gpus

# The settings and devices that slurmd was last started with, and whether we have stopped it since.
RECORD = Record("slurm-node", version=1)

_STEP_EXIT_SECONDS = 30


class GpuNode:
    """A host's GPUs as Slurm should see them."""

    def __init__(self, request: Mapping[str, Any], gpus: Sequence[gres.Facts]) -> None:
        self.name = settings.plain_name(request["name"], "slurm_gres_node_name")
        self.settings = settings.node_settings(request["settings"])
        self.cluster = settings.cluster_settings(request["cluster"])
        self.folder = host_path(self.cluster["config_dir"])
        self.configless = copies.is_configless(self.folder)
        self.hardware = _hardware()
        self.gpus = gpus
        autodetect = self._autodetects(gpus)
        self.devices = gres.typed_devices(gpus, self.settings["types"], autodetect)
        keys = conf.overlay(self.hardware, self.settings["node_options"])
        sockets = conf.lookup(keys, "Sockets")
        self.style = devices.Style(
            node=self.name,
            autodetect=autodetect,
            cores=self.settings["cores"],
            links=self.settings["links"],
            central=self.configless or request["shared_config"],
            sockets=_count(sockets) if sockets else _count(keys.get("Boards")) * _count(keys.get("SocketsPerBoard")),
            cores_per_socket=_count(conf.lookup(keys, "CoresPerSocket")),
        )

    def boot_content(self) -> dict[str, Any] | None:
        """Listed files may change at a boot, and those of a slice may not exist until something asks for them."""
        if not devices.listed(self.devices, self.style.autodetect) and not any(one.is_slice for one in self.devices):
            return None
        return {"config_dir": self.cluster["config_dir"], "types": self.settings["types"], "style": asdict(self.style)}

    def identity(self) -> list[str]:
        """slurmd keeps the UUIDs and files that it found when it started."""
        return sorted(" ".join([str(device.facts["uuid"]), *devices.device_files(device)]) for device in self.devices)

    def needs_confinement(self) -> bool:
        """Without a UUID a job gets a position, which means its device only if it sees no other."""
        static = devices.listed(self.devices, self.style.autodetect)
        two_vendors = len({device.is_nvidia for device in self.devices}) > 1
        # ROCm numbers a GPU's partitions after all other devices once its mode has been switched.
        has_parts = any(device.facts["profile"] is not None for device in static)
        return (two_vendors or has_parts or self._skips_a_gpu()) and not self.settings["allow_unconfined"]

    def _skips_a_gpu(self) -> bool:
        """Slurm counts only the GPUs that it offers, and the driver counts them all."""
        offered = {device.gpu["pci_address"] for device in self.devices}
        skipped = [gpu for gpu in self.gpus if gpu["pci_address"] not in offered]
        whole = [device.gpu for device in self.devices if not device.is_slice]
        return any(
            gap["vendor"] == gpu["vendor"] and devices.rank(gap) < devices.rank(gpu) for gap in skipped for gpu in whole
        )

    def _autodetects(self, gpus: Sequence[gres.Facts]) -> bool:
        mode = self.settings["mode"]
        if mode == "static" or not any(gpu["vendor"] == "nvidia" for gpu in gpus):
            return False
        nvidia = [SimpleNamespace(**gpu) for gpu in gpus if gpu["vendor"] == "nvidia"]
        if any(exclusion.matches(nvidia).values()):
            if mode == "auto":
                return False
            raise DriverError(
                "With AutoDetect=nvml, slurmd would offer the GPUs of `gpu_exclude`. Set slurm_gres_mode: auto."
            )
        if not _has_nvml_plugin(host_path(copies.CONFIGLESS_CACHE) if self.configless else self.folder):
            if mode == "auto":
                return False
            raise Invalid(
                "slurm_gres_mode is autodetect, but this Slurm has no NVML plugin (gpu_nvml.so). "
                "Install a build that has it, or set slurm_gres_mode: static."
            )
        for gpu in gres.without_slices(gpus):
            raise Invalid(
                f"{gres.label(gpu)} has MIG on and no slices. With AutoDetect=nvml, slurmd would then die or offer it "
                "as a whole GPU. Give it slices, turn MIG off, or set slurm_gres_mode: static."
            )
        return True


def plan(request: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Describe the node for the controller. What is wrong with it is part of the answer, and no failure."""
    report: dict[str, Any] = {"host": request["host"], "name": clean(request["name"]), "has_gpus": False}
    try:
        report["absent"] = not RECORD.path.exists() and not _runs_slurmd()
        report.update(_describe(request))
    except GpuError as error:
        report["problem"] = {key: refusal(error)[key] for key in ("status", "summary")}
    diff = [texts for texts in report.pop("diff", []) if texts["before"] != texts["after"]]
    return {"changed": check_mode and bool(diff), "diff": diff, "report": report}


def stop(request: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Stop slurmd, which would answer the controller's restart with devices that are gone."""
    if check_mode:
        return {"changed": commands.is_active("slurmd")}
    # The last guard: the controller says that the node is empty, but a wrong name would have asked about another.
    if not commands.wait_until(lambda: not _jobs_here(), _STEP_EXIT_SECONDS):
        raise Busy(
            f"This host still runs steps of jobs {', '.join(_jobs_here())}, though Slurm has none on "
            f"{request['name']}. Is slurm_gres_node_name right?"
        )
    with runs.changing_host():
        was_active = commands.is_active("slurmd")
        RECORD.write({**(RECORD.read() or {}), "stopped": True})
        commands.control("stop", "slurmd")
    return {"changed": was_active}


def start(request: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Write the node's files, and start slurmd if `stop` has stopped it."""
    node = GpuNode(request, live_gpus())
    text = request["include_text"] or None
    record = RECORD.read() or {}
    stopped = record.get("stopped", False)
    if not stopped and _needs_restart(node):
        raise Busy(f"The devices of {node.name} have changed since the plan, and it is not drained. Run again.")
    result = UNIT.converge(node.boot_content(), request["shipped"], check_mode)
    result = {"changed": result["changed"] or stopped, "started": None, "warnings": result.get("warnings", [])}
    if check_mode:
        return result
    with runs.changing_host():
        if not stopped:
            RECORD.write({**record, "settings": node.settings})
            return result
        devices.install(node.devices, node.style, node.folder)
        if text is not None:
            copies.place(text, node.folder, request["shared_config"])
        result["started"] = int(time.time())
        commands.control("restart", "slurmd")  # A reboot may have started it meanwhile.
        if text is not None:
            copies.mark_loaded(text)
        RECORD.write({"stopped": False, "settings": node.settings, "slurmd": _invocation(), "devices": node.identity()})
    return result


def _describe(request: Mapping[str, Any]) -> dict[str, Any]:
    found = live_gpus()
    if not found:
        return {}
    planned = {gpu["pci_address"]: gpu for gpu in request["planned_gpus"] or ()}
    # A driver that lists no profiles while MIG is off leaves the slices to come unknown.
    known = {address: gpu for address, gpu in planned.items() if gpu["mig"]["profiles"] or not gpu["mig"]["enabled"]}
    gpus = [{**gpu, **known.get(gpu["pci_address"], {})} for gpu in found]
    node = GpuNode(request, gpus)
    if not node.configless:
        _check_local_files(node)
    changing = request["changing"]
    own_hostname = socket.gethostname().split(".")[0]
    report = {
        "has_gpus": True,
        "cluster": node.cluster,
        "pacing": settings.pacing(request["pacing"]),
        "gres": gres.gres_value(node.devices),
        "selectors": gres.matched_renames([*found, *gpus], node.settings["types"]),
        "gres_is_final": not changing or 0 < len(planned) == len(known),
        "hardware": {**({"NodeHostname": own_hostname} if own_hostname != node.name else {}), **node.hardware},
        "options": node.settings["node_options"],
        "partitions": settings.partitions_of(
            request["partitions"], [device.gpu for device in node.devices], request["groups"]
        ),
        "configless": node.configless,
        "needs_confinement": node.needs_confinement(),
        "confined": conf.confines_devices(node.folder),
        # Slices that do not exist yet have no files.
        "central_lines": devices.gres_lines(node.devices, node.style) if node.style.central and not changing else None,
        "central": node.style.central,
        "needs_restart": changing or _needs_restart(node),
        "boot_unit_differs": bool(UNIT.drift(node.boot_content(), request["shipped"])),
        "loaded": copies.loaded(node.folder),
        "previous_settings": (RECORD.read() or {}).get("settings"),
    }
    if not changing and not node.style.central:
        present = devices.own_lines(conf.read(node.folder / "gres.conf") or "", node.name)
        before, after = (
            "".join(f"{line}\n" for line in lines) for lines in (present, devices.gres_lines(node.devices, node.style))
        )
        report["diff"] = [{"before": before, "after": after, "after_header": str(node.folder / "gres.conf")}]
    return report


def _check_local_files(node: GpuNode) -> None:
    devices.refuse_foreign_lines(devices.foreign_gpu_lines(node.folder / "gres.conf"), node.name)
    if node.cluster["manage_include"]:
        conf.include_line(node.folder)


def _needs_restart(node: GpuNode) -> bool:
    record = RECORD.read()
    if record is None or record["stopped"] or devices.drift(node.devices, node.style, node.folder):
        return True
    # A slurmd that somebody else has started since, as at boot, has looked at the devices for itself.
    return record["slurmd"] == _invocation() and record["devices"] != node.identity()


def _runs_slurmd() -> bool:
    return shutil.which("slurmd") is not None and commands.is_active("slurmd")


def _invocation() -> str:
    return run(["systemctl", "show", "--property=InvocationID", "slurmd.service"]).stdout.strip().partition("=")[2]


def _hardware() -> dict[str, str]:
    printed = run(["slurmd", "-C"])
    pairs = next((line.pairs for line in conf.parse(printed.stdout, Path()) if line.kind == "nodename"), {})
    if not pairs.get("RealMemory", "").isdecimal():
        raise DriverError(f"`slurmd -C` did not describe the hardware: {printed.stderr.strip()}")
    return {key: pairs[key] for key in HARDWARE_KEYS if key in pairs}


def _count(value: str | None) -> int:
    return int(value) if value and value.isdecimal() else 1


def _has_nvml_plugin(folder: Path) -> bool:
    """Look where PluginDir says, or else in the library folders that go with slurmd."""
    given = conf.setting(conf.site_lines(folder / "slurm.conf"), "PluginDir")
    if given:
        return any((host_path(place) / "gpu_nvml.so").exists() for place in given.split(":"))
    prefix = Path(shutil.which("slurmd") or "/usr/sbin/slurmd").resolve().parent.parent
    return any(any(prefix.glob(f"{place}/gpu_nvml.so")) for place in ("lib*/slurm*", "lib/*/slurm*"))


def _jobs_here() -> list[str]:
    return sorted({step.job for step in running_steps(process_table())})
