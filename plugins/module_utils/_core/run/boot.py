"""Boot units: each runs one job from a zip of its code, with no controller and no network."""

from __future__ import annotations

import base64
import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError
from ..base.host import host_path, read_text, run, write_atomically
from ..base.records import Record
from ..gpus import exclusion
from ..gpus.selection import Identified

UNIT_FOLDER = "/etc/systemd/system"

_UNIT_TEXT = """\
# Written by the slicewise.gpu Ansible collection.
[Unit]
Description={description}
After={after}
Before={before}

[Service]
Type=oneshot
RemainAfterExit=yes
TimeoutStartSec=600
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class BootUnit:
    """slicewise-NAME.service, which runs the `boot_job` of the subpackage NAME on its record."""

    name: str
    record: Record
    description: str
    before: tuple[str, ...]
    after: tuple[str, ...] = ()

    @property
    def service(self) -> str:
        return f"slicewise-{self.name}.service"

    def drift(self, content: dict[str, Any] | None, shipped: Mapping[str, str]) -> list[str]:
        """List the files that differ from what `content` needs. None means that no unit is wanted."""
        if content is None:
            return [str(path) for path in self._files() if path.is_symlink() or path.exists()]
        if not host_path("/run/systemd/system").is_dir():
            raise DriverError(f"{self.service} needs systemd, which this host does not run. Turn persistence off.")
        link, unit, record, program = self._files()
        current = {
            link: link.is_symlink(),
            unit: read_text(unit) == self._text().strip(),
            record: self.record.read() == content,
            exclusion.RECORD.path: (exclusion.RECORD.read() or {}).get("gpus", []) == exclusion.excluded_names(),
            # The controller ends the archive with the digest of its sources.
            program: program.exists() and program.read_bytes().endswith(shipped["digest"].encode()),
        }
        return [str(path) for path, is_current in current.items() if not is_current]

    def converge(self, content: dict[str, Any] | None, shipped: Mapping[str, str], check_mode: bool) -> dict[str, Any]:
        """Install or remove the unit, without starting it, and return a module's result."""
        stale = self.drift(content, shipped)
        link, unit, record, program = self._files()
        result: dict[str, Any] = {"changed": bool(stale), "files": stale, "reload_deferred": False}
        if str(record) in stale:
            wanted = json.dumps({"version": self.record.version, **content}, indent=2) + "\n" if content else ""
            found = read_text(record)
            result["diff"] = {"before": f"{found}\n" if found else "", "after": wanted, "after_header": str(record)}
        if check_mode or not stale:
            return result
        if content is None:
            for path in self._files():
                path.unlink(missing_ok=True)
        else:
            if str(program) in stale:
                write_atomically(program, base64.b64decode(shipped["program"]))
            if not exclusion.excluded_names():
                exclusion.RECORD.remove()
            elif str(exclusion.RECORD.path) in stale:
                exclusion.RECORD.write({"gpus": exclusion.excluded_names()})
            if str(record) in stale:
                self.record.write(content)
            if str(unit) in stale:
                write_atomically(unit, self._text().encode())
            # This is all that `systemctl enable` does, apart from reloading.
            if str(link) in stale:
                link.parent.mkdir(mode=0o755, exist_ok=True)
                link.symlink_to(f"{UNIT_FOLDER}/{self.service}")
        if str(unit) in stale or str(link) in stale:
            result.update(self._reload())
        return result

    def refuse_lost_gpus(self, gpus: Sequence[Identified], stored: Mapping[str, Any] | None) -> None:
        """Compare the GPUs that the driver sees with the record's `gpus`."""
        recorded = stored["gpus"] if stored else []
        missing = sorted(set(recorded).difference(gpu.pci_address for gpu in gpus))
        if len(gpus) + exclusion.may_be_missing(missing, gpus) < len(recorded):
            raise DriverError(
                f"The driver sees {len(gpus)} of the {len(recorded)} GPUs on record; missing: {', '.join(missing)}. "
                "Repair the host, or add those addresses to `gpu_exclude`. "
                f"If they were taken out for good, delete {self.record.path}."
            )

    def _files(self) -> tuple[Path, Path, Path, Path]:
        """In the order of removal, so that a kill never leaves an enabled unit without its files."""
        return (
            host_path(f"{UNIT_FOLDER}/multi-user.target.wants/{self.service}"),
            host_path(f"{UNIT_FOLDER}/{self.service}"),
            self.record.path,
            self.record.path.with_suffix(".pyz"),
        )

    def _text(self) -> str:
        # Only the program of release 1.0.0 reads the name. Dropping it would cost every host a daemon-reload.
        command = shlex.join([sys.executable, "-I", str(self._files()[-1]), self.name])
        return _UNIT_TEXT.format(
            description=self.description,
            after=" ".join(("local-fs.target", "systemd-modules-load.service", *self.after)),
            before=" ".join(self.before),
            command=command.replace("%", "%%"),
        )

    def _reload(self) -> dict[str, Any]:
        from ..base.containers import legacy_gpu_containers  # A host compiles what it imports on every run.

        exposed = legacy_gpu_containers()
        if exposed:
            warning = (
                f"`systemctl daemon-reload` is put off: it would take the GPUs from {', '.join(exposed)}. "
                f"The change to {self.service} takes effect at the next boot all the same."
            )
            return {"reload_deferred": True, "warnings": [warning]}
        answer = run(["systemctl", "daemon-reload"])
        if answer.returncode != 0:
            raise DriverError(f"`systemctl daemon-reload` failed: {answer.stderr.strip()}", changed=True)
        return {}
