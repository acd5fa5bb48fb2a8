"""Simulated NVIDIA GPUs in a test host, and stand-ins for the services that hold them."""

import functools
import shutil
import sys
from pathlib import Path

from .commands import run

SOURCE = Path(__file__).resolve().parents[2] / "simulator"
LIBRARY = SOURCE.parents[1] / ".build" / "sim" / "libnvidia-ml.so.1"
sys.path.insert(0, str(SOURCE))

import gpusim  # noqa: E402

SERVICE = """\
[Unit]
Description=Stand-in for {name}
After={after}

[Service]
Type=notify
ExecStart=/usr/local/bin/gpu-client {name} {options}

[Install]
WantedBy=multi-user.target
"""
HOST_ENGINES = ("nvidia-dcgm", "dcgm")


def simulator(host):
    return gpusim.Host(host.folder / "simulator")


def install(host):
    """Put the declared GPUs, their driver and their services on the disk of a host that has not booted."""
    cards = [{"model": card} if isinstance(card, str) else dict(card) for card in host.spec.get("gpus", [])]
    if not cards:
        return
    models = [card.pop("model") for card in cards]
    # Like a real driver, it lets only root change things.
    settings = {"privilege": "euid", **host.spec.get("driver", {})}
    state = gpusim.Host.create(host.folder / "simulator", *models, **settings)
    for index, card in enumerate(cards):
        if "instances" in card:
            state.seed(index, *card.pop("instances"))
        state.configure_gpu(index, **card)
    _install_driver(host)
    _install_services(host)


@functools.lru_cache(maxsize=None)
def _built_library():
    run("make", "-s", "-C", SOURCE)
    return LIBRARY


def _install_driver(host):
    disk = host.folder / "disk"
    shutil.copytree(Path(__file__).parent / "driver", disk, dirs_exist_ok=True)
    shutil.copytree(SOURCE / "gpusim", disk / "usr/lib/python3/dist-packages/gpusim")
    shutil.copy(_built_library(), disk / "usr/lib")
    (disk / "usr/lib/libnvidia-ml.so").symlink_to(LIBRARY.name)
    host.enable("lab-driver")


def _install_services(host):
    names = host.spec.get("services", [])
    for name in names:
        after = "" if name in HOST_ENGINES else "nvidia-dcgm.service"
        # DCGM holds every compute instance too, and is in no process list.
        options = "--instances" if name in HOST_ENGINES else ""
        host.put(f"/etc/systemd/system/{name}.service", SERVICE.format(name=name, after=after, options=options))
        host.enable(name)
    if "nvidia-dcgm" in names and "dcgm" not in names:
        (host.folder / "disk/etc/systemd/system/dcgm.service").symlink_to("nvidia-dcgm.service")
