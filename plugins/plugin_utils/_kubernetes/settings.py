"""The variables of the kubernetes_node role."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from ...module_utils._core.values import MAX_SECONDS, clean, folded, name_list, switch, whole_number

MOST_NODES = 100_000

# The GPU Operator's components that hold GPUs or a list of them. Each runs only where its label is "true".
OPERATOR_LABELS = tuple(
    f"nvidia.com/gpu.deploy.{component}"
    for component in ("device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm", "nvsm", "client")
)


@dataclass(frozen=True)
class Settings:
    name: str = ""  # Blank where the host's own names are to be tried.
    kubeconfig: str = ""
    context: str = ""
    pause_labels: tuple[str, ...] = OPERATOR_LABELS
    evicts: bool = False
    timeout: int = 300
    most_unavailable: int = 10
    vacating_seconds: int = 0  # How long a reboot waits for pods that end by themselves.

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> Settings:
        def text(name: str) -> str:
            return "" if variables.get(name) is None else clean(variables[name])

        def number(name: str, default: int, most: int, least: int = 1) -> int:
            return whole_number(text(name) or default, f"`{name}`", most, least)

        on_busy = folded(text("mig_on_busy"))
        is_gentle = on_busy == "skip" or switch(variables, "_gpu_rebalance")
        return cls(
            name=text("kubernetes_node_name").lower(),
            kubeconfig=text("kubernetes_node_kubeconfig"),
            context=text("kubernetes_node_context"),
            pause_labels=(*OPERATOR_LABELS, *name_list(variables.get("kubernetes_node_pause_labels"))),
            evicts=switch(variables, "kubernetes_node_evict") and not is_gentle,
            timeout=number("kubernetes_node_timeout", cls.timeout, MAX_SECONDS),
            most_unavailable=number("gpu_max_unavailable", cls.most_unavailable, MOST_NODES),
            vacating_seconds=number("mig_busy_timeout", 0, MAX_SECONDS, least=0) if on_busy == "wait" else 0,
        )
