"""The GPU Operator's driver pod, as the files that it leaves on a simulated host."""

from __future__ import annotations

import shutil

from gpusim import files
from gpusim.host import Host

ROOT = "run/nvidia/driver"
STATUS = "run/nvidia/validations"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
UID = "5d0c7a52-6f0e-4f0b-9d57-0d1c3e6f7a10"


class DriverPod:
    """Takes the driver off the host, and schedules a pod that has not started."""

    def __init__(self, host: Host, name: str = "nvidia-driver-daemonset-x7k2p", root: str = ROOT) -> None:
        self.host, self.root, self.status = host, host.root / root, host.root / STATUS
        self.logs = host.root / f"var/log/pods/gpu-operator_{name}_{UID}"
        self.logs.mkdir(parents=True)
        self._library = host.library.resolve()
        host.library.parent.unlink()
        host.library.parent.mkdir()
        host.library.touch()  # The loader gives up at an empty file, so it never finds a real driver.

    def mount(self) -> None:
        for folder in (LIBRARIES, "usr/bin", "dev"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(self._library, self.root / LIBRARIES / f"{files.LIBRARY}.1")
        (self.root / LIBRARIES / files.LIBRARY).symlink_to(f"{files.LIBRARY}.1")
        self.status.mkdir(parents=True, exist_ok=True)

    def probe(self) -> None:
        (self.status / ".driver-ctr-ready").touch()

    def start(self) -> None:
        self.mount()
        self.probe()

    def validate(self) -> None:
        root = f"/{self.root.relative_to(self.host.root)}"
        (self.status / "driver-ready").write_text(f"IS_HOST_DRIVER=false\nNVIDIA_DRIVER_ROOT={root}\n")

    def stop(self) -> None:
        (self.status / ".driver-ctr-ready").unlink(missing_ok=True)
        shutil.rmtree(self.root)
        self.host.reload_driver()

    def reboot(self) -> None:
        shutil.rmtree(self.host.root / "run/nvidia")
        self.host.reboot()
