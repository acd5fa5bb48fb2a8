"""What the host's Slurm jobs, pods and containers were given, from one look at its processes."""

from __future__ import annotations

from typing import Sequence

from ..base.containers import Container, running_containers
from ..base.holder import Holder, Kind
from ..base.kubelet import pod_holder
from ..base.processes import process_table
from .claim import VENDORS, Claim
from .pods import Kubelet
from .slurm_jobs import job_claims


def given_devices(stopped_units: Sequence[str], container_names: dict[str, tuple[str, str]]) -> list[Claim]:
    table = process_table()
    containers = running_containers(table, container_names)
    return [
        *job_claims(table),
        *Kubelet(table, {found.pod for found in containers if found.pod}).claims(),
        *(_claim(found) for found in containers if found.runs_job(stopped_units)),
    ]


def _claim(container: Container) -> Claim:
    if container.nodes is None:
        return Claim(Holder(Kind.CONTAINER, remark="only root can look into containers"), all_of=VENDORS)
    return Claim(pod_holder(container.pod) if container.pod else container.holder, nodes=container.nodes)
