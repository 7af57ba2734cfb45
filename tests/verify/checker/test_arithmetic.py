"""The prover's own index algebra is trusted, so it is held to Python's integers, and to Z3."""

import itertools
import operator
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.cases import by_alternatives, by_lane, by_tile_phase
from verify.checker.arithmetic.forms import Symbol, constant, variable
from verify.checker.arithmetic.moves import Move, eliminate
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem
from verify.checker.rules.points import Points
from verify.checker.solver import Solver
from verify.checker.terms.term import Terms
from verify.search.arithmetic.examples import evaluate
from verify.search.arithmetic.wording import worded
from verify.search.proposer import Proposer
from verify.search.values.sums import propose_interval

SYMBOLS = (Symbol.of("a", 0, 3), Symbol.of("b", -4, 2), Symbol.of("c", 0, 7))
POINTS = [dict(zip(SYMBOLS, p, strict=True)) for p in itertools.product(*(range(s.low, s.high + 1) for s in SYMBOLS))]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def lifted(build, compute, *operands):
    """An operand is a form, with the values that Python gives it at each point."""
    return build(*(form for form, _ in operands)), list(map(compute, *(values for _, values in operands)))


def number(value):
    return constant(value), [value] * len(POINTS)


def extended(inner):
    divisors = st.sampled_from([1, 2, 3, 4, 6, 8, 16]).map(number)
    tables = st.lists(st.integers(-3, 9), min_size=1, max_size=9)
    return st.one_of(
        *(
            st.builds(lifted, st.just(op), st.just(op), inner, inner)
            for op in (operator.add, operator.sub, operator.mul)
        ),
        st.builds(
            lambda x, k, y: lifted(lambda p, q, r: p * q + r, lambda p, q, r: p * q + r, x, k, y),
            inner,
            divisors,
            inner,
        ),
        st.builds(lifted, st.just(ix.floor_divide), st.just(lambda x, y: x // max(y, 1)), inner, divisors | inner),
        st.builds(lifted, st.just(ix.modulo), st.just(lambda x, y: x % max(y, 1)), inner, divisors | inner),
        st.builds(lifted, st.just(ix.minimum), st.just(min), inner, inner),
        st.builds(lifted, st.just(ix.maximum), st.just(max), inner, inner),
        st.builds(lifted, st.just(ix.rejoin), st.just(int), inner),
        st.builds(lambda x, k: lifted(lambda i: ix.mask(i, k), lambda v: v & k, x), inner, st.integers(-20, 20)),
        st.builds(
            lambda x, t: lifted(lambda i: ix.look_up(t, i), lambda v: t[min(max(v, 0), len(t) - 1)], x), inner, tables
        ),
        *(
            st.builds(
                lifted,
                st.just(lambda *f, c=c: ix.choose(c(*f[:2]), *f[2:])),
                st.just(lambda *v, p=p: v[2] if p(*v[:2]) else v[3]),
                *[inner] * 4,
            )
            for c, p in (
                (logic.less, operator.lt),
                (logic.equal, operator.eq),
                (lambda x, y: logic.negate(logic.equal(x, y)), operator.ne),
            )
        ),
    )


leaves = st.sampled_from([(variable(s), [point[s] for point in POINTS]) for s in SYMBOLS]) | st.integers(-9, 9).map(
    number
)
expressions = st.recursive(leaves, extended, max_leaves=7)


@seeded
@given(expressions)
def test_simplified_forms_keep_their_values_and_stay_within_their_ranges(pair):
    form, values = pair
    assert [evaluate(form, point) for point in POINTS] == values
    assert form.low <= min(values) and max(values) <= form.high


@seeded
@given(expressions, expressions)
def test_a_moved_form_is_right_wherever_the_new_value_is_in_range(pair, replacement):
    move = Move(SYMBOLS[2:], [replacement[0]])
    for point, value in zip(POINTS, replacement[1], strict=True):
        assert bool(evaluate(move.in_range, point)) is (0 <= value <= 7)
        if 0 <= value <= 7:
            assert evaluate(move(pair[0]), point) == pair[1][POINTS.index(point | {SYMBOLS[2]: value})]


@seeded
@given(expressions, expressions)
def test_solving_an_equation_keeps_its_solutions(left, right):
    left_over, point, formula = eliminate(SYMBOLS, logic.equal(left[0], right[0]))
    found = {tuple(evaluate(index, p) for index in point) for p in POINTS if evaluate(formula, p)}
    assert found == {tuple(p.values()) for p, x, y in zip(POINTS, left[1], right[1], strict=True) if x == y}
    assert formula.symbols <= set(left_over)


@settings(seeded, max_examples=100)
@given(expressions, st.integers(0, len(POINTS) - 1))
def test_z3_reads_a_form_as_we_do(pair, chosen):
    result = Symbol.of("result")
    pinned = [logic.equal(variable(symbol), value) for symbol, value in POINTS[chosen].items()]
    assert Solver().example(logic.both(*pinned, logic.equal(variable(result), pair[0])))[result] == pair[1][chosen]


def test_a_condition_is_worded_as_an_assumption_would_be():
    n, m = (variable(Symbol.of(name, 0)) for name in "nm")
    formula = logic.both(
        logic.equal(ix.modulo(n + 1, 4), 0), logic.either(logic.less(m, 3), logic.at_least(n, m * 2 - 1))
    )
    assert worded(formula) == "(n + 1) % 4 == 0 and (m <= 2 or n >= 2 * m - 1)"


BOUND = st.tuples(st.integers(-2, 2), st.integers(-1, 1), st.integers(-2, 2), st.integers(-3, 8))


@seeded
@given(st.lists(BOUND, max_size=3), st.sampled_from([None, 2, 3]), st.integers(0, 2))
def test_a_count_is_what_going_through_the_points_gives(bounds, stride, slope):
    a, b, c = map(variable, SYMBOLS)
    guard = logic.all_of(logic.at_least(a * i + b * j + c * k + shift, 0) for i, j, k, shift in bounds)
    guard = logic.both(guard, logic.equal(ix.modulo(a + c, stride), 0)) if stride else guard
    weight = a * slope + b + 5
    solver = Solver()
    checker = Checker(Problem((), (), {}, solver, Terms()), Proposer({"points": partial(propose_interval, solver)}))
    total = Points(checker, logic.both()).total("sum", (SYMBOLS[0], SYMBOLS[2]), guard, weight)
    assert total.symbols <= {SYMBOLS[1]}
    for value in range(SYMBOLS[1].low, SYMBOLS[1].high + 1):
        points = [point for point in POINTS if point[SYMBOLS[1]] == value and evaluate(guard, point)]
        assert evaluate(total, {SYMBOLS[1]: value}) == sum(evaluate(weight, point) for point in points)


def test_a_number_beyond_floats_beside_an_unbounded_size_is_an_obstacle():
    with pytest.raises(Obstacle, match="too large a number"):
        variable(Symbol.of("size", 0)) * (1 << 2000)


def test_the_cases_of_a_lane_have_the_points_of_the_formula():
    a, b, c = map(variable, SYMBOLS)
    formula = logic.less(ix.modulo(b, constant(3)) * 2 + ix.floor_divide(b, constant(2)) + a, c)
    cases = by_lane(formula)
    assert len(cases) == 7
    for point in POINTS:
        assert sum(bool(evaluate(case, point)) for case in cases) == bool(evaluate(formula, point))


@pytest.mark.parametrize("split", [by_tile_phase, by_alternatives])
def test_the_cases_of_a_formula_leave_out_none_of_its_points(split):
    size, tile = Symbol.of("size", 0), Symbol.of("tile", 0)
    n, t = variable(size), variable(tile)
    formula = logic.both(logic.less(t * 4, n), logic.either(logic.less(n, t * 4 + 3), logic.equal(n, 9)))
    cases, solver = split(formula), Solver()
    assert len(cases) > 1
    for point in ({size: a, tile: b} for a in range(14) for b in range(4)):
        there = logic.all_equal((n, t), [constant(value) for value in point.values()])
        assert any(solver.example(logic.both(case, there)) for case in cases) == bool(evaluate(formula, point))
