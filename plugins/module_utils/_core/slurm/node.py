"""On a GPU node: report it to the controller, stop its slurmd, and start it with the new devices."""

from __future__ import annotations

import socket
import time
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base import systemd
from ..base.errors import Busy, DriverError, GpuError, Invalid
from ..base.host import host_path
from ..base.hostlists import compress
from ..base.processes import process_table
from ..base.records import Record
from ..base.values import clean
from ..base.waiting import wait_until
from ..gpus.exclusion import Exclusion
from ..holders.slurm_jobs import running_steps
from ..run.plans import error_result
from ..run.runs import Run
from . import commands, copies, devices, edits, forecast, gres, gres_changes, include, settings, takeover
from .boot import UNIT
from .config import Config, with_options
from .gres_file import GresFile
from .inventory import live_gpus
from .node_lines import HARDWARE_KEYS, states_hardware
from .numbering import ambiguity
from .placeholder import placeholder_report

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
        self.config = Config(_fetched_files() if self.configless else self.folder)
        self.excluded = Exclusion.of(request)
        self.hardware = _hardware()
        self.gpus = gpus
        autodetect = self._autodetects(gpus)
        self.devices = gres.typed_devices(gpus, self.settings["types"], autodetect)
        stated = self._site_keys() if self.settings["cores"] else {}
        shape = forecast.topology(with_options(stated or self.hardware, self.settings["node_options"]))
        self.style = devices.Style(
            node=self.name,
            autodetect=autodetect,
            cores=self.settings["cores"],
            links=self.settings["links"],
            central=self.configless or request["shared_config"],
            sockets=shape.sockets,
            cores_per_socket=shape.cores,
        )
        self.gres_file = GresFile(self.folder)

    def listing(self, changing: bool = False) -> dict[str, Any]:
        return devices.listing(self.gpus, self.devices, self.style, self.settings["mode"], changing)

    def gres_edits(self) -> dict[Path, edits.Edit]:
        """What the node's own gres.conf lacks."""
        if self.style.central:
            return {}
        file = self.gres_file
        may_be_shared = takeover.lies_outside(file.path, self.folder) or copies.is_on_network(self.folder)
        readers = gres_changes.gpu_nodes(self.config) if may_be_shared else ()
        return gres_changes.changes(file, {self.name: file.wanted(self.listing()).lines or []}, readers)

    def boot_content(self) -> dict[str, Any] | None:
        """Listed files may change at a boot, and those of a slice may not exist until something asks for them."""
        if not devices.listed(self.devices, self.style.autodetect) and not any(one.is_slice for one in self.devices):
            return None
        return {"config_dir": self.cluster["config_dir"], "types": self.settings["types"], "style": asdict(self.style)}

    def identity(self) -> list[str]:
        """slurmd keeps the UUIDs and files that it found when it started."""
        return sorted(" ".join([str(device.facts["uuid"]), *devices.device_files(device)]) for device in self.devices)

    def needs_confinement(self) -> str | None:
        """Why a job must see no device but its own."""
        if self.settings["allow_unconfined"]:
            return None
        keys = with_options({"Gres": self.config.node_key(self.name, "Gres") or ""}, self.settings["node_options"])
        return ambiguity(self.gpus, self.devices, self.style.autodetect, conf.lookup(keys, "Gres"))

    def _site_keys(self) -> Mapping[str, str]:
        """The node's line, where its topology is the site's and not that of `slurmd -C`."""
        path = self.config.folder / conf.INCLUDE_NAME
        is_ours = "settings" in (RECORD.read() or {}) and self.name not in self.config.site_nodes
        if is_ours and self.name not in include.parse(conf.read(path) or "", path).site_keys:
            return {}
        keys = self.config.nodes[self.name].keys if self.name in self.config.nodes else {}
        return keys if states_hardware(keys) else {}

    def _autodetects(self, gpus: Sequence[gres.Facts]) -> bool:
        mode = self.settings["mode"]
        if mode == "static" or not any(gpu["vendor"] == "nvidia" for gpu in gpus):
            return False
        nvidia = [SimpleNamespace(**gpu) for gpu in gpus if gpu["vendor"] == "nvidia"]
        if any(self.excluded.matches(nvidia).values()):
            if mode == "auto":
                return False
            raise DriverError(
                "With AutoDetect=nvml, slurmd would offer the GPUs of `gpu_exclude`. Set slurm_gres_mode: auto."
            )
        if not _has_nvml_plugin(self.config):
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
        _locate(request)
        report["absent"] = not RECORD.path.exists() and not _runs_slurmd()
        report.update(_describe(request))
    except GpuError as error:
        report["problem"] = {key: error_result(error)[key] for key in ("status", "summary")}
    diff = report.pop("diff", [])
    return {"changed": check_mode and bool(diff), "diff": diff, "report": report}


