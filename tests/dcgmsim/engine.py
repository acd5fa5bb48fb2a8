"""The host engine: its memory, and its view of a simulated host. Run as a program, it is nv-hostengine."""

import fcntl
import json
import os
import shlex
import signal
import socketserver
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from gpusim import Host, files

ENTITY_STRIDE = 7
FULL_LOAD_MIB = 2048
DEFAULTS = {
    "version": "4.6.0",
    "running": True,
    "profiling": True,
    "groups": {},
    "next_id": 2,
    "watched": False,
    "incidents": [],  # [entity kind, entity id, system, status, message]
    "failing_test": None,
    "most_members": 64,
    "answers": {},  # The start of a command line: [exit status, text]
    "late_status": 0,  # The exit status of a command that has done its work
    "exporter_dies_with": None,
    "calls": [],
}


class Engine:
    def __init__(self, host):
        self.host = host
        self._file = host.folder / "dcgm.json"

    @classmethod
    def install(cls, host, **settings):
        """Put dcgmi on a simulated host's PATH, with a running engine."""
        tests = Path(__file__).resolve().parent.parent
        path = shlex.quote(f"{tests}:{tests / 'simulator'}")
        python = shlex.quote(os.path.realpath(sys.executable))
        files.write_script(host.bin / "dcgmi", f'#!/bin/sh\nPYTHONPATH={path} exec {python} -S -m dcgmsim.dcgmi "$@"\n')
        engine = cls(host)
        engine.configure(**settings)
        return engine

    def read(self):
        return json.loads(self._file.read_text() if self._file.exists() else json.dumps(DEFAULTS))

    @contextmanager
    def edit(self):
        # Without the lock, a dcgmi that polls a starting engine could write back that it is stopped.
        with self._file.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            state = self.read()
            try:
                yield state
            finally:
                draft = self._file.with_suffix(".draft")
                draft.write_text(json.dumps(state))
                draft.replace(self._file)

    def configure(self, **settings):
        with self.edit() as state:
            state.update(settings)

    def restart(self):
        self.configure(running=True, groups={}, next_id=2, watched=False)

    def groups(self):
        """The groups as (name, members), where a member is a GPU's index or a slice's (GPU, start[, compute id])."""
        places = {(entity["kind"], entity["id"]): entity["place"] for entity in self.entities()}
        return [
            (group["name"], {places.get(tuple(member), "gone") for member in group["members"]})
            for group in self.read()["groups"].values()
        ]

    def entities(self):
        """Every GPU, GPU instance and compute instance, with its readings."""
        state, jobs, found = self.host.read(), self.host.jobs(), []
        for index, gpu in enumerate(self.host.gpus()):
            card = state.gpu(index)
            sizes = {profile.name.decode(): profile.memory_mib for profile in card.profiles[: card.profile_count]}
            on_gpu = [job for job in jobs if job["gpu"] == index]
            shared = {
                "gpu": index,
                "uuid": gpu["uuid"],
                "name": gpu["name"],
                "pci": f"0000{gpu['pci_address'].upper()}",
            }
            readings = _readings(card, card.memory_mib, on_gpu)
            found.append({**shared, "kind": "GPU", "id": index, "place": index, "readings": readings})
            compute_id = index * ENTITY_STRIDE
            # Ids follow the order of discovery, which is neither that of the driver's ids nor that of positions.
            for order, instance in enumerate(reversed(gpu["instances"])):
                inside = [job for job in on_gpu if job["gi"] == instance["id"]]
                memory, place = sizes[instance["profile"]], (index, instance["start"])
                part = {**shared, "gi": instance["id"], "profile": instance["profile"]}
                entity = {"kind": "GPU_I", "id": index * ENTITY_STRIDE + order, "place": place}
                found.append({**part, **entity, "readings": _readings(card, memory, inside)})
                for compute in instance["compute"]:
                    own = [job for job in inside if job["ci"] == compute["id"]]
                    entity = {"kind": "GPU_CI", "id": compute_id, "ci": compute["id"], "place": (*place, compute["id"])}
                    found.append({**part, **entity, "readings": _readings(card, memory, own)})
                    compute_id += 1
        return found


def _readings(card, memory_mib, jobs):
    """By field id. The load follows the jobs' memory, so that a test can give each device its own."""
    used = sum(job["memory_mib"] for job in jobs)
    load = min(1.0, used / FULL_LOAD_MIB)
    readings = {1001: load, 1002: load, 1004: load / 2, 1005: load / 4, 251: memory_mib - used, 252: used}
    readings.update({50: card.name.decode(), 100: 1410, 150: card.temperature, 155: card.power_mw / 1000})
    readings.update(dict.fromkeys((230, 241, 310, 311, 395), 0))
    return readings if card.current else {**readings, 203: round(load * 100)}


def main():
    engine = Engine(Host("/var/lib/gpusim"))

    class Snapshot(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(json.dumps({**engine.read(), "entities": engine.entities()}).encode())

    socketserver.TCPServer.allow_reuse_address = True
    signal.signal(signal.SIGTERM, lambda *__: sys.exit(0))
    with subprocess.Popen(["gpu-client", "nv-hostengine", "--instances"]) as holder:
        try:
            with socketserver.TCPServer(("127.0.0.1", 5555), Snapshot) as server:
                engine.restart()
                server.serve_forever()
        finally:
            engine.configure(running=False)
            holder.terminate()


if __name__ == "__main__":
    main()
