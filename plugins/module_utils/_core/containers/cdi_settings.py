"""The site's settings for NVIDIA's own nvidia-cdi-refresh.service, so that we write the spec that it would."""

from __future__ import annotations

import re
import time
from pathlib import Path

from ..host import host_path, read_text

SETTINGS_FILE = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"

_GENERATE = "NVIDIA_CTK_CDI_GENERATE_"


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
        return (self.variables.get(f"{_GENERATE}DEVICE_IDS") or "all") == "all"

    @property
    def for_every_device(self) -> dict[str, str]:
        """The variables, less those that choose the devices or the format."""
        left_out = (f"{_GENERATE}DEVICE_IDS", f"{_GENERATE}OUTPUT_FORMAT")
        return {name: value for name, value in self.variables.items() if name not in left_out}

    @property
    def output(self) -> str | None:
        path = re.sub("^/var/run/", "/run/", self.variables.get("NVIDIA_CTK_CDI_OUTPUT_FILE_PATH", ""))
        is_json = self.variables.get(f"{_GENERATE}OUTPUT_FORMAT", "").lower() == "json"
        return path + ("" if path.endswith((".yaml", ".json")) else ".json" if is_json else ".yaml") if path else None

    def are_newer_than(self, spec: Path) -> bool:
        return bool(self.variables) and spec.stat().st_mtime < self._file.stat().st_mtime <= time.time()
