"""Whom a run of advise asks for history."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence
from urllib.parse import urlsplit

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import number, some, switch
from .._inventory_file import resolved
from .._variables import Variables
from .site_hosts import SiteHost

DEFAULT_DAYS = 30
MOST_DAYS = 400


@dataclass(frozen=True)
class Sources:
    days: int
    jobs_file: Path | None = None
    # The `host` that runs sacct, the `node` that does if that is unreachable, and their `config_dir` and `bin_dir`.
    slurm: Mapping[str, str] | None = None
    monitoring: Mapping[str, str] | None = None  # The `host` of the collection's Prometheus, and its `url` there.
    prometheus: str = ""  # The URL of the site's own, which the controller asks.

    def for_tasks(self) -> dict[str, Any]:
        return {"days": self.days, "slurm": self.slurm or {}, "monitoring": self.monitoring or {}}


def choose_sources(variables: Variables, hosts: Sequence[SiteHost]) -> Sources:
    jobs, url = variables.text("gpu_advise_jobs"), variables.text("gpu_advise_prometheus")
    return Sources(
        days=number(variables, "gpu_advise_days", DEFAULT_DAYS, MOST_DAYS),
        jobs_file=resolved(jobs, "") if jobs else None,
        slurm=None if jobs else _slurm(variables, [host.name for host in hosts if host.scheduler == "slurm"]),
        monitoring=None if url else _monitoring(variables),
        prometheus=url and _checked(url),
    )


def _slurm(variables: Variables, nodes: Sequence[str]) -> dict[str, str] | None:
    """The cluster's controller, or any node where the inventory names none."""
    settings = [Variables(variables.as_given["hostvars"][node]) for node in nodes]
    controllers = {one.text("slurm_gres_controller"): one for one in settings if one.text("slurm_gres_controller")}
    if len(controllers) > 1:
        raise Invalid(
            f"These hosts belong to the Slurm clusters of {some(sorted(controllers), 5)}. "
            "Name the hosts of one in `gpu_hosts`, and run advise once for each."
        )
    if not nodes:
        return None
    host, own = next(iter(controllers.items()), (nodes[0], settings[0]))
    folders = {"config_dir": own.text("slurm_gres_config_dir"), "bin_dir": own.text("slurm_gres_bin_dir")}
    return {"host": host, "node": nodes[0], **folders}


def _monitoring(variables: Variables) -> dict[str, str] | None:
    for server in variables.as_given["groups"].get(variables.text("monitoring_group") or "monitoring", ()):
        own = Variables(variables.as_given["hostvars"][server])
        if own.get("monitoring_stack") in (None, "") or switch(own, "monitoring_stack"):
            address = own.text("monitoring_prometheus_address") or "127.0.0.1"
            address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
            port = number(own, "monitoring_prometheus_port", 9090, 65535)
            return {
                "host": server,
                "url": f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}",
            }
    return None


def _checked(url: str) -> str:
    """The message leaves the URL out, since it may hold a password."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    except ValueError:
        pass
    raise Invalid("`gpu_advise_prometheus` must be a URL such as http://prometheus.example.org:9090.")
