"""The files around the driver: the interpreter wrapper, /proc entries and device nodes."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Collection, Mapping

NVIDIA = "0x10de"
GPU_MAJOR = 195
CAPS_MAJOR = 508
FIRST_NAMESPACE = 4026531840
LIBRARY = "libnvidia-ml.so.1"
PACKAGE = Path(__file__).resolve().parent
# pip builds the libraries into the package. In a checkout, make puts them under .build.
INSTALLED_LIBRARIES = PACKAGE / "lib"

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


def write_launcher(path: Path, module: str, folder: Path) -> None:
    """Write a program that runs a module of this package for the host in folder."""
    command = shlex.join([os.path.realpath(sys.executable), "-S", "-m", module, str(folder)])
    write_script(path, f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(PACKAGE.parent))} exec {command} "$@"\n')


def libraries() -> Path:
    """The folder of the built libraries."""
    for folder in (INSTALLED_LIBRARIES, (PACKAGE / "../../../.build/sim").resolve()):
        if (folder / LIBRARY).is_file():
            return folder
    raise FileNotFoundError(f"{LIBRARY} is not built. Install slicewise-gpusim with pip, or run `make simulator`.")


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


def add_process(
    root: Path,
    pid: int,
    name: str,
    unit: str | None,
    nodes: list[str],
    cgroup: str | None = None,
    namespace: int = 1,
    parent: int = 1,
    title: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """`namespace` is the pid of the first process in its mount namespace. Root runs it."""
    process = root / "proc" / str(pid)
    for folder in ("fd", "ns"):
        (process / folder).mkdir(parents=True, exist_ok=True)
    group = cgroup or (f"/system.slice/{unit}" if unit else "/user.slice/user-1000.slice/session-1.scope")
    texts = {
        "comm": f"{name[:15]}\n",
        "cmdline": f"{title or name}\0",
        "environ": "".join(f"{key}={value}\0" for key, value in (environment or {}).items()),
        "cgroup": f"0::{group}\n",
        "status": f"Name:\t{name[:15]}\nUid:\t0\t0\t0\t0\n",
    }
    for file, text in texts.items():
        (process / file).write_text(text, encoding="utf-8")
    (process / "ns/mnt").unlink(missing_ok=True)
    (process / "ns/mnt").symlink_to(f"mnt:[{FIRST_NAMESPACE + namespace}]")
    for number, node in enumerate(nodes, 3 + len(list((process / "fd").iterdir()))):
        (process / "fd" / str(number)).symlink_to(node)
    # Last, since it makes the process visible. Its start, in ticks since boot, is its pid.
    (process / "stat").write_text(f"{pid} ({name[:15]}) S {parent} {'0 ' * 17}{pid} 0 0\n", encoding="utf-8")


def boot(root: Path) -> None:
    """End every process, clear /run/slicewise, and start the first process."""
    for process in (root / "proc").glob("[0-9]*"):
        shutil.rmtree(process)
    shutil.rmtree(root / "run/slicewise", ignore_errors=True)
    (root / "proc/stat").write_text(f"btime {int(time.time()) - 1}\n")
    add_process(root, 1, "systemd", "init.scope", [], parent=0)


def remove_process(root: Path, pid: int) -> None:
    shutil.rmtree(root / "proc" / str(pid), ignore_errors=True)


def write_modules(root: Path, extra: list[str], modeset: bool = True) -> None:
    parameters = root / "sys/module/nvidia_drm/parameters"
    shutil.rmtree(parameters.parent, ignore_errors=True)
    if "nvidia_drm" in extra:
        parameters.mkdir(parents=True)
        (parameters / "modeset").write_text("Y\n" if modeset else "N\n")
    lines = [f"{name} 122880 0 - Live 0x0000000000000000 (OE)" for name in [*extra, "nvidia_uvm"]]
    users = [*extra, "nvidia_uvm"]
    lines.append(f"nvidia 14381056 {len(users)} {','.join(users)}, Live 0x0000000000000000 (OE)")
    (root / "proc" / "modules").write_text("\n".join(lines) + "\n")


def write_bus(root: Path, addresses: Collection[str]) -> None:
    """The PCI bus shows a card whether or not its driver is loaded."""
    devices = root / "sys/bus/pci/devices"
    for vendor in devices.glob("*/vendor"):
        if vendor.read_text() == f"{NVIDIA}\n" and vendor.parent.name not in addresses:
            shutil.rmtree(vendor.parent)
    for address in addresses:
        (devices / address).mkdir(parents=True, exist_ok=True)
        (devices / address / "vendor").write_text(f"{NVIDIA}\n")
        (devices / address / "class").write_text("0x030200\n")


def write_cards(root: Path, uuids: Mapping[str, str]) -> None:
    """The kernel module keeps these for a card that has fallen off the bus."""
    folder = root / "proc/driver/nvidia/gpus"
    shutil.rmtree(folder, ignore_errors=True)
    for address, uuid in uuids.items():
        (folder / address).mkdir(parents=True)
        (folder / address / "information").write_text(f"GPU UUID: \t {uuid}\nBus Location: \t {address}\n")
