"""A simulated AMD host under a directory. Its state and journal are files, so several processes can share it."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from . import kernel, tree

BUSES = [0x1B, 0x3D, 0x4E, 0x5F, 0x9D, 0xBD, 0xCD, 0xDD]


def build_shim(directory):
    """Compile the library that a process must preload to have its reads and writes answered."""
    library = Path(directory) / "amdsim.so"
    source = Path(__file__).with_name("shim.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library, source], check=True)
    return library


class AmdHost:
    def __init__(self, root):
        self.root = Path(root)
        self._state = self.root / "var/lib/amdsim/state.json"
        self._journal = self._state.with_name("journal.jsonl")

    @classmethod
    def create(cls, root, gpus, **settings):
        """Make a host of these boards. `drm_minors=63` leaves eight MI300X one render node short."""
        gpus = [dict(gpu) for gpu in gpus]
        for index, gpu in enumerate(gpus):
            gpu["address"] = gpu["address"] or f"0000:{BUSES[index]:02x}:00.0"
            if gpu["unique_id"] is True:
                gpu["unique_id"] = f"{0x0A5D00000000C0D0 + index:016x}"
        state = {
            "kernel": "6.12",
            "driver_version": "6.10.5",
            "drm_minors": 128,
            "partition_shift": 0,  # Where location_id holds the partition: bit 0 or bit 28.
            "probe_order": list(range(len(gpus))),  # Real hosts do not always probe in PCI order.
            **settings,
            "gpus": gpus,
            "processes": {},
            "faults": [],
        }
        state["kfd_order"] = list(state["probe_order"])
        host = cls(root)
        host._state.parent.mkdir(parents=True, exist_ok=True)
        host._journal.write_text("")
        (host.root / "proc").mkdir(exist_ok=True)
        host._save(state)
        return host

    @classmethod
    def inside(cls, machine, gpus, **settings):
        """Add boards to a host of the NVIDIA simulator, and make its Python preload the shim."""
        host = cls.create(machine.root, gpus, **settings)
        preload = f"LD_PRELOAD={host.env['LD_PRELOAD']}"
        python = os.environ.get("GPUSIM_PYTHON") or os.path.realpath(sys.executable)
        machine.use_python(shutil.which("env"), preload, python, "-E", "-S")
        return host

    @cached_property
    def env(self):
        """The variables under which a process sees this host. Reading it needs only SLICEWISE_ROOT."""
        return {"SLICEWISE_ROOT": str(self.root), "LD_PRELOAD": str(build_shim(self._state.parent))}

    @property
    def state(self):
        return json.loads(self._state.read_text())

    @property
    def modes(self):
        return [gpu["compute"] for gpu in self.state["gpus"]]

    @property
    def device_counts(self):
        state = self.state
        owners = [node["gpu"] for node in kernel.kfd_nodes(state)]
        return [owners.count(index) for index in range(len(state["gpus"]))]

    @property
    def journal(self):
        """Every write so far, as (GPU, value, result)."""
        return [tuple(json.loads(line)) for line in self._journal.read_text().splitlines()]

    @contextmanager
    def editing(self, only_gpu=None):
        state = self.state
        yield state
        self._save(state, only_gpu)

    def run_process(self, pid, name="python3", uses=(), unit="session-4.scope"):
        """Open KFD for a process. `uses` has a (GPU, partition, MiB) for each device that it computes on."""
        with self.editing() as state:
            state["processes"][str(pid)] = [dict(zip(("gpu", "partition", "mib"), use)) for use in uses]
        directory = self.root / "proc" / str(pid)
        (directory / "fd").mkdir(parents=True, exist_ok=True)
        (directory / "comm").write_text(f"{name[:15]}\n")
        (directory / "cgroup").write_text(f"0::/system.slice/{unit}\n")

    def end_process(self, pid):
        with self.editing() as state:
            del state["processes"][str(pid)]
        shutil.rmtree(self.root / "proc" / str(pid))

    def fail(self, gpu, result, mode=None, times=1):
        """Answer the next writes to a GPU with an errno name, with "ignored", or by killing the writer: "kill"."""
        with self.editing() as state:
            state["faults"].append({"gpu": gpu, "mode": mode, "result": result, "times": times})

    def reboot(self):
        with self.editing() as state:
            kernel.boot(state)

    def store(self, index, attribute, text):
        """Answer the write of this process's parent, and return the errno."""
        with self.editing(only_gpu=index) as state:
            if attribute != "current_compute_partition":
                result = errno.EACCES
            else:
                result = kernel.store_compute_partition(state, index, text)
        with self._journal.open("a") as journal:
            print(json.dumps([index, text.strip(), errno.errorcode.get(result, "ok")]), file=journal)
        if result == errno.EINTR:
            os.kill(os.getppid(), signal.SIGKILL)
        return result

    def _save(self, state, only_gpu=None):
        self._state.write_text(json.dumps(state, indent=1))
        tree.render(self.root, state, only_gpu)
