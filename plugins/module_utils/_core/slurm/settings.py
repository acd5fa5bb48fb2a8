"""The role's variables, checked and in one spelling."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Any, Collection, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Invalid
from ..base.hostlists import MOST_NODES
from ..base.values import (
    DEFAULT_MAX_UNAVAILABLE,
    as_list,
    boolean,
    check_keys,
    clean,
    folded,
    shown,
    text_list,
    whole_number,
)
from . import gres

MODES = ("auto", "autodetect", "static")
DEFAULT_CONFIG_DIR = "/etc/slurm"
MOST_GPUS = 1_000_000
MOST_WAIT_SECONDS = 366 * 24 * 3600
OUR_MARK = "slicewise: "
# By this reason a pass of rebalance knows the drains of an earlier one.
PASS_REASON = f"{OUR_MARK}reshaping for waiting jobs"

DEVICE_KEYS = ("mode", "types", "cores", "links", "allow_unconfined", "node_options")
CLUSTER_KEYS = (
    *("controller", "config_dir", "bin_dir", "manage_include", "take_over", "config_tasks"),
    *("other_gres_types", "other_tres", "qos"),
)
_PARTITION_KEYS = ("name", "per_model", "model", "group", "allow_groups", "allow_accounts", "qos", "options")
_ACCESS_KEYS = {"allow_groups": "AllowGroups", "allow_accounts": "AllowAccounts", "qos": "QOS"}


def plain_name(value: Any, what: str) -> str:
    """One node, partition or QoS: no list, no range and no keyword that stands for many."""
    name = "" if value is None or isinstance(value, bool) else clean(value)
    if not re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII) or name.upper() in ("ALL", "DEFAULT"):
        raise Invalid(f"{what} must be one name of letters, digits and the signs _ . -, not {shown(value)}.")
    return name


def node_settings(value: Any) -> dict[str, Any]:
    """What decides a node's GRES. The result is valid as input, so a rollback can use an earlier one."""
    given = check_keys(value, DEVICE_KEYS, "settings")
    mode = folded(given.get("mode") or "auto")
    if mode not in MODES:
        raise Invalid(f"slurm_gres_mode must be one of {', '.join(MODES)}, not {shown(given['mode'])}.")
    switches = ("cores", "links", "allow_unconfined")
    return {
        "mode": mode,
        "types": gres.parse_renames(given.get("types")),
        **{key: boolean(given.get(key) or False, f"slurm_gres_{key}") for key in switches},
        "node_options": _node_options(given.get("node_options")),
    }


def cluster_settings(value: Any) -> dict[str, Any]:
    """What must be the same on all of a cluster's nodes."""
    given = check_keys(value, CLUSTER_KEYS, "cluster")
    controller = clean(given.get("controller") or "")
    if not controller:
        raise Invalid("Set slurm_gres_controller to the inventory name of the host that runs slurmctld.")
    return {
        "controller": controller,
        "config_dir": folder(given.get("config_dir"), "slurm_gres_config_dir") or DEFAULT_CONFIG_DIR,
        "bin_dir": folder(given.get("bin_dir"), "slurm_gres_bin_dir"),
        "take_over": boolean(given.get("take_over") or False, "slurm_gres_take_over"),
        "manage_include": boolean(given.get("manage_include", True), "slurm_gres_manage_include"),
        "config_tasks": bool(clean(given.get("config_tasks") or "")),
        **{key: _words(given.get(key), f"slurm_gres_{key}") for key in ("other_gres_types", "other_tres")},
        "qos": qos_limits(given.get("qos")),
    }


def folder(value: Any, what: str) -> str:
    path = clean(value or "")
    if path and (not path.startswith("/") or ":" in path):
        raise Invalid(f"{what} must be one absolute path, not {shown(path)}.")
    return path


def rollout_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """How a node is taken out of service, by the run's permissions and the variables. A blank one has its default."""
    stated = {key: value for key, value in given.items() if value is not None and clean(value)}
    may_wait, label = stated.get("may_wait", True), stated.get("reservation")

    def number(key: str, default: int, most: int, least: int) -> int:
        return whole_number(stated.get(key, default), key, most, least)

    return {
        "max_unavailable": number("gpu_max_unavailable", DEFAULT_MAX_UNAVAILABLE, MOST_NODES, least=1),
        "timeout": number("gpu_slurm_timeout", 3600, MOST_WAIT_SECONDS, least=0),
        "register_timeout": number("slurm_gres_register_timeout", 120, MOST_WAIT_SECONDS, least=1),
        "keep_drained": boolean(stated.get("gpu_slurm_keep_drained", False), "gpu_slurm_keep_drained") and may_wait,
        "only_idle": not may_wait,
        "may_change": stated.get("may_change", True),
        # A run removes the reservations of its kind even with the switch off.
        "label": label,
        "reserve_as": label if boolean(stated.get("gpu_slurm_reserve", False), "gpu_slurm_reserve") else None,
        "reason": f"{OUR_MARK}changing GPUs" if may_wait else PASS_REASON,
    }


