"""The files around the driver: the interpreter wrapper, /proc entries and device nodes."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

GPU_MAJOR = 195
CAPS_MAJOR = 508
LIBRARY = "libnvidia-ml.so.1"

INTERPRETER = """\
#!/bin/sh
# Python for one simulated host. Without the simulator it stops, so that no real driver is ever loaded.
host={folder}
if [ ! -f "$host/lib/{library}" ] || [ ! -f "$host/state" ] || [ ! -d "$host/root" ]; then
    echo "The GPU simulator is missing from $host." >&2
    exit 97
fi
unset LD_PRELOAD
export LD_LIBRARY_PATH="$host/lib" GPUSIM_STATE="$host" SLICEWISE_ROOT="$host/root" PATH="$host/bin"
exec {python} "$@"
"""


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def write_interpreter(folder: Path, python: list[str]) -> None:
    if any(separator in str(folder) for separator in ":;"):
        raise ValueError(f"{folder} cannot be put on LD_LIBRARY_PATH")
    text = INTERPRETER.format(folder=shlex.quote(str(folder)), library=LIBRARY, python=shlex.join(python))
    write_script(folder / "python", text)


def gi_minor(gpu_minor: int, gi_id: int) -> int:
    return 3 + 135 * gpu_minor + 9 * gi_id


def mig_minors() -> str:
    """The text of /proc/driver/nvidia-caps/mig-minors: every possible instance, existing or not."""
    lines = ["config 1", "monitor 2"]
    for gpu in range(32):
        for gi in range(15):
            lines.append(f"gpu{gpu}/gi{gi}/access {gi_minor(gpu, gi)}")
            lines.extend(f"gpu{gpu}/gi{gi}/ci{ci}/access {gi_minor(gpu, gi) + 1 + ci}" for ci in range(8))
    return "\n".join(lines) + "\n"


def capability_node(minor: int) -> str:
    return f"/dev/nvidia-caps/nvidia-cap{minor}"


def add_process(root: Path, pid: int, name: str, unit: str | None, nodes: list[str]) -> None:
    process = root / "proc" / str(pid)
    (process / "fd").mkdir(parents=True, exist_ok=True)
    (process / "comm").write_text(name[:15] + "\n", encoding="utf-8")
    (process / "cmdline").write_text(name + "\0", encoding="utf-8")
    group = f"system.slice/{unit}" if unit else "user.slice/user-1000.slice/session-1.scope"
    (process / "cgroup").write_text(f"0::/{group}\n")
    for number, node in enumerate(nodes, 3 + len(list((process / "fd").iterdir()))):
        (process / "fd" / str(number)).symlink_to(node)


def remove_process(root: Path, pid: int) -> None:
    shutil.rmtree(root / "proc" / str(pid), ignore_errors=True)


def write_modules(root: Path, extra: list[str]) -> None:
    lines = [f"{name} 122880 0 - Live 0x0000000000000000 (OE)" for name in [*extra, "nvidia_uvm"]]
    users = [*extra, "nvidia_uvm"]
    lines.append(f"nvidia 14381056 {len(users)} {','.join(users)}, Live 0x0000000000000000 (OE)")
    (root / "proc" / "modules").write_text("\n".join(lines) + "\n")
