"""The jobs that wait for GPUs, and the nodes that might take them, as slurmctld reports them."""

from __future__ import annotations

import re
import time
import uuid
from collections import Counter
from typing import Any, Mapping

from ..base.errors import DriverError
from ..base.hostlists import expand
from . import commands, drains, gres
from .commands import Node
from .settings import PASS_REASON, folder

_COLUMNS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "State", "Reason", "SubmitTime", "EligibleTime", "Dependency"),
    *("Partition", "ReqNodes", "ExcNodes", "NodeList", "Feature", "Reservation"),
    *("NumNodes", "NumTasks", "NumCPUs", "MinMemory", "tres-alloc"),
    *("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task", "UserName", "Name"),
)
# From this release on, OverSubscribe says NO of every ordinary job. Earlier ones have no column Exclusive.
_FIRST_WITH_EXCLUSIVE = (26, 5)
# The reasons of a job that may lack nothing but its GPUs.
_WAITS_FOR_NODES = re.compile(r"None$|Resources$|Priority$|Nodes required for job are|ReqNodeNotAvail(?!.*maintenance)")
# What the topology plugins of 26.05 say in place of Resources.
_WAITS_IN_TOPOLOGY = (
    "Required nodes lack available resources",
    "Required nodes do not fit topology",
    "No suitable topology unit found",
    "Insufficient resources in topology unit",
    "Weight-based selection could not satisfy request",
    "Exceeded maximum node limit during topology allocation",
    "No available nodes in topology",
)
_IN_SERVICE = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED"}
_NOTHING = ("", "N/A", "(null)")
# A job takes one of a node's shares, or all of them if it wants the node to itself.
_SHARES = 1_000_000

Row = Mapping[str, str]


