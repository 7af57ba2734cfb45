"""Proposing how often a loop runs, from the tests that keep it going and the closed forms of its variables.

The count is that of arithmetic that never wraps. Unless the loop `is_plain`, nothing here is believed: `lowering`
claims that the source's own tests pass that often and then fail.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property, reduce

from refimpl.immutable import immutable
from refimpl.ir import Apply, Buffer, Const, DType, Expr, Op, Var, build, find, substitute, walk
from refimpl.ir.analysis import may_fault, mentions
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.c.loops.induction import Carried, Solution
from refimpl.readers.c.model.algebra import (
    Algebra,
    as_expr,
    choice_of,
    constant,
    exact_quotient,
    floor_quotient,
    signed,
    term,
)
from refimpl.readers.c.model.arithmetic import convert, folded, negation, select
from refimpl.readers.c.model.conditions import is_integer_comparison, slack
from refimpl.readers.c.model.values import ZERO
from refimpl.simplifier.linear import Linear, is_widening

_HUGE = 1 << 62  # stands for every larger bound


@immutable
class _Limit:
    """Where `applies` holds, a test passes `count` times and then fails. Where `endless` holds it surely never fails,
    short of an overflow that C leaves undefined."""

    count: Callable[[], Linear]
    applies: Expr = TRUE
    endless: Expr = FALSE
    is_guard: bool = False  # it fails at once or never
    counter: Var | None = None
    stop: Expr | None = None  # the same as a bound on `counter`
    is_exact: bool = False  # a `For` to that bound is the loop as written


class TripCount:
    """`before` are tested before each iteration, `after` at its end. What cannot be counted is left over."""

    def __init__(
        self,
        algebra: Algebra,
        carried: Sequence[Carried],
        solution: Solution,
        written: Set[Buffer],
        before: Sequence[Expr],
        after: Sequence[Expr],
        *,
        is_count_used: bool,
    ) -> None:
        self.algebra, self.written, self.is_count_used = algebra, written, is_count_used
        self.initial = {each.var: each.initial for each in carried}
        self.varying = {solution.iteration, *self.initial}
        self.steps = {var: step for var, step in solution.steps.items() if step != constant(0)}
        self.fixed = {var: self.initial[var] for var in solution.steps if var not in self.steps}
        self.solution = solution
        self.limits: list[_Limit] = []
        self.left: list[Expr] = []
        self.before = self._read(before, 0)
        self.has_left_before = bool(self.left)
        self.after = self._read(after, 1)
        self.has_later_exit = bool(after)
        self.has_count = any(limit.applies == TRUE or not limit.is_guard for limit in self.limits)

    def _read(self, tests: Sequence[Expr], extra: int) -> list[Expr]:
        """Those that can be counted."""
        counted: list[Expr] = []
        for test in tests:
            # Only a test that is surely reached may load or divide before the loop.
            is_reached = not extra and not self.left and all(limit.is_guard for limit in self.limits)
            now = substitute(test, self.fixed)
            limits = list(self._limits(self.solution.usually(now))) if is_reached or not may_fault(now) else []
            (counted if limits else self.left).append(now)
            self.limits += (
                [replace(limit, count=_plus_one(limit.count), stop=None) for limit in limits] if extra else limits
            )
        return counted

    def _limits(self, test: Expr) -> Iterator[_Limit]:
        if not self.written.isdisjoint(find(Buffer, test)) or mentions(test, self.varying - self.steps.keys()):
            return
        passes_first = substitute(test, self.initial)
        guard = _Limit(lambda: constant(0), negation(passes_first), passes_first, is_guard=True)
        if not mentions(test, self.varying):
            yield guard
            return
        if not (isinstance(test, Apply) and is_integer_comparison(test)) or test.op is Op.EQ:
            return
        is_ordering = test.op is not Op.NE
        gap = slack(test, self._form) or self._form(test.operands[1], True) - self._form(test.operands[0], True)
        weights = {var: gap.terms[key] for var in self.steps if (key := convert(var, DType.index)) in gap.terms}
        rest = reduce(lambda form, var: form - term(var) * weights[var], weights, gap)
        if mentions(as_expr(rest), self.varying) or not weights:
            return
        first, loss = self.algebra.exact(as_expr(rest)), constant(0)  # the gap, and its loss in each iteration
        for var, weight in weights.items():
            first += self.algebra.exact(as_expr(self._start(var))) * weight
            loss -= self.steps[var] * weight
        wraps = any(
            _can_wrap(node.dtype) for node in walk(test) if isinstance(node, Expr) and mentions(node, self.varying)
        )
        if self.solution.clamped & weights.keys():  # the last step is cut short, so even `!=` is met
            sign = 1 if is_ordering or next(iter(loss.terms.values()), loss.constant) > 0 else -1
            yield replace(self._until_used_up(first * sign, loss * sign), endless=FALSE)
            return
        if len(weights) == 1 and (choice := choice_of(self.steps[var := next(iter(weights))])):
            yield self._for_either_step(test, var, *choice)
            return
        counter = _counter_of(test, self.varying)
        if is_ordering and wraps and counter and not loss.terms and loss.constant < 0:
            yield from (replace(guard, endless=TRUE), self._until_it_wraps(test, counter))
            return
        limit = self._until_used_up(first, loss) if is_ordering else self._until_equal(first, loss)
        if wraps:
            limit = replace(limit, endless=self._never_fails(test, counter, passes_first))
        if len(weights) == 1 and not loss.terms and loss.constant and (loss.constant > 0 or not is_ordering):
            limit = self._with_stop(limit, test, *next(iter(weights.items())), rest)
        if wraps and is_ordering and self._may_start_wrapped(test):
            yield replace(guard, endless=TRUE)
        yield limit

    def _for_either_step(self, test: Expr, var: Var, condition: Expr, *steps: int) -> _Limit:
        """As with `i += backwards ? -1 : 1`."""
        arms, whole = [], self.steps[var]
        for step in steps:
            self.steps[var] = constant(step)
            arms.append(_combined(list(self._limits(test))))
        self.steps[var] = whole
        a, b = arms
        applies, endless = select(condition, a.applies, b.applies), select(condition, a.endless, b.endless)
        return _Limit(lambda: term(select(condition, as_expr(a.count()), as_expr(b.count()))), applies, endless)

    def _start(self, var: Var) -> Linear:
        return self.algebra.start(self.initial[var])

    def _form(self, expr: Expr, as_signed: bool = False) -> Linear:
        def invariant(part: Expr) -> Linear:
            if isinstance(part, Const):
                is_full_width = as_signed and part.dtype.bits >= 32
                return constant(
                    signed(int(part.value), part.dtype.bits) if is_full_width else min(int(part.value), _HUGE)
                )
            return term(part) if part in self.varying else self.algebra.congruent(part, part.dtype.bits)

        return self.algebra.around(expr, self.varying, leaf=invariant)

    def _may_start_wrapped(self, test: Apply) -> bool:
        """As `i < n` does after `size_t i = m - 1`. The test then fails at once, whatever exact arithmetic says."""
        sides = (self._form(side) for side in test.operands if side.dtype.is_unsigned and mentions(side, self.varying))
        starts = {convert(var, DType.index): self._start(var) for var in self.steps}
        firsts = (
            sum((starts.get(t, Linear({t: 1})) * c for t, c in side.terms.items()), constant(side.constant))
            for side in sides
        )
        return not all(map(self.algebra.seems_natural, firsts))

    def _until_used_up(self, first: Linear, loss: Linear) -> _Limit:
        entered = folded(Op.GT, as_expr(first), ZERO)
        if not loss.terms and (size := loss.constant) > 0:
            rounded_up = first + constant(size - 1)
            if self.algebra.seems_natural(rounded_up):
                return _Limit(lambda: floor_quotient(rounded_up, size))
            return _Limit(lambda: floor_quotient(self.algebra.at_least_zero(first) + constant(size - 1), size))
        applies = select(entered, folded(Op.GT, as_expr(loss), ZERO), TRUE)
        if not loss.terms:
            return _Limit(lambda: constant(0), applies, negation(applies), is_guard=True)
        quotient = build.floordiv(as_expr(first + loss - constant(1)), as_expr(loss))
        return _Limit(lambda: term(select(entered, quotient, ZERO)), applies, negation(applies))

    def _until_equal(self, first: Linear, loss: Linear) -> _Limit:
        at_once = folded(Op.EQ, as_expr(first), ZERO)
        if loss == constant(0):
            return _Limit(lambda: constant(0), at_once, negation(at_once), is_guard=True)
        if loss.terms:
            gap, size = as_expr(first), as_expr(loss)
            quotient = build.floordiv(gap, size)
            meets = build.all_of([folded(Op.EQ, build.floormod(gap, size), ZERO), folded(Op.GE, quotient, ZERO)])
            applies = select(at_once, TRUE, select(folded(Op.NE, size, ZERO), meets, FALSE))
            return _Limit(lambda: term(select(at_once, ZERO, quotient)), applies, negation(applies))
        ahead, stride = first * (1 if loss.constant > 0 else -1), abs(loss.constant)
        exact = folded(Op.EQ, build.floormod(as_expr(ahead), stride), ZERO) if stride > 1 else TRUE
        applies = (
            exact if self.algebra.seems_natural(ahead) else select(folded(Op.GE, as_expr(ahead), ZERO), exact, FALSE)
        )
        return _Limit(lambda: floor_quotient(ahead, stride), applies, negation(applies))

    def _until_it_wraps(self, test: Apply, counter: Var) -> _Limit:
        """A counter that moves away from its bound, as in `for (size_t i = n - 1; i < n; i--)`."""
        step, start = self.steps[counter].constant, self._start(counter)
        room = start - constant(counter.dtype.min) if step < 0 else constant(min(counter.dtype.max, _HUGE)) - start
        endless = self._never_fails(test, counter, TRUE)
        return _Limit(lambda: floor_quotient(room, abs(step)) + constant(1), endless=endless)

    def _never_fails(self, test: Apply, counter: Var | None, passes_first: Expr) -> Expr:
        """For a test on something that wraps: where no value that its counter can take makes it fail."""
        if counter is None or not _can_wrap(counter.dtype):
            return FALSE
        dtype, step = counter.dtype, self.steps[counter]
        stuck = select(passes_first, folded(Op.EQ, as_expr(step), ZERO), FALSE) if step.terms else FALSE
        extremes = [Const(end, dtype) for end in (dtype.min, dtype.max)]
        side, bound = test.operands if mentions(test.operands[0], {counter}) else test.operands[::-1]
        if _widened(side) is not counter:
            return stuck
        if test.op is not Op.NE:
            holds = [_refolded(substitute(test, {counter: end})) for end in extremes]
            rises = (test.op in (Op.LT, Op.LE)) == (side is test.operands[0])
            beyond = _is_beyond(bound, dtype, test.op in (Op.LE, Op.GE)) if rises and dtype.bits >= 32 else TRUE
            return select(stuck, TRUE, all_in_turn([*holds, beyond]))
        low, high = (convert(end, bound.dtype) for end in extremes)
        outside = select(folded(Op.LT, bound, low), TRUE, folded(Op.GT, bound, high)) if side is not counter else FALSE
        outside = all_in_turn([outside, _is_beyond(bound, dtype, False)]) if dtype.bits >= 32 else outside
        stride = 1 if step.terms else abs(step.constant) & -abs(step.constant)  # its low bits never change
        gap = self.algebra.congruent(bound, dtype.bits) - self._start(counter)
        misses = folded(Op.NE, build.floormod(as_expr(gap), stride), ZERO) if stride > 1 else FALSE
        return select(stuck, TRUE, select(misses, TRUE, outside))

    def _with_stop(self, limit: _Limit, test: Apply, var: Var, weight: int, rest: Linear) -> _Limit:
        if self.steps[var].terms:
            return limit
        step, start = self.steps[var].constant, self.initial[var]
        side, bound = test.operands if mentions(test.operands[0], {var}) else test.operands[::-1]
        is_bare = not mentions(bound, self.varying) and var not in self.solution.clamped
        if is_bare and not _can_wrap(var.dtype):
            # Its overflow is a fault in C too. One that starts at 0 and rises keeps its value as an unsigned number.
            keeps_value = isinstance(start, Const) and start.value >= 0 and step > 0 and _uncast(side) is var
            if test.op in (Op.LT, Op.GT) and (_widened(side) is var or keeps_value):
                return replace(limit, counter=var, stop=bound, is_exact=True)
            if _widened(side) is var:
                past = (
                    bound if test.op is Op.NE else as_expr(self.algebra.around(bound) + constant(1 if step > 0 else -1))
                )
                return replace(limit, counter=var, stop=past, is_exact=True)
        if is_bare and side is var and abs(step) == 1 and test.op in (Op.LT, Op.GT):
            return replace(limit, counter=var, stop=bound, is_exact=True)  # it meets its bound before it can wrap
        if test.op is Op.NE:
            return replace(limit, counter=var)
        stop = (
            floor_quotient(rest + constant(-weight - 1), -weight) if weight < 0 else floor_quotient(rest * -1, weight)
        )
        return replace(limit, counter=var, stop=as_expr(stop))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is one of the forms that mean what a `For` over the source's own counter does."""
        limits = [limit for limit in self.limits if not (limit.is_guard and limit.endless == TRUE)]
        if (
            self.after
            or self.solution.clamped
            or not all(limit.is_exact and limit.counter is limits[0].counter for limit in limits)
        ):
            return False
        if self.is_count_used and any(n.dtype.is_unsigned for n in walk(*self.before) if isinstance(n, Expr)):
            return False  # the `For` would be right, but the count need not be
        is_one_kind = (
            all(limit.applies == TRUE for limit in limits) and len({e.stop and e.stop.dtype for e in limits}) == 1
        )
        return len(limits) == 1 or is_one_kind

    @property
    def may_be_negative(self) -> bool:
        """Whether the count matters, and takes a `size_t` for less than 2**63."""
        if not (self.is_count_used or any(isinstance(test, Apply) and test.op is Op.NE for test in self.before)):
            return False
        count = as_expr(self.count)
        return any(part.dtype is DType.uint64 for part in find(Expr, count)) and self.algebra.bounds(count)[0] < 0

    @property
    def needs_claims(self) -> bool:
        return not self.is_plain or self.may_be_negative or self.applies != negation(self.endless)

    @cached_property
    def endless(self) -> Expr:
        """Where the loop surely never ends."""
        return FALSE if self.left or self.solution.usual else _combined(self.limits).endless

    @cached_property
    def applies(self) -> Expr:
        """Where `count` has a meaning."""
        return _combined(self.limits).applies

    @cached_property
    def count(self) -> Linear:
        return _combined(self.limits).count()

    @cached_property
    def counter(self) -> Var | None:
        """A variable of the source that the `For` may as well step, since the others are multiples of it."""
        named = (limit.counter for limit in self.limits if limit.counter and limit.stop)
        steady = (var for var, step in self.steps.items() if not step.terms and self.has_later_exit)
        steady = (var for var in steady if not find(Var, self.initial[var]))  # or its bounds may not be affine
        if (counter := next(named, None) or next(steady, None)) is None or self.is_plain:
            return counter
        step = self.steps[counter].constant
        return counter if step > 0 and all(exact_quotient(other, step) for other in self.steps.values()) else None

    def range(self) -> tuple[Expr, Expr, int]:
        """Of the `For` over `counter`, or over its twin of type `index` unless the loop is plain."""
        assert self.counter
        start, step = self._start(self.counter), self.steps[self.counter].constant
        stops = [limit.stop for limit in self.limits if limit.stop and limit.counter is self.counter]
        if not self.is_plain:
            if len(stops) < len(self.limits) or any(limit.applies != TRUE for limit in self.limits):
                return as_expr(start), as_expr(start + self.count * step), step
            stops = [as_expr(self._form(stop)) for stop in stops]
        stop = reduce(lambda a, b: folded(Op.MIN if step > 0 else Op.MAX, a, b), stops)
        return self.initial[self.counter] if self.is_plain else as_expr(start), stop, step

    def runs_that_often(self) -> Expr:
        """The claim that the `For` has `count` iterations."""
        count = as_expr(self.count)
        if self.counter:
            start, stop, step = self.range()
            end = self._start(self.counter) + self.count * step
            if as_expr(end) != stop:
                length = build.sub(stop, start) if step > 0 else build.sub(start, stop)
                return folded(Op.EQ, count, build.ceildiv(folded(Op.MAX, length, ZERO), abs(step)))
        return TRUE if self.algebra.bounds(count)[0] >= 0 else folded(Op.GE, count, ZERO)


