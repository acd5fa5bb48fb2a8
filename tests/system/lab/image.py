"""The root filesystem that every test host boots, and a layer with a newer Slurm. Each is built once and cached."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Callable

SUITE = "trixie"
# Debian's testing. Its Slurm moves on, so the layer is named for the suite and says which release it got.
NEWER_SLURM_SUITE = "forky"
SLURM_PACKAGES = ["slurmctld", "slurmd", "slurm-client", "slurmdbd"]
SLURM_LAYER_SCRIPT = Path(__file__).with_name("slurm_layer.sh")
BASE_PACKAGES = [
    *("systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "acl", "iproute2", "procps"),
    *("python3", "python3-apt", "python3-debian", "gpg", "ca-certificates", "curl"),
]
OPTIONAL_PACKAGES = [
    *("docker.io", "docker-cli", "docker-compose", "podman", "crun", "iptables", "busybox-static"),
    *("munge", *SLURM_PACKAGES, "mariadb-server"),
    *("prometheus", "promtool"),
    "python3-grpcio",
    *("dnf", "python3-dnf", "rpm", "createrepo-c", "gpg-agent", "apt-utils"),
]
# Everything else that the packages enable is disabled, so that a host runs only what it asks for.
PRESET = "enable ssh.service\ndisable *\n"
HOOKS = [
    # Unpacked only: installing it would pull in NVIDIA's own library.
    'mkdir -p "$1/opt/slurm-nvml-plugin" && cd "$1/tmp"'
    ' && APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get -o APT::Sandbox::User=root download slurm-wlm-nvml-plugin'
    ' && dpkg-deb -x slurm-wlm-nvml-plugin*.deb "$1/opt/slurm-nvml-plugin" && rm slurm-wlm-nvml-plugin*.deb',
    f'mkdir -p "$1/etc/systemd/system-preset" && printf "{PRESET}" >"$1/etc/systemd/system-preset/00-lab.preset"',
    'chroot "$1" systemctl preset-all',
    'chroot "$1" useradd --create-home --shell /bin/bash --password "*" tester',
    'echo "tester ALL=(ALL) NOPASSWD: ALL" >"$1/etc/sudoers.d/tester"',
    'chroot "$1" python3 -m compileall -q /usr/lib/python3.13',
]
TOOLS = {
    "mmdebstrap": "mmdebstrap",
    "systemd-nspawn": "systemd-container",
    "ssh": "openssh-client",
    "ip": "iproute2",
    "gpg": "gnupg",
    "gcc": "gcc",
    "apt-ftparchive": "apt-utils",
}
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slicewise-gpu"


def install_tools() -> None:
    """Install the programs that the lab needs on this machine, if any are missing."""
    missing = [package for program, package in TOOLS.items() if not shutil.which(program)]
    if not DEBIAN_KEYRING.exists():
        missing.append("debian-archive-keyring")
    if missing:
        environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qqy", "--no-install-recommends", *missing], check=True, env=environment)


def debian_mirror() -> list[str]:
    """The mirror in this machine's apt sources; without one, mmdebstrap uses its default."""
    if "LAB_DEBIAN_MIRROR" in os.environ:
        return [os.environ["LAB_DEBIAN_MIRROR"]]
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    sources = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split()
    return [source for source in sources if source.rstrip("/").endswith("/debian")][:1]


def root_filesystem() -> Path:
    """The cached root filesystem of the current recipe, built first if there is none."""
    return _cached("rootfs", [SUITE, BASE_PACKAGES, OPTIONAL_PACKAGES, HOOKS], _build)


def chosen_slurm_suite() -> str:
    """The Debian suite whose Slurm every host is to run, or nothing if each scenario has its own way."""
    return os.environ.get("LAB_SLURM_SUITE", "")


def layers(slurm_suite: str) -> list[Path]:
    """What lies under a host's disk, topmost first."""
    root = root_filesystem()
    if slurm_suite == SUITE:
        return [root]

    def build(folder: Path) -> None:
        command = ["unshare", "--mount", SLURM_LAYER_SCRIPT, root, folder, slurm_suite, *SLURM_PACKAGES]
        if subprocess.run(command, check=False).returncode:
            raise SystemExit(f"Could not install Slurm from Debian's {slurm_suite}. LAB_SLURM_SUITE can name another.")

    return [_cached(f"slurm-{slurm_suite}", [root.name, SLURM_LAYER_SCRIPT.read_text()], build) / "layer", root]


def _cached(name: str, recipe: list, build: Callable[[Path], None]) -> Path:
    folder = cache_folder() / f"{name}-{hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_suffix(".partial")
            subprocess.run(["rm", "-rf", "--one-file-system", unfinished], check=True)
            build(unfinished)
            unfinished.rename(folder)
    return folder


def _build(root: Path) -> None:
    subprocess.run(
        [
            # A mount namespace of its own: an interrupted build leaves nothing mounted.
            *("unshare", "--mount", "mmdebstrap", "--variant=apt", "--components=main,contrib"),
            "--dpkgopt=force-unsafe-io",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            "--include=" + ",".join(BASE_PACKAGES + OPTIONAL_PACKAGES),
            *(f"--customize-hook={hook}" for hook in HOOKS),
            SUITE,
            str(root),
            *debian_mirror(),
        ],
        check=True,
    )


if __name__ == "__main__":
    install_tools()
    print(*layers(chosen_slurm_suite() or NEWER_SLURM_SUITE), sep="\n")