def read_queue(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `slurm_queue_info`."""
    commands.locate(folder(options["config_dir"], "`config_dir`"), folder(options["bin_dir"], "`bin_dir`"))
    rows, now = _rows(), time.time()
    started = [row for row in rows if row["State"] != "PENDING"]
    tasks = Counter(row["ArrayJobID"] for row in started)
    occupied = {name for nodes in {row["NodeList"] for row in started} for name in expand(nodes)}
    waiting = sorted(
        (row for row in rows if row["State"] == "PENDING" and _slices(row)), key=lambda row: int(row["JobID"])
    )
    selection = re.search(r"^SelectTypeParameters.*", commands.ask("scontrol", "show", "config"), re.MULTILINE)
    counts_memory = bool(selection and "MEMORY" in selection[0].upper())
    open_partitions = {name for name, fields in commands.all_partitions().items() if fields.get("State") == "UP"}
    holds = drains.holds()
    return {
        "changed": False,
        "jobs": [_job(row, now, tasks[row["ArrayJobID"]], counts_memory) for row in waiting],
        "nodes": {
            name: _node(node, name in occupied, open_partitions, holds)
            for name, node in commands.parse_nodes(
                commands.ask("scontrol", "--all", "--details", "show", "nodes")
            ).items()
        },
    }


def _rows() -> list[Row]:
    """A job's name may hold any character, so the fields end in a mark that no user can know."""
    mark = f"|{uuid.uuid4().hex[:12]}|"
    columns = ("Exclusive" if commands.release() >= _FIRST_WITH_EXCLUSIVE else "OverSubscribe", *_COLUMNS)
    form = ",".join(f"{column}:{mark}" for column in columns)
    # Without the variable, Slurm cuts a long list of array tasks short.
    *cells, _end = commands.ask("squeue", "--all", "--noheader", f"--Format={form}", SLURM_BITSTR_LEN="0").split(mark)
    if len(cells) % len(columns):
        raise DriverError(f"squeue printed {len(cells)} fields, which are not {len(columns)} for each job.")
    cells = ["" if cell.strip() in _NOTHING else cell.strip() for cell in cells]
    return [dict(zip(columns, cells[at : at + len(columns)])) for at in range(0, len(cells), len(columns))]


def _job(row: Row, now: float, started_tasks: int, counts_memory: bool) -> dict[str, Any]:
    number = f"{row['ArrayJobID']}_[{row['ArrayTaskID']}]" if row["ArrayTaskID"] else row["JobID"]
    nodes, (tasks, allowed) = _least(row["NumNodes"]), _array_tasks(row["ArrayTaskID"], started_tasks)
    # No amount of memory is all that the node has.
    is_alone = _is_exclusive(row) or (counts_memory and row["MinMemory"] == "0")
    needs = {"cpus": _each(_least(row["NumCPUs"]), nodes), "shares": _SHARES if is_alone else 1}
    memory = re.search(r"\bmem=([0-9.]+)([KMGTP]?)", row["tres-alloc"])
    if counts_memory and memory and row["MinMemory"] != "0":
        needs["memory"] = _each(int(float(memory[1]) * 1024 ** "KMGTP".index(memory[2] or "M") / 1024), nodes)
    return {
        "name": f"job {number} ({row['Name']}, user {row['UserName']})",
        "since": int(row["SubmitTime"]),
        "slices": _slices(row),
        "nodes": nodes,
        "count": allowed or tasks,
        "needs": needs,
        "ignored_because": _ignored_because(row, now)
        or (None if allowed else "its array runs as many tasks as it may"),
        "partitions": row["Partition"],
        "required": row["ReqNodes"],
        "excluded": row["ExcNodes"],
        "features": row["Feature"],
    }


def _is_exclusive(row: Row) -> bool:
    return row["Exclusive"] in ("NODE", "TOPO") if "Exclusive" in row else row["OverSubscribe"] in ("NO", "TOPO")


def _ignored_because(row: Row, now: float) -> str | None:
    """Slurm's reason lags behind for a new job, so the fields that it follows from count too."""
    if not (_WAITS_FOR_NODES.match(row["Reason"]) or row["Reason"].startswith(_WAITS_IN_TOPOLOGY)):
        return f"Slurm's reason is {row['Reason']}"
    if row["Dependency"] or not row["EligibleTime"].isdecimal() or not 0 < int(row["EligibleTime"]) <= now:
        return "it is held, or waits for another job or for its begin time"
    if row["Reservation"]:
        return "it runs in a reservation"
    if "" in _slices(row):
        return "it asks for a GPU of no type"
    return "it asks for GPUs by socket" if _gpus(row["tres-per-socket"]) else None


def _slices(row: Row) -> dict[str, int]:
    """What the job wants on each of its nodes, if it is spread evenly."""
    nodes, tasks = _least(row["NumNodes"]), _least(row["NumTasks"])
    wanted = {kind: _each(count, nodes) for kind, count in _gpus(row["tres-per-job"]).items()}
    wanted.update({kind: count * _each(tasks, nodes) for kind, count in _gpus(row["tres-per-task"]).items()})
    return {**_gpus(row["tres-per-socket"]), **wanted, **_gpus(row["tres-per-node"])}


def _gpus(request: str) -> dict[str, int]:
    return gres.gpu_counts(re.sub(r"\bgres[/:]", "", request).replace("=", ":"))


def _array_tasks(text: str, started: int) -> tuple[int, int]:
    """How many tasks wait, as in `1-9:2,20%4`, and how many of them may start."""
    spans, _percent, most = text.partition("%")
    found = re.findall(r"([0-9]+)(?:-([0-9]+)(?::([0-9]+))?)?", spans)
    tasks = sum(len(range(int(first), int(last or first) + 1, int(step or 1))) for first, last, step in found) or 1
    return tasks, max(0, min(tasks, int(most) - started)) if most.isdecimal() and int(most) else tasks


def _node(node: Node, is_occupied: bool, open_partitions: set[str], holds: Mapping[str, drains.Hold]) -> dict[str, Any]:
    fields = node.fields
    hold = drains.hold_on(node, holds)
    is_unfinished = hold is not None and hold.ours and hold.reason == PASS_REASON
    has_jobs = is_occupied or node.has(*drains.WITH_JOBS)
    return {
        "state": "+".join(node.state),
        "in_service": is_unfinished or _IN_SERVICE.issuperset(node.state),
        "unfinished": is_unfinished,
        "has_jobs": has_jobs,
        "idle": dict(Counter(gres.gpu_counts(node.gres)) - Counter(gres.gpu_counts(fields.get("GresUsed")))),
        "room": {
            "cpus": int(fields.get("CPUEfctv") or fields["CPUTot"]) - int(fields["CPUAlloc"]),
            "memory": int(fields["RealMemory"]) - int(fields["AllocMem"]) - int(fields.get("MemSpecLimit") or 0),
            "shares": _SHARES - has_jobs,
        },
        "partitions": sorted(open_partitions.intersection(fields.get("Partitions", "").split(","))),
        "features": [name for name in fields.get("AvailableFeatures", "").split(",") if name not in _NOTHING],
    }


def _least(text: str) -> int:
    """A count, or the lower end of a range."""
    number = re.match(r"[0-9]+", text)
    return max(1, int(number[0])) if number else 1


def _each(total: int, nodes: int) -> int:
    return -(-total // nodes)
