"""A node as the API gives it, the record of our hold on it, and the patches that take and release that hold.

The hold is a taint. `kubectl cordon` writes nothing to a cordoned node, so a cordon of ours would hide an
administrator's.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Collection, Mapping, Sequence

from ...module_utils._core.base.errors import DriverError
from .library import quantity
from .pod import NVIDIA
from .resources import of_gpus

HOLD = "slicewise.gpu/hold"  # The taint, the annotation with the record, and a label by which held nodes are counted.
HOLD_VERSION = 2
# A label with this value is a pause of ours. It was "true", since no other is paused.
PAUSED = "paused-by-slicewise"
_CHANGING, _REBALANCING = "changing the GPUs", "following demand"

Patch = Mapping[str, Any]


@dataclass(frozen=True)
class PluginState:
    """How the device plugin served the node before the hold. A paused one cannot be asked."""

    label: str | None = None  # The one that pauses it. None if no plugin ran.
    strategy: str | None = None
    offered_nothing: bool = False
    withheld: Sequence[str] = ()  # The PCI addresses of the GPUs of which it offered no device.
    matched_devices: bool = True  # Apart from those, it offered what the host had.
    daemons: Sequence[str] = ()  # The node labels that selected a running pod of the plugin's or the operator's.
    had_features: bool = False  # GPU feature discovery had labelled the node.


@dataclass(frozen=True)
class Hold:
    cordoned: bool = False  # By release 1.2 or 1.3, which held a node that way.
    service: PluginState = field(default_factory=PluginState)
    reason: str = _CHANGING


@dataclass(frozen=True)
class Node:
    MANAGER: ClassVar[str] = "slicewise"

    given: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.given["metadata"]["name"]

    @property
    def version(self) -> str:
        return self.given["metadata"]["resourceVersion"]

    @property
    def labels(self) -> Mapping[str, str]:
        return self.given["metadata"].get("labels", {})

    @property
    def boot_id(self) -> str | None:
        return self.given["status"].get("nodeInfo", {}).get("bootID")

    @property
    def is_cordoned(self) -> bool:
        return bool(self.given["spec"].get("unschedulable"))

    @property
    def is_ready(self) -> bool:
        return any(one["type"] == "Ready" and one["status"] == "True" for one in self.given["status"]["conditions"])

    @property
    def allocatable(self) -> Mapping[str, str]:
        return self.given["status"].get("allocatable", {})

    @property
    def taints(self) -> list[Mapping[str, Any]]:
        """Without ours."""
        return [one for one in self.given["spec"].get("taints", ()) if one["key"] != HOLD]

    @property
    def is_closed(self) -> bool:
        """It has our taint."""
        return any(one["key"] == HOLD for one in self.given["spec"].get("taints", ()))

    @property
    def is_cordoned_by_others(self) -> bool:
        return self.is_cordoned and not self._has_our_cordon

    @property
    def is_held_by_a_pass(self) -> bool:
        with suppress(DriverError):  # One node's damaged record must not stop the pass for the others.
            return self.hold is not None and self.hold.reason == _REBALANCING
        return False

    @property
    def paused_labels(self) -> list[str]:
        """The operator's driver manager adds its own pause to the value, and later takes that off again."""
        return [label for label, value in self.labels.items() if value.startswith(PAUSED)]

    @property
    def is_held(self) -> bool:
        marks = (*self.given["metadata"].get("annotations", {}), *self.labels)
        return HOLD in marks or self.is_closed or bool(self.paused_labels)

    @property
    def hold(self) -> Hold | None:
        text = self.given["metadata"].get("annotations", {}).get(HOLD)
        if text is None:
            return None
        try:
            record = json.loads(text)
            if record.pop("version") in (1, HOLD_VERSION):  # Version 2 only adds keys, which have defaults.
                return Hold(**{**record, "service": PluginState(**record["service"])})
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise DriverError(
            f"The annotation {HOLD} of the node {self.name} is damaged, or is from a later release. Upgrade the "
            f"collection, or run `kubectl annotate node {self.name} {HOLD}-` and run `apply` again."
        )

    @property
    def offered(self) -> dict[str, int]:
        return of_gpus(self.devices(NVIDIA))

    def devices(self, vendor: str, which: str = "allocatable") -> dict[str, int]:
        """A resource that is gone stays listed with none."""
        amounts = self.given["status"].get(which, {}).items()
        return {name: int(quantity(amount)) for name, amount in amounts if name.startswith(vendor) and amount != "0"}

    def holding(self, state: PluginState, is_pass: bool = False) -> Patch:
        """The taint and its record go in one patch, so that no kill can part them."""
        hold = replace(self.hold or Hold(service=state), reason=_REBALANCING if is_pass else _CHANGING)
        return {**self._recording(hold), **self.closing()}

    def closing(self) -> Patch:
        return {} if self.is_closed else {"spec": {"taints": [*self.taints, {"key": HOLD, "effect": "NoSchedule"}]}}

    def opening(self) -> Patch:
        """For DaemonSets, which do not tolerate our taint. It stays for as long as a pod could get a GPU."""
        return {"spec": {"taints": self.taints}} if self.is_closed and not self.offered else {}

    def explaining(self, reason: str) -> Patch:
        return self._recording(replace(self.hold, reason=reason)) if self.hold else {}

    def pausing(self, labels: Collection[str]) -> Patch:
        return _labelling({label: PAUSED for label in labels if self.labels.get(label) == "true"})

    def resuming(self) -> Patch:
        return _labelling({label: "true" for label in self.paused_labels if self.labels[label] == PAUSED})

    def releasing(self) -> Patch:
        forgetting = {"metadata": {"annotations": {HOLD: None}, "labels": {HOLD: None}}}
        return {
            **forgetting,
            "spec": {"taints": self.taints, **({"unschedulable": None} if self._has_our_cordon else {})},
        }

    @property
    def _has_our_cordon(self) -> bool:
        """Somebody may have lifted ours and made their own. The server remembers who last set each field."""
        entries = self.given["metadata"].get("managedFields", ())
        setters = {one["manager"] for one in entries if "f:unschedulable" in one.get("fieldsV1", {}).get("f:spec", {})}
        return self.hold is not None and self.hold.cordoned and setters <= {self.MANAGER}

    @staticmethod
    def _recording(hold: Hold) -> Patch:
        record = json.dumps({"version": HOLD_VERSION, **asdict(hold)})
        return {"metadata": {"annotations": {HOLD: record}, "labels": {HOLD: "true"}}}


def _labelling(labels: Mapping[str, str]) -> Patch:
    return {"metadata": {"labels": dict(labels)}} if labels else {}
