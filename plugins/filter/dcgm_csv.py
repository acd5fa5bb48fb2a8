# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: dcgm_csv
short_description: Turn the DCGM samples of many hosts into CSV
version_added: 1.0.0
author:
  - The slicewise.gpu contributors (!UNKNOWN)
description:
  - The columns are C(time), C(host), C(gpu), C(slice), C(profile), C(uuid), and one for each field.
  - Rows are in the order of time. A reading that is null is an empty cell.
options:
  _input:
    description: The results of M(slicewise.gpu.dcgm_metrics_info), by host name.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Save one host's samples
  ansible.builtin.copy:
    content: "{{ {inventory_hostname: load} | slicewise.gpu.dcgm_csv }}"
    dest: /tmp/load.csv
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The text of the CSV file.
  type: str
"""

from typing import Any, Callable, Mapping

from ..plugin_utils._spreadsheet import csv_text

COLUMNS = ("time", "host", "gpu", "slice", "profile", "uuid")


def dcgm_csv(results: Mapping[str, Mapping[str, Any]]) -> str:
    # DCGM 3 and 4 name a few fields differently. One id gets one column.
    columns: dict[int, str] = {}
    rows = []
    for host, result in results.items():
        named = {field["name"]: columns.setdefault(field["id"], field["name"]) for field in result["fields"]}
        for sample in result["samples"]:
            rows.append({**sample, "host": host, **{named[name]: value for name, value in sample["readings"].items()}})
    return csv_text([*COLUMNS, *columns.values()], sorted(rows, key=lambda row: row["time"]))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"dcgm_csv": dcgm_csv}
