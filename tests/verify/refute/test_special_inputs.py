"""A warning that reordered reductions differ on NaN comes with its input, however long they are."""

import pytest

from tests.verify.pairs import messages, prove_c

PLAIN = "y[0] = -INFINITY; for (int i = 0; i < 4096; i++) y[0] = y[0] > x[i] ? y[0] : x[i];"
LANES = """y[0] = -INFINITY; for (int l = 0; l < 4; l++) {
    float t = -INFINITY; for (int i = l; i < 4096; i += 4) t = t > x[i] ? t : x[i]; y[0] = y[0] > t ? y[0] : t; }"""


def test_a_long_maximum():
    result = prove_c("const float x[4096], float y[1]", PLAIN, LANES, timeout=None)
    assert result.verdict == "reassociated"
    (warning,) = messages(result, "warning")
    assert warning.endswith("with x[0] = 2, x[1] = nan and all other elements 1, y[0] is 1.0 before and 2.0 after")


def test_the_warning_looks_beyond_the_smallest_size():
    steps = "int k = 0; for (int i = %d; i < n; i++) if (x[i] > best) { best = x[i]; k = i; } z[0] = k;"
    bodies = "float best = -INFINITY;" + steps % 0, "float best = x[0];" + steps % 1
    result = prove_c("int n, const float x[n], int z[1]", *bodies, assume=("n >= 1",))
    assert result.verdict == "reassociated"
    assert "x[0] = nan" in messages(result, "warning")[0]


@pytest.mark.parametrize(
    ("dtype", "value", "before", "after", "verdict"),
    [
        ("float", "expf(x[i])", "fminf(t, 0x1.fffffep127f)", "t", "different"),
        ("float", "logf(x[i])", "fmaxf(t, -0x1.fffffep127f)", "t", "different"),
        ("float", "sqrtf(x[i])", "t > 1 ? t : 1", "1 > t ? 1 : t", "different"),
        ("float", "x[i] / x[0]", "t > 1 ? t : 1", "1 > t ? 1 : t", "different"),
        ("float", "sqrtf(x[i] * x[i])", "t > 1 ? t : 1", "1 > t ? 1 : t", "reassociated"),
        ("_Float16", "x[i] * x[i]", "t < (_Float16)65504 ? t : (_Float16)65504", "t", "different"),
    ],
)
def test_a_clamp_that_hides_what_ordinary_inputs_make(dtype, value, before, after, verdict):
    bodies = (f"for (int i = 0; i < n; i++) {{ {dtype} t = {value}; y[i] = {each}; }}" for each in (before, after))
    assert prove_c(f"int n, const {dtype} x[n], {dtype} y[n]", *bodies).verdict == verdict


@pytest.mark.parametrize(("term", "verdict"), [("k[i] ? x[i] : -INFINITY", "different"), ("x[i]", "reassociated")])
def test_a_maximum_of_nothing_is_what_it_starts_at(term, verdict):
    loop = f"for (int i = 0; i < 16; i++) y[0] = fmaxf(y[0], {term});"
    bodies = (f"y[0] = {start}; {loop}" for start in ("-0x1.fffffep127f", "-INFINITY"))
    assert prove_c("const float x[16], const int k[16], float y[1]", *bodies).verdict == verdict


def test_a_row_that_is_masked_whole():
    rest = "for (int i = 0; i < 4; i++) m = fmaxf(m, x[i]); for (int i = 0; i < 4; i++) y[i] = expf(x[i] - m);"
    bodies = (f"float m = {start}; {rest}" for start in ("-0x1.fffffep127f", "-INFINITY"))
    assert prove_c("const float x[4], float y[4]", *bodies).verdict == "different"
