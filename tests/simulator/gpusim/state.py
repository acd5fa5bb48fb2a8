"""The state file, which src/state.h describes and this module mirrors."""

from __future__ import annotations

import fcntl
import os
from contextlib import contextmanager
from ctypes import Structure, c_char, c_int, c_uint, sizeof
from pathlib import Path
from typing import Any, Iterator

STAMP_BYTES = 8
PRIVILEGES = ("privileged", "unprivileged", "euid")
RESETS = ("works", "required", "unsupported", "silent", "never")
FAULTS = ("none", "fail", "fail_after", "fail_from", "kill_before", "kill_after", "no_effect", "pause")
COMPUTE_MODES = ("default", "exclusive_thread", "prohibited", "exclusive_process")
UNREADABLE = ("nothing", "contents", "everything")
CLIENT_KINDS = ("holder", "compute", "graphics", "mps")


def _ints(names: str) -> list[tuple[str, Any]]:
    return [(name, c_int) for name in names.split()]


class CiProfile(Structure):
    _fields_ = _ints("id slices max_count sms size starts")


class GiProfile(Structure):
    _fields_ = (
        ("name", c_char * 32),
        *_ints("id index slices max_count memory_mib sms"),
        ("media", c_int * 4),
        *_ints("copy_engines size starts ci_profile_count"),
        ("ci_profiles", CiProfile * 6),
    )


class Ci(Structure):
    _fields_ = _ints("serial profile start")


class Gi(Structure):
    _fields_ = (*_ints("serial profile start"), ("cis", Ci * 8))


class KnownUuid(Structure):
    _fields_ = (("place", c_int), ("uuid", c_char * 44))


class Gpu(Structure):
    _fields_ = (
        ("model", c_char * 32),
        ("name", c_char * 64),
        ("uuid", c_char * 48),
        ("vbios", c_char * 16),
        ("pci_device_id", c_uint),
        ("pci_subsystem_id", c_uint),
        *_ints("pci_bus minor architecture memory_mib slices units"),
        ("media", c_int * 4),
        *_ints("current pending needs_reset reset virtualization lost id_twist"),
        *_ints("utilization temperature power_mw power_limit_mw fan numa_node nvlinks nvlink_peer"),
        *_ints("persistence power_cap_mw compute_mode ecc ecc_pending profile_count"),
        ("profiles", GiProfile * 12),
        ("gis", Gi * 15),
        *_ints("pci_domain pci_slot power_min_mw power_max_mw"),
        ("known_uuids", KnownUuid * 8),
        *_ints("graphics_mode unreadable_while_pending unplaced"),
    )


class Client(Structure):
    _fields_ = _ints("pid kind gpu gi ci memory_mib while_alive refusals")


class Refusal(Structure):
    _fields_ = (("call", c_char * 64), ("code", c_int))


class State(Structure):
    _fields_ = (
        *_ints("privilege init_error failing_inits no_profile_names no_names_while_off no_profiles_while_off"),
        *_ints("newest_first fresh_uuids disable_stays_pending wrong_profiles_while_off invalid_empty_slots"),
        *_ints("fault fault_at fault_code write_delay_ms"),
        *_ints("writes journal_bytes serial cpus persistenced gpu_count client_count"),
        ("refusals", Refusal * 8),
        ("clients", Client * 192),
        ("gpus", Gpu * 16),
    )

    def gpu(self, index: int) -> Gpu:
        return self.gpus[: self.gpu_count][index]

    def set_clients(self, clients: list[Client]) -> None:
        self.clients = type(self.clients)(*clients)
        self.client_count = len(clients)


def assign(record: Structure, values: dict[str, Any]) -> None:
    """Set fields by name, taking words for the fields that are choices."""
    choices = {
        "privilege": PRIVILEGES,
        "reset": RESETS,
        "compute_mode": COMPUTE_MODES,
        "unreadable_while_pending": UNREADABLE,
    }
    for name, value in values.items():
        if name not in dict(record._fields_):
            raise ValueError(f"{type(record).__name__} has no setting {name!r}")
        if name in choices:
            setattr(record, name, choices[name].index(value))
        else:
            setattr(record, name, value.encode() if isinstance(value, str) else value)


def create(path: Path) -> None:
    """Write an empty state. The random stamp keeps a library from taking one host's state for another's."""
    with path.open("ab"):
        os.truncate(path, STAMP_BYTES + 2 * sizeof(State))
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(os.urandom(STAMP_BYTES - 1) + bytes(1 + 2 * sizeof(State)))
    path.chmod(0o666)


def _offset(stamp: int) -> int:
    return STAMP_BYTES + stamp % 2 * sizeof(State)


@contextmanager
def opened(path: Path, writing: bool) -> Iterator[State]:
    """Yield the state under its lock and, when writing, commit it unless the block raises."""
    with path.open("r+b" if writing else "rb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
        stamp = int.from_bytes(file.read(STAMP_BYTES), "little")
        state = State.from_buffer_copy(os.pread(file.fileno(), sizeof(State), _offset(stamp)))
        yield state
        if writing:
            os.pwrite(file.fileno(), bytes(state), _offset(stamp + 1))
            os.pwrite(file.fileno(), (stamp + 1).to_bytes(STAMP_BYTES, "little"), 0)
