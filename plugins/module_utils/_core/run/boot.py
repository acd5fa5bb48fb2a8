"""Boot units: each runs one job from a zip of its code, with no controller and no network."""

from __future__ import annotations

import base64
import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base import driver_root, systemd
from ..base.errors import DriverError
from ..base.host import host_path, read_text, write_atomically
from ..base.records import Record
from ..base.systemd import UNIT_FOLDER
from . import boot_records
from .boot_records import last_arrival

_UNIT_TEXT = """\
# Written by the slicewise.gpu Ansible collection.
[Unit]
Description={description}
After={after}
Before={before}
{repeating}
[Service]
Type=oneshot
RemainAfterExit={remains}
TimeoutStartSec=600
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""
_PATH_TEXT = f"""\
# Written by the slicewise.gpu Ansible collection.
[Unit]
Description=Watch for NVIDIA's driver container

[Path]
PathChanged={driver_root.PROBED}
PathChanged={driver_root.VALIDATED}

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class BootUnit:
    """slicewise-NAME.service, which runs the `boot_job` of the subpackage NAME on its record.

    Where NVIDIA's driver comes in a container, slicewise-NAME.path starts it each time that driver has become ready.
    """

    name: str
    record: Record
    description: str
    before: tuple[str, ...]
    after: tuple[str, ...] = ()
    needs_nvidia: bool = True

    @property
    def service(self) -> str:
        return f"slicewise-{self.name}.service"

    def drift(self, content: dict[str, Any] | None, shipped: Mapping[str, str], excluded: list[str]) -> list[str]:
        """List the files that differ from what `content` needs. None means that no unit is wanted."""
        if content is None:
            return _present([*self._watch_files(), *self._files()])
        if not host_path("/run/systemd/system").is_dir():
            raise DriverError(f"{self.service} needs systemd, which this host does not run. Turn persistence off.")
        link, unit, record, program = self._files()
        current = {
            link: link.is_symlink(),
            unit: read_text(unit) == self._text().strip(),
            record: self.record.read() == content,
            boot_records.EXCLUDED.path: boot_records.excluded() == excluded,
            # The controller ends the archive with the digest of its sources.
            program: program.exists() and program.read_bytes().endswith(shipped["digest"].encode()),
        }
        return [*(str(path) for path, is_current in current.items() if not is_current), *self._watch_drift()]

    def converge(
        self, content: dict[str, Any] | None, shipped: Mapping[str, str], excluded: list[str], check_mode: bool
    ) -> dict[str, Any]:
        """Install or remove the unit, without starting it, and return a module's result."""
        stale = self.drift(content, shipped, excluded)
        link, unit, record, program = self._files()
        result: dict[str, Any] = {"changed": bool(stale), "files": stale, "reload_deferred": False}
        if str(record) in stale:
            wanted = json.dumps({"version": self.record.version, **content}, indent=2) + "\n" if content else ""
            found = read_text(record)
            result["diff"] = {"before": f"{found}\n" if found else "", "after": wanted, "after_header": str(record)}
        if check_mode or not stale:
            return result
        has_watch_drift = any(str(path) in stale for path in self._watch_files())
        is_watched = content is not None and self._follows_container()
        if has_watch_drift and not is_watched:
            self._stop_watching()
        if content is None:
            for path in self._files():
                path.unlink(missing_ok=True)
        else:
            if str(program) in stale:
                write_atomically(program, base64.b64decode(shipped["program"]))
            if not excluded:
                boot_records.EXCLUDED.remove()
            elif str(boot_records.EXCLUDED.path) in stale:
                boot_records.EXCLUDED.write({"gpus": excluded})
            if str(record) in stale:
                self.record.write(content)
            if str(unit) in stale:
                write_atomically(unit, self._text().encode())
            _enable(link)
        if str(unit) in stale or str(link) in stale:
            result.update(self._reload())
        if has_watch_drift and is_watched:
            self._watch()
        return result

    def _files(self) -> tuple[Path, Path, Path, Path]:
        """The unit's files in the order of removal, so that a kill never leaves an enabled unit without them."""
        return (
            host_path(f"{UNIT_FOLDER}/multi-user.target.wants/{self.service}"),
            host_path(f"{UNIT_FOLDER}/{self.service}"),
            self.record.path,
            self.record.path.with_suffix(".pyz"),
        )

    def _watch_files(self) -> tuple[Path, Path, Path]:
        name = f"slicewise-{self.name}.path"
        link, unit = (host_path(f"{UNIT_FOLDER}/{folder}{name}") for folder in ("multi-user.target.wants/", ""))
        return link, unit, last_arrival(self.record).path

    def _follows_container(self) -> bool:
        return self.needs_nvidia and (driver_root.find() is not None or driver_root.has_pod())

    def _watch_drift(self) -> list[str]:
        link, unit, arrival = self._watch_files()
        if not self._follows_container():
            return _present([link, unit])
        current = {
            link: link.is_symlink(),
            unit: read_text(unit) == _PATH_TEXT.strip(),
            # A job that has missed the driver's arrival shows that the path unit was stopped.
            arrival: last_arrival(self.record).read() == {"arrival": driver_root.arrival()},
        }
        return [str(path) for path, is_current in current.items() if not is_current]

    def _watch(self) -> None:
        """Starting a path unit does not start its service, and needs no reload."""
        link, unit, _arrival = self._watch_files()
        write_atomically(unit, _PATH_TEXT.encode())
        _enable(link)
        _systemctl("start", unit.name)
        last_arrival(self.record).write({"arrival": driver_root.arrival()})

    def _stop_watching(self) -> None:
        systemd.attempt("stop", self._watch_files()[1].name)
        for path in self._watch_files():
            path.unlink(missing_ok=True)

    def _text(self) -> str:
        command = shlex.join([sys.executable, "-I", str(self._files()[-1])])
        repeats = self._follows_container()
        # The path units fire in any order, and `After` alone orders only units that are already queued.
        earlier = [unit for unit in self.after if unit == "slicewise-mig.service"]
        repeating = "".join(f"{line}\n" for line in (*(f"Wants={unit}" for unit in earlier), "StartLimitIntervalSec=0"))
        return _UNIT_TEXT.format(
            repeating=repeating if repeats else "",
            remains="no" if repeats else "yes",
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
        _systemctl("daemon-reload")
        return {}


def run_watched_units() -> None:
    """Return once the jobs for this arrival of the driver have ended. As at a boot, one that fails stops nothing."""
    if services := [f"{path.stem}.service" for path in sorted(host_path(UNIT_FOLDER).glob("slicewise-*.path"))]:
        systemd.attempt("start", *services, timeout=600 * len(services))


def _systemctl(*arguments: str) -> None:
    """Run systemctl after a unit's files were written, so a failure counts as changed."""
    try:
        systemd.systemctl(*arguments)
    except DriverError as error:
        raise DriverError(str(error), changed=True) from None


def _enable(link: Path) -> None:
    """This is all that `systemctl enable` does, apart from reloading."""
    if not link.is_symlink():
        link.parent.mkdir(mode=0o755, exist_ok=True)
        link.symlink_to(f"{UNIT_FOLDER}/{link.name}")


def _present(paths: Sequence[Path]) -> list[str]:
    return [str(path) for path in paths if path.is_symlink() or path.exists()]