def _combined(limits: Sequence[_Limit]) -> _Limit:
    """The test that fails first ends the loop."""
    if len(limits) == 1:
        return limits[0]
    conditions = [limit.applies for limit in limits]
    applies = TRUE if TRUE in conditions else reduce(lambda a, b: select(b, TRUE, a), reversed(conditions))

    def count() -> Linear:
        # Guards go last, so that each is tested before anything that it guards.
        first, *others = sorted(limits, key=lambda limit: (limit.applies == TRUE, not limit.is_guard))[::-1]
        total, is_known = as_expr(first.count()), first.applies
        for limit in others:
            own = as_expr(limit.count())
            least = own if own == ZERO else select(is_known, folded(Op.MIN, own, total), own)
            total, is_known = select(limit.applies, least, total), select(is_known, TRUE, limit.applies)
        return term(total)

    return _Limit(count, applies, all_in_turn([limit.endless for limit in limits]))


def all_in_turn(conditions: Sequence[Expr]) -> Expr:
    """As `&&`."""
    total: Expr = TRUE
    for condition in reversed(conditions):
        total = FALSE if FALSE in (condition, total) else select(condition, total, FALSE)
    return total


def _plus_one(count: Callable[[], Linear]) -> Callable[[], Linear]:
    return lambda: count() + constant(1)


