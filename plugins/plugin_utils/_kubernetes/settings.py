"""The variables of the kubernetes_node role."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.hostlists import MOST_NODES
from ...module_utils._core.base.values import (
    DEFAULT_MAX_UNAVAILABLE,
    MAX_SECONDS,
    clean,
    folded,
    name_list,
    number,
    switch,
)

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
    is_pass: bool = False  # Of `rebalance`.
    timeout: int = 300
    most_unavailable: int = DEFAULT_MAX_UNAVAILABLE
    vacating_seconds: int = 0  # How long a reboot waits for pods that end by themselves.

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> Settings:
        def text(name: str) -> str:
            return "" if variables.get(name) is None else clean(variables[name])

        on_busy = folded(text("mig_on_busy"))
        step = variables.get("_gpu_step", {})
        return cls(
            name=text("kubernetes_node_name").lower(),
            kubeconfig=text("kubernetes_node_kubeconfig"),
            context=text("kubernetes_node_context"),
            pause_labels=(*OPERATOR_LABELS, *name_list(variables.get("kubernetes_node_pause_labels"))),
            evicts=switch(variables, "kubernetes_node_evict") and on_busy != "skip" and step.get("may_evict", True),
            is_pass=step.get("unattended", False),
            timeout=number(variables, "kubernetes_node_timeout", cls.timeout, MAX_SECONDS),
            most_unavailable=number(variables, "gpu_max_unavailable", cls.most_unavailable, MOST_NODES),
            vacating_seconds=number(variables, "mig_busy_timeout", 0, MAX_SECONDS, least=0) if on_busy == "wait" else 0,
        )

    def node_names(self, own: Sequence[str], inventory_name: str) -> list[str]:
        """The names to try. `own` are those that the host gives itself."""
        guesses = [*own, inventory_name, inventory_name.partition(".")[0]]
        return [self.name] if self.name else list(dict.fromkeys(name.lower() for name in guesses))
