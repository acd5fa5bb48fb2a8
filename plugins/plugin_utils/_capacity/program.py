"""An integer program whose objectives HiGHS minimises one after another."""

from __future__ import annotations

import math
import random
import time
from itertools import accumulate
from typing import Any, Mapping, Sequence

from .._libraries import require

Terms = Mapping[int, int]
"""Coefficients by variable."""

_TOLERANCE = 1e-4
# The search near a relaxed solution is only a shortcut, so it is kept small.
_NEARBY_VARIABLES = 300
_NEARBY_NODES = 50
_PRIMAL_SIMPLEX, _DUAL_SIMPLEX = 4, 1


class Program:
    """Variables and coefficients are whole numbers. `values` always satisfies every constraint.

    A fleet's program is wide, and its relaxation is almost whole. So each objective is first solved in fractions,
    which gives a bound. A whole solution near that one nearly always meets the bound, and is then the best.
    """

    def __init__(self, seconds: float) -> None:
        self._highspy = require("highspy", "Capacity planning")
        self._deadline = time.monotonic() + seconds
        self._bounds: list[list[float]] = []
        self._rows: list[Terms] = []
        self._row_bounds: list[list[float]] = []
        # Nearly every variable is free of cost in the first objective, which stalls the dual method.
        self._simplex = _PRIMAL_SIMPLEX
        self.values: list[int] = []
        self.is_proven = True

    def variable(self, most: int, start: int = 0) -> int:
        self._bounds.append([0, most])
        self.values.append(start)
        return len(self.values) - 1

    def constrain(self, terms: Terms, least: float = -math.inf, most: float = math.inf) -> None:
        self._rows.append(terms)
        self._row_bounds.append([least, most])

    def value(self, terms: Terms) -> int:
        return _total(terms, self.values)

    def minimize(self, costs: Terms) -> None:
        """Reach the least sum of costs, none of them negative, and hold later objectives to it."""
        costs = {variable: cost for variable, cost in costs.items() if cost}
        if self.value(costs) > 0:
            self.is_proven &= self._search(costs)
        self.constrain(costs, most=self.value(costs))
        self._simplex = _DUAL_SIMPLEX

    def _search(self, costs: Terms) -> bool:
        """Improve `values`, and say whether they are proven to be the best."""
        relaxed = self._solve(costs, self._bounds, whole=False, simplex_strategy=self._simplex)
        if not self._is_solved(relaxed):
            return False
        bound, fractions = relaxed.getInfo().objective_function_value, relaxed.getSolution()
        least = math.ceil(bound - _TOLERANCE)
        if self.value(costs) > least:
            self._adopt(costs, self._solve(costs, self._near(fractions), whole=True, mip_max_nodes=_NEARBY_NODES))
        self._narrow(fractions, self.value(costs) - bound)
        if self.value(costs) == least:
            return True
        exact = self._solve(costs, self._bounds, whole=True, start=self.values)
        self._adopt(costs, exact)
        self._narrow(fractions, self.value(costs) - bound)
        return self._is_solved(exact)

    def _near(self, fractions: Any) -> list[tuple[float, float]]:
        """Give bounds around a relaxed solution. Of the variables that it leaves at 0, only the cheapest may move."""
        values, duals = fractions.col_value, fractions.col_dual
        unused = [variable for variable, value in enumerate(values) if value < _TOLERANCE < self._bounds[variable][1]]
        random.Random(0).shuffle(unused)  # Many cost the same, and a mix of those helps the most.
        unused.sort(key=lambda variable: round(duals[variable], 4))
        fixed = set(unused[_NEARBY_VARIABLES:])
        return [
            (0, 0) if variable in fixed else (max(least, round(value) - 2), min(most, round(value) + 2))
            for variable, (value, (least, most)) in enumerate(zip(values, self._bounds))
        ]

    def _adopt(self, costs: Terms, solver: Any) -> None:
        if solver.getInfo().primal_solution_status == self._highspy.kSolutionStatusFeasible:
            values = [round(value) for value in solver.getSolution().col_value]
            if _total(costs, values) < self.value(costs):
                self.values = values

    def _narrow(self, fractions: Any, gap: float) -> None:
        """Rule out what would cost more than the gap to the bound, by the relaxation's reduced costs.

        No solution as good as `values` is lost, and the searches that follow are far smaller.
        """
        for limits_by_item, duals in ((self._bounds, fractions.col_dual), (self._row_bounds, fractions.row_dual)):
            for limits, dual in zip(limits_by_item, duals):
                if abs(dual) > _TOLERANCE:
                    reach = math.floor((gap + _TOLERANCE) / abs(dual) + _TOLERANCE)
                    if dual > 0:
                        limits[1] = min(limits[1], limits[0] + reach)
                    else:
                        limits[0] = max(limits[0], limits[1] - reach)

    def _is_solved(self, solver: Any) -> bool:
        return bool(solver.getModelStatus() == self._highspy.HighsModelStatus.kOptimal)

    def _solve(
        self, costs: Terms, bounds: Sequence[Sequence[float]], whole: bool, start: Sequence[int] = (), **options: Any
    ) -> Any:
        highspy = self._highspy
        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = len(bounds), len(self._rows)
        model.col_cost_ = [costs.get(variable, 0) for variable in range(len(bounds))]
        model.col_lower_, model.col_upper_ = zip(*bounds)
        model.row_lower_, model.row_upper_ = zip(*self._row_bounds)
        model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
        model.a_matrix_.start_ = [0, *accumulate(map(len, self._rows))]
        model.a_matrix_.index_ = [variable for row in self._rows for variable in row]
        model.a_matrix_.value_ = [factor for row in self._rows for factor in row.values()]
        if whole:
            model.integrality_ = [highspy.HighsVarType.kInteger] * len(bounds)

        solver = highspy.Highs()
        # One thread, since Ansible forks, and a thread pool does not survive that.
        options.update(output_flag=False, threads=1, mip_rel_gap=0.0)
        options.update(time_limit=max(0.0, self._deadline - time.monotonic()))
        for name, value in options.items():
            solver.setOptionValue(name, value)
        solver.passModel(model)
        if start:
            known = highspy.HighsSolution()
            known.col_value = start
            solver.setSolution(known)
        solver.run()
        return solver


def _total(terms: Terms, values: Sequence[int]) -> int:
    return sum(values[variable] * factor for variable, factor in terms.items())
