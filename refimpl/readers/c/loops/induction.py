"""Closed forms: the value of each variable that a loop carries, as a function of the iteration's number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from refimpl.errors import Fault
from refimpl.ir import Apply, Const, DType, Expr, Load, Mutator, Op, Select, Var, build, find, substitute, walk
from refimpl.ir.analysis import mentions
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.c.model.algebra import Algebra, as_expr, constant, signed, term, times
from refimpl.readers.c.model.arithmetic import convert, folded, negation, select, wrapped
from refimpl.readers.c.model.conditions import is_integer_comparison, slack
from refimpl.simplifier.linear import Linear

MAX_PERIOD = 64
_HUGE = 1 << 32


@dataclass
class Carried:
    """`var` stands for the value at the start of an iteration, and `end`, if it is known, for that at its end."""

    var: Var
    initial: Expr
    end: Expr | None = None


@dataclass
class Solution:
    """`closed` is in terms of `iteration`. `steps` has those variables that change by a fixed amount, maybe 0."""

    iteration: Var
    closed: dict[Var, Expr] = field(default_factory=dict)
    steps: dict[Var, Linear] = field(default_factory=dict)
    clamped: set[Var] = field(default_factory=set)  # their last step may be another
    usual: dict[Expr, Expr] = field(default_factory=dict)  # what these are in all but the last iteration

    def usually(self, expr: Expr) -> Expr:
        for part, value in self.usual.items():
            expr = _replaced(expr, part, value)
        return expr

    def at(self, expr: Expr, iteration: Expr) -> Expr:
        return substitute(substitute(expr, self.closed), {self.iteration: iteration})


def solve(
    algebra: Algebra, carried: Sequence[Carried], before: Sequence[Expr], after: Sequence[Expr], iteration: Var
) -> Solution:
    """`before` are the tests at the start of an iteration, and `after` those at its end."""
    solution = Solution(iteration)
    ends = {each.var: each.end for each in carried if each.end is not None}
    varying = {iteration, *(each.var for each in carried)}
    progress = True
    while progress:
        progress = False
        for each in carried:
            if each.var in ends and each.var not in solution.closed:
                progress |= _solve_one(algebra, each, ends[each.var], varying, solution)
        if not progress:
            unclamped = _without_a_clamp(algebra, ends, before, after, varying, solution)
            unclamped = unclamped or _without_a_last_turn(ends, before, after, varying, solution)
            unclamped = unclamped or _in_whole_tiles(algebra, ends, before, after, varying, solution)
            solution.clamped.update(var for var, end in unclamped.items() if end is not ends[var])
            ends, progress = ends | unclamped, any(end != ends[var] for var, end in unclamped.items())
    return solution


def linear_value(algebra: Algebra, each: Carried, offset: Linear) -> Expr:
    dtype = each.var.dtype
    form = algebra.start(each.initial) + offset
    if dtype is DType.uint64 and any(abs(factor) >= _HUGE for factor in (form.constant, *form.terms.values())):
        # As in a hash, where `index` arithmetic would overflow.
        parts = (folded(Op.MUL, convert(part, dtype), Const(factor, dtype)) for part, factor in form.terms.items())
        return reduce(partial(folded, Op.ADD), [Const(form.constant, dtype), *parts])
    return wrapped(as_expr(form), dtype)


def _solve_one(algebra: Algebra, each: Carried, end: Expr, varying: set[Var], solution: Solution) -> bool:
    var, iteration = each.var, solution.iteration
    end = substitute(end, solution.closed)
    step = constant(0) if end is var else None
    if step is None and var.dtype.is_integer:
        bits = var.dtype.bits
        step = algebra.around(
            end, {var}, bits, lambda part: term(part) if part is var else algebra.congruent(part, bits)
        )
        step = Linear((step - term(var)).terms, signed(step.constant, bits))
    if step is not None and not mentions(as_expr(step), varying):
        solution.steps[var] = step
        still = step == constant(0)
        solution.closed[var] = each.initial if still else linear_value(algebra, each, times(term(iteration), step))
    elif not mentions(end, varying - {iteration}):  # it lags one iteration behind
        earlier = substitute(end, {iteration: build.sub(iteration, 1)})
        solution.closed[var] = select(build.apply(Op.EQ, iteration, 0), each.initial, earlier)
    elif values := _cycle(each, end):
        solution.closed[var] = _periodic(values, iteration)
    return var in solution.closed


def _cycle(each: Carried, end: Expr) -> list[Const] | None:
    """The values of a variable such as a ring's slot, which comes back to where it began."""
    if not isinstance(each.initial, Const) or find(Var, end) != [each.var]:
        return None
    from refimpl.interpreter import evaluate_index

    values = [each.initial]
    while len(values) <= MAX_PERIOD:
        try:
            following = Const(evaluate_index(end, {each.var: int(values[-1].value)}), end.dtype)
        except Fault:
            return None
        if following == values[0]:
            return values
        values.append(following)
    return None


