"""Keeping the host's CDI spec equal to its live devices."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..base.driver_root import has_node
from ..base.errors import DriverError
from ..base.host import host_path, read_text, write_atomically
from ..nvidia.devices import Device, missing_nodes
from .cdi_settings import FOLDERS, SET_ASIDE_SUFFIX, SETTINGS_FILE, Settings
from .cdi_spec import UVM_NODE, Spec, parse, unlisted, wrong_names
from .toolkit import generate

# The file that NVIDIA's own nvidia-cdi-refresh.service writes.
SPEC_FILE = "/run/cdi/nvidia.yaml"

# On Grace systems, toolkit 1.18 and later can write these beside the spec.
_COMPANIONS = (".coherent", ".noncoherent")


@dataclass(frozen=True)
class CdiChange:
    live: Sequence[Device]
    parents: Sequence[Device]
    target: Path
    names_before: list[str]
    rewrite: bool
    set_aside: list[Path]

    @property
    def actions(self) -> list[str]:
        own = [f"{'write' if self.live else 'remove'} {self.target}"] if self.rewrite else []
        return own + [f"rename {path} to {path.name}{SET_ASIDE_SUFFIX}" for path in self.set_aside]

    def carry_out(self) -> None:
        for path in self.set_aside:
            path.replace(f"{path}{SET_ASIDE_SUFFIX}")
        if not self.rewrite:
            return
        files = [
            self.target.with_name(f"{self.target.stem}{infix}{self.target.suffix}") for infix in ("", *_COMPANIONS)
        ]
        try:
            for name, text in (self._generate() if self.live else {}).items():
                write_atomically(self.target.with_name(name), text)
        finally:
            # No spec is better than one whose 0:1 is now another slice.
            for path in files:
                if not self.live or wrong_names(_read(path), self.live, self.parents):
                    path.unlink(missing_ok=True)

    def _generate(self) -> dict[str, bytes]:
        settings = Settings()
        files = generate(self.target.name, settings.variables)
        self._check(parse(files.get(self.target.name, b"").decode(errors="replace")), settings)
        return files

    def _check(self, spec: Spec, settings: Settings) -> None:
        missing = unlisted(spec, self.live) if settings.lists_every_device else []
        wrong = [device.selector for device in missing] or wrong_names(spec, self.live, self.parents)
        if wrong:
            absent = missing_nodes(self.live)
            cause = (
                f"Missing device nodes: {', '.join(absent)}. Install nvidia-smi and nvidia-modprobe, which make them."
                if absent
                else f"Check {SETTINGS_FILE}, and that the toolkit is not release 1.16.0."
            )
            raise DriverError(f"nvidia-ctk made a CDI spec in which {', '.join(wrong)} cannot work. {cause}")
        if not spec.has_uvm:
            raise DriverError(
                f"{UVM_NODE} could not be made, so CUDA would fail in containers. Try `modprobe nvidia-uvm`."
            )


def plan_cdi(live: Sequence[Device], parents: Sequence[Device] = ()) -> CdiChange:
    """`parents` are the GPUs in MIG mode, which a spec may list beside their slices."""
    settings = Settings()
    specs = gpu_specs(settings)
    usual_names = {"all", *(name for device in (*live, *parents) for name in (device.selector, device.uuid))}
    target = _target(settings, [path for path, spec in specs.items() if usual_names.intersection(spec.devices)])
    own = specs.pop(target, None) or _read(target)
    # Capability nodes are gone after a reboot, and writing the spec makes them.
    nodes = {UVM_NODE}.union(*own.devices.values())
    is_current = (
        own.kind == settings.kind
        and own.has_uvm
        and all(map(has_node, nodes))
        and all(host_path(path).exists() for path in own.host_paths)
        and not _is_stale(own, live, parents)
        and not (settings.lists_every_device and unlisted(own, live))
        and not settings.are_newer_than(target)
    )
    # Engines drop a name that two files of one folder define, and keep a dead one that only /etc defines.
    own_names = set(own.devices) if is_current else usual_names.union(own.devices)
    harmful = [
        path
        for path, spec in specs.items()
        if _is_stale(spec, live, parents) or (path.parent == target.parent and own_names.intersection(spec.devices))
    ]
    return CdiChange(live, parents, target, list(own.devices), not is_current if live else target.exists(), harmful)


def lacks_files(spec: Spec) -> bool:
    """Libraries go missing at a driver upgrade. Device nodes and sockets do at a reboot, but come back."""
    files = (path for path in spec.host_paths if not path.startswith(("/dev/", "/run/", "/var/run/", "/tmp/")))
    return not all(host_path(path).exists() for path in files)


def gpu_specs(settings: Settings) -> dict[Path, Spec]:
    paths = (path for folder in FOLDERS for path in sorted(host_path(folder).glob("*")))
    specs = {path: _read(path) for path in paths if path.suffix in (".yaml", ".json")}
    return {path: spec for path, spec in specs.items() if spec.kind == settings.kind}


def _target(settings: Settings, specs: Sequence[Path]) -> Path:
    """A spec that the site has nvidia-ctk write under another name is kept current where it is."""
    usual = host_path(SPEC_FILE)
    if settings.output:
        return host_path(settings.output)
    return usual if usual in specs else next((path for path in specs if path.parent == usual.parent), usual)


def _read(path: Path) -> Spec:
    return parse(read_text(path) or "")


def _is_stale(spec: Spec, live: Sequence[Device], parents: Sequence[Device]) -> bool:
    return bool(wrong_names(spec, live, parents)) or lacks_files(spec)
