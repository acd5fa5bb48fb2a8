"""How a boot job goes through what is stored for the NVIDIA GPUs."""

from __future__ import annotations

from typing import Callable, Iterable, Mapping, Sequence, TypeVar

from ..base.errors import DriverError, GpuError
from ..base.records import host_lock
from ..gpus.exclusion import Exclusion
from ..run.boot_job import wait_for
from .driver import Driver, require_gpus
from .model import Gpu
from .nvml import Nvml, session

Part = TypeVar("Part")


def restore_each(
    what: str,
    parts: Iterable[tuple[str, Part]],
    models: Mapping[str, str],
    restore: Callable[[Nvml, Sequence[Gpu], Gpu, Part], None],
) -> None:
    """Restore each part to the GPU at its PCI address, on its own, so that one that fails does not stop the others."""
    excluded = Exclusion.stored()
    wait_for(require_gpus)
    with host_lock(), session() as nvml:
        gpus, errors = Driver(nvml).read_all(excluded)
        problems = list(map(str, errors))
        for address, part in parts:
            gpu = next((gpu for gpu in gpus if gpu.pci_address == address), None)
            try:
                if gpu is None and not excluded.may_be_missing([address], gpus):
                    raise DriverError(f"The GPU at {address} is missing, so the boot did not restore its {what}.")
                if gpu is not None and gpu not in excluded:
                    if not gpu.is_model_of(models):
                        raise DriverError(
                            f"{gpu.label} does not get the {what} of the {models[address]} that it replaced."
                        )
                    restore(nvml, gpus, gpu, part)
            except GpuError as error:
                problems.append(str(error))
    if problems:
        raise DriverError("\n".join(dict.fromkeys(problems)))
