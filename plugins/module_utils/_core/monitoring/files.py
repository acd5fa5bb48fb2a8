"""The files that tell Prometheus which exporters to scrape, how many slices each GPU should have, and their names."""

from __future__ import annotations

import ipaddress
import json
import re
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.host import read_text, write_atomically
from ..base.records import Record
from ..base.values import clean, shown

TARGETS_FILE = "prometheus/targets.json"
LAYOUT_RULES_FILE = "prometheus/rules/layout.yml"

_REMEMBERED = ("address", "nvidia_port", "amd_port", "vendors", "amd_exporter", "slices", "names")

Hosts = Mapping[str, Mapping[str, Any]]


class _HostsRecord(Record):
    """What is known of each host, so that one that is down or left out by --limit stays a target."""

    def __init__(self, folder: Path) -> None:
        super().__init__("hosts", version=1)
        self._on_controller = folder

    @property
    def path(self) -> Path:
        return self._on_controller / "hosts.json"


def update(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Carry out `monitoring_targets` and return its result."""
    folder, news, keep = Path(options["path"]), options["hosts"], options["keep"]
    record = _HostsRecord(folder)
    stored = record.read()
    if stored is None and keep is None:
        return {"changed": False, "targets": [], "warnings": []}
    hosts = merged((stored or {}).get("hosts", {}), news, keep)
    scraped = targets(hosts)
    wanted = {folder / TARGETS_FILE: scraped, folder / LAYOUT_RULES_FILE: layout_rules(hosts)}
    diffs = []
    for path, content in wanted.items():
        before, after = read_text(path), json.dumps(content, indent=2, ensure_ascii=False)
        if before != after:
            diffs.append({"before": f"{before}\n" if before else "", "after": f"{after}\n", "after_header": str(path)})
            if not check_mode:
                write_atomically(path, f"{after}\n".encode())
    is_recorded = stored == {"hosts": hosts}
    if not is_recorded and not check_mode:
        record.write({"hosts": hosts})
    unseen = [host["name"] for host in news if "vendors" not in hosts.get(host["name"], {"vendors": []})]
    warning = f"The GPUs of {', '.join(unseen)} have not been seen yet. Until they are, they count as NVIDIA's."
    return {
        "changed": bool(diffs) or not is_recorded,
        "diff": diffs,
        "targets": [{**entry["labels"], "address": entry["targets"][0]} for entry in scraped],
        "warnings": [warning] if unseen else [],
    }


def merged(known: Hosts, news: Sequence[Mapping[str, Any]], keep: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    """Lay the news over what is known, where null is no news. Without `keep`, no host is added or dropped."""
    kept = set(known if keep is None else keep)
    hosts = {name: dict(host) for name, host in known.items() if name in kept}
    for host in news:
        if host["name"] in kept:
            told = {key: host[key] for key in _REMEMBERED if host.get(key) is not None}
            hosts.setdefault(host["name"], {}).update(told)
    return dict(sorted(hosts.items()))


def targets(hosts: Hosts) -> list[dict[str, Any]]:
    return [
        {
            "targets": [f"{_address(name, host['address'])}:{host[f'{vendor}_port']}"],
            "labels": {"host": name, "gpu_vendor": vendor},
        }
        for name, host in hosts.items()
        for vendor in host.get("vendors", ["nvidia"])
        if clean(host.get("address", "")) and (vendor == "nvidia" or host.get("amd_exporter"))
    ]


def layout_rules(hosts: Hosts) -> dict[str, Any]:
    rules = [
        {
            "record": "gpu:planned_slices:count",
            "expr": f"vector({int(count)})",
            "labels": {"host": name, "gpu_vendor": "nvidia", "gpu": str(gpu)},
        }
        for name, host in hosts.items()
        for gpu, count in host.get("slices", {}).items()
        if int(count) > 0
    ]
    rules += [
        {
            "record": "gpu_device:name",
            "expr": "vector(1)",
            "labels": {"host": name, "gpu": str(one["gpu"]), "slice": str(one["gpu_instance_id"]), "name": one["name"]},
        }
        for name, host in hosts.items()
        for one in host.get("names", ())
    ]
    return {"groups": [{"name": "slicewise.gpu.layout", "rules": rules}]}


def _address(name: str, value: str) -> str:
    address = clean(value).strip("[]")
    if re.fullmatch(r"[\w.-]+", address):
        return address
    try:
        return f"[{ipaddress.IPv6Address(address)}]"
    except ValueError:
        raise Invalid(
            f"The address of {name}, {shown(value)}, is no host name or IP address. "
            "Set `monitoring_address` for it, with no port."
        ) from None
