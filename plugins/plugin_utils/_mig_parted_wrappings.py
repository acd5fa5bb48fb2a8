"""Find mig-parted's config inside a ConfigMap, a chart's values or any other document that sites keep it in."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping, Sequence

import yaml
from ansible.module_utils.common.collections import is_string

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import clean, folded, shown

MOST_LEVELS = 32

_KEY = "mig-configs"

Place = Sequence[str]


class _Loader(yaml.SafeLoader):
    """The document around the config may have tags of its own, such as !vault."""


_Loader.add_multi_constructor("", lambda _loader, _tag, _node: None)


def documents(text: str | bytes) -> list[Any]:
    return [document for document in yaml.load_all(text, _Loader) if document is not None]


def choose_config(document: Any, label: Any) -> tuple[Any, Any]:
    """Return the config and the label within it. A label may start with a config's name and a colon."""
    if isinstance(document, Iterator):  # As from_yaml_all gives.
        document = list(document)
    configs: dict[str, Mapping[Any, Any]] = {}
    found = list(_search(document, (), {}, 0))
    faults = [one for _place, one in found if isinstance(one, Invalid)]
    if faults and len(faults) == len(found):
        raise faults[0]
    for place, config in (pair for pair in found if not isinstance(pair[1], Invalid)):
        name = "/".join(place) or "top"
        configs[f"{name}#{len(configs) + 1}" if name in configs else name] = config
    if not configs:
        raise Invalid(f"A mig-parted file needs `{_KEY}`, at its top or inside a document such as a ConfigMap.")
    wanted, fitting = "" if label is None else clean(label), list(configs)
    if ":" in wanted and not any(_having(config, wanted) for config in configs.values()):
        chosen, _colon, wanted = map(str.strip, wanted.rpartition(":"))
        fitting = [chosen] if chosen in configs else [name for name in configs if f"/{chosen}/" in f"/{name}/"]
    if len(fitting) > 1 and wanted:
        fitting = [name for name in fitting if _having(configs[name], wanted)]
    entries = [_having(configs[name], wanted) if wanted else configs[name] for name in fitting]
    if fitting and all(one == entries[0] for one in entries):
        return configs[fitting[0]], wanted
    listed = "; ".join(f"{name} has {', '.join(map(str, _labels(config)))}" for name, config in configs.items())
    problem = "holds several configs that differ" if fitting else f"has no label {shown(label)}"
    raise Invalid(f"The mig-parted file {problem}: {listed}. Give the label as NAME:LABEL.")


def _search(value: Any, place: Place, seen: dict[int, Any], level: int) -> Iterable[tuple[Place, Any]]:
    """Text that does not parse comes as an error, since it may be only a script that mentions the key.

    `seen` keeps YAML's aliases from being followed twice.
    """
    if level > MOST_LEVELS:
        raise Invalid(f"The mig-parted file is more than {MOST_LEVELS} levels deep.")
    if is_string(value):
        if f"{_KEY}:" in str(value).replace('"', ""):
            try:
                inner = [one for one in documents(clean(value)) if not is_string(one)]
            except yaml.YAMLError as error:
                yield place, Invalid(f"The config in {'/'.join(place) or 'the text'} is not YAML: {error}")
                return
            yield from _search(inner, place, seen, level + 1)
        return
    if not isinstance(value, (Mapping, list, tuple)) or id(value) in seen:
        return
    seen[id(value)] = value  # Kept, so that no other value gets its id.
    if not isinstance(value, Mapping):
        children = [(item, place) for item in value]
    elif _KEY in map(folded, value):
        yield place, value
        return
    else:
        metadata = value.get("metadata")
        own = [clean(metadata["name"])] if isinstance(metadata, Mapping) and "name" in metadata else place
        # An object's annotations may hold the copy that kubectl last applied.
        keys = (key for key in value if key != "metadata")
        children = [(value[key], own if key in ("data", "items") else (*own, clean(key))) for key in keys]
    for child, its_place in children:
        yield from _search(child, its_place, seen, level + 1)


def _labels(config: Mapping[Any, Any]) -> Mapping[Any, Any]:
    labels = next(value for key, value in config.items() if folded(key) == _KEY)
    return labels if isinstance(labels, Mapping) else {}


def _having(config: Mapping[Any, Any], label: str) -> list[Any]:
    return [entries for name, entries in _labels(config).items() if folded(name) == label.lower()]
