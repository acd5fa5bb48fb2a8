"""The Slurm jobs on this host and their devices, from the jobs' own processes. No daemon is asked."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

from ..base.errors import GpuError
from ..base.holder import Holder, Kind
from ..base.host import host_path
from ..base.processes import Process, process_environment, process_start, process_user, process_words
from .claim import VENDORS, Claim, Uuid

# A configless slurmd keeps its copy in the first.
_CONFIG_FOLDERS = ("/run/slurm/conf", "/etc/slurm", "/etc/slurm-llnl")
# Only these steps are told of all that the job has on the node. Any other may have been given a part.
_WHOLE_JOB_STEPS = ("batch", "interactive")
_NO_LIMIT_SECONDS = 365 * 24 * 3600  # What Slurm adds to the start of a job that has no limit.


class Step(NamedTuple):
    pid: int
    job: str
    name: str


def running_steps(table: Mapping[int, Process]) -> list[Step]:
    """Each step has a slurmstepd, whose title is `slurmstepd: [JOB.STEP]`."""
    titles = {pid: process_words(pid, "cmdline")[0] for pid, process in table.items() if process.name == "slurmstepd"}
    matches = {pid: re.match(r"slurmstepd: \[(\w+)\.(\w+)", title) for pid, title in titles.items()}
    return [Step(pid, match[1], match[2]) for pid, match in matches.items() if match]


def job_claims(table: Mapping[int, Process]) -> list[Claim]:
    steps = {step.pid: step for step in running_steps(table)}
    tasks: dict[str, list[tuple[Step, int]]] = {step.job: [] for step in steps.values()}
    for process in table.values():
        if process.parent in steps and process.name != "slurmstepd":
            tasks[steps[process.parent].job].append((steps[process.parent], process.pid))
    return [_claim(job, its_tasks) for job, its_tasks in tasks.items()]


def _claim(job: str, tasks: list[tuple[Step, int]]) -> Claim:
    read = [(step, pid, process_environment(pid)) for step, pid in tasks]
    told = [(step, pid, variables) for step, pid, variables in read if "SLURM_JOB_ID" in variables]
    # The first task of a step is the one that Slurm started. Later children are orphans that it has taken in.
    whole = next((one for one in told if one[0].name in _WHOLE_JOB_STEPS and one[1] == _first(tasks, one[0])), None)
    _step, pid, variables = whole or next(iter(told or read), (None, None, {}))
    positions = variables.get("SLURM_JOB_GPUS", "").split(",")
    given = variables.get("CUDA_VISIBLE_DEVICES") or variables.get("ROCR_VISIBLE_DEVICES") or ""
    uuids = tuple(filter(None, map(Uuid.parse, given.split(","))))
    holder = _holder(job, pid, variables)
    if whole and positions == [""] and not given and "SLURM_GPUS_ON_NODE" not in variables:
        return Claim(holder)
    if whole and all(position.isdecimal() for position in positions):
        if len(uuids) == len(positions):
            return Claim(holder, uuids=uuids)
        listed = _listed_files(variables.get("SLURMD_NODENAME", ""))
        if listed is not None:
            return Claim(holder, uuids=uuids, positions=tuple(map(int, positions)), listed=listed)
    return Claim(holder, all_of=VENDORS)


def _first(tasks: list[tuple[Step, int]], step: Step) -> int:
    return min((pid for its_step, pid in tasks if its_step == step), key=lambda pid: (process_start(pid) or 0, pid))


def _holder(job: str, pid: int | None, variables: Mapping[str, str]) -> Holder:
    times = (variables.get(f"SLURM_JOB_{edge}_TIME", "") for edge in ("START", "END"))
    start, end = (int(text) if re.fullmatch(r"[0-9]{1,10}", text) else None for text in times)
    return Holder(
        Kind.SLURM_JOB,
        job,
        name=variables.get("SLURM_JOB_NAME"),
        user=variables.get("SLURM_JOB_USER") or (process_user(pid) if pid and variables else None),
        since=start or (process_start(pid) if pid else None),
        until=end if start and end and end - start < _NO_LIMIT_SECONDS else None,
    )


def _listed_files(node: str) -> tuple[str, ...] | None:
    """The files of the node's GPUs in gres.conf, in its order. None if that does not tell how Slurm counts."""
    from ..base import hostlists
    from ..base import slurm_conf as conf  # Few hosts get this far.

    paths = (host_path(f"{folder}/gres.conf") for folder in _CONFIG_FOLDERS)
    try:
        path = next(path for path in paths if path.exists())
        lines = [line for line in conf.all_lines(path) if node in hostlists.expand(line.get("NodeName") or node)]
        gpus = (line for line in lines if (line.get("Name") or "").lower() == "gpu")
        files = tuple(
            file for line in gpus for file in hostlists.expand(line.get("File") or line.get("MultipleFiles") or "")
        )
    except (StopIteration, OSError, GpuError):
        return None
    # The GPUs of another vendor that Slurm detects are counted too, and are not listed.
    detected = {(line.get("AutoDetect") or "off").lower() for line in lines} - {"off"}
    is_mixed = any(how.startswith("nv") != file.startswith("/dev/nvidia") for how in detected for file in files)
    return None if is_mixed else files
