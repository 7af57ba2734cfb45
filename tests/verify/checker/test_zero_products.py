"""A product with 0 drops out of a sum only where its other factor is finite."""

import math

import pytest

from refimpl import ir
from refimpl.ir import Const, DType, Var, build
from tests.refimpl.interpreter.programs import add_to, buffer, load, loop, program, store
from tests.verify.building import op, prove, verdict
from tests.verify.pairs import polyhedral_proof

n, i, j = Var("n"), Var("i"), Var("j")
ZERO, PADDED = Const(0, DType.float32), build.mul(build.ceildiv(n, 4), 4)
w, x, y = buffer("w", n), buffer("x", PADDED), buffer("y", 1)
LAST, LIVE = op("min", i, build.sub(n, 1)), op("lt", i, n)
SIZES = [{}, {"assume": ("n == 5",), "method": "bounded"}, {"assume": ("n == 400001",)}]


def weighted(factor, count=n):
    weight = load(w, i) if count is n else ir.Select(LIVE, load(w, i), ZERO)
    return program([n, w, x, y], store(y, [0], 0.0), loop(i, count, add_to(y, [0], op("mul", weight, factor))))


def masked(value):
    return ir.Select(LIVE, value, ZERO)


@pytest.mark.parametrize("options", SIZES, ids=["any size", "bounded", "large"])
def test_an_element_that_before_never_reads_may_be_nan(options):
    before = weighted(load(x, i))
    assert verdict(before, weighted(masked(load(x, i)), PADDED), **options) == "equivalent"
    assert verdict(before, weighted(load(x, LAST), PADDED), **options) == "reassociated"
    result = prove(before, weighted(load(x, i), PADDED), **options)
    assert result.verdict == "different" and result.counterexample.values[1] == "nan"
    assert all(map(math.isfinite, result.counterexample.inputs["after"]["x"][: result.counterexample.sizes["n"]]))


@pytest.mark.parametrize("options", SIZES[:2], ids=["any size", "bounded"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda v: op("sub", v, load(x, 0)), "reassociated"),
        (lambda v: op("tanh", op("add", v, load(x, 0))), "reassociated"),
        (lambda v: op("div", load(x, 0), v), "different"),
        (lambda v: op("log", op("mul", v, load(x, 0))), "different"),
    ],
)
def test_a_computed_factor_must_be_shown_finite(function, expected, options):
    before, after = weighted(function(load(x, i))), weighted(function(masked(load(x, i))), PADDED)
    assert verdict(before, after, **options) == expected
    assert verdict(after, before, **options) == expected


def test_an_output_that_is_scaled_by_zero_is_read():
    before = weighted(load(x, i))
    scaled = program([n, w, x, y], store(y, [0], op("mul", load(y, 0), 0.0)), before.body.statements[1])
    assert verdict(before, scaled) == "different"
    assert verdict(scaled, scaled) == "equivalent"


def test_a_sum_of_inputs_is_finite():
    total = buffer("total")

    def scaled_by_total(count, step):
        rest = weighted(load(total), count).body
        return program([n, w, x, y], ir.Allocate(total, build.block([store(total, [], 1.0), loop(j, n, step), rest])))

    adding, multiplying = add_to(total, [], load(w, j)), store(total, [], op("mul", load(total), load(w, j)))
    assert verdict(scaled_by_total(n, adding), scaled_by_total(PADDED, adding)) == "reassociated"
    assert verdict(scaled_by_total(n, multiplying), scaled_by_total(PADDED, multiplying)) != "reassociated"


@pytest.mark.parametrize(
    ("step", "is_finite"),
    [("t + v * v * v * v", True), ("t + v * v * v * v * v * v * v", False), ("t + t + v", False)],
)
def test_a_sum_is_finite_only_if_its_bound_fits(step, is_finite):
    each = "for (int i = 0; i < n; i++) "
    before = f"float s = 0; {each} s += x[i]; y[0] = s;"
    after = f"float s = 0, t = 0; {each} {{ float v = x[i]; s += v; t = {step}; }} y[0] = s + 0 * t;"
    assert (polyhedral_proof("int n, const float x[n], float y[1]", before, after) is not None) == is_finite


def test_a_mask_is_an_ordinary_input():
    def total(padding):
        term = ir.Select(LIVE, op("exp", load(x, i)), padding)
        return program([n, x, y], store(y, [0], 0.0), loop(i, PADDED, add_to(y, [0], term)))

    result = prove(total(ZERO), total(op("mul", load(x, 0), 0.0)))
    assert result.verdict == "different" and result.counterexample.inputs["after"]["x"][0] == -math.inf
