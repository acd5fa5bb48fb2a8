"""The nodes on which the number that Slurm gives a job for its GPU can mean another device.

Only a slice that slurmd has detected is given by UUID in every release. Any other device may be given by its position
in Slurm's list, which is the driver's number for it only on plain nodes, or when the job sees no other device.
"""

from __future__ import annotations

from typing import Sequence

from ..amd import kfd
from . import gres
from .devices import listed, rank
from .gres import Device, Facts


def ambiguity(gpus: Sequence[Facts], devices: Sequence[Device], autodetect: bool, node_gres: str | None) -> str | None:
    """What the node has that makes its numbers unsafe, if anything."""
    whole = [device.gpu for device in devices if not device.is_slice]
    offered = {device.gpu["pci_address"] for device in devices}
    vendors = {device.gpu["vendor"] for device in devices}
    # CUDA also counts the GPUs that Slurm does not offer.
    beside = [gpu for gpu in gpus if gpu["vendor"] == "nvidia" and any(one["vendor"] == "nvidia" for one in whole)]
    is_shared = any(name in gres.SHARED for name, _type in gres.counts(node_gres))
    causes = {
        "GPUs of two vendors": len(vendors) > 1,
        "slices or partitions in a static list": any(
            device.facts["profile"] is not None for device in listed(devices, autodetect)
        ),
        # Slurm lists whole GPUs before slices, whatever their order on the bus.
        "whole GPUs beside a GPU in MIG mode": any(gpu["mig"]["enabled"] for gpu in beside),
        # CUDA counts the fastest first, and Slurm does not set CUDA_DEVICE_ORDER.
        "whole GPUs beside another model": len({gpu["name"] for gpu in beside}) > 1,
        # Slurm drops a slice's UUID when it spreads a count of these over the devices.
        "shards or MPS on slices": is_shared and len(whole) < len(devices),
        "a GPU that is left out, ahead of a whole one": any(
            gap["pci_address"] not in offered and gap["vendor"] == gpu["vendor"] and rank(gap) < rank(gpu)
            for gap in gpus
            for gpu in whole
        ),
        "AMD GPUs that a change of mode has put in another order": "amd" in vendors and _is_reordered(),
    }
    return next((cause for cause, applies in causes.items() if applies), None)


def _is_reordered() -> bool:
    """ROCm counts a GPU last once its mode has been switched, until the next boot."""
    minors = [devices[0].render_minor for devices in kfd.devices_by_gpu().values()]
    return minors != sorted(minors)
