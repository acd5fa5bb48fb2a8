"""Keeping every CDI spec on the host true through a change of the devices, whoever wrote it.

The driver gives the nodes of a destroyed slice to the next one, so an old entry would give a container another job's
slice. A GPU's entries are therefore withdrawn before its first write, and renewed after its last.
"""

from __future__ import annotations

import hashlib
import os
import stat
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Callable, Collection, Iterable, Iterator, Mapping, Protocol

from ..base.errors import GpuError
from ..base.host import host_path, write_atomically
from ..base.records import host_lock
from ..run import followers
from ..run.boot_job import log
from .cdi_document import Document, Entry, nodes_in, with_version_of
from .cdi_settings import SET_ASIDE_SUFFIX, spec_files

_MANAGEMENT = "management.nvidia.com/"  # The kind of a spec that is meant to give every node, whatever it stands for.


@dataclass
class KeptSpec:
    """A spec as its author left it. It stays on record for as long as nobody else touches the file."""

    text: str
    mode: int
    modified: float
    # By the position of each entry that is not `usual`, the places of its nodes.
    meanings: dict[str, list[str | None]] = field(default_factory=dict)
    # The names that the vendor's tool gives, and the GPUs of which the author left devices out.
    usual: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    # The GPUs whose entries were ever withdrawn. Those of the others stay as they are.
    followed: list[str] = field(default_factory=list)
    # The names whose loss the author has been told of.
    reported: list[str] = field(default_factory=list)
    # Of the file as we left it, and of what we are about to write. Empty stands for no file.
    digests: list[str] = field(default_factory=list)


class Vendor(Protocol):
    """One vendor's devices, as they are at one moment."""

    @property
    def places(self) -> Mapping[str, str]:
        """What each live node stands for, in words that outlast a reboot."""

    @property
    def generated(self) -> str:
        """The spec of the vendor's tool, if entries were taken from it."""

    @property
    def warnings(self) -> list[str]:
        """What went wrong with that tool."""

    def gpu_of(self, node: str) -> str | None:
        """The GPU that has or can get this node."""

    def usual_names(self, document: Document) -> tuple[list[str], list[str]]:
        """`usual` and `left_out` of a spec that was just found."""

    def usual_entries(self, document: Document, kept: KeptSpec) -> list[Entry]:
        """The entries that take the place of the usual ones."""


