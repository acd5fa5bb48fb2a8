"""The hosts of a report.json: read and checked in memory, and then written as simulated hosts."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator

from gpusim import cards, files
from gpusim.host import FIRST_PID, Host
from gpusim.state import CLIENT_KINDS, Client, State
from gpusim.systemd import Systemd
from gpusim.twin.hardware import Entry, card_of, place

REPORT_VERSION = 1
CONTROLLER = ("localhost", "127.0.0.1", "::1")
_REMEDY = "Give the report.json that the playbook slicewise.gpu.report wrote."


def read_report(path: Path) -> list[Entry]:
    """The report's hosts. The path may be its folder."""
    path = path / "report.json" if path.is_dir() else path
    try:
        report = json.loads(path.read_bytes())
        version, names = report["version"], [host["name"] for host in report["hosts"]]
    except ValueError as error:
        raise ValueError(f"{path} is not JSON ({error}). {_REMEDY}") from None
    except (KeyError, TypeError):
        raise ValueError(f"{path} lacks the version or the hosts of a report. {_REMEDY}") from None
    if version != REPORT_VERSION:
        raise ValueError(f"{path} has format version {version!r}, and this gpusim reads {REPORT_VERSION}. Upgrade it.")
    if not names or len(set(names)) < len(names) or not all(name and isinstance(name, str) for name in names):
        raise ValueError(f"{path} must list at least one host, and each under a name of its own. {_REMEDY}")
    return report["hosts"]


class Mirror:
    """A host of the report. Each of `remarks` says where its twin falls short of it."""

    def __init__(self, entry: Entry) -> None:
        self.name: str = entry["name"]
        self.remarks: list[str] = []
        self._state = State()
        subject = self.name
        try:
            self.status = entry["status"]
            nvidia = [gpu for gpu in entry["gpus"] if gpu["vendor"] == "nvidia"]
            self._gpus = [gpu for gpu in nvidia if not gpu.get("dead")]
            self._dead = {gpu["index"]: gpu for gpu in nvidia if gpu.get("dead") and gpu["index"] is not None}
            self.is_left_out = bool(entry["gpus"]) and not nvidia
            if len(nvidia) < len(entry["gpus"]):
                self.remarks.append("hosts with only AMD GPUs" if self.is_left_out else "the AMD GPUs of mixed hosts")
            elif self.name in CONTROLLER and not self._gpus:  # The playbooks write their files there.
                self.is_left_out = True
                self.remarks.append("the controller")
            if self.status == "broken" and self._gpus:
                self.remarks.append("the cause of the fault on broken hosts")
            self._place_lost_cards()
            for gpu in self._gpus:
                subject = f"{self.name}, GPU {gpu['index']} ({gpu['name']})"
                self._state.gpus[gpu["index"]] = card_of(self._state, gpu)
                list(_work(gpu, has_protect=False))  # A damaged entry must show before anything is written.
        except ValueError as error:
            raise ValueError(f"{subject}: {error}. Make the report without this host, with `gpu_hosts`.") from None
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{subject}: the report's entry is damaged ({error!r}). {_REMEDY}") from None

    @property
    def is_reachable(self) -> bool:
        return self.status != "unreachable"

    def _place_lost_cards(self) -> None:
        """A card that could not be read leaves a gap in the indexes, and those after it must keep theirs."""
        indexes = [*self._dead, *(gpu["index"] for gpu in self._gpus)]
        count = self._state.gpu_count = max(indexes, default=-1) + 1
        if count > len(self._state.gpus):
            raise ValueError(f"it has {count} GPUs, and the simulator holds {len(self._state.gpus)}")
        gaps = set(range(count)).difference(gpu["index"] for gpu in self._gpus)
        for index in gaps:
            self._state.gpus[index] = cards.build("l40s", index, f"{self.name} {index}")
            self._state.gpus[index].lost, self._state.gpus[index].pci_domain = True, 0xFFFF
            if self._dead.get(index, {}).get("pci_address"):  # So that `gpu_exclude` finds it in the twin too.
                place(self._state.gpus[index], self._dead[index])
        if gaps or any(gpu["devices"] is None for gpu in self._gpus):
            self.remarks.append("GPUs that the report could not read, which have fallen off the twin's bus")

    def write(self, folder: Path, libraries: Path, has_protect: bool) -> Host:
        """With has_protect the inventory protects its slices itself, and they need no job."""
        host = Host.create(folder, library=libraries / self._driver())
        Systemd.install(host)
        built = self._state.gpus[: self._state.gpu_count]
        with host.edit() as current:
            current.gpus, current.gpu_count = self._state.gpus, self._state.gpu_count
            current.serial, current.newest_first = self._state.serial, self._state.newest_first
            current.persistenced = all(card.persistence for card in built)
            current.set_clients(list(self._start_jobs(host, current, has_protect)))
        files.write_cards(host.root, {cards.pci_address(card): card.uuid.decode() for card in built})
        if not built:
            host.set_driver("mismatched" if self.status == "broken" else "absent")
        self._store_names(host)
        return host

    def _driver(self) -> str:
        version = str(self._gpus[0].get("driver_version") if self._gpus else "")
        return {"450": "r450", "460": "r450", "470": "r470"}.get(version.partition(".")[0], "")

    def _start_jobs(self, host: Host, current: State, has_protect: bool) -> Iterator[Client]:
        for gpu in self._gpus:
            for name, kind, gi, ci in _work(gpu, has_protect):
                current.serial += 1
                pid, minor = FIRST_PID + current.serial, current.gpus[gpu["index"]].minor
                nodes = ["/dev/nvidiactl", f"/dev/nvidia{minor}"]
                if gi >= 0:
                    first = files.gi_minor(minor, gi)
                    nodes += map(files.capability_node, sorted({first, first + 1 + ci}))
                files.add_process(host.root, pid, name, None, nodes)
                yield Client(pid, CLIENT_KINDS.index(kind), gpu["index"], gi, ci, 1024)

    def _store_names(self, host: Host) -> None:
        names = {
            instance["name"]: {"gpu": gpu["pci_address"], "profile": instance["profile"], "start": instance["start"]}
            for gpu in self._gpus
            for instance in gpu["mig"]["instances"] or ()
            if instance.get("name")
        }
        if names:
            (host.root / "var/lib/slicewise").mkdir()
            (host.root / "var/lib/slicewise/names.json").write_text(json.dumps({"version": 1, "names": names}))


def _work(gpu: Entry, has_protect: bool) -> Iterator[tuple[str, str, int, int]]:
    """The name, client kind and instance ids of a process for whatever is not known to be idle."""
    for device in gpu["devices"] or ():
        holders: list[Any] = device.get("holders") or [{"kind": "job", "name": None}]  # 1.0.0 names no holders.
        holders = [holder for holder in holders if not (has_protect and holder["kind"] == "protect")]
        if holders and device["busy"] is not False:
            ids = (device["gpu_instance_id"], device["compute_instance_id"]) if device["profile"] else (-1, -1)
            yield (holders[0]["name"] or holders[0]["kind"], "compute", *ids)
    for instance in gpu["mig"]["instances"] or ():
        if instance["busy"] is not False and not instance["compute_instances"]:
            yield "job", "holder", instance["id"], -1
