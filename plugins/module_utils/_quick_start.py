"""A module is compiled anew on every run, from Ansible's zip. On a converged host that is most of its cost."""

from __future__ import annotations

import gc
import sys
from zipimport import zipimporter


class _CompileOnce(zipimporter):
    def get_filename(self, fullname: str) -> str:
        """The standard importer compiles a file just to name it, and then again to run it."""
        name = fullname.rpartition(".")[2]
        return f"{self.archive}/{self.prefix}{name}{'/__init__.py' if self.is_package(fullname) else '.py'}"


def speed_up_imports() -> None:
    """Takes effect on the packages that are not imported yet."""
    sys.path_hooks.insert(0, _CompileOnce)
    gc.set_threshold(100_000)  # Importing makes many objects, and no garbage.
