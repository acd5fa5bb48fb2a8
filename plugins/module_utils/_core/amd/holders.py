"""Who stands in the way of a switch."""

from __future__ import annotations

import re
import time
from typing import Any, Sequence

from ..containers.claims import gpu_containers
from ..errors import Busy, Invalid
from ..processes import describe_process, pids_with_open, process_name, process_unit
from ..units import unit_names
from ..values import shown, text_list
from . import kfd
from .planner import Switch


class Holders:
    """Busy means a process, a container's claim or `protect`. The services that the caller stops do not count."""

    def __init__(self, protect: Any = (), services: Any = ()) -> None:
        self.units = unit_names(services or ())
        self.protected = {uuid.lower() for uuid in text_list(protect)}
        for uuid in self.protected:
            if not re.fullmatch(r"gpu-[0-9a-f]{16}", uuid):
                raise Invalid(f"`protect` holds {shown(uuid)}. Give the UUIDs of AMD GPUs as gpu_facts shows them.")

    def refuse_if_busy(self, switches: Sequence[Switch]) -> None:
        if not switches:
            return
        devices = [device for switch in switches for device in switch.card.devices]
        uuids = {device.uuid for device in devices} | {switch.card.uuid for switch in switches}
        protected = sorted(uuid for uuid in uuids if uuid and uuid.lower() in self.protected)
        nodes = [device.render_node for device in devices]

        # The driver refuses while any process has KFD open, on whichever GPU. It would not refuse for a job that
        # has only a render node open, such as a video encoder, but the switch would break that job.
        pids = _kfd_pids() | pids_with_open(*nodes)
        holders = [
            *(describe_process(pid) for pid in sorted(pids) if process_unit(pid) not in self.units),
            *(found.label for found in gpu_containers(self.units) if not found.nodes.isdisjoint(nodes)),
            *(f"{uuid} in `protect`" for uuid in protected),
        ]
        if holders:
            raise Busy(
                f"Cannot switch {', '.join(map(str, switches))}. In use by: {', '.join(holders)}. "
                "No process may use any AMD GPU of the host during a switch. Let the jobs end; the amd_partition "
                "role stops the units in `amd_partition_services`.",
                holders=holders,
                waitable=not protected,
            )


def _kfd_pids() -> set[int]:
    """KFD lists a process for a moment after its end, as when the exporter has just been stopped."""
    deadline = time.monotonic() + kfd.RELEASE_SECONDS
    while True:
        pids = {client.pid for client in kfd.clients()}
        if all(map(process_name, pids)) or time.monotonic() > deadline:
            return pids
        time.sleep(0.2)