def stop(request: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Stop slurmd, which would answer the controller's restart with devices that are gone."""
    if check_mode:
        return {"changed": commands.is_active("slurmd")}
    # The last guard: the controller says that the node is empty, but a wrong name would have asked about another.
    if not wait_until(lambda: not _jobs_here(), _STEP_EXIT_SECONDS):
        raise Busy(
            f"This host still runs steps of jobs {', '.join(_jobs_here())}, though Slurm has none on "
            f"{request['name']}. Is slurm_gres_node_name right?"
        )
    with Run.of(request).changing_host():
        was_active = commands.is_active("slurmd")
        RECORD.write({**(RECORD.read() or {}), "stopped": True, "fetched": str(_fetched_files().resolve())})
        commands.control("stop", "slurmd")
    return {"changed": was_active}


def start(request: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Write the node's files, start slurmd if `stop` has stopped it, and describe the node again."""
    _locate(request)
    node = GpuNode(request, live_gpus(Exclusion.of(request)))
    text = request["include_text"] or None
    record = RECORD.read() or {}
    stopped = record.get("stopped", False)
    if not stopped and _needs_restart(node):
        raise Busy(f"The devices of {node.name} have changed since the plan, and it is not drained. Run again.")
    result = UNIT.converge(node.boot_content(), request["shipped"], node.excluded.names, check_mode)
    gres_edits = node.gres_edits()
    changed = result["changed"] or stopped or bool(gres_edits) or not record
    result, started = {"changed": changed, "warnings": result.get("warnings", [])}, None
    if check_mode:
        return result
    with Run.of(request).changing_host():
        if stopped or not record:
            devices.make_files(node.devices, node.style)
        edits.write(gres_edits)
        if stopped:
            if text is not None:
                copies.place(text, node.folder, request["shared_config"], node.cluster["take_over"])
            started = int(time.time())
            commands.control("restart", "slurmd")  # A reboot may have started it meanwhile.
            if text is not None:
                copies.mark_loaded(text)
        RECORD.write({"stopped": False, "settings": node.settings, "slurmd": _invocation(), "devices": node.identity()})
        if text is not None and not stopped:
            copied = copies.converge(text, node.folder, request["shared_config"], node.cluster["take_over"], False)
            result["changed"] |= copied["changed"]
    return {**result, "report": {**plan(request, False)["report"], "started": started}}


def _describe(request: Mapping[str, Any]) -> dict[str, Any]:
    found = live_gpus(Exclusion.of(request))
    if not found:
        return {}
    planned = {gpu["pci_address"]: gpu for gpu in request["planned_gpus"] or ()}
    # A driver that lists no profiles while MIG is off leaves the slices to come unknown.
    known = {address: gpu for address, gpu in planned.items() if gpu["mig"]["profiles"] or not gpu["mig"]["enabled"]}
    gpus = [{**gpu, **known.get(gpu["pci_address"], {})} for gpu in found]
    node = GpuNode(request, gpus)
    changing = request["changing"]
    listing = node.listing(changing)
    own_hostname = socket.gethostname().split(".")[0]
    return {
        "has_gpus": True,
        "cluster": node.cluster,
        "rollout": settings.rollout_settings(request["rollout"]),
        "gres": gres.gres_value(node.devices),
        "selectors": gres.matched_renames([*found, *gpus], node.settings["types"]),
        **placeholder_report(request.get("layout"), found, gpus, node.settings["types"], node.excluded),
        "gres_is_final": not changing or 0 < len(planned) == len(known),
        "hardware": {**({"NodeHostname": own_hostname} if own_hostname != node.name else {}), **node.hardware},
        "options": node.settings["node_options"],
        "partitions": settings.partitions_of(
            request["partitions"], [device.gpu for device in node.devices], request["groups"]
        ),
        "configless": node.configless,
        "shared_config": request["shared_config"],
        "needs_confinement": node.needs_confinement(),
        "confined": node.config.confines_devices,
        # Only the controller's own gres.conf needs all of it.
        "listing": listing if node.style.central else None,
        "central": node.style.central,
        "needs_restart": changing or _needs_restart(node),
        "boot_unit_differs": bool(UNIT.drift(node.boot_content(), request["shipped"], node.excluded.names)),
        "loaded": copies.loaded(node.folder),
        "is_stopped": (RECORD.read() or {}).get("stopped", False),
        "started": None,  # When `start` has just started slurmd.
        "previous_settings": (RECORD.read() or {}).get("settings"),
        **_own_files(node, listing),
    }


def _own_files(node: GpuNode, listing: Mapping[str, Any]) -> dict[str, Any]:
    """What the controller cannot see: the node's own slurm.conf and gres.conf."""
    may_take_over, is_local = node.cluster["take_over"], not node.style.central
    has_copy = is_local and node.cluster["manage_include"]
    problems = list(takeover.include_problems(node.config, may_take_over)) if has_copy else []
    problems += gres_changes.problems(node.gres_file, listing, may_take_over) if is_local else ()
    changes = {} if listing["lines"] is None else node.gres_edits()
    is_in_slurm_conf = has_copy and (node.config.include is None or node.name in node.config.site_nodes)
    return {
        "problems": problems,
        "site_nodes": compress(node.config.site_nodes) if has_copy else "",
        "has_site_lines": is_in_slurm_conf or (is_local and bool(node.gres_file.site_gpus(node.name))),
        "is_unlisted": bool(changes) or RECORD.read() is None,
        "keys_lost": node.gres_file.keys_lost(listing) if is_local else [],
        "diff": edits.as_diff(changes),
    }


def _needs_restart(node: GpuNode) -> bool:
    if not node.style.central and node.gres_file.wanted(node.listing()).changes_devices:
        return True
    record = RECORD.read()
    if record is None:
        return not commands.is_active("slurmd")  # The site's own slurmd has the devices already.
    if record["stopped"] or devices.files_differ(node.devices, node.style):
        return True
    # A slurmd that somebody else has started since, as at boot, has looked at the devices for itself.
    return record["slurmd"] == _invocation() and record["devices"] != node.identity()


def _fetched_files() -> Path:
    """The link to a configless slurmd's files goes when it stops, so `stop` notes where it led."""
    link = host_path(copies.CONFIGLESS_CACHE)
    return link if link.exists() else Path((RECORD.read() or {}).get("fetched", link))


def _locate(request: Mapping[str, Any]) -> None:
    given = request["cluster"]
    commands.locate(*(settings.folder(given.get(key), f"slurm_gres_{key}") for key in ("config_dir", "bin_dir")))


def _runs_slurmd() -> bool:
    return commands.which("slurmd") is not None and commands.is_active("slurmd")


def _invocation() -> str:
    return systemd.attempt("show", "--property=InvocationID", "slurmd.service").stdout.strip().partition("=")[2]


def _hardware() -> dict[str, str]:
    printed = commands.attempt("slurmd", "-C")
    pairs = next((line.pairs for line in conf.parse(printed.stdout, Path()) if line.kind == "nodename"), {})
    if not pairs.get("RealMemory", "").isdecimal():
        raise DriverError(f"`slurmd -C` did not describe the hardware: {printed.stderr.strip()}")
    return {key: pairs[key] for key in HARDWARE_KEYS if key in pairs}


def _has_nvml_plugin(config: Config) -> bool:
    """Look where PluginDir says, or else in the library folders that go with slurmd."""
    given = config.setting("PluginDir")
    if given:
        return any((host_path(place) / "gpu_nvml.so").exists() for place in given.split(":"))
    prefix = (commands.which("slurmd") or Path("/usr/sbin/slurmd")).parent.parent
    return any(any(prefix.glob(f"{place}/gpu_nvml.so")) for place in ("lib*/slurm*", "lib/*/slurm*"))


def _jobs_here() -> list[str]:
    return sorted({step.job for step in running_steps(process_table())})
