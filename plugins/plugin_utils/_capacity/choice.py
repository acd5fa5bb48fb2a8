"""Choose one effect, or none, for each GPU of a fleet."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Mapping, Sequence, Tuple

from .moves import Effect, Kind
from .program import Program, Terms

Offer = Tuple[Effect, ...]
"""The effects that one GPU can have."""


class Choice:
    """The integer program. It only counts GPUs with the same offer, and hosts of such GPUs, since they are alike."""

    def __init__(
        self, hosts: Sequence[Sequence[Offer]], supply: Mapping[Kind, int], demand: Sequence[int], seconds: float
    ) -> None:
        self._program = program = Program(seconds)
        groups: dict[Offer, int] = {}
        self._hosts = [[groups.setdefault(offer, len(groups)) for offer in host] for host in hosts]
        sizes = Counter(group for host in self._hosts for group in host)
        # For each group and effect, how many of the group's GPUs take it.
        self._uses = [{program.variable(sizes[group]): effect for effect in offer} for offer, group in groups.items()]
        self._effects = {variable: effect for uses in self._uses for variable, effect in uses.items()}
        for group, uses in enumerate(self._uses):
            program.constrain(dict.fromkeys(uses, 1), most=sizes[group])
        gains: dict[Kind, dict[int, int]] = {kind: {} for kind in supply}
        for variable, effect in self._effects.items():
            for kind, gain in effect.gains:
                gains[kind][variable] = gain
        self.short = _cover(program, supply, gains, demand)

    @property
    def is_proven(self) -> bool:
        return self._program.is_proven

    def least_disruptive(self) -> list[list[Effect | None]]:
        program, effects = self._program, self._effects.items()
        program.minimize({variable: effect.destroyed for variable, effect in effects})
        program.minimize({variable: effect.emptied for variable, effect in effects})
        changing = self._count_hosts()
        program.minimize(dict.fromkeys(changing, 1))
        program.minimize(dict.fromkeys(self._effects, 1))
        program.minimize({variable: effect.splits for variable, effect in effects})

        left = [
            iter([effect for variable, effect in uses.items() for __ in range(program.values[variable])])
            for uses in self._uses
        ]
        chosen = {host for variable, twins in changing.items() for host in twins[: program.values[variable]]}
        return [
            [next(left[group], None) if host in chosen else None for group in groups]
            for host, groups in enumerate(self._hosts)
        ]

    def _count_hosts(self) -> dict[int, list[int]]:
        """Add, for each set of twin hosts, how many of them change. Only GPUs on those can take an effect."""
        twins = defaultdict(list)
        for host, groups in enumerate(self._hosts):
            twins[tuple(sorted(groups))].append(host)
        rows = [Counter(dict.fromkeys(uses, 1)) for uses in self._uses]
        changing = {}
        for shared, hosts in twins.items():
            variable = self._program.variable(len(hosts), start=len(hosts))
            changing[variable] = hosts
            for group in shared:
                rows[group][variable] -= 1
        for row in rows:
            self._program.constrain(row, most=0)
        return changing


def fewest_new(supply: Mapping[Kind, int], possible: Mapping[Kind, int], demand: Sequence[int]) -> dict[Kind, int]:
    """Say how many of the `possible` new slices of each kind the demand needs."""
    program = Program(seconds=math.inf)  # It has a few variables for each line of the demand.
    new = {kind: program.variable(possible.get(kind, 0)) for kind in supply}
    _cover(program, supply, {kind: {variable: 1} for kind, variable in new.items()}, demand)
    program.minimize(dict.fromkeys(new.values(), 1))
    return {kind: program.values[variable] for kind, variable in new.items()}


def _cover(
    program: Program, supply: Mapping[Kind, int], gains: Mapping[Kind, Terms], demand: Sequence[int]
) -> list[int]:
    """Let each slice serve one line of the demand, get as near to it as can be, and give what each line lacks."""
    short = [program.variable(count, start=count) for count in demand]
    lines = [{variable: 1} for variable in short]
    for kind, count in supply.items():
        unused = dict(gains[kind])
        for line in kind:
            serving = program.variable(demand[line])
            unused[serving], lines[line][serving] = -1, 1
        program.constrain(unused, least=-count)
    for terms, count in zip(lines, demand):
        program.constrain(terms, least=count, most=count)
    program.minimize(dict.fromkeys(short, 1))
    return [program.values[variable] for variable in short]
