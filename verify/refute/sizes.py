"""Which sizes to try."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from refimpl.ir import Var
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula, constant, variable
from verify.checker.arithmetic.index import maximum
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem
from verify.search.arithmetic.examples import Values, evaluate, least

_SHUFFLES = 6
_LONG = 1_100  # a 16-bit sum of this many random bytes overflows
_LONGER = 8_300
_OTHERS = (2, 19)  # within a register tile, and past one


def sizes_at(problem: Problem, values: Values) -> dict[Var, int]:
    return {var: evaluate(size, values) for var, size in problem.sizes.items()}


def pinned(problem: Problem, sizes: Mapping[Var, int]) -> Formula:
    return logic.all_of(logic.equal(value, sizes[var]) for var, value in problem.size_values.items())


def smallest(problem: Problem, formula: Formula) -> Values | None:
    """A solution with sizes as small as can be found. Where Z3 cannot solve a product, it tries some sizes."""
    solver, free, formula = problem.solver, problem.free_sizes, logic.both(formula, problem.representable)
    with suppress(Obstacle):
        total = sum((maximum(variable(size), -variable(size)) for size in free), constant(0))
        return (found := solver.example(formula)) and least(solver, formula, total, found)
    corners = [[int(v) for v in (s.low, s.low + 1, s.low + 2, s.low + 9, s.high) if abs(v) < math.inf] for s in free]
    for values in sorted(itertools.islice(itertools.product(*corners), 200), key=sum):
        with suppress(Obstacle):
            if found := solver.example(logic.both(formula, *map(logic.equal, map(variable, free), values))):
                return found
    return None


def growing(problem: Problem, formula: Formula, margins: Sequence[int]) -> Iterator[Values]:
    """The smallest solution, then the smallest in which each size that can be is that much larger."""
    if (first := smallest(problem, formula)) is not None:
        yield first
        for margin in margins if problem.free_sizes else ():
            larger = _granted(problem, formula, [evaluate(size, first) + margin for size in problem.free_sizes])
            if larger is not formula and (found := smallest(problem, larger)) is not None:
                yield found


def assorted_sizes(problem: Problem) -> Iterator[dict[Var, int]]:
    """Unequal sizes, which show a stride mistaken for another; then each in turn empty, and then long."""
    free, rng = problem.free_sizes, random.Random(0)
    wishes = [rng.sample(range(2, len(free) + 4), len(free)) for _ in range(_SHUFFLES if len(free) > 1 else 0)]
    wishes += [[0 if other is size else 1 for other in free] for size in free]
    wishes += [[_LONG if other is size else rest for other in free] for rest in _OTHERS for size in free]
    return _at_least(problem, wishes)


def long_sizes(problem: Problem) -> Iterator[dict[Var, int]]:
    """Each in turn long, and then long enough for each of 32 lanes of bytes to wrap."""
    free = problem.free_sizes
    return _at_least(
        problem, [[n if other is size else 2 for other in free] for n in (_LONG, _LONGER) for size in free]
    )


def smaller_sizes(problem: Problem, sizes: Mapping[Var, int]) -> Iterator[dict[Var, int]]:
    """The same sizes, capped at 1, 2, 4 and so on."""
    values = [sizes[var] for var, size in problem.sizes.items() if size in problem.free_sizes]
    return _at_least(problem, [[min(value, 1 << n) for value in values] for n in range(max(values).bit_length())])


def _at_least(problem: Problem, wishes: Sequence[Sequence[int]]) -> Iterator[dict[Var, int]]:
    """A size that cannot be so long comes as near as its bound, or else half that, which leaves room for a multiple."""
    for wish in wishes:
        allowed = [int(min(value, size.high)) for size, value in zip(problem.free_sizes, wish, strict=True)]
        formula = _granted(problem, TRUE, allowed)
        if allowed != wish:
            formula = _granted(problem, formula, [value // 2 for value in allowed])
        if (found := smallest(problem, formula)) is not None:
            yield sizes_at(problem, found)


def _granted(problem: Problem, formula: Formula, least_values: Sequence[int]) -> Formula:
    """`formula`, with each size at least as asked if it can be."""
    for size, value in zip(problem.free_sizes, least_values, strict=True):
        wish = logic.both(formula, logic.at_least(variable(size), value))
        formula = formula if problem.solver.never(wish) else wish
    return formula
