"""The file of an earlier run of adopt: the text that must stay, and the groups that may be written anew.

Format 2 puts a checksum of the whole file above the groups that adopt wrote last. While it holds, nobody has edited
the file. A file without one, such as any of format 1, counts as edited. New groups go below edited text.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ansible.errors import AnsibleError

from ...module_utils._core.base.errors import Invalid
from .._inventory_file import mark, read_text
from .sources import is_adopted, parsed_text, variable_files, variables_in

_HEADER = "# Add it to your own inventory with a second -i. It leaves out the variables that you set there.\n"
_SEAL = "# adopt writes the groups below anew, until this file is edited (format 2, {}).\n"
_REMARKS = "# The last run of adopt found this ({}).\n"
_OTHER_FILE = "set `gpu_adopt_file` to another path and give adopt this file with -i"


def _pattern(line: str) -> str:
    return "(?m)^" + re.escape(line[:-1]).replace(r"\{\}", r"(\w+)") + r"\r?\n"


def _checksum(text: str) -> str:
    return hashlib.sha256(text.replace("\r\n", "\n").encode(errors="surrogateescape")).hexdigest()[:12]


@dataclass(frozen=True)
class Earlier:
    path: Path
    loader: Any
    text: str  # What stays, byte for byte.
    kept: Any  # That text as an inventory.
    open: Any  # The groups below it, as an inventory.

    def keeps(self, host: str) -> bool:
        return host in self.kept.hosts and any(map(is_adopted, self.kept.hosts[host].get_groups()))

    def with_groups(self, groups: Sequence[str], remarks: Sequence[str]) -> str:
        """The new text of the file."""
        ending = "\r\n" if "\r\n" in self.text else "\n"
        text = self.text
        if groups:
            text += "" if text.endswith("\n") else ending
            end = re.search(r"(?m)^\.\.\.\s*\Z", text)
            text = text[: end.start()] if end else text
            first = re.search(r"(?m)^( *)(?!---)[^\s#%]", text.lstrip("\ufeff"))
            below = "".join(f"{first[1] if first else ''}{line}\n" for line in groups)
            text += (_SEAL.format(_checksum(text + below)) + below).replace("\n", ending)
            self._check(text)
        if remarks:
            lines = "".join(f"{line}\n" for line in remarks)
            top = re.match(rf"\ufeff?({re.escape(mark('adopt'))}.*\n(# Add it to .*\n)?)?", text)
            at = top.end() if top else 0
            text = text[:at] + (_REMARKS.format(_checksum(lines)) + lines).replace("\n", ending) + text[at:]
        return text

    def _check(self, text: str) -> None:
        try:
            new = parsed_text(text, self.loader)
            is_intact = all(variables_in(new, host) == variables_in(self.kept, host) for host in self.kept_hosts())
        except AnsibleError:
            is_intact = False
        if not is_intact:
            raise Invalid(
                f"No group can be added below the text of {self.path}, which is left as it is. "
                f"Write its top level without braces, or {_OTHER_FILE}."
            )

    def kept_hosts(self) -> list[str]:
        return list(filter(self.keeps, self.kept.hosts))


def read_earlier(path: Path, task_vars: Mapping[str, Any], loader: Any) -> Earlier:
    try:
        text = read_text(path) if path.exists() else f"{mark('adopt')}\n{_HEADER}---\n"
        above, below = _split(_without_remarks(text))
        groups = parsed_text(below, loader)
        if any(_is_in_use(group, task_vars, loader) for group in groups.groups.values()):
            above, groups = above + below, parsed_text("", loader)
        return Earlier(path, loader, above, parsed_text(above, loader), groups)
    except (AnsibleError, OSError, TypeError, ValueError) as error:
        raise Invalid(
            f"Ansible cannot read {path}, which is left as it is: {' '.join(str(error).split()).rstrip('.')}. "
            "Repair it, or move it away to adopt every host anew. `ansible-inventory --list -i FILE` shows the line."
        ) from None


def kept_variables(path: Path, task_vars: Mapping[str, Any], loader: Any) -> tuple[bool, dict[str, Any]]:
    """Whether the task's host stays as the file has it, and what the edited text gives it."""
    earlier, host = read_earlier(path, task_vars, loader), task_vars["inventory_hostname"]
    return earlier.keeps(host), variables_in(earlier.kept, host, task_vars["group_names"])


def _without_remarks(text: str) -> str:
    """The text without the last run's remarks. A list that somebody has written in stays."""
    pattern = _pattern(_REMARKS) + r"((?:# (?:In the way:|Notes:|- ).*\n)*)"
    return re.sub(pattern, lambda found: "" if _checksum(found[2]) == found[1] else found[0], text)


def _split(text: str) -> tuple[str, str]:
    above, *rest = re.split(_pattern(_SEAL), text)
    if len(rest) == 2 and _checksum(above + rest[1]) == rest[0]:
        return above, rest[1]
    return above + "".join(rest[1::2]), ""


def _is_in_use(group: Any, task_vars: Mapping[str, Any], loader: Any) -> bool:
    """Whether the operator's inventory refers to the group, which must then keep its hosts."""
    if not is_adopted(group):
        return False
    return group.name in task_vars["groups"] or bool(
        variable_files(group, task_vars["ansible_inventory_sources"], loader)
    )
