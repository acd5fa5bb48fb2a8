"""A snapshot of AMD GPUs, and what their compute modes mean."""

from __future__ import annotations

from dataclasses import dataclass, replace

WHOLE = "SPX"
MODES = (WHOLE, "DPX", "TPX", "QPX", "CPX")
# CPX has one partition for each compute die (XCC), however many the GPU has.
FIXED_PARTITIONS = {WHOLE: 1, "DPX": 2, "TPX": 3, "QPX": 4}
MAX_PARTITIONS = 8

# In the order in which they are stopped: the exporter reads from the agent.
EXPORTER_UNITS = ("amd-metrics-exporter.service", "gpuagent.service")


@dataclass(frozen=True)
class Device:
    """What a job can be given: a partition or a whole GPU. KFD calls it a node."""

    partition: int
    render_minor: int
    kfd_id: int | None = None
    uuid: str | None = None
    xccs: int = 1
    memory_bytes: int | None = None

    @property
    def render_node(self) -> str:
        return f"/dev/dri/renderD{self.render_minor}"


@dataclass(frozen=True)
class Card:
    """One physical GPU."""

    index: int
    pci_address: str
    uuid: str | None = None  # The board's, which no mode changes.
    has_driver: bool = True
    partitionable: bool = False
    compute: str | None = None
    memory: str | None = None
    offered_modes: tuple[str, ...] = ()  # In any memory mode.
    valid_modes: tuple[str, ...] = ()  # In the current one.
    modes_are_certain: bool = True
    xccs: int | None = None
    devices: tuple[Device, ...] = ()
    render_nodes: int = 0  # Those that the driver has set aside for it, used or not.

    @property
    def label(self) -> str:
        return f"AMD GPU {self.index} ({self.pci_address})"

    @property
    def rocm_uuid(self) -> str | None:
        """What ROCR_VISIBLE_DEVICES takes for its first device: KFD's id, which some drivers take from a die."""
        return self.devices[0].uuid if self.in_kfd else self.uuid

    @property
    def other_uuids(self) -> tuple[str, ...]:
        """The further UUIDs that select this GPU."""
        return (self.rocm_uuid,) if self.rocm_uuid else ()

    @property
    def load_order(self) -> int:
        """ROCm numbers GPUs as they join KFD. Switching them in this order keeps the order that they had at boot."""
        return self.devices[0].render_minor if self.devices else 0

    def partitions_in(self, mode: str | None) -> int | None:
        """How many devices a mode gives, or None if that cannot be known."""
        return self.xccs if mode == "CPX" else FIXED_PARTITIONS.get(mode or "")

    def switched_to(self, mode: str | None) -> Card:
        """Predict the GPU after a switch. The driver sets eight consecutive render nodes aside for each GPU."""
        if mode == self.compute:
            return self
        if not self.devices:
            return replace(self, compute=mode)
        count, first = self.partitions_in(mode) or 1, self.devices[0]
        xccs = (self.xccs or first.xccs) // count
        memory = first.memory_bytes and first.memory_bytes * xccs // first.xccs
        devices = tuple(Device(n, first.render_minor + n, xccs=xccs, memory_bytes=memory) for n in range(count))
        return replace(self, compute=mode, devices=devices)

    @property
    def in_kfd(self) -> bool:
        return any(device.kfd_id for device in self.devices)

    @property
    def expected_devices(self) -> int | None:
        return self.partitions_in(self.compute) if self.partitionable else 1

    @property
    def is_short(self) -> bool:
        """Whether the driver shows fewer devices than the mode gives."""
        return len(self.devices) < (self.expected_devices or 1)

    @property
    def profile(self) -> str | None:
        """The kind of its devices: None for a whole GPU, else the mode in lower case."""
        mode = self.compute
        if mode is None and len(self.devices) > 1:
            # A GPU in reset does not tell its mode, but its devices are partitions all the same.
            by_count = {count: name for name, count in FIXED_PARTITIONS.items()}
            mode = "CPX" if self.devices[0].xccs == 1 else by_count.get(len(self.devices), "CPX")
        return None if mode in (None, WHOLE) else str(mode).lower()
