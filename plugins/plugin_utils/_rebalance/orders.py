"""What a pass tells the roll-out. It lives on localhost, in `_gpu_pass`."""

from __future__ import annotations

import json
from typing import Any, Mapping, TypedDict

from .._variables import Variables

VARIABLE = "_gpu_pass"
# The stamp that a pass leaves on a host begins with this.
PASS_MARK = "rebalance, "


class Order(TypedDict):
    # Only the GPUs that follow demand, with every position. It is JSON, since Ansible would walk through the layouts
    # of all hosts whenever one is read.
    layout: str
    stamp: str  # The last that any run had left on the host when it was read.


def stored_orders(variables: Variables) -> Mapping[str, Order]:
    return variables.as_given["hostvars"]["localhost"][VARIABLE]["orders"]


def pinned_layout(variables: Variables) -> list[dict[str, Any]]:
    return json.loads(stored_orders(variables)[variables.as_given["inventory_hostname"]]["layout"])
