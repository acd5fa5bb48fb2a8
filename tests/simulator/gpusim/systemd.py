"""A stand-in systemctl for a simulated host's private bin folder. Its units can hold GPUs."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterable

from gpusim import files
from gpusim.host import Host

FIRST_PID = 900
NOT_ACTIVE, NO_SUCH_UNIT = 3, 5


def _full_name(name: str) -> str:
    return name if "." in name else f"{name}.service"


class Systemd:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._units = host.folder / "units.json"
        self._log = host.folder / "systemctl.log"

    @classmethod
    def install(cls, host: Host) -> Systemd:
        systemd = cls(host)
        systemd._units.write_text("{}")
        systemd._log.write_text("")
        (host.root / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        files.write_launcher(host.bin / "systemctl", "gpusim.systemd", host.folder)
        return systemd

    def add(
        self,
        name: str,
        active: bool = True,
        enabled: bool = True,
        aliases: Iterable[str] = (),
        holds: Iterable[dict[str, Any]] = (),
        fails: Iterable[str] = (),
        required_by: Iterable[str] = (),
        crashing: bool = False,
        kills: Iterable[str] = (),
        seeds: Iterable[Iterable[Any]] = (),
    ) -> None:
        """Add a unit. Each of holds is the arguments of Host.hold, in force while it runs; fails lists verbs.

        After a verb in kills, the program that called systemctl is killed. Each of seeds is the arguments of
        Host.seed, applied whenever systemctl starts the unit.
        """
        units = self.units()
        units[_full_name(name)] = unit = {
            "active": False,
            "enabled": enabled,
            "aliases": [_full_name(alias) for alias in aliases],
            "holds": list(holds),
            "fails": list(fails),
            "required_by": [_full_name(dependent) for dependent in required_by],
            "crashing": crashing,
            "kills": list(kills),
            "seeds": [list(seed) for seed in seeds],
            "pid": FIRST_PID + len(units),
        }
        self._set_active(_full_name(name), unit, active)
        self._units.write_text(json.dumps(units))

    def units(self) -> dict[str, dict[str, Any]]:
        return json.loads(self._units.read_text())

    def active(self) -> list[str]:
        return sorted(name for name, unit in self.units().items() if unit["active"])

    def changes(self) -> list[str]:
        """Every request other than a query, in order, such as "stop nvsm.service"."""
        return self._log.read_text().splitlines()

    def log_to(self, shared: Path) -> None:
        """Write the requests to a file that other hosts write to, which shows their order across hosts."""
        self._log.unlink()
        self._log.symlink_to(shared)

    def _set_active(self, name: str, unit: dict[str, Any], active: bool) -> None:
        self.host.release(unit["pid"])
        unit["active"] = active
        for hold in unit["holds"] if active else ():
            with suppress(ValueError):  # the instance that it held is gone
                self.host.hold(**hold, pid=unit["pid"], unit=name)

    def _find(self, units: dict[str, Any], asked: str) -> tuple[str, dict[str, Any] | None]:
        asked = _full_name(asked)
        for name, unit in units.items():
            if asked in (name, *unit["aliases"]):
                return name, unit
        if (self.host.root / "etc/systemd/system" / asked).exists():
            self.add(asked, active=False, enabled=False)
            units[asked] = self.units()[asked]
        return asked, units.get(asked)

    @staticmethod
    def _properties(name: str, unit: dict[str, Any] | None) -> dict[str, Any]:
        active = bool(unit and unit["active"])
        return {
            "MainPID": unit["pid"] if unit and active else 0,
            "ControlGroup": f"/system.slice/{name}" if active else "",
            "Id": name,
            "Names": " ".join([name, *(unit["aliases"] if unit else [])]),
            "LoadState": "loaded" if unit else "not-found",
            "ActiveState": ("activating" if unit and unit["crashing"] else "active") if active else "inactive",
            "RequiredBy": " ".join(unit["required_by"]) if unit else "",
            "SubState": "running" if active else "dead",
            "UnitFileState": ("enabled" if unit["enabled"] else "disabled") if unit else "",
            "NeedDaemonReload": "no",
        }

    def _query(self, arguments: argparse.Namespace) -> int:
        units = self.units()
        described = [self._properties(*self._find(units, asked)) for asked in arguments.units]
        if arguments.verb == "show":
            wanted = ",".join(arguments.property).split(",") if arguments.property else None
            line = "{1}\n" if arguments.value else "{0}={1}\n"
            blocks = [
                "".join(line.format(key, value) for key, value in unit.items() if not wanted or key in wanted)
                for unit in described
            ]
            print("\n".join(blocks), end="")
            return 0
        key = "ActiveState" if arguments.verb == "is-active" else "UnitFileState"
        answers = [unit[key] or "not-found" for unit in described]
        print("\n".join(answers))
        if arguments.verb == "is-active":
            return 0 if "active" in answers else NOT_ACTIVE
        return 0 if "enabled" in answers else 1

    def _change(self, verb: str, asked: str) -> int:
        units = self.units()
        name, unit = self._find(units, asked)
        with self._log.open("a") as log:
            print(verb, name, file=log)
        if unit is None:
            print(f"Failed to {verb} {name}: Unit {name} not found.", file=sys.stderr)
            return NO_SUCH_UNIT
        if verb in unit["fails"]:
            print(f"Job for {name} failed because the control process exited with error code.", file=sys.stderr)
            return 1
        if verb in ("enable", "disable"):
            unit["enabled"] = verb == "enable"
        else:
            for seed in unit["seeds"] if verb in ("start", "restart") else ():
                self.host.seed(*seed)
            self._set_active(name, unit, verb != "stop")
            for dependent in unit["required_by"] if verb == "stop" else ():
                self._set_active(dependent, units[dependent], False)
        self._units.write_text(json.dumps(units))
        if verb in unit["kills"]:
            os.kill(os.getppid(), signal.SIGKILL)
        return 0

    def systemctl(self, words: list[str]) -> int:
        queries = ["show", "is-active", "is-enabled"]
        parser = argparse.ArgumentParser(prog="systemctl")
        parser.add_argument(
            "verb", choices=[*queries, "start", "stop", "restart", "enable", "disable", "daemon-reload"]
        )
        parser.add_argument("units", nargs="*")
        parser.add_argument("-p", "--property", action="append")
        for flag in ("--value", "--no-pager", "--no-block", "--no-ask-password", "--no-reload", "--quiet"):
            parser.add_argument(flag, action="store_true")
        arguments = parser.parse_intermixed_args([word for word in words if word != "--"])
        if arguments.verb in queries:
            return self._query(arguments)
        if arguments.verb == "daemon-reload":
            with self._log.open("a") as log:
                print(arguments.verb, file=log)
        return max((self._change(arguments.verb, name) for name in arguments.units), default=0)


if __name__ == "__main__":
    sys.exit(Systemd(Host(sys.argv[1])).systemctl(sys.argv[2:]))