def _periodic(values: Sequence[Const], iteration: Var) -> Expr:
    period, first, dtype = len(values), int(values[0].value), values[0].dtype
    for direction in (1, -1):
        if all(value.value == (first + direction * k) % period for k, value in enumerate(values)):
            return convert(build.floormod(as_expr(term(iteration) * direction + constant(first)), period), dtype)
    result: Expr = values[-1]
    for phase in reversed(range(period - 1)):
        result = select(in_phase(iteration, phase, period), values[phase], result)
    return result


def in_phase(iteration: Expr, phase: int, period: int) -> Expr:
    return folded(Op.EQ, build.floormod(iteration, period), Const(phase))


def _going_on(ends: Mapping[Var, Expr], before: Sequence[Expr], after: Sequence[Expr]) -> list[Expr]:
    """The tests that lead to one more iteration. What follows is claimed, so `!=` may stand for either ordering."""
    tests = [*(substitute(test, ends) for test in before), *after]
    unequal = [test for test in tests if isinstance(test, Apply) and test.op is Op.NE and is_integer_comparison(test)]
    return [*tests, *(replace(test, op=op) for test in unequal for op in (Op.GT, Op.LT))]


def _without_a_clamp(
    algebra: Algebra,
    ends: Mapping[Var, Expr],
    before: Sequence[Expr],
    after: Sequence[Expr],
    varying: set[Var],
    solution: Solution,
) -> dict[Var, Expr]:
    """The ends with `min(tile, remaining)` as `tile`, where only the last iteration can take the other value."""
    unsolved = {var: end for var, end in ends.items() if var not in solution.closed}
    tests = _going_on(ends, before, after)

    def form(expr: Expr) -> Linear:
        return algebra.around(expr, varying, leaf=algebra.exact)

    def ends_loop(test: Expr, excess: Linear) -> bool:
        left = slack(test, form)
        return left is not None and any(not f.terms and f.constant <= 0 for f in (left, left + excess))

    for clamp in walk(*unsolved.values()):
        if isinstance(clamp, Apply | Select) and mentions(clamp, varying):
            for usual, short, excess in _readings(clamp, form):
                if any(all(ends_loop(_replaced(test, clamp, v), excess) for v in (usual, short)) for test in tests):
                    steady = {var: _replaced(end, clamp, usual) for var, end in unsolved.items()}
                    if any(not mentions(as_expr(form(end) - term(var)), varying) for var, end in steady.items()):
                        solution.usual[clamp] = usual
                        return steady
    return {}


def _without_a_last_turn(
    ends: Mapping[Var, Expr], before: Sequence[Expr], after: Sequence[Expr], varying: set[Var], solution: Solution
) -> dict[Var, Expr]:
    """The ends without a branch that ends the loop, as in `if (n >= 4) { ...; n -= 4; } else { ...; n = 0; }`."""
    unsolved = {var: end for var, end in ends.items() if var not in solution.closed}
    tests = [*(substitute(test, ends) for test in before), *after]
    for condition in dict.fromkeys(choice.condition for choice in find(Select, *unsolved.values())):
        for usual in (TRUE, FALSE) if mentions(condition, varying) else ():
            if any(_replaced(test, condition, negation(usual)) == FALSE for test in tests):
                solution.usual[condition] = usual
                return {var: _replaced(end, condition, usual) for var, end in unsolved.items()}
    return {}


