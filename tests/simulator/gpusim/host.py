"""One simulated host: a folder with the state, the journal, a private root and an interpreter."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any, ContextManager

from gpusim import cards, files, state
from gpusim.state import CLIENT_KINDS, FAULTS, RESETS, Client, Refusal, State

INIT_ERRORS = {"ready": 0, "not_loaded": 9, "absent": 12, "mismatched": 18}
KERNEL = 0  # the pid of a holder that is no process
FIRST_PID = 41000
HOST_PYTHON = os.environ.get("GPUSIM_PYTHON") or os.path.realpath(sys.executable)


class Host:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.root = self.folder / "root"
        self.bin = self.folder / "bin"
        self.library = self.folder / "lib" / files.LIBRARY
        self.python = self.folder / "python"

    @classmethod
    def create(cls, folder: str | Path, *models: str, library: str | Path | None = None, **settings: Any) -> Host:
        """Make a host with MIG off. With library, the folder of a built simulator, it gets an interpreter too."""
        host = cls(folder)
        for path in (host.bin, *(host.root / name for name in ("proc", "sys", "run", "etc", "var/lib"))):
            path.mkdir(parents=True, exist_ok=True)
        state.create(host.folder / "state")
        (host.folder / "journal").write_text("")
        (host.folder / "journal").chmod(0o666)
        files.write_modules(host.root, [])
        files.boot(host.root)
        with host.edit() as current:
            state.assign(current, {"cpus": os.cpu_count(), "persistenced": True, "gpu_count": len(models), **settings})
            for slot, model in enumerate(models):
                current.gpus[slot] = cards.build(model, slot, f"{os.uname().nodename} {host.folder} {slot}")
                current.gpus[slot].persistence = current.persistenced
        host._publish_cards()
        if library:
            host.use_library(library)
            host.use_python(HOST_PYTHON, "-E", "-S")
        return host

    def use_library(self, folder: str | Path) -> None:
        self.library.parent.unlink(missing_ok=True)
        self.library.parent.symlink_to(Path(folder).absolute())

    def use_python(self, *command: str) -> None:
        """Choose what the wrapper runs. The default has no site-packages, and so no pynvml."""
        files.write_interpreter(self.folder, [str(word) for word in command])

    def edit(self) -> ContextManager[State]:
        return state.opened(self.folder / "state", writing=True)

    def read(self) -> State:
        with state.opened(self.folder / "state", writing=False) as current:
            return current

    # Hardware and driver

    def configure(self, **settings: Any) -> None:
        with self.edit() as current:
            state.assign(current, settings)

    def configure_gpu(self, gpu: int, **settings: Any) -> None:
        with self.edit() as current:
            state.assign(current.gpu(gpu), settings)
        if settings.keys() & {"pci_domain", "pci_bus", "pci_slot", "uuid"}:
            self._publish_cards()

    def rename_profile(self, gpu: int, name: str, new_name: str) -> None:
        with self.edit() as current:
            card = current.gpu(gpu)
            card.profiles[cards.find_profile(card, name)].name = new_name.encode()

    def hide_placements(self, gpu: int, name: str) -> None:
        """Have the list of a profile's placements answer "invalid argument"."""
        with self.edit() as current:
            card = current.gpu(gpu)
            card.unplaced |= 1 << cards.find_profile(card, name)

    def set_driver(self, condition: str, inits: int = 0) -> None:
        """Make nvmlInit fail as INIT_ERRORS says: for good, or for the next so many calls."""
        self.configure(init_error=INIT_ERRORS[condition], failing_inits=inits)
        # "absent" is a machine that has nothing of NVIDIA's, and so no card either.
        files.write_bus(self.root, [] if condition == "absent" else [gpu["pci_address"] for gpu in self.gpus()])

    def refuse(self, call: str, code: int) -> None:
        """Make every NVML function whose name starts with call return code. Code 0 lifts that."""
        with self.edit() as current:
            others = [entry for entry in current.refusals if entry.code and entry.call != call.encode()]
            current.refusals = type(current.refusals)(*others, Refusal(call.encode(), code))

    def inject(self, fault: str, write: int = 1, code: int = 999) -> None:
        """Arm one of FAULTS for the given write, counted from now. "none" disarms."""
        with self.edit() as current:
            current.fault, current.fault_at, current.fault_code = FAULTS.index(fault), current.writes + write, code

    def reboot(self) -> None:
        self.reload_driver()
        files.boot(self.root)

    def reload_driver(self) -> None:
        """Instances, clients and all settings but ECC go. Ampere takes its pending mode; later cards lose MIG."""
        with self.edit() as current:
            self._drop_clients(current, lambda client: True)
            for gpu in current.gpus[: current.gpu_count]:
                cards.clear(gpu)
                gpu.persistence, gpu.power_cap_mw, gpu.compute_mode = current.persistenced, 0, 0
                if RESETS[gpu.reset] != "never":
                    gpu.current = gpu.pending = gpu.pending and gpu.needs_reset
                    gpu.ecc = gpu.ecc if gpu.ecc < 0 else gpu.ecc_pending

    def run_persistenced(self, runs: bool) -> None:
        """Start or stop nvidia-persistenced for good. It turns persistence on, and takes it along when it stops."""
        with self.edit() as current:
            current.persistenced = runs
            used = {client.gpu for client in current.clients[: current.client_count]}
            for index, gpu in enumerate(current.gpus[: current.gpu_count]):
                gpu.persistence = runs
                if not runs and index not in used:
                    gpu.power_cap_mw = 0

    def replace_gpu(self, gpu: int, model: str | None = None) -> None:
        """Put a new card, with a new UUID and MIG off, at the same PCI address."""
        with self.edit() as current:
            old = current.gpu(gpu)
            self._drop_clients(current, lambda client: client.gpu == gpu)
            new = cards.build(model or old.model.decode(), gpu, old.uuid.decode())
            for field in ("pci_domain", "pci_bus", "pci_slot", "minor"):
                setattr(new, field, getattr(old, field))
            current.gpus[gpu] = new
        self._publish_cards()

    def remove_gpu(self, gpu: int) -> None:
        """Take a card out. Those after it keep their addresses and move down one index."""
        with self.edit() as current:
            self._drop_clients(current, lambda client: client.gpu == gpu)
            for client in current.clients[: current.client_count]:
                client.gpu -= client.gpu > gpu
            remaining = current.gpus[: current.gpu_count]
            del remaining[gpu]
            current.gpus = type(current.gpus)(*remaining)
            current.gpu_count -= 1
        self._publish_cards()

    def _publish_cards(self) -> None:
        uuids = {gpu["pci_address"]: gpu["uuid"] for gpu in self.gpus()}
        files.write_cards(self.root, uuids)
        files.write_bus(self.root, uuids)

    # Seeding, which the journal does not record

    def set_mode(self, gpu: int, enabled: bool, pending: bool | None = None) -> None:
        with self.edit() as current:
            card = current.gpu(gpu)
            card.current, card.pending = enabled, enabled if pending is None else pending
            if not enabled:
                cards.clear(card)

    def seed(self, gpu: int, *instances: str) -> None:
        """Turn MIG on and give the GPU exactly these instances, such as "3g@4" or "4g.40gb@0:2c,2c"."""
        with self.edit() as current:
            card = current.gpu(gpu)
            card.current = card.pending = True
            cards.clear(card)
            for text in instances:
                cards.add_instance(current, card, text)

    # Jobs and holders

    def start_job(
        self, gpu: int, start: int | None = None, ci: int = 0, name: str = "python3", kind: str = "compute", **more: Any
    ) -> int:
        """Run a listed process on the whole GPU, or in the GPU instance at start. Returns its pid."""
        more.setdefault("memory_mib", 1024)
        return self._add_client(gpu, start, None if start is None else ci, name, kind, **more)

    def hold(
        self, gpu: int, start: int | None = None, ci: int | None = None, name: str = "nv-hostengine", **more: Any
    ) -> int:
        """Hold the GPU, the GPU instance at start, or its compute instance ci, without being listed."""
        return self._add_client(gpu, start, ci, name, "holder", **more)

    def end_job(self, pid: int) -> None:
        with self.edit() as current:
            self._drop_clients(current, lambda client: client.pid == pid)

    release = end_job

    def load_module(self, *names: str, modeset: bool = True) -> None:
        """Load modules on top of the driver. Only nvidia_drm with modeset holds the GPUs, until release(0)."""
        if "nvidia_drm" in names and modeset:
            with self.edit() as current:
                holders = [Client(KERNEL, 0, gpu, -1, -1) for gpu in range(current.gpu_count)]
                current.set_clients(current.clients[: current.client_count] + holders)
        files.write_modules(self.root, list(names), modeset)

    def _add_client(
        self,
        gpu: int,
        start: int | None,
        ci: int | None,
        name: str,
        kind: str,
        pid: int | None = None,
        unit: str | None = None,
        memory_mib: int = 0,
        while_alive: bool = False,
        refusals: int = 0,
    ) -> int:
        with self.edit() as current:
            card = current.gpu(gpu)
            current.serial += 1
            pid = pid or FIRST_PID + current.serial
            client = Client(pid, CLIENT_KINDS.index(kind), gpu, -1, -1, memory_mib, while_alive, refusals)
            nodes = ["/dev/nvidiactl", f"/dev/nvidia{card.minor}"]
            if start is not None:
                client.gi = cards.gi_id_at(card, start)
                nodes.append(files.capability_node(files.gi_minor(card.minor, client.gi)))
            if ci is not None:
                if start is None or not card.gis[client.gi].cis[ci].serial:
                    raise ValueError(f"no compute instance {ci} in the GPU instance at {start}")
                client.ci = ci
                nodes.append(files.capability_node(files.gi_minor(card.minor, client.gi) + 1 + ci))
            current.set_clients([*current.clients[: current.client_count], client])
        files.add_process(self.root, pid, name, unit, nodes)
        return pid

    def _drop_clients(self, current: State, goes: Any) -> None:
        clients = current.clients[: current.client_count]
        for pid in {client.pid for client in clients if goes(client)}:
            if pid == KERNEL:
                files.write_modules(self.root, [])
            else:
                files.remove_process(self.root, pid)
        current.set_clients([client for client in clients if not goes(client)])

    # Looking

    def layout(self, gpu: int) -> list[str] | None:
        """The instances in order of position, as seed() takes them. None means that MIG is off."""
        return cards.layout(self.read().gpu(gpu))

    def layouts(self) -> list[list[str] | None]:
        return [gpu["layout"] for gpu in self.gpus()]

    def gpus(self) -> list[dict[str, Any]]:
        current = self.read()
        return [cards.describe(current, gpu) for gpu in current.gpus[: current.gpu_count]]

    def settings(self) -> list[dict[str, Any]]:
        current = self.read()
        return [cards.settings(gpu) for gpu in current.gpus[: current.gpu_count]]

    def shape(self) -> list[tuple[bool, bool, list[str] | None]]:
        """What an undo must bring back: each GPU's current mode, pending mode and layout."""
        return [(gpu["current"], gpu["pending"], gpu["layout"]) for gpu in self.gpus()]

    def uuid(self, gpu: int, start: int | None = None, ci: int = 0) -> str:
        """The UUID of a GPU, or of a compute instance of its GPU instance at start."""
        described = self.gpus()[gpu]
        if start is None:
            return described["uuid"]
        instance = next(instance for instance in described["instances"] if instance["start"] == start)
        return next(part["uuid"] for part in instance["compute"] if part["id"] == ci)

    def jobs(self) -> list[dict[str, int]]:
        """The listed processes. gi and ci are ids, and -1 for a job on the whole GPU."""
        current = self.read()
        listed = [client for client in current.clients[: current.client_count] if CLIENT_KINDS[client.kind] != "holder"]
        return [{key: getattr(job, key) for key in ("pid", "gpu", "gi", "ci", "memory_mib")} for job in listed]

    def journal(self) -> list[dict[str, Any]]:
        """Every write that reached the driver since clear_journal(), refused ones included."""
        with state.opened(self.folder / "state", writing=False) as current:
            lines = (self.folder / "journal").read_bytes()[: current.journal_bytes].splitlines()
        entries = [json.loads(line) for line in lines]
        return [{**entry, "refused": bool(entry["result"] or entry["status"])} for entry in entries]

    def clear_journal(self) -> None:
        self.configure(journal_bytes=0)

    def count_calls(self) -> None:
        """Begin to count, from zero, the calls of every program that initialises NVML from now on."""
        (self.folder / "calls").write_text("")
        (self.folder / "calls").chmod(0o666)

    def calls(self) -> dict[str, int]:
        return Counter((self.folder / "calls").read_text().split())

    def mig_minors(self) -> str:
        return files.mig_minors()

    def device_nodes(self) -> list[tuple[str, int, int]]:
        """The path, major and minor of every node that these GPUs and any instance on them could need."""
        minors = [gpu["minor"] for gpu in self.gpus()]
        nodes = [("/dev/nvidiactl", files.GPU_MAJOR, 255), ("/dev/nvidia-uvm", files.CAPS_MAJOR + 1, 0)]
        nodes += [(f"/dev/nvidia{minor}", files.GPU_MAJOR, minor) for minor in minors]
        capabilities = [1, 2]
        for minor in minors:
            capabilities += range(files.gi_minor(minor, 0), files.gi_minor(minor + 1, 0))
        return nodes + [(files.capability_node(minor), files.CAPS_MAJOR, minor) for minor in capabilities]

    def tmpfiles(self) -> str:
        """device_nodes() as a file for systemd-tmpfiles."""
        lines = [f"c {path} 0666 - - - {major}:{minor}" for path, major, minor in self.device_nodes()]
        return "\n".join(["d /dev/nvidia-caps 0755 - - -", *lines]) + "\n"
