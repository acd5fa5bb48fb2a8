"""Read one host for adopt: the variables that keep it as it is, and what stands in the way. Nothing is written."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any, Mapping, Sequence

from ..amd import driver as amd_driver
from ..base import kubelet
from ..base.errors import GpuError
from ..base.hostlists import compress
from ..base.processes import process_table
from ..base.values import switch
from ..containers import runtime
from ..containers.docker import plan_docker
from ..gpus.exclusion import Exclusion
from ..mig.role_plan import mig_manager_warnings
from ..nvidia.driver import read_gpus
from ..slurm import commands, gres, takeover
from ..slurm.config import Config
from ..slurm.inventory import live_gpus
from . import layouts, slurm_node
from .found import Found
from .settings import settings_in_force
from .slurm_site import Installation

_NOT_YET_THERE = ("FUTURE", "CLOUD")
_LAYOUT_VARIABLES = ("mig_layout", "mig_parted_file", "mig_layout_override")


def read_host(options: Mapping[str, Any]) -> dict[str, Any]:
    given, excluded = options["given"], Exclusion.of(options)
    found = Found(given)
    gpus: Sequence[gres.Facts] = ()
    slurm: dict[str, Any] = {}
    with found.noting_faults():
        _nvidia(found, excluded)
    with found.noting_faults():
        layout = layouts.amd_layout(amd_driver.snapshot(), excluded)
        found.propose(**({"amd_partition_layout": layout} if layout else {}))
    with suppress(GpuError):  # Told above.
        gpus = live_gpus(excluded)
    with found.noting_faults():
        _slurm(found, Installation(found, options["slurm_folder"]), slurm, gpus)
    return {
        "variables": found.variables,
        "obstacles": list(dict.fromkeys(found.obstacles)),
        "notes": found.notes,
        "given": sorted(given),
        "models": dict(Counter(map(gres.model_name, gpus))),
        "slurm": slurm,
    }


def _nvidia(found: Found, excluded: Exclusion) -> None:
    gpus = read_gpus(excluded)
    layout = layouts.mig_layout(gpus, excluded)
    if layout is not None:
        found.obstacles += mig_manager_warnings()
        if not any(name in found.given for name in _LAYOUT_VARIABLES):
            found.propose(mig_layout=layout)
    for gpu in gpus:
        if gpu.supported and gpu.pending != gpu.enabled and gpu not in excluded:
            found.obstacles.append(
                f"{gpu.label} changes its MIG mode at the next boot. Reboot first, or take that back with "
                f"`nvidia-smi -i {gpu.index} -mig {int(gpu.enabled)}`."
            )
    if settings := settings_in_force(excluded):
        found.propose(gpu_settings=settings)
    if gpus and kubelet.is_running(process_table()):
        found.propose(gpu_kubernetes=True)
    if gpus and not runtime.toolkit_is_missing() and "gpu_containers" not in found.given:
        _containers(found)


def _containers(found: Found) -> None:
    found.propose(gpu_containers=True)
    try:
        docker = plan_docker(default_runtime=False, allow_restart=False)
        cause = "it would have to restart" if docker and (docker.restart or docker.restart_put_off) else None
    except GpuError as error:
        cause = str(error).rstrip(".")
    if cause:
        found.propose(container_runtime_docker=False)
        found.notes.append(f"container_runtime_docker is false, to leave Docker alone: {cause}.")


def _slurm(found: Found, site: Installation, described: dict[str, Any], gpus: Sequence[gres.Facts]) -> None:
    """Fill in `described`, from which the controller and the clients of each cluster are worked out."""
    described.update(runs_slurmctld=site.slurmctld is not None, folder=site.config_dir)
    is_wanted = bool(gpus) and ("gpu_slurm" not in found.given or switch(found.given, "gpu_slurm"))
    settings = site.ask_controller() if site.slurmd else {}
    config = Config(site.files)
    described.update(cluster=config.setting("ClusterName").lower(), runs_slurmd=site.slurmd is not None)
    described.update(node=site.node_name(), has_files=site.files == site.folder and bool(config.lines))
    if is_wanted and site.slurmd is None and config.lines and commands.is_enabled("slurmd"):
        found.obstacles.append("slurmd is enabled and does not run. Start it, or set gpu_slurm: false for this host.")
    if is_wanted and site.slurmd is not None:
        name = found.given.get("slurm_gres_node_name") or described["node"] or found.given["inventory_hostname_short"]
        described.update(
            node=name,
            folder=site.config_dir,
            controller=settings.get("SlurmctldHost[0]", "").partition("(")[0],
            nodes=compress(
                name for name in config.nodes if (config.node_key(name, "State") or "").upper() not in _NOT_YET_THERE
            ),
        )
        described["is_gpu_node"] = slurm_node.propose(found, site, config, gpus, name, settings.get("SLURM_CONF", ""))
    if described["has_files"] and not described.get("is_gpu_node"):
        described["problems"] = list(takeover.include_problems(config, may_take_over=True))