def _in_whole_tiles(
    algebra: Algebra,
    ends: Mapping[Var, Expr],
    before: Sequence[Expr],
    after: Sequence[Expr],
    varying: set[Var],
    solution: Solution,
) -> dict[Var, Expr]:
    """The ends with each choice made that going on decides, as that of `if (left < 3) row2 = row0;` in a tile of 4."""
    form = partial(algebra.around, focus=varying, leaf=algebra.exact)
    tests = (solution.usually(test) for test in _going_on(ends, before, after))
    steps = {convert(var, DType.index): step.constant for var, step in solution.steps.items() if not step.terms}
    slacks = (left for test in tests if (left := slack(test, form)) is not None)
    margins = [left for left in slacks if sum(k * steps.get(part, 0) for part, k in left.terms.items()) < 0]

    def decided(end: Expr) -> Expr:
        choices = (node for node in walk(end) if isinstance(node, Apply | Select) and mentions(node, varying))
        for choice in choices if margins else ():
            for usual, _, excess in _readings(choice, form):
                if any(not (rest := left + excess).terms and rest.constant <= 0 for left in margins):
                    return decided(_replaced(end, choice, usual))
        return end

    whole = {var: decided(end) for var, end in ends.items() if var not in solution.closed}
    changed = {var: end for var, end in whole.items() if end is not ends[var]}
    return {var: end for var, end in changed.items() if not mentions(as_expr(form(end) - term(var)), varying)}


def _readings(clamp: Apply | Select, form: Callable[[Expr], Linear]) -> Iterator[tuple[Expr, Expr, Linear]]:
    """Each way to call one value usual and the other short, with what is at least 0 when the short one is taken."""
    if not clamp.dtype.is_integer:
        return
    if isinstance(clamp, Select):
        for usual, short, when in (
            (clamp.otherwise, clamp.then, clamp.condition),
            (clamp.then, clamp.otherwise, negation(clamp.condition)),
        ):
            if (margin := slack(when, form)) is not None:
                yield usual, short, margin - constant(1)
    elif clamp.op in (Op.MIN, Op.MAX):
        for usual, short in (clamp.operands, clamp.operands[::-1]):
            yield usual, short, (form(usual) - form(short)) * (1 if clamp.op is Op.MIN else -1)


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    class Replacer(Mutator):
        def mutate_Apply(self, node: Apply) -> Expr:
            return new if node == old else folded(node.op, *map(self.mutate, node.operands), to=node.to)

        def mutate_Select(self, node: Select) -> Expr:
            return new if node == old else select(*map(self.mutate, (node.condition, node.then, node.otherwise)))

    result: Expr = Replacer().mutate(expr) if old in walk(expr) else expr
    return result


def is_geometric(algebra: Algebra, each: Carried) -> bool:
    """Whether each iteration multiplies or divides it by 2 or more, so that it runs out within its width in bits."""
    scaling = _scaling(each)
    return scaling is not None and algebra.around(scaling[1], {each.var}).terms == term(each.var).terms


def comes_to_rest(each: Carried, tests: Expr, carried: Sequence[Carried]) -> bool:
    """Whether the tests give the same answer for ever once it has run out, or it has overflowed by then."""
    scaling = _scaling(each)
    if scaling is None or find(Load, tests) or mentions(tests, {other.var for other in carried if other is not each}):
        return False
    op, value, factor = scaling
    return value is each.var and (op is not Op.MUL or factor % 2 == 0)


def _scaling(each: Carried) -> tuple[Op, Expr, int] | None:
    end = each.end
    while isinstance(end, Apply) and end.op is Op.CAST and end.dtype is not DType.bool:
        end = end.operands[0]
    if not (isinstance(end, Apply) and end.op in (Op.MUL, Op.SHL, Op.SHR, Op.TRUNCDIV)):
        return None
    value, factor = end.operands[:: -1 if end.op is Op.MUL and isinstance(end.operands[0], Const) else 1]
    least = 1 if end.op in (Op.SHL, Op.SHR) else 2
    return (end.op, value, int(factor.value)) if isinstance(factor, Const) and factor.value >= least else None
