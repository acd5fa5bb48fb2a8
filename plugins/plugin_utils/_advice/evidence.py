"""All that a run of advise has learnt of the past, and what a site could switch on to learn more."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.errors import DriverError, Invalid
from ...module_utils._core.base.values import some
from ...module_utils._core.monitoring.device_use import read_use
from ...module_utils._core.slurm.accounting import unpack
from ...module_utils._prometheus import client
from .jobs import History
from .jobs_file import read_file
from .kinds import with_kinds
from .occupancy import unneeded_slices, with_enforced_limits
from .prometheus import DeviceHistory
from .runs import history_of
from .site_hosts import SiteHost
from .sources import Sources
from .usage import Usage, usage

Result = Mapping[str, Any]

_JOBS_FILE = "name a CSV of jobs in `gpu_advise_jobs`"
_MEASURE_JOBS = (
    "Slurm records a job's use of a whole GPU with AutoDetect=nvml or rsmi in gres.conf, a JobAcctGatherType, and no "
    "DisableGPUAcct. Jobstats also records that of a slice."
)


@dataclass(frozen=True)
class Evidence:
    history: History | None  # It may have no jobs.
    hosts: Sequence[SiteHost]  # Those that the history's queue feeds.
    devices: DeviceHistory | None
    usage: Usage
    notes: Sequence[str]
    switch_on: Sequence[str]

    @property
    def has_jobs(self) -> bool:
        return bool(self.history and self.history.jobs)


def gather(
    sources: Sources, hosts: Sequence[SiteHost], slurm: Result, monitoring: Result, absent: Sequence[str] = ()
) -> Evidence:
    """`slurm` and `monitoring` are the results of the tasks that asked them. `absent` hosts could not be read."""
    history, queued, switch_on = _jobs(sources, hosts, slurm)
    notes, is_guessed = [], False
    if history and history.jobs:
        history, is_guessed = with_kinds(history, queued, absent)
        queued = with_enforced_limits(history, queued)
        if all(None in (job.gpu_memory_mib, job.gpu_utilization) for job in history.jobs):
            remedy = _MEASURE_JOBS if history.jobs[0].node else "Fill in gpu_memory_mib and gpu_utilization."
            switch_on.append(f"No job has figures for both its GPU memory and its utilisation. {remedy}")
    else:
        queued = []
    jobs = history.jobs if history else ()

    recorded = _ask_prometheus(sources) if sources.prometheus else monitoring
    devices = DeviceHistory(recorded, hosts) if "devices" in recorded else None
    if sources.monitoring and devices is None:
        problem = f"Prometheus could not be read on {sources.monitoring['host']}: {_message(monitoring)}"
        if not jobs:  # Nobody asked for it, so it does not stand in the way of the jobs.
            raise DriverError(problem)
        notes.append(problem)
    seen = devices.hosts if devices else set()
    unqueued = {host.name for host in hosts} - {host.name for host in queued}
    if unqueued - seen and (devices or not sources.monitoring):
        switch_on.append(_without_history(sorted(unqueued - seen), devices is not None))

    idle = list(devices.idle()) if devices else []
    if history and jobs and not is_guessed and seen.isdisjoint(host.name for host in queued):
        idle += unneeded_slices(history, queued)
    used = usage(jobs, devices.uses(unqueued) if devices else (), idle)
    return Evidence(history, queued, devices, used, notes, switch_on)


def _jobs(
    sources: Sources, hosts: Sequence[SiteHost], slurm: Result
) -> tuple[History | None, Sequence[SiteHost], list[str]]:
    """The history, the hosts that it is of, and what to switch on if it is empty."""
    nodes = [host for host in hosts if host.scheduler == "slurm"]
    if sources.jobs_file:
        history = read_file(sources.jobs_file)
        if not history.jobs:
            reasons = "".join(f" {count:,} {reason}." for reason, count in history.left_out.items())
            remedy = "For sacct to tell of GPUs, AccountingStorageTRES needs gres/gpu."
            raise Invalid(f"{sources.jobs_file} has no job that ran on a GPU.{reasons or f' {remedy}'}")
        return history, nodes or hosts, []
    if not sources.slurm:
        return None, [], [f"For advice on layouts, run on the nodes of a Slurm cluster, or {_JOBS_FILE}."]
    asked = sources.slurm["host"]
    if "runs" not in slurm:
        raise DriverError(f"Slurm's accounting could not be read on {asked}: {_message(slurm)}")
    known = [replace(host, **slurm["nodes"][host.node]) for host in nodes if host.node in slurm["nodes"]]
    if not known:
        raise Invalid(
            f"The cluster of {asked} has no node named {some([host.node for host in nodes], 5)}. "
            "Give each host its name in Slurm as `slurm_gres_node_name`."
        )
    source, period = f"Slurm's accounting on {asked}", (slurm["since"], slurm["until"])
    history = history_of(source, list(unpack(slurm["runs"])), slurm["left_out"], period=period)
    names = {host.node for host in known}
    if any(job.node in names for job in history.jobs):
        return history, known, []
    if not slurm["has_accounting"]:
        remedy = "Slurm keeps no accounting. Set up slurmdbd, with AccountingStorageTRES=gres/gpu in slurm.conf"
    elif not any(name.startswith("gres/gpu") for name in slurm["tres"]):
        remedy = "Slurm's accounting leaves GPUs out. Add gres/gpu to AccountingStorageTRES in slurm.conf"
    else:
        remedy = f"No job had a GPU of these hosts in the last {sources.days} days. Raise `gpu_advise_days`"
    return replace(history, jobs=[]), known, [f"{remedy}, or {_JOBS_FILE}."]


def _ask_prometheus(sources: Sources) -> Result:
    try:
        return read_use(client(sources.prometheus, use_proxy=True), sources.days)
    except DriverError as error:
        raise Invalid(f"The Prometheus of `gpu_advise_prometheus` could not be read: {error}") from None


def _without_history(hosts: Sequence[str], has_prometheus: bool) -> str:
    remedy = (
        "Prometheus has no gpu_device series with that label host. Give it the rules and targets that the playbook "
        "monitoring writes."
        if has_prometheus
        else "To record their use, run the playbook monitoring, or name a Prometheus in `gpu_advise_prometheus`."
    )
    return f"There is no history of {some(hosts, 5)}. {remedy}"


def _message(result: Result) -> str:
    return " ".join(str(result.get("msg", "it was not asked")).split())
