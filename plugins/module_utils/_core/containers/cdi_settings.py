"""The site's settings for NVIDIA's own nvidia-cdi-refresh.service, so that we write the spec that it would."""

from __future__ import annotations

import re
import time
from pathlib import Path

from ..base.host import host_path, read_text

SETTINGS_FILE = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"
FOLDERS = ("/run/cdi", "/etc/cdi")
SET_ASIDE_SUFFIX = ".stale"

_ENGINE_FILES = ("/etc/docker/daemon.json", "/etc/containers/containers.conf", "/etc/containerd/config.toml")
_GENERATE = "NVIDIA_CTK_CDI_GENERATE_"
DEVICE_IDS = f"{_GENERATE}DEVICE_IDS"
NAME_STRATEGIES = f"{_GENERATE}DEVICE_NAME_STRATEGIES"


class Settings:
    def __init__(self) -> None:
        self._file = host_path(SETTINGS_FILE)
        # As systemd reads it: a backslash joins two lines, and a comment takes a whole line.
        text = re.sub(r"(?m)^\s*[#;].*", "", read_text(self._file) or "").replace("\\\n", "")
        pairs = re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(['\"]?)(.*?)\2[ \t]*$", text, re.MULTILINE)
        self.variables = {name: value for name, _quote, value in pairs}

    @property
    def kind(self) -> str:
        vendor, name = (self.variables.get(_GENERATE + key) for key in ("VENDOR", "CLASS"))
        return f"{vendor or 'nvidia.com'}/{name or 'gpu'}"

    @property
    def lists_every_device(self) -> bool:
        return (self.variables.get(DEVICE_IDS) or "all") == "all"

    @property
    def for_every_device(self) -> dict[str, str]:
        """The variables, less those that choose the devices or the format."""
        left_out = (DEVICE_IDS, f"{_GENERATE}OUTPUT_FORMAT")
        return {name: value for name, value in self.variables.items() if name not in left_out}

    @property
    def output(self) -> str | None:
        path = re.sub("^/var/run/", "/run/", self.variables.get("NVIDIA_CTK_CDI_OUTPUT_FILE_PATH", ""))
        is_json = self.variables.get(f"{_GENERATE}OUTPUT_FORMAT", "").lower() == "json"
        return path + ("" if path.endswith((".yaml", ".json")) else ".json" if is_json else ".yaml") if path else None

    def are_newer_than(self, spec: Path) -> bool:
        return bool(self.variables) and spec.stat().st_mtime < self._file.stat().st_mtime <= time.time()


def spec_files() -> list[str]:
    """The specs that engines read. One that is a link to another is listed once."""
    folders = [*_configured_folders(), *FOLDERS]
    names = [f"{folder}/{path.name}" for folder in folders for path in sorted(host_path(folder).glob("*"))]
    names += filter(None, [Settings().output])
    specs = [name for name in names if name.endswith((".yaml", ".json")) and host_path(name).is_file()]
    return list({host_path(name).resolve(): name for name in specs}.values())


def _configured_folders() -> list[str]:
    """JSON and TOML write such a list alike."""
    text = "\n".join(read_text(host_path(name)) or "" for name in _ENGINE_FILES)
    lists = re.findall(r"""cdi[-_]spec[-_]dirs"?\s*[:=]\s*\[([^\]]*)\]""", text)
    return [re.sub("^/var/run/", "/run/", one) for one in re.findall(r"""["'](/[^"']+)["']""", " ".join(lists))]