def partitions_of(value: Any, gpus: Sequence[gres.Facts], groups: Collection[str]) -> dict[str, dict[str, str]]:
    """The partitions that a host belongs to, each with its keys."""
    partitions: dict[str, dict[str, str]] = {}
    for number, entry in enumerate(as_list(value or []), start=1):
        what = f"Entry {number} of slurm_gres_partitions"
        given = check_keys(entry, _PARTITION_KEYS, what)
        per_model = boolean(given.get("per_model") or False, f"{what}: per_model")
        if per_model == ("name" in given):
            raise Invalid(f"{what} needs either a name or `per_model: true`.")
        pattern = folded(given.get("model") or "*")
        matching = [gpu for gpu in gpus if any(fnmatchcase(name, pattern) for name in _model_names(gpu))]
        names = map(gres.model_name, matching) if per_model else [plain_name(given["name"], f"{what}: name")]
        keys = _partition_keys(given, what)
        if matching and ("group" not in given or set(text_list(given["group"])).intersection(groups)):
            for name in names:
                if partitions.setdefault(name, keys) != keys:
                    raise Invalid(f"{what} defines partition {name} again, with other settings. Keep one.")
    return partitions


def qos_limits(value: Any) -> dict[str, dict[str, Any]]:
    """Map each QoS to its `limits`, by TRES, and to whether a request over them is denied."""
    if value and not isinstance(value, Mapping):
        raise Invalid(f"slurm_gres_qos must map the name of each QoS to its settings, not be {shown(value)}.")
    parsed = {}
    for name, entry in (value or {}).items():
        what = f"slurm_gres_qos[{shown(name)}]"
        given = check_keys(entry, ("max_per_user", "deny"), what)
        limits = given.get("max_per_user", {})
        parsed[plain_name(name, "A key of slurm_gres_qos").lower()] = {
            "limits": {
                _tres(kind, what): whole_number(count, f"{what}: the limit of {kind}", MOST_GPUS)
                for kind, count in (limits if isinstance(limits, Mapping) else {"gpu": limits}).items()
            },
            "deny": boolean(given.get("deny") or False, f"{what}: deny"),
        }
    return parsed


def _words(value: Any, what: str) -> list[str]:
    found = text_list(value)
    for word in found:
        if not re.fullmatch(r"[\w./:+@-]+", word, re.ASCII):
            raise Invalid(f"{what} has {shown(word)}, which is not a name that Slurm knows.")
    return found


def _tres(kind: Any, what: str) -> str:
    name = re.sub(r"^(gres/)?gpu(:|$)", "", folded(kind))
    return f"gres/gpu:{gres.type_name(name, f'A key of {what}: max_per_user')}" if name else "gres/gpu"


def _model_names(gpu: gres.Facts) -> tuple[str, str]:
    return folded(gpu["name"] or ""), gres.model_name(gpu)


def _node_options(value: Any) -> dict[str, str | None]:
    options = _options(value, "slurm_gres_node_options", ("nodename",))
    if gres.gpu_counts(conf.lookup(conf.overlay({}, options), "Gres")):
        raise Invalid("Gres in slurm_gres_node_options is for other resources. The role adds the GPUs itself.")
    return options


def _partition_keys(given: Mapping[str, Any], what: str) -> dict[str, str]:
    access: dict[str, str] = {}
    for key, slurm_key in _ACCESS_KEYS.items():
        if key in given:
            names = [_text(name, f"{what}: {key}") for item in as_list(given[key]) for name in _split(item)]
            if not names:
                raise Invalid(f"{what}: {key} is empty, which Slurm reads as no restriction. Fill it or leave it out.")
            access[slurm_key] = ",".join(names)
    return conf.overlay(access, _options(given.get("options"), f"{what}: options", ("partitionname", "nodes")))


def _split(item: Any) -> list[str]:
    """Only commas divide: the name of a group may have spaces in it."""
    return [] if item is None else [name for name in map(clean, str(item).split(",")) if name]


def _options(value: Any, what: str, reserved: Collection[str]) -> dict[str, str | None]:
    if value and not isinstance(value, Mapping):
        raise Invalid(f"{what} must map Slurm's keys to values, not be {shown(value)}.")
    options: dict[str, str | None] = {}
    for key, item in (value or {}).items():
        name = clean(key)
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name.lower() in reserved:
            raise Invalid(f"{what} cannot have the key {shown(key)}.")
        if name.lower() in ("maxtime", "defaulttime") and isinstance(item, int) and item >= 60:
            raise Invalid(f"{what}: put {name} in quotes. YAML reads a bare time such as 12:00:00 as a number, {item}.")
        options[name] = None if item is None else ",".join(_text(part, f"{what}: {name}") for part in as_list(item))
    return options


def _text(value: Any, what: str) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    text = clean(value)
    if isinstance(value, (Mapping, list)) or not text.isprintable() or '"' in text or "\\" in text:
        raise Invalid(f"{what} is {shown(value)}. Slurm's files take one line of text, without quotes or backslashes.")
    return text
