"""The enclosure must hold every order of the sums, and little else."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refimpl.interpreter import bind
from tests.nestproof.oracle.programs import from_c, matmul
from verify.refute.rounding import enclose

TYPES = {"float": np.float32, "double": np.float64}


def in_some_order(terms, rng):
    terms = list(terms)
    while len(terms) > 1:
        terms.append(terms.pop(rng.integers(len(terms))) + terms.pop(rng.integers(len(terms))))
    return terms[0]


def holds(enclosure, values):
    return abs(np.asarray(values, np.float64) - enclosure.centre) <= enclosure.radius


@pytest.fixture(scope="module", params=TYPES)
def dot(request, tmp_path_factory):
    return from_c(tmp_path_factory.mktemp("dot"), matmul(request.param, 1, 1, 12)), TYPES[request.param]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32), spread=st.integers(0, 30), tiny=st.booleans())
def test_any_order_and_the_exact_result_are_enclosed(dot, seed, spread, tiny):
    program, dtype = dot
    rng = np.random.default_rng(seed)
    scale = np.sqrt(np.finfo(dtype).tiny) / 100 if tiny else 1  # The products then underflow.
    a, b = (rng.normal(size=(2, 12)) * 2.0 ** rng.integers(-spread, spread + 1, (2, 12)) * scale).astype(dtype)
    enclosure = enclose(program, bind(program, {"A": a, "B": b}))["C"]
    assert holds(enclosure, [in_some_order(a * b, rng) for _ in range(20)]).all()
    exact = sum(Fraction(float(x)) * Fraction(float(y)) for x, y in zip(a, b, strict=True))
    assert abs(exact - Fraction(enclosure.centre.item())) <= enclosure.radius.item()


def test_the_bound_is_reached_within_a_factor_of_two(tmp_path):
    program = from_c(tmp_path, matmul("float", 1, 1, 100))
    a = np.array([1] + [2.0**-24] * 99, np.float32)  # In this order, every addition loses its whole term.
    enclosure = enclose(program, bind(program, {"A": a, "B": np.ones(100, np.float32)}))["C"]
    assert enclosure.radius.item() / 2 < enclosure.centre.item() - 1 <= enclosure.radius.item()


@pytest.mark.parametrize(("largest", "exact"), [(100, True), (2**24, False)])
def test_whole_numbers_have_no_error_while_their_sums_fit(tmp_path, largest, exact):
    program = from_c(tmp_path, matmul("float", 1, 1, 3))
    arguments = bind(program, {"A": np.array([largest, 1, -largest], np.float32), "B": np.ones(3, np.float32)})
    assert (enclose(program, arguments)["C"].radius.item() == 0) is exact


def test_nothing_is_promised_where_some_order_overflows(tmp_path):
    program = from_c(tmp_path, matmul("float", 1, 1, 3))
    arguments = bind(program, {"A": np.array([3e38, -3e38, 3e38], np.float32), "B": np.ones(3, np.float32)})
    assert np.isnan(enclose(program, arguments)["C"].radius.item())


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("s > 0 ? s : 0", lambda s: max(s, 0)),
        ("s > 0 ? 1.0f : -1.0f", lambda s: 1 if s > 0 else -1),
        ("fmaxf(-s, 0)", lambda s: max(-s, 0)),
        ("expf(s * 1000)", lambda s: np.exp(np.float64(s * np.float32(1000))).astype(np.float32)),
        ("1 / (s + 0.001f)", lambda s: np.float32(1) / (s + np.float32(0.001))),
        ("floorf(s)", np.floor),
    ],
)
def test_the_error_of_a_sum_passes_through_what_follows(tmp_path, formula, function):
    source = f"""#include <math.h>
    void f(const float x[4], float y[1]) {{ float s = 0; for (int i = 0; i < 4; i++) s += x[i]; y[0] = {formula}; }}"""
    program, rng = from_c(tmp_path, source), np.random.default_rng(0)
    x = np.array([10.1, 0.7, -10.1, -0.7], np.float32)
    enclosure = enclose(program, bind(program, {"x": x}))["y"]
    results = {float(function(in_some_order(x, rng))) for _ in range(50)}
    assert len(results) > 1
    assert holds(enclosure, list(results)).all()
    assert enclosure.radius.item() < 100 * (max(results) - min(results))


@pytest.mark.parametrize("formula", ["1 / s", "logf(s)"])
def test_no_bound_is_claimed_where_some_order_reaches_a_pole(tmp_path, formula):
    source = f"""#include <math.h>
    void f(const float x[3], float y[1]) {{ float s = x[0] + x[1] + x[2]; y[0] = {formula}; }}"""
    program = from_c(tmp_path, source)
    x = np.array([1, -1, 2.0**-25], np.float32)  # From the other end, the sum is 0.
    assert not np.isfinite(enclose(program, bind(program, {"x": x}))["y"].radius.item())


def test_a_maximum_may_start_from_infinity(tmp_path):
    source = """#include <math.h>
    void online_softmax_sum(const float x[3], float y[1]) {
        float top = -INFINITY, sum = 0;
        for (int i = 0; i < 3; i++) {
            float next = fmaxf(top, x[i]);
            sum = sum * expf(top - next) + expf(x[i] - next);
            top = next;
        }
        y[0] = sum;
    }"""
    program, x = from_c(tmp_path, source), np.array([0.5, 2.25, -1], np.float32)
    enclosure = enclose(program, bind(program, {"x": x}))["y"]
    assert holds(enclosure, np.exp(x.astype(float) - 2.25).sum()) and enclosure.radius.item() < 4e-6


def test_a_guarded_load_stays_guarded(tmp_path):
    source = """void f(const float x[3], float y[3]) {
        for (int i = 0; i < 3; i++) { y[i] = x[i] + (i > 0 ? x[i - 1] * y[i - 1] : 0.5f); } }"""
    program = from_c(tmp_path, source)
    arguments = bind(program, {"x": np.array([1, 2, 3], np.float32)})
    assert enclose(program, arguments)["y"].centre.tolist() == [1.5, 3.5, 10]
    assert not arguments[program.parameters[1]].any()
