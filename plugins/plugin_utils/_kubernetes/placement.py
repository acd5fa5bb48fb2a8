"""Where the scheduler could put a pod, and what the pod takes there. Its own message names only the first obstacle."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping

from .library import quantity
from .node import Node
from .pod import Pod

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CORDON = "node.kubernetes.io/unschedulable"


def requests(pod: Pod) -> Counter[str]:
    """Init containers run one after the other, except for sidecars, which stay. A host port is taken whole."""
    staying: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod.spec.get("initContainers", ()):
        is_sidecar = container.get("restartPolicy") == "Always"
        peak |= staying + _of_container(container)
        staying += _of_container(container) if is_sidecar else Counter()
    total = sum(map(_of_container, pod.containers), staying) | peak
    of_pod = amounts(pod.spec.get("resources", {}).get("requests", {}))
    return Counter({**total, **of_pod}) + amounts(pod.spec.get("overhead", {})) + Counter(pods=1)


def amounts(given: Mapping[str, str]) -> Counter[str]:
    """CPUs are counted in thousandths, so that every sum is exact."""
    return Counter({name: int(quantity(text) * (1000 if name == "cpu" else 1)) for name, text in given.items()})


def constraints(pod: Pod) -> dict[str, Any]:
    """All that `barrier` looks at. Many pods have the same."""
    terms = pod.spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms")
    return {"selector": pod.selector, "terms": terms, "tolerations": pod.spec.get("tolerations", [])}


def barrier(node: Node, wanted: Mapping[str, Any]) -> str | None:
    """Why a pod with these constraints may not run on the node."""
    if node.is_cordoned_by_others:
        return "the node is cordoned"
    for label, value in wanted["selector"].items():
        if node.labels.get(label) != value:
            return f"the node lacks the label {label}={value} of its nodeSelector"
    if wanted["terms"] is not None and not any(_meets(node, term) for term in wanted["terms"]):
        return "its node affinity rules the node out"
    for taint in node.taints:
        is_binding = taint["effect"] != "PreferNoSchedule" and taint["key"] != _CORDON
        if is_binding and not any(_tolerates(one, taint) for one in wanted["tolerations"]):
            return f"it does not tolerate the taint {taint['key']}"
    return None


def depends_on_other_pods(pod: Pod) -> bool:
    affinity = pod.spec.get("affinity", {})
    spreads = pod.spec.get("topologySpreadConstraints", ())
    return any(affinity.get(kind, {}).get(_REQUIRED) for kind in ("podAffinity", "podAntiAffinity")) or any(
        spread["whenUnsatisfiable"] == "DoNotSchedule" for spread in spreads
    )


def _of_container(container: Mapping[str, Any]) -> Counter[str]:
    ports = (port for port in container.get("ports", ()) if port.get("hostPort"))
    taken = Counter(f"port {port['hostPort']}/{port.get('protocol', 'TCP')}" for port in ports)
    resources = container.get("resources", {})
    return amounts({**resources.get("limits", {}), **resources.get("requests", {})}) + taken


def _meets(node: Node, term: Mapping[str, Any]) -> bool:
    """A term with no condition matches no node."""
    results = [_holds(one, node.labels.get(one["key"])) for one in term.get("matchExpressions", ())]
    results += [_holds(one, node.name) for one in term.get("matchFields", ())]
    return bool(results) and all(results)


def _holds(condition: Mapping[str, Any], value: str | None) -> bool:
    operator, values = condition["operator"], condition.get("values", ())
    if operator in ("Gt", "Lt"):
        try:
            difference = int(value or "") - int(values[0])
        except ValueError:
            return False
        return difference > 0 if operator == "Gt" else difference < 0
    is_met = value is not None if operator in ("Exists", "DoesNotExist") else value in values
    return is_met != (operator in ("NotIn", "DoesNotExist"))


def _tolerates(toleration: Mapping[str, Any], taint: Mapping[str, Any]) -> bool:
    return (
        toleration.get("effect", taint["effect"]) == taint["effect"]
        and toleration.get("key", taint["key"]) == taint["key"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )
