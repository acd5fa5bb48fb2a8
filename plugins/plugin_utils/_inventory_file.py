"""What the inventory files that the playbooks write for people have in common."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Iterable, Sequence

import yaml

from ..module_utils._core import values
from ..module_utils._core.errors import Invalid

MOST_NAMES = 20


class _Dumper(yaml.SafeDumper):
    """Ansible would take text in an inventory for a template, unless it has this tag."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("!unsafe", text) if re.search(r"\{[{%#]", text) else dumper.represent_str(text)


_Dumper.add_representer(str, _text)


def mark(playbook: str) -> str:
    return f"# Written by slicewise.gpu.{playbook}."


def refuse_to_overwrite(path: Path, inventories: Iterable[str], playbook: str) -> None:
    """The file replaces an earlier one of its kind and nothing else, and never takes effect before it is reviewed."""
    variable = f"`gpu_{playbook}_file`"
    for source in (Path(source).resolve() for source in inventories):
        if source == path or source in path.parents:
            raise Invalid(
                f"{path} is part of this run's inventory, which {playbook} does not change. "
                f"Set {variable} to a path outside it."
            )
    try:
        is_foreign = path.exists() and not path.read_bytes().startswith(mark(playbook).encode())
    except OSError as error:
        raise Invalid(f"Cannot replace {path}: {error.strerror}. Set {variable} to a file's path.") from None
    if is_foreign:
        raise Invalid(f"{path} was not written by {playbook}. Move it away, or set {variable} to another path.")


def comment(text: str) -> str:
    """Text from a host must not end the line, or hold a character that YAML refuses."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def some(names: Sequence[str]) -> str:
    return values.some(names, MOST_NAMES)


def flow(value: Any) -> str:
    plain = json.loads(json.dumps([value]))  # The dumper does not know Ansible's own strings.
    return yaml.dump(plain, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=2**20).strip()[1:-1]
