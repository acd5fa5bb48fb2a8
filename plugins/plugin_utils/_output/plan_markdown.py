"""A plan as Markdown for a pull request."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, Sequence

from .notice import host_list, hosts_by_text, printable

# GitHub takes a comment of 65,536 characters. The rest is for the lines that say what was left out.
MOST_CHARACTERS = 60_000
MOST_IN_A_LIST = 400

# The hosts that need attention come first.
_TITLES = {
    "failed": "Would fail",
    "deferred": "Would be deferred",
    "differs": "Would change",
    "unmanaged": "Unmanaged",
    "unchanged": "Unchanged",
}
# A word that neither Markdown nor a forge's links, mentions and emoji give a meaning.
_PLAIN = re.compile(r"\(?(?!www\.|gh-\d)[^\W_]+(?:[.+'/-][^\W_]+)*[).,;:]*", re.IGNORECASE)


def markdown(plan: Mapping[str, Any]) -> str:
    by_state = {state: [host for host in plan["hosts"] if host["state"] == state] for state in _TITLES}
    counts = ", ".join(f"{len(hosts)} {_TITLES[state].lower()}" for state, hosts in by_state.items() if hosts)
    blocks = [f"<!-- {plan['comment']} -->\n## GPU plan", f"Hosts: {counts or 'none'}.", *_totals(plan)]
    sections = {"Notes": [(f"- {text(note)}", 0) for note in plan["notes"]]}
    sections.update({_TITLES[state]: list(_host_blocks(hosts)) for state, hosts in by_state.items()})
    room = MOST_CHARACTERS - sum(map(len, blocks))
    for title, entries in sections.items():
        blocks += [f"### {title}"] if entries else []
        for position, (block, _hosts) in enumerate(entries):
            if len(block) > room:
                rest = sum(hosts or 1 for _block, hosts in entries[position:])
                blocks.append(f"{rest} more do not fit in a comment. The plan as JSON has them all.")
                break
            blocks.append(block)
            room -= len(block) + len("\n\n")
    return "\n\n".join(blocks) + "\n"


def _totals(plan: Mapping[str, Any]) -> Iterator[str]:
    rows = ["| Devices | Now | After apply | Change |", "|---|--:|--:|--:|"]
    for total in plan["totals"]:
        profile, change = text(total["profile"]).replace("|", "\\|"), total["after"] - total["before"]
        rows.append(f"| {profile} | {total['before']} | {total['after']} | {f'{change:+}' if change else ''} |")
    if plan["totals"]:
        yield "\n".join(rows)
    if uncounted := [host["name"] for host in plan["hosts"] if host["before"] is None]:
        yield f"The devices of {_names(uncounted)} were not read, and are in no total."


def _host_blocks(hosts: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, int]]:
    """One block for the hosts of which the same is said, with their number."""
    for said, names in hosts_by_text((host["name"], _about(host)) for host in hosts).items():
        yield f"{_names(names)}{said}", len(names)


def _about(host: Mapping[str, Any]) -> str:
    if host["state"] == "unchanged":
        return ""
    parts = [f": {text(host['reason'])}"]
    if host["drawing"]:
        drawing = "\n".join(map(printable, host["drawing"]))
        fence = _ticks(drawing, least=3)
        parts.append(f"{fence}diff\n{drawing}\n{fence}")
    if host["provisional"]:
        parts.append("This is provisional: it can be confirmed only during the change.")
    return "\n\n".join(parts)


def _names(hosts: Sequence[str]) -> str:
    listed = host_list(hosts)
    return code(listed) if len(listed) <= MOST_IN_A_LIST else f"{len(hosts)} hosts"


def text(message: str) -> str:
    """Whatever could be markup goes in as code. An escape would not stop a forge from linking @name or #1."""
    words = re.findall(r"(?:`[^`]+`|\S)+", printable(message))
    shown = [word if _PLAIN.fullmatch(word) else _as_code(word) for word in words]
    # At the start of a line, "1." would begin a list.
    return " ".join([code(words[0]), *shown[1:]] if words and re.fullmatch(r"\d+[.)]", words[0]) else shown)


def _as_code(word: str) -> str:
    marked = re.fullmatch(r"`([^`]+)`([).,;:]*)", word)
    return f"{code(marked[1])}{marked[2]}" if marked else code(word)


def code(value: str) -> str:
    ticks, space = _ticks(value, least=1), " " if "`" in value else ""
    return f"{ticks}{space}{printable(value)}{space}{ticks}"


def _ticks(value: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", value))])
