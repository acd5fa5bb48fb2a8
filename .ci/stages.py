"""Runs the project's make targets side by side. Name some stages to run only those and what they need."""

import argparse
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path[1:1] = [str(PROJECT / "tests"), str(PROJECT / "tests" / "release")]

from run import CHECKS, OLDEST, python  # noqa: E402
from stage_pool import CORES, Stage, run_stages, with_needs  # noqa: E402


def all_stages() -> "list[Stage]":
    # The module tests run in full only here, so they take the oldest Python that a host may have.
    host_python = f"GPUSIM_MODULE_PYTHON={python(OLDEST.host_python)}"
    scenarios = sorted(path.parent.name for path in PROJECT.glob("extensions/molecule/system_*/molecule.yml"))
    return [
        Stage("setup", ["make", "setup"]),
        Stage("image", ["make", "test-image"]),
        Stage("chromium", ["make", "install-browser"], needs=("image",)),  # Both use apt, and take turns.
        Stage("test", ["make", "--keep-going", "test", host_python], needs=("setup",), slots=CORES),
        Stage("demo", ["make", "demo"], needs=("setup",)),
        Stage("browser", ["make", "test-browser"], needs=("setup", "chromium")),
        *(Stage(name, ["make", "test-release", f"CHECKS={name}"], needs=("setup",)) for name in CHECKS),
        *(Stage(name, ["make", "test-system", f"SCENARIOS={name}"], needs=("setup", "image")) for name in scenarios),
    ]


def main() -> int:
    stages = all_stages()
    names = [stage.name for stage in stages]
    parser = argparse.ArgumentParser(prog=".ci/run", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(names))
    chosen = parser.parse_args().stages
    if unknown := set(chosen) - set(names):
        parser.error(f"no such stage: {', '.join(sorted(unknown))}; there are {', '.join(names)}")
    return 0 if run_stages(with_needs(stages, chosen or names), PROJECT / ".build" / "logs") else 1


if __name__ == "__main__":
    sys.exit(main())
