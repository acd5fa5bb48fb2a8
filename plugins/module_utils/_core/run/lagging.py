"""The followers that have not yet followed a change of the devices. A kill leaves them on record."""

from __future__ import annotations

from ..base.records import Record

RECORD = Record("followers", version=1)

NVIDIA_CDI, AMD_CDI, DCGM = "nvidia_cdi", "amd_cdi", "dcgm"


def specs_record(follower: str) -> Record:
    """The CDI specs that are kept for one vendor."""
    return Record(follower, version=1)


def followers() -> list[str]:
    return (RECORD.read() or {}).get("lagging", [])


def add(follower: str) -> None:
    if follower not in followers():
        RECORD.write({"lagging": [*followers(), follower]})


def clear(follower: str) -> None:
    if followers() == [follower]:
        RECORD.remove()
    elif follower in followers():
        RECORD.write({"lagging": [other for other in followers() if other != follower]})
