"""Translate between mig-parted's config files and layouts."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping, Sequence

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import as_list, boolean, check_keys, clean, folded, shown, text_list, whole_number
from ..module_utils._core.gpus.selection import MAX_INDEX
from ..module_utils._core.mig.layout import MAX_COUNT, parse_layout
from ._mig_parted_wrappings import choose_config

_ENTRY_KEYS = ("devices", "device-filter", "mig-enabled", "mig-devices")


def layout_from_config(document: Any, label: Any = None) -> list[dict[str, Any]]:
    config, label = choose_config(document, label)
    top = check_keys(config, ("version", "mig-configs"), "A parsed mig-parted file")
    if folded(top.get("version")) != "v1":
        raise Invalid(f"A mig-parted file needs `version: v1`, not {shown(top.get('version'))}.")
    configs = top.get("mig-configs")
    if not isinstance(configs, Mapping) or not configs:
        raise Invalid("A mig-parted file needs `mig-configs`, a mapping from labels to lists of entries.")
    label = _find_label(configs, label)
    try:
        if not isinstance(configs[label], (list, tuple)) or not configs[label]:
            raise Invalid("It must be a list with at least one entry.")
        layout = [_entry(entry) for entry in configs[label]]
        # mig-parted takes `devices: []` to match nothing.
        layout = [entry for entry in layout if entry["gpus"]]
        parse_layout(layout)
    except Invalid as error:
        raise Invalid(f"mig-parted label {label}: {error}") from None
    return layout


def config_from_facts(gpus: Sequence[Mapping[str, Any]], label: str) -> dict[str, Any]:
    indexes_by_state: dict[tuple[tuple[str, int], ...] | None, list[int]] = {}
    for gpu in gpus:
        if gpu["vendor"] == "nvidia":
            indexes_by_state.setdefault(_counts(gpu), []).append(gpu["index"])
    if not indexes_by_state:
        raise Invalid("The facts hold no NVIDIA GPU, and mig-parted takes no empty config.")
    entries = [
        {
            "devices": "all" if len(indexes_by_state) == 1 else indexes,
            "mig-enabled": counts is not None,
            **({} if counts is None else {"mig-devices": dict(counts)}),
        }
        for counts, indexes in indexes_by_state.items()
    ]
    return {"version": "v1", "mig-configs": {label: entries}}


def _counts(gpu: Mapping[str, Any]) -> tuple[tuple[str, int], ...] | None:
    if not gpu["mig"]["enabled"]:
        return None
    if gpu["devices"] is None:
        raise Invalid(f"The driver did not list the slices of GPU {gpu['index']}. Gather the facts as root.")
    return tuple(sorted(Counter(device["profile"] for device in gpu["devices"]).items()))


def _find_label(configs: Mapping[Any, Any], label: Any) -> Any:
    wanted = "" if label is None else clean(label)
    exact = [name for name in configs if clean(name) == wanted or not wanted]
    matching = exact or [name for name in configs if folded(name) == wanted.lower()]
    if len(matching) != 1:
        problem = f"has no label {shown(wanted)}" if wanted else "has several labels"
        raise Invalid(f"The mig-parted file {problem}. Choose one of: {', '.join(map(str, configs))}.")
    return matching[0]


def _entry(value: Any) -> dict[str, Any]:
    keys = check_keys(value, _ENTRY_KEYS, "An entry")
    for key in ("devices", "mig-enabled"):
        if keys.get(key) is None:
            raise Invalid(f"An entry needs `{key}`.")
    entry: dict[str, Any] = {"gpus": "all"}
    if folded(keys["devices"]) != "all":
        indexes = [
            whole_number(index, "Each of `devices`, unless `all`,", MAX_INDEX) for index in as_list(keys["devices"])
        ]
        entry = {"gpus": indexes, "optional": True}
    if text_list(keys.get("device-filter")):
        filters = as_list(keys["device-filter"])
        entry["pci_id"] = [f"0x{value:08X}" if isinstance(value, int) else clean(value) for value in filters]

    counts = keys.get("mig-devices")
    if not boolean(keys["mig-enabled"], "`mig-enabled`"):
        if counts:
            raise Invalid("`mig-devices` must be empty where `mig-enabled` is false.")
        return {**entry, "mig": False}
    if not isinstance(counts, Mapping):
        raise Invalid("`mig-enabled: true` needs `mig-devices`, a mapping from profiles to counts; {} is none.")
    instances = {clean(name): whole_number(count, f"The count of {name}", MAX_COUNT) for name, count in counts.items()}
    if len(instances) < len(counts):
        raise Invalid("`mig-devices` names a profile twice. Keep one.")
    return {**entry, "instances": instances}
