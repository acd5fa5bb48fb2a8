"""Runs measure(bench) of every bench_*.py beside this file, or of those named, and fails on a regression."""

import argparse
import ctypes
import importlib
import itertools
import os
import platform
import statistics
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent), str(HERE.parent / "simulator"), str(HERE.parents[1] / ".build" / "collections")]

import figures  # noqa: E402
from gpusim import Host  # noqa: E402
from gpusim.fleet import LIBRARIES, Fleet  # noqa: E402


class Bench:
    # The noise that `check` allows. docs/benchmarks.md gives the reasons.
    RATIO, TIME, MEMORY = 0.15, 1.0, 0.15

    def __init__(self, folder, pairs):
        self.folder = folder
        self.pairs = pairs
        self.failed = []
        self._numbers = itertools.count()

    def _new_folder(self, kind):
        folder = self.folder / f"{kind}{next(self._numbers)}"
        folder.mkdir()
        return folder

    def host(self, *models, **settings):
        return Host.create(self._new_folder("host"), *models, library=LIBRARIES, **settings)

    def fleet(self):
        return Fleet(self._new_folder("fleet"))

    @staticmethod
    def enter(host):
        """Point this process, and pynvml in it, at a simulated host."""
        ctypes.CDLL(str(host.library))
        os.environ.update(GPUSIM_STATE=str(host.folder), SLICEWISE_ROOT=str(host.root))

    @staticmethod
    def seconds(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def ratio(self, work, baseline):
        return statistics.median(own / base for own, base in self._pairs(work, baseline))

    def extra_seconds(self, work, baseline):
        return statistics.median(own - base for own, base in self._pairs(work, baseline))

    def _pairs(self, work, baseline):
        """The times of both, in pairs of alternating order after one to warm up."""
        for pair in range(self.pairs + 1):
            times = {run: self.seconds(run) for run in ((work, baseline) if pair % 2 else (baseline, work))}
            if pair:
                yield times[work], times[baseline]

    def check(self, case, value, noise=0, *, column="Figure", target=None):
        """Print a cost beside its figure and target in docs/benchmarks.md, and fail if it has grown past the noise."""
        figure = figures.stated(figures.PAGE.read_text(), case, column)
        target = target or figure.target
        remark = f"stated {figure.value:g}" + (f", target {target}" if target else "")
        name = case if column == "Figure" else f"{case}: {column}"
        self._print(name, value, remark, passed=not figure.is_exceeded_by(value, noise))

    def report(self, name, value, *, at_most=None, at_least=None, exactly=None):
        """Print a value that has no stated figure, and fail if it is past a limit that must always hold."""
        limit, passed = "", True
        if exactly is not None:
            limit, passed = f"must be {exactly:g}", value == exactly
        elif at_most is not None:
            limit, passed = f"at most {at_most:g}", value <= at_most
        elif at_least is not None:
            limit, passed = f"at least {at_least:g}", value >= at_least
        self._print(name, value, limit, passed)

    def _print(self, name, value, remark, passed):
        print(f"  {name:<76} {round(value, 3):>8g}  {remark}{'' if passed else '  FAILED'}".rstrip(), flush=True)
        if not passed:
            self.failed.append(name)


def main():
    available = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(available)}")
    parser.add_argument("--pairs", type=int, default=15)
    arguments = parser.parse_args()
    if set(arguments.names) - set(available):
        parser.error(f"the benchmarks are {', '.join(available)}")

    print(f"Python {platform.python_version()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory(prefix="slicewise-bench-") as folder:
        bench = Bench(Path(folder), arguments.pairs)
        for name in arguments.names or available:
            print(name)
            importlib.import_module(f"bench_{name}").measure(bench)
    return f"Failed: {'; '.join(bench.failed)}" if bench.failed else 0


if __name__ == "__main__":
    sys.exit(main())
