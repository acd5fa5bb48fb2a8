"""Makes simulated hosts like those of a report, and DIR/inventory.yml to run playbooks on them."""

from __future__ import annotations

import argparse
import hashlib
import itertools
import re
import shlex
import shutil
from pathlib import Path
from typing import Iterable, Sequence
from urllib.parse import quote

from gpusim import files
from gpusim.twin.inventory import inventory_text
from gpusim.twin.mirror import Mirror, read_report
from gpusim.twin.source import Source, is_barred

# Marks a folder as ours, and holds the digest of the inventory as we wrote it.
MARKER = ".gpusim-twin"
MOST_NAMED = 20
NOWHERE = """\
#!/bin/sh
echo "The twin has no such host: it is not in the report, or was unreachable then." >&2
exit 255
"""


def make_twin(
    report: Path, folder: Path, inventories: Sequence[str] = (), keep: Sequence[str] = (), options: Sequence[str] = ()
) -> list[str]:
    """Return what there is to tell. Everything is read and checked before the folder is touched."""
    folder = folder.expanduser().resolve()
    _check(folder, inventories, keep)
    libraries = files.libraries()
    everyone = [Mirror(entry) for entry in read_report(report.expanduser())]
    mirrors = {mirror.name: mirror for mirror in everyone if not mirror.is_left_out}
    if not mirrors:
        raise ValueError(f"{report} has no host with NVIDIA GPUs, and a twin mirrors no others.")
    source = Source(inventories, options, mirrors, keep) if inventories else None
    if source and source.known_hosts.isdisjoint(mirrors):
        raise ValueError(f"The inventory has none of the report's hosts: {_named(mirrors)}.")

    for name, mirror in mirrors.items():
        # The twin lacks the boot units, which must not count as drift.
        if source and mirror.status in ("converged", "unmanaged"):
            source.host_vars[name].update(mig_persist=False, gpu_settings_persist=False)

    lines = _clear(folder)
    places = dict.fromkeys(mirrors, folder / "nowhere")
    for name, mirror in mirrors.items():
        if mirror.is_reachable:
            places[name] = folder / "hosts" / re.sub(r"^\.", "%2E", quote(name, safe=""))
            mirror.write(places[name], libraries, has_protect=bool(source and source.values[name].get("mig_protect")))
            files.write_launcher(places[name] / "ssh", "gpusim.twin.gate", places[name])
    text = inventory_text(folder, places, folder / "nowhere", source).encode()
    (folder / "inventory.yml").write_bytes(text)
    (folder / MARKER).write_text(hashlib.sha256(text).hexdigest())
    return [
        f"Made a twin of {len(mirrors)} of {len(everyone)} hosts.",
        *lines,
        *_left_out(everyone, source),
        f"Try: ansible-playbook -i {shlex.quote(str(folder / 'inventory.yml'))} slicewise.gpu.plan",
    ]


def _check(folder: Path, inventories: Sequence[str], keep: Sequence[str]) -> None:
    if folder.exists() and not (folder / MARKER).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists and is no twin. Name a new or empty folder.")
    if set(":;") & set(str(folder)):
        raise ValueError(f"{folder} has a colon or a semicolon, so no library loads from it. Name another folder.")
    for inventory in inventories:
        if Path(inventory).resolve() in (folder, *folder.parents) and Path(inventory).is_dir():
            raise ValueError(f"In {folder} the twin would be part of the inventory {inventory}. Name a folder outside.")
    if barred := list(filter(is_barred, keep)):
        raise ValueError(f"--keep cannot carry {_named(barred)}, which could reach the real site.")


def _clear(folder: Path) -> list[str]:
    """Remove an earlier twin's hosts. Other files stay, and so does an inventory that was edited."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / MARKER).touch()
    lines, inventory = [], folder / "inventory.yml"
    if inventory.exists() and hashlib.sha256(inventory.read_bytes()).hexdigest() != (folder / MARKER).read_text():
        names = (folder / f"inventory.yml.{number}.bak" for number in itertools.count(1))
        lines.append(f"Your edited inventory is kept as {inventory.rename(next(n for n in names if not n.exists()))}.")
    inventory.touch(mode=0o600)
    if (folder / "hosts").exists():
        shutil.rmtree(folder / "hosts")
    (folder / "nowhere").mkdir(exist_ok=True)
    files.write_script(folder / "nowhere" / "ssh", NOWHERE)
    return lines


def _left_out(mirrors: Sequence[Mirror], source: Source | None) -> list[str]:
    lists: dict[str, list[str]] = {}
    for mirror in mirrors:
        for remark in mirror.remarks if mirror.is_reachable else ["the GPUs of hosts that stay unreachable"]:
            lists.setdefault(remark, []).append(mirror.name)
    lines = [f"  {what}: {_named(names)}" for what, names in lists.items()]
    if source:
        reported = {mirror.name for mirror in mirrors}
        found = {
            "hosts that the report lacks": _named(sorted(source.known_hosts - reported)),
            "the variables of hosts that the inventory lacks": _named(sorted(reported - source.known_hosts)),
            "variables that could reach the real site": ", ".join(sorted(filter(is_barred, source.left_out))),
            "other variables, which --keep NAME carries": ", ".join(
                sorted(itertools.filterfalse(is_barred, source.left_out))
            ),
        }
        lines += [f"  {what}: {names}" for what, names in found.items() if names]
    return ["Left out:", *lines, "  Slurm, Kubernetes, containers, DCGM, services and boot units"]


def _named(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else "")


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="gpusim twin", description=__doc__)
    parser.add_argument("report", type=Path, metavar="REPORT_JSON", help="from the playbook slicewise.gpu.report")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder, or an earlier twin")
    repeated = {"action": "append", "default": []}
    parser.add_argument("-i", "--inventory", **repeated, help="the real inventory, for its groups and variables")
    parser.add_argument("--keep", **repeated, metavar="NAME", help="carry this variable of your own too")
    parser.add_argument("--vault-password-file", **repeated, metavar="FILE", help="for an inventory with vaulted files")
    arguments = parser.parse_intermixed_args(words)
    options = [f"--vault-password-file={file}" for file in arguments.vault_password_file]
    try:
        lines = make_twin(arguments.report, arguments.folder, arguments.inventory, arguments.keep, options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"gpusim twin: {error}\n")
    print("\n".join(lines))
