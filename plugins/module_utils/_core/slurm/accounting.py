"""The past jobs of a cluster, from its accounting."""

from __future__ import annotations

import base64
import getpass
import json
import os
import re
import time
import uuid
import zlib
from typing import Any, Iterator, Mapping

from ..base.errors import DriverError
from . import commands
from .sacct import FIELDS, Row, Run, Runs
from .settings import folder

_DAY = 24 * 3600


def read_jobs(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `slurm_jobs_info`."""
    commands.locate(folder(options["config_dir"], "`config_dir`"), folder(options["bin_dir"], "`bin_dir`"))
    config = dict(re.findall(r"^(\w+) *= (.*)$", commands.ask("scontrol", "show", "config"), re.MULTILINE))
    counts_memory = "MEMORY" in config.get("SelectTypeParameters", "").upper()
    has_accounting = "slurmdbd" in config.get("AccountingStorageType", "")
    until = int(time.time())
    since, runs = until - options["days"] * _DAY, Runs(lambda text: int(text) if text.isdecimal() else None)
    # A day at a time keeps the load on slurmdbd, and the text in memory, small.
    for start in range(since, until, _DAY) if has_accounting else ():
        for row in _rows(start, start + _DAY):
            runs.add(row)
    found = list(runs)
    if found and os.geteuid() and {run.user for run in found} == {getpass.getuser()}:
        raise DriverError("sacct shows only this user's own jobs, as it does under PrivateData. Run with --become.")
    return {
        "changed": False,
        "cluster": config.get("ClusterName", ""),
        "has_accounting": has_accounting,
        "tres": config.get("AccountingStorageTRES", "").split(","),
        "since": since,
        "until": until,
        "runs": base64.b64encode(zlib.compress(json.dumps(found).encode(), 1)).decode(),
        "left_out": runs.left_out,
        "nodes": {name: _node(node.fields, counts_memory) for name, node in commands.all_nodes().items()},
    }


def unpack(runs: str) -> Iterator[Run]:
    """The runs travel as one text, since Ansible is slow to walk a million lists."""
    return map(Run._make, json.loads(zlib.decompress(base64.b64decode(runs))))


def _rows(start: int, end: int) -> Iterator[Row]:
    """AdminComment may hold any character, so the fields end in a mark that nobody can know."""
    mark, names = f"|{uuid.uuid4().hex[:12]}|", [field.lower() for field in FIELDS]
    first, last = (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) for moment in (start, end))
    *cells, _end = commands.ask(
        *("sacct", "--allusers", "--local", "--duplicates", "--noheader", "--noconvert", "--parsable"),
        *(f"--delimiter={mark}", f"--starttime={first}", f"--endtime={last}", f"--format={','.join(FIELDS)}"),
        TZ="UTC",
    ).split(mark)
    if len(cells) % len(names):
        raise DriverError(f"sacct printed {len(cells)} fields, which are not {len(names)} for each row.")
    for at in range(0, len(cells), len(names)):
        yield dict(zip(names, map(str.strip, cells[at : at + len(names)])))


def _node(fields: Mapping[str, str], counts_memory: bool) -> dict[str, int | None]:
    memory = int(fields["RealMemory"]) - int(fields.get("MemSpecLimit") or 0)
    return {"cpus": int(fields.get("CPUEfctv") or fields["CPUTot"]), "memory_mib": memory if counts_memory else None}
