"""Overflow that takes no unusual sizes. Where sizes are unbounded, only the rest is assumed away.

A run is ordinary if no size or buffer exceeds 2^22, and no statement runs over 2^30 times. The largest such runs in
which one size, two or all of them grow are searched, at the first, middle and last iterations of their loops.
If the facts allow no ordinary run, the smallest that they allow is searched.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import combinations

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Atom, Formula, Symbol, forms_below, variable
from verify.checker.problem import Problem
from verify.checker.rules.reindex.copying import places_of
from verify.checker.rules.safe import Condition
from verify.checker.statements.model import Model
from verify.checker.statements.places import Hazard
from verify.checker.statements.translate import ORDINARY_LENGTH
from verify.search.arithmetic.examples import evaluate

_MOST_INSTANCES = 1 << 30
_LEEWAY = 64  # for facts, such as a multiple, on the sizes that stay small
_POWERS = [1 << n for n in range(ORDINARY_LENGTH.bit_length())]
_SHARES = (1.0, 0.5, 0.0)  # of the way through each loop


def ordinary_overflows(model: Model, problem: Problem) -> Iterator[tuple[Model, Condition]]:
    """Those that Z3 does not rule out."""
    for hazard, sizes in _suspects(model, problem):
        position = hazard.subject.position
        line = f" at line {position.line}" if position else ""
        claim = f"no index wraps at ordinary sizes{line}" if hazard.wraps else f"there is no {hazard.kind} fault{line}"
        if not problem.solver.never(formula := logic.both(hazard.formula, sizes)):
            yield model, Condition(formula, claim, position, hazard)


def _suspects(model: Model, problem: Problem) -> Iterator[tuple[Hazard, Formula]]:
    """Hazards of unbounded sizes, each with the sizes at which it must still be ruled out."""
    wide: dict[Formula, list[Hazard]] = {}
    for hazard in model.hazards:
        if hazard.unbounded and hazard.unbounded.bits >= 32 and not (hazard.wraps and hazard.unbounded.bits == 64):
            wide.setdefault(hazard.condition, []).append(hazard)
    atoms = sorted((form for form in forms_below(*wide) if isinstance(form, Atom)), key=lambda atom: atom.depth)
    groups = dict.fromkeys(
        [*combinations(problem.free_sizes, 1), *combinations(problem.free_sizes, 2), tuple(problem.free_sizes)]
    )
    for large in groups if wide else ():
        count = bisect_left(_POWERS, True, key=lambda scale: not _is_ordinary(model, _values(problem, large, scale)))
        scales = _POWERS[: max(count, 1)]
        points = _iterations(model, _values(problem, large, scales[-1]))
        for point in points:  # the conditions share their atoms
            for atom in atoms:
                point[atom] = evaluate(atom, point)
        for condition, hazards in wide.items():
            if any(evaluate(condition, point) for point in points):
                yield from ((hazard, _around(hazard, model, problem, large, scales)) for hazard in hazards)


def _values(problem: Problem, large: Sequence[Symbol], scale: int) -> dict[Symbol, int]:
    return {size: int(min(max(size.low, scale if size in large else 1), size.high)) for size in problem.free_sizes}


def _iterations(model: Model, values: dict[Symbol, int]) -> list[dict[Atom, int]]:
    points = [dict[Atom, int](values.items()) for _ in _SHARES]
    loops = dict.fromkeys(loop for place in places_of(model) for loop in place.loops)
    for point, share in zip(points, _SHARES, strict=True):
        for loop in loops:
            point[loop.counter] = max(int(evaluate(loop.ends[1], point) * share), evaluate(loop.counter, {}))
    return points


def _is_ordinary(model: Model, values: dict[Symbol, int]) -> bool:
    point = _iterations(model, values)[0]
    shapes = (memory.shape for memory in model.dimensions if any(extent.terms for extent in memory.shape))
    trips = (math.prod(point.get(counter, 0) + 1 for counter in each.counters) for each in model.statements)
    elements = (math.prod(evaluate(extent, point) for extent in shape) for shape in shapes)
    return max(elements, default=0) <= ORDINARY_LENGTH and max(trips, default=0) <= _MOST_INSTANCES


def _around(hazard: Hazard, model: Model, problem: Problem, large: Sequence[Symbol], scales: Sequence[int]) -> Formula:
    """The sizes up to the largest. A product is beyond Z3, so there the first scale that shows it is taken."""
    reached = logic.both(hazard.place.domain, hazard.condition, problem.solver.facts)
    for values in (_values(problem, large, scale) for scale in scales if not reached.is_affine):
        if any(evaluate(reached, point) for point in _iterations(model, values)):
            return logic.all_of(logic.equal(variable(size), value) for size, value in values.items())
    limits = _values(problem, large, scales[-1]).items()
    return logic.all_of(logic.at_least(limit + _LEEWAY * (size not in large), variable(size)) for size, limit in limits)
