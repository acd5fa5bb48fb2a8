"""What the inventory files that the playbooks write for people have in common."""

from __future__ import annotations

import itertools
import json
import os
import re
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import yaml

from ..module_utils._core.base import values
from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.host import write_atomically

MOST_NAMES = 20


class _Dumper(yaml.SafeDumper):
    """Ansible would take text in an inventory for a template, unless it has this tag."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("!unsafe", text) if re.search(r"\{[{%#]", text) else dumper.represent_str(text)


_Dumper.add_representer(str, _text)


def mark(playbook: str) -> str:
    return f"# Written by slicewise.gpu.{playbook}."


def resolved(given: Any, default: str) -> Path:
    """A path on the controller, from the working directory."""
    return Path(default if given is None or not values.clean(given) else values.clean(given)).expanduser().resolve()


def refuse_to_overwrite(path: Path, inventories: Iterable[str], playbook: str, option: str = "") -> None:
    """The file replaces an earlier one of its kind and nothing else, and never takes effect before it is reviewed."""
    variable = f"`{option or f'gpu_{playbook}_file'}`"
    for source in (Path(source).resolve() for source in inventories):
        if source == path or source in path.parents:
            raise Invalid(
                f"{path} is part of this run's inventory, which {playbook} does not change. "
                f"Set {variable} to a path outside it."
            )
    try:
        is_foreign = path.exists() and not _is_written_by(playbook, read_text(path))
    except OSError as error:
        raise Invalid(f"Cannot replace {path}: {error.strerror}. Set {variable} to a file's path.") from None
    if is_foreign:
        raise Invalid(
            f"{path} was not written by {playbook}, or is no longer UTF-8. "
            f"Move it away, or set {variable} to another path."
        )


def _is_written_by(playbook: str, text: str) -> bool:
    """Adopt's file is there to be edited, and loses nothing when it is written again."""
    if playbook == "adopt":
        return mark(playbook) in text or "gpu_adopted" in text
    if playbook == "plan":  # JSON and Markdown have no such comment, and a CI job may have made an empty file.
        return not text or mark(playbook).lstrip("# ") in "".join(text.splitlines()[:2])
    return text.startswith(mark(playbook))


def read_text(path: Path) -> str:
    """The text that `replace_file` turns into the same bytes again."""
    return path.read_bytes().decode(errors="surrogateescape")


def replace_file(path: Path, text: str) -> Path | None:
    """Write the file, and return the backup of its earlier text. No backup is ever replaced."""
    backup, mode = None, 0o644
    try:
        if path.exists():
            if read_text(path) == text:
                return None
            names = (f"{path}.bak" if number == 1 else f"{path}.{number}.bak" for number in itertools.count(1))
            backup, mode = Path(next(itertools.filterfalse(os.path.lexists, names))), path.stat().st_mode & 0o777
            write_atomically(backup, path.read_bytes(), mode)
        write_atomically(path, text.encode(errors="surrogateescape"), mode)
    except OSError as error:
        raise Invalid(f"Cannot write {error.filename} on the controller: {error.strerror}.") from None
    return backup


def layout_inventory(playbook: str, group: str, notes: Iterable[str], entries: Mapping[str, Iterable[str]]) -> str:
    """A file that overrides the layouts of some hosts. `entries` has each host's, as lines of YAML."""
    lines = [mark(playbook), *map(comment, notes), "---", f"{group}:", "  hosts:" if entries else "  hosts: {}"]
    for host, own in entries.items():
        lines += [f"    {json.dumps(host, ensure_ascii=False)}:", "      mig_layout_override:"]
        lines += [f"        {line}" for line in own]
    return "\n".join(lines) + "\n"


def comment(text: str) -> str:
    """Text from a host must not end the line, or hold a character that YAML refuses."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def some(names: Sequence[str]) -> str:
    return values.some(names, MOST_NAMES)


def flow(value: Any) -> str:
    plain = json.loads(json.dumps([value]))  # The dumper does not know Ansible's own strings.
    return yaml.dump(plain, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=2**20).strip()[1:-1]
