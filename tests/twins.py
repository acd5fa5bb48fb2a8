"""Reports of simulated hosts, and playbook runs on their twins."""

import json
from pathlib import Path

from gpusim import Host
from gpusim.fleet import Fleet
from gpusim.twin.command import make_twin


class Twin(Fleet):
    def __init__(self, folder, report, *inventories, **options):
        self.place = folder / "the twin"
        self.said = "\n".join(make_twin(report, self.place, list(map(str, inventories)), **options))
        super().__init__(folder)

    def inventory(self):
        return self.place / "inventory.yml"

    def host(self, name):
        return Host(self.place / "hosts" / name)


def write_report(path: Path, status="differs", **gpus_by_host):
    hosts = [{"name": name, "status": status, "gpus": gpus} for name, gpus in gpus_by_host.items()]
    path.write_text(json.dumps({"version": 1, "hosts": hosts}))
    return path
