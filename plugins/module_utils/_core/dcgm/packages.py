"""Which of NVIDIA's packages and repositories suit a host."""

from __future__ import annotations

import platform
import re
import shutil
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.host import host_path, read_text
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import read_gpus
from ..nvidia.model import Gpu
from ..nvidia.nvml import session
from . import dcgmi, exporter
from .engine import parse_groups

EXPORTER_PACKAGE = "datacenter-gpu-manager-exporter"

_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa", "ppc64le": "ppc64le"}
_TURING = 6  # In NVML's numbering. CUDA 13 has no code for older GPUs, although driver R580 runs them and reports 13.


def install_info(options: Mapping[str, Any]) -> dict[str, Any]:
    """Choose the packages and their repository, and refuse what would go wrong later in the role."""
    version, exporter_kind, excluded = options["version"], options["exporter"], Exclusion.of(options)
    requests = parse_groups(options["groups"])
    gpus = read_gpus(excluded)
    if not gpus:
        return {"changed": False, "has_gpus": False}
    for request in requests:
        request.members(gpus)
    packages = package_names(version, exporter_kind, *_cuda_and_generations(gpus))
    has_dcgm = shutil.which("dcgmi") is not None
    if has_dcgm:
        _refuse_other_major(version, dcgmi.version())
    if exporter_kind == "container" and shutil.which("docker") is None:
        raise Invalid("`dcgm_exporter: container` needs Docker, which this host lacks. Use `package`, or install it.")
    if service := exporter.Exporter.of(options):
        service.refuse_other_exporter()
    has_exporter = exporter_kind == "none" or host_path(exporter.UNIT_FILE).exists()
    installed = has_dcgm and has_exporter and (exporter_kind != "package" or shutil.which("dcgm-exporter") is not None)
    if not installed:
        # The packages' own scripts reload systemd, and so does enabling a unit.
        exporter.guard_daemon_reload(options["allow_daemon_reload"])
    return {
        "changed": False,
        "has_gpus": True,
        "installed": installed,
        "packages": packages,
        **repository(options["repository"], _os_release(), platform.machine()),
    }


def package_names(
    version: int, exporter_kind: str, cuda_version: str | None, generations: Sequence[int] = ()
) -> list[str]:
    if version == 3:
        if exporter_kind == "package":
            raise Invalid("The exporter's package needs DCGM 4. With DCGM 3, set `dcgm_exporter: container`.")
        return ["datacenter-gpu-manager"]
    major = (cuda_version or "").partition(".")[0]
    if not major.isdigit() or int(major) < 11:
        raise Invalid(f"DCGM 4 needs a driver for CUDA 11 or later, and this one reports {cuda_version}. Upgrade it.")
    builds = {min(int(major), 12) if generation < _TURING else int(major) for generation in generations or [_TURING]}
    names = [f"datacenter-gpu-manager-4-cuda{build}" for build in sorted(builds)]
    # Profiling fields, the only measure of a slice's load, are in the proprietary package.
    names.append("datacenter-gpu-manager-4-proprietary")
    return [*names, EXPORTER_PACKAGE] if exporter_kind == "package" else names


def repository(mirror: str, release: Mapping[str, str], machine: str) -> dict[str, str]:
    """Locate the host's repository and its key under `mirror`, which is laid out as NVIDIA's site is."""
    base = mirror.strip().rstrip("/")
    if not base:
        return {"repository_url": "", "key_url": ""}
    family = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    version = re.fullmatch(r"(\d+)(?:\.(\d+))?.*", release.get("VERSION_ID", ""))
    if version and family[0] == "ubuntu":
        distribution, key = f"ubuntu{version[1]}{version[2]}", "3bf863cc" if int(version[1]) < 26 else "60DF8A40"
    elif version and family[0] == "debian":
        distribution, key = f"debian{version[1]}", "3bf863cc" if int(version[1]) < 13 else "8793F200"
    elif version and ("rhel" in family or family[0] == "ol"):
        distribution, key = f"rhel{version[1]}", "D42D0685" if int(version[1]) < 10 else "CDF6BA43"
    else:
        distribution = key = ""
    if not distribution or machine not in _ARCHITECTURES:
        raise Invalid(
            f"No repository of NVIDIA's is known for {release.get('PRETTY_NAME', 'this system')} on {machine}. "
            "Give the host a repository that has DCGM, and set `dcgm_repository: ''`."
        )
    url = f"{base}/{distribution}/{_ARCHITECTURES[machine]}"
    return {"repository_url": url, "key_url": f"{url}/{key}.pub"}


def _cuda_and_generations(gpus: Sequence[Gpu]) -> tuple[str | None, list[int]]:
    with session() as nvml:
        handles = [nvml.reading("DeviceGetHandleByIndex", gpu.index) for gpu in gpus]
        found = [nvml.reading("DeviceGetArchitecture", handle) for handle in handles if handle]
        return nvml.cuda_version(), [generation for generation in found if generation is not None]


def _refuse_other_major(wanted: int, found: str) -> None:
    if found.partition(".")[0] != str(wanted):
        raise Invalid(
            f"This host has DCGM {found}, and `dcgm_version` is {wanted}. Other software, such as nvsm, may depend on "
            "it, so it is not replaced. Change `dcgm_version`, or remove its package first."
        )


def _os_release() -> dict[str, str]:
    lines = (read_text(host_path("/etc/os-release")) or "").splitlines()
    return {key: value.strip("\"'") for key, _equals, value in (line.partition("=") for line in lines)}
