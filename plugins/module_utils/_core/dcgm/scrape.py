"""Compare what dcgm-exporter serves with the devices that the driver has."""

from __future__ import annotations

import http.client
import re
from contextlib import closing
from typing import NamedTuple, Sequence

from ..base.errors import DriverError
from ..nvidia.model import Gpu

# GPU_UTIL does not exist under MIG, and GPUs for desktops have no profiling fields.
_UTILIZATION = ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", "DCGM_FI_DEV_GPU_UTIL")


class Subject(NamedTuple):
    """What a series is about, under its GPU's UUID. Only exporters from 4.8.4 on show compute instances."""

    gpu_uuid: str
    gpu_instance_id: int | None = None
    slices: int | None = None
    compute_instance_id: int | None = None


def fetch(address: str, port: int) -> str:
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=30)) as connection:
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise DriverError(f"The exporter does not answer on {host} port {port}: {error}.") from None
    if response.status != 200:
        raise DriverError(f"The exporter answers with status {response.status}: {text.strip()[:200]!r}.")
    return text


def parse_scrape(text: str) -> dict[Subject, set[str]]:
    """Map each GPU, GPU instance and compute instance to the names of its metrics."""
    found: dict[Subject, set[str]] = {}
    for name, label_text in re.findall(r"^(DCGM_\w+)\{(.*)\} \S", text, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', label_text))
        if "UUID" not in labels:  # A switch, a link or a CPU.
            continue
        instance_id, compute_id = labels.get("GPU_I_ID", ""), labels.get("GPU_CI_ID", "")
        size = re.search(r"(\d+)g\b", labels.get("GPU_I_PROFILE", ""))
        subject = Subject(labels["UUID"])
        if instance_id.isdigit():
            subject = Subject(labels["UUID"], int(instance_id), int(size[1]) if size else None)
        found.setdefault(subject, set()).add(name)
        if compute_id.isdigit():
            found.setdefault(subject._replace(compute_instance_id=int(compute_id)), set()).add(name)
    return found


def check_scrape(text: str, gpus: Sequence[Gpu]) -> list[str]:
    """Raise unless the scrape shows exactly the host's devices. Return those that have no utilisation."""
    found = parse_scrape(text)
    expected, optional = _subjects(gpus, any(subject.compute_instance_id is not None for subject in found))
    missing = [label for subject, label in expected.items() if subject not in found and subject not in optional]
    gone = [subject for subject in found if subject not in expected and subject not in optional]
    if missing or gone:
        problems = [f"lacks {', '.join(missing)}"] if missing else []
        problems += [f"shows {len(gone)} device(s) that do not exist"] if gone else []
        raise DriverError(f"The exporter's scrape {' and '.join(problems)}.")
    return [
        label
        for subject, label in expected.items()
        if subject.compute_instance_id is None and found.get(subject, set()).isdisjoint(_UTILIZATION)
    ]


def _subjects(gpus: Sequence[Gpu], with_compute: bool) -> tuple[dict[Subject, str], set[Subject]]:
    """The devices with their labels, and what only some releases show: a partitioned GPU and an empty GPU instance."""
    subjects, optional = {}, set()
    for gpu in gpus:
        for instance in gpu.instances:
            subject = Subject(gpu.uuid, instance.id, instance.profile.slices)
            subjects[subject] = label = f"{instance.label} of GPU {gpu.index}"
            for part in instance.compute if with_compute else ():
                subjects[subject._replace(compute_instance_id=part.id)] = f"compute instance {part.id} of {label}"
            if not instance.compute:
                optional.add(subject)
        if gpu.instances:
            optional.add(Subject(gpu.uuid))
        else:
            subjects[Subject(gpu.uuid)] = f"GPU {gpu.index}"
    return subjects, optional
