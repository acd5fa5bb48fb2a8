"""Keeping the host's CDI spec equal to its live devices."""

from __future__ import annotations

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..errors import DriverError
from ..host import host_path, read_text, run, write_atomically
from .cdi_spec import KIND, UVM_NODE, Spec, parse, unlisted, wrong_names
from .devices import Device

# The file that NVIDIA's own nvidia-cdi-refresh.service writes, and the site's settings for it.
SPEC_FILE = "/run/cdi/nvidia.yaml"
SETTINGS_FILE = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"
LASTING_FOLDER = "/etc/cdi"
SET_ASIDE_SUFFIX = ".stale"


@dataclass(frozen=True)
class CdiChange:
    live: Sequence[Device]
    names_before: list[str]
    rewrite: bool
    set_aside: list[Path]

    @property
    def actions(self) -> list[str]:
        own = [f"{'write' if self.live else 'remove'} {SPEC_FILE}"] if self.rewrite else []
        return own + [f"rename {path} to {path.name}{SET_ASIDE_SUFFIX}" for path in self.set_aside]

    def carry_out(self) -> None:
        for path in self.set_aside:
            path.replace(f"{path}{SET_ASIDE_SUFFIX}")
        if not self.rewrite:
            return
        target = host_path(SPEC_FILE)
        try:
            if self.live:
                write_atomically(target, _generate(self.live).encode())
        finally:
            # No spec is better than one whose 0:1 is now another slice.
            if not self.live or wrong_names(_read(target), self.live):
                target.unlink(missing_ok=True)


def plan_cdi(live: Sequence[Device]) -> CdiChange:
    target = host_path(SPEC_FILE)
    own = _read(target)
    is_current = own.kind == KIND and own.has_uvm and not _is_stale(own, live) and not unlisted(own, live)
    # Engines drop a name that two files of one folder define, and keep a dead one that only /etc defines.
    rivals = [path for path, __ in _gpu_specs(target.parent) if path != target]
    stale = [path for path, spec in _gpu_specs(host_path(LASTING_FOLDER)) if _is_stale(spec, live)]
    return CdiChange(live, list(own.devices), not is_current if live else target.exists(), rivals + stale)


def _read(path: Path) -> Spec:
    return parse(read_text(path) or "")


def _gpu_specs(folder: Path) -> list[tuple[Path, Spec]]:
    specs = [(path, _read(path)) for path in sorted(folder.glob("*")) if path.suffix in (".yaml", ".json")]
    return [(path, spec) for path, spec in specs if spec.kind == KIND]


def _is_stale(spec: Spec, live: Sequence[Device]) -> bool:
    """Files also go missing: libraries at a driver upgrade, and capability nodes at a reboot."""
    files = spec.host_paths.union(*spec.devices.values(), [UVM_NODE] if spec.has_uvm else [])
    return bool(wrong_names(spec, live)) or not all(host_path(path).exists() for path in files)


def _generate(live: Sequence[Device]) -> str:
    _make_device_nodes()
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "nvidia.yaml")
        command = ["nvidia-ctk", "cdi", "generate", f"--output={draft}"]
        settings = _site_settings()
        answer = run(["env", *settings, *command] if settings else command)
        if answer.returncode != 0:
            raise DriverError(f"`nvidia-ctk cdi generate` failed: {answer.stderr.strip()[-1000:]}")
        text = draft.read_text(encoding="utf-8")
    spec = parse(text)
    wrong = [device.selector for device in unlisted(spec, live)] or wrong_names(spec, live)
    if wrong:
        absent = sorted({node for device in live for node in device.nodes if not host_path(node).exists()})
        cause = (
            f"Missing device nodes: {', '.join(absent)}. Install nvidia-smi and nvidia-modprobe, which make them."
            if absent
            else f"Check {SETTINGS_FILE}, and that the toolkit is release 1.16.1 or later."
        )
        raise DriverError(f"nvidia-ctk made a CDI spec in which {', '.join(wrong)} cannot work. {cause}")
    if not spec.has_uvm:
        raise DriverError(f"{UVM_NODE} could not be made, so CUDA would fail in containers. Try `modprobe nvidia-uvm`.")
    return text


def _make_device_nodes() -> None:
    """The kernel makes none, and nvidia-ctk leaves those that are missing out of the spec, which is checked after."""
    if shutil.which("nvidia-smi"):
        run(["nvidia-smi", "-L"])
    if not host_path(UVM_NODE).exists():
        control_nodes = ["nvidia-ctk", "system", "create-device-nodes", "--control-devices"]
        # Loading fails as a whole on a host that lacks one module, such as nvidia-modeset.
        if run([*control_nodes, "--load-kernel-modules"]).returncode != 0:
            run(control_nodes)


def _site_settings() -> list[str]:
    text = read_text(host_path(SETTINGS_FILE)) or ""
    settings = re.findall(r"^\s*(NVIDIA_\w+)\s*=\s*(['\"]?)(.*?)\2\s*$", text, re.MULTILINE)
    return [f"{name}={value}" for name, __, value in settings]
