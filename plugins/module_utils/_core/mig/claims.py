"""The slices and whole NVIDIA GPUs that running containers were given."""

from __future__ import annotations

from typing import Sequence

from ..containers.claims import gpu_containers
from ..containers.devices import live_devices
from .model import Gpu


def container_claims(gpus: Sequence[Gpu], ignore_units: Sequence[str] = ()) -> dict[str, list[str]]:
    """Map the UUID of each slice or whole GPU to the containers that were given it."""
    containers = gpu_containers(ignore_units)
    if not containers:
        return {}
    claims = {
        device.uuid: [container.label for container in containers if container.nodes.issuperset(device.nodes)]
        for device in live_devices(gpus)
    }
    return {uuid: holders for uuid, holders in claims.items() if holders}