class KeptSpecs:
    def __init__(self, follower: str, vendor: Vendor) -> None:
        self._follower, self._vendor = follower, vendor
        self._record = followers.specs_record(follower)
        stored = (self._record.read() or {}).get("specs", {})
        self._kept = {name: KeptSpec(**one) for name, one in stored.items() if _digest(_read(name)) in one["digests"]}

    def withdraw(self, gpus: Collection[str], restoring: bool = False) -> None:
        """Take away the entries of these GPUs.

        With `restoring`, the devices are about to be those from before the boot, for which the specs were written.
        """
        for name in spec_files():
            text = _read(name)
            if name not in self._kept and text and self._gpus_in(nodes_in(text)) and _MANAGEMENT not in text:
                self._keep(name, text, restoring)
        texts = {}
        for name, kept in self._kept.items():
            kept.followed = sorted({*kept.followed, *gpus})
            document = Document(_read(name) or "")
            staying = [entry for entry in self._entries(document) if self._gpus_in(entry.nodes).isdisjoint(gpus)]
            texts[name] = self._text(document, staying)
        if texts:
            followers.mark_lagging(self._follower)
        self._write(texts)

    def renew(self) -> list[str]:
        """Give each kept spec the entries of the devices that the host has now. Returns warnings."""
        texts, warnings = {}, []
        for name, kept in self._kept.items():
            document = Document(kept.text)
            own = {str(at): one for at, one in enumerate(self._entries(document)) if one.name not in kept.usual}
            gone = [entry for position, entry in own.items() if self._has_lost_its_device(kept, position, entry)]
            usual = self._vendor.usual_entries(document, kept) if kept.usual else []
            text = self._text(document, [*usual, *(entry for entry in own.values() if entry not in gone)])
            texts[name] = text and (text if text == kept.text else with_version_of(text, self._vendor.generated))
            if news := [entry for entry in gone if entry.name not in kept.reported]:
                warnings += _set_aside(name, kept, news)
            kept.reported = [entry.name for entry in gone]
        self._write(texts)
        return warnings + self._vendor.warnings

    def _keep(self, name: str, text: str, restoring: bool) -> None:
        status, document = host_path(name).stat(), Document(text)
        kept = self._kept[name] = KeptSpec(text, stat.S_IMODE(status.st_mode), status.st_mtime)
        if not self._is_one_piece(document):
            kept.usual, kept.left_out = self._vendor.usual_names(document)
        for position, entry in enumerate(self._entries(document)):
            places = self._places(entry)
            if entry.name not in kept.usual and not (restoring and None in places):
                kept.meanings[str(position)] = places

    def _has_lost_its_device(self, kept: KeptSpec, position: str, entry: Entry) -> bool:
        places = self._places(entry)
        if self._gpus_in(entry.nodes).isdisjoint(kept.followed):
            return False
        return None in places or kept.meanings.setdefault(position, places) != places

    def _is_one_piece(self, document: Document) -> bool:
        """A spec that has a GPU's node outside the entries that can be told apart stays or goes as a whole."""
        return bool(self._gpus_in(nodes_in(document.rest)))

    def _entries(self, document: Document) -> list[Entry]:
        whole = Entry("", nodes_in(document.text), document.text)
        return [whole] if self._is_one_piece(document) else document.entries

    def _text(self, document: Document, entries: list[Entry]) -> str | None:
        return document.text if entries and self._is_one_piece(document) else document.with_entries(entries)

    def _gpus_in(self, nodes: Iterable[str]) -> set[str]:
        return set(filter(None, map(self._vendor.gpu_of, nodes)))

    def _places(self, entry: Entry) -> list[str | None]:
        return [self._vendor.places.get(node) for node in sorted(entry.nodes) if self._vendor.gpu_of(node)]

    def _write(self, texts: Mapping[str, str | None]) -> None:
        self._store(texts)  # First, so that a kill leaves each file in a state that is on record.
        for name, text in texts.items():
            if text != _read(name):
                _put(host_path(name).resolve(), text, self._kept[name])
        self._store(texts)

    def _store(self, texts: Mapping[str, str | None]) -> None:
        for name, kept in self._kept.items():
            kept.digests = sorted({_digest(_read(name)), _digest(texts[name])})
        specs = {name: asdict(kept) for name, kept in self._kept.items()}
        if not specs:
            self._record.remove()
        elif {"specs": specs} != self._record.read():
            self._record.write({"specs": specs})


@contextmanager
def renewed_at_boot(renew: Callable[[], list[str]]) -> Iterator[None]:
    """Renew the specs after a boot job has restored devices. A failure here is only logged."""
    try:
        yield
    finally:
        try:
            with host_lock():
                warnings = renew()
        except (GpuError, OSError) as error:
            warnings = [f"The CDI specs did not follow the devices: {error}"]
        for warning in warnings:
            log(warning)


def is_in_use(follower: str) -> bool:
    """Whether the host has any spec, or one that went with its last device."""
    return bool(spec_files()) or followers.specs_record(follower).path.exists()


def _set_aside(name: str, kept: KeptSpec, gone: list[Entry]) -> list[str]:
    """Keep a copy of a spec that loses entries, and warn once. Only its author knows what they should be now."""
    copy = f"{name}{SET_ASIDE_SUFFIX}"
    _put(host_path(copy), kept.text, kept)
    names = ", ".join(entry.name or "an entry" for entry in gone)
    return [f"{name} has lost {names}, whose device is gone. The spec as it was is in {copy}."]


def _put(path: Path, text: str | None, kept: KeptSpec) -> None:
    if text is None:
        path.unlink()
        return
    write_atomically(path, text.encode(errors="surrogateescape"), kept.mode)
    os.utime(path, (kept.modified, kept.modified))  # Its libraries and settings are as old as they were.


def _read(name: str) -> str | None:
    try:
        return host_path(name).read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, IsADirectoryError):
        return None


def _digest(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
