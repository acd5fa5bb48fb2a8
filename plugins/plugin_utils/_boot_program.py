"""Action plugins for the modules that look after a boot unit, and the program that such a unit runs."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from pathlib import Path

from ._shipping import NvmlAction, pynvml_loader

_CORE = Path(__file__).parent.parent / "module_utils" / "_core"

# Read on import, which Ansible does once, before it forks a worker for each host.
_SOURCES = {
    "__main__.py": b"import sys\n\nfrom _core.boot import run_job\n\nsys.exit(run_job(sys.argv[1]))\n",
    **{str(path.relative_to(_CORE.parent)): path.read_bytes() for path in sorted(_CORE.rglob("*.py"))},
}
# pynvml is left out, so that two controllers with different releases of it agree on what is current.
_DIGEST = hashlib.sha256(b"\0".join(name.encode() + source for name, source in _SOURCES.items())).hexdigest()


class BootPlanAction(NvmlAction):
    """Also send the digest of the boot program, to tell whether the host's copy is current."""

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "digest": _DIGEST}


class BootAction(BootPlanAction):
    """Also send the boot program itself."""

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "program": base64.b64encode(boot_program()).decode()}


def boot_program() -> bytes:
    """Zip the core and pynvml into a program that any Python from 3.8 on runs."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = _DIGEST.encode()
        for name, source in _SOURCES.items():
            archive.writestr(name, source)
        loader = pynvml_loader()
        if loader is not None:
            archive.write(loader.path, "pynvml.py")
    return buffer.getvalue()