def _can_wrap(dtype: DType) -> bool:
    return dtype.is_unsigned or (dtype.is_integer and dtype.bits < 32)


def _widened(expr: Expr) -> Expr:
    """Without the conversions that keep every value."""
    while isinstance(expr, Apply) and is_widening(expr):
        expr = expr.operands[0]
    return expr


def _uncast(expr: Expr) -> Expr:
    """Without the conversions that keep every value from 0 up."""
    while isinstance(expr, Apply) and expr.op is Op.CAST and expr.dtype.is_integer:
        if not (expr.operands[0].dtype.is_integer and expr.dtype.max >= expr.operands[0].dtype.max):
            break
        expr = expr.operands[0]
    return expr


def _counter_of(test: Apply, varying: Set[Var]) -> Var | None:
    """The one variable that it compares with something fixed."""
    for side, other in (test.operands, test.operands[::-1]):
        if isinstance(var := _uncast(side), Var) and var in varying and not mentions(other, varying):
            return var
    return None


def _is_beyond(bound: Expr, dtype: DType, inclusive: bool) -> Expr:
    """Whether the value that ends the loop wraps in `dtype`. So spelled, it is checked just where overflow is."""
    if bound.dtype is dtype:
        return folded(Op.LT, folded(Op.ADD, bound, Const(1, dtype)), bound) if inclusive else FALSE
    end = folded(Op.ADD, bound, Const(1, bound.dtype)) if inclusive else bound
    return folded(Op.NE, Apply(Op.CAST, (convert(end, dtype),), end.dtype), end)


def _refolded(expr: Expr) -> Expr:
    if not isinstance(expr, Apply):
        return expr
    return folded(expr.op, *map(_refolded, expr.operands), to=expr.to)
