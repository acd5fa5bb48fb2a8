"""Action plugins for the modules that look after a boot unit, and the program that such a unit runs."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from typing import ClassVar

from .._core_imports import imported_sources
from .nvml import NvmlAction, pynvml_source

_MAIN = """\
import sys

from _core.run.boot_job import run_job
from _core.{job}.boot_job import RECORD, main

sys.exit(run_job(RECORD, main))
"""
_PYNVML_USER = "_core/nvidia/nvml.py"


class BootProgram:
    """The code that one job runs and no other, so that a change elsewhere in the core leaves hosts converged."""

    def __init__(self, job: str) -> None:
        main = _MAIN.format(job=job).encode()
        self.sources = {"__main__.py": main, **imported_sources(main)}
        # pynvml is left out, so that two controllers with different releases of it agree on what is current.
        listing = b"\0".join(name.encode() + b"\0" + source for name, source in self.sources.items())
        self.digest = hashlib.sha256(listing).hexdigest()

    def zipped(self) -> bytes:
        """Any Python from 3.8 on runs this."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.comment = self.digest.encode()
            for name, source in self.sources.items():
                archive.writestr(name, source)
            pynvml = pynvml_source()
            if pynvml is not None and _PYNVML_USER in self.sources:
                archive.writestr("pynvml.py", pynvml)
        return buffer.getvalue()


class BootPlanAction(NvmlAction):
    """Also send the digest of the boot program, to tell whether the host's copy is current."""

    # As a class attribute it is worked out on import, which Ansible does once, before it forks a worker for each host.
    program: ClassVar[BootProgram]

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "digest": self.program.digest}


class BootAction(BootPlanAction):
    """Also send the boot program itself."""

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "program": base64.b64encode(self.program.zipped()).decode()}
