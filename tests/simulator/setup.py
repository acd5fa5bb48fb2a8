"""Builds the simulated NVML into the package. pyproject.toml has the rest."""

import os
import shutil
import sys

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class BuildWithLibraries(build_py):
    def run(self) -> None:
        if sys.platform != "linux" or not all(map(shutil.which, ("make", os.environ.get("CC", "cc").split()[0]))):
            raise SystemExit("slicewise-gpusim needs Linux, make and a C compiler: build-essential, or gcc and make.")
        super().run()
        self.spawn(["make", f"OUT={self.build_lib}/gpusim/lib"])


class ForOnePlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(cmdclass={"build_py": BuildWithLibraries}, distclass=ForOnePlatform)
