"""A witness is an input that a caller could give, and its difference is one that the languages promise."""

from pathlib import Path

import pytest

import verify
from refimpl.readers.c import CompilerOptions
from tests.c_text import read_c
from tests.verify.pairs import messages, prove_c
from verify.options import Options

EACH = "for (int i = 0; i < n; i++)"
SCALED = "int n, float s, const float x[n], float y[n]"


def test_a_scalar_is_zeroed_only_if_the_facts_allow_it():
    pair = f"{EACH} y[i] = s == 0 ? x[i] : x[i] + s * y[i];", f"{EACH} y[i] = fmaf(s, y[i], x[i]);"
    assert prove_c(SCALED, *pair, algebra=True).verdict == "different"
    assert prove_c(SCALED, *pair, algebra=True, assume=("s != 0",)).verdict in ("algebraic", "unknown")


def test_a_scalar_keeps_its_sign_under_a_mask():
    pair = f"{EACH} y[i] = expf(x[i]) / 3;", f"{EACH} y[i] = expf(x[i]) * (1.0f / 3) * (sqrtf(-s) / sqrtf(-s));"
    facts = ("-2 <= s <= -1", "x[i] <= 1")
    assert prove_c(SCALED, *pair, algebra=True, assume=facts).verdict == "algebraic"


@pytest.mark.parametrize(
    ("precondition", "value"), [("!signbit(s)", "fabsf(s)"), ("s == (float)n", "(float)n"), ("s == expf(n)", "expf(n)")]
)
def test_a_precondition_that_serves_no_proof_binds_witnesses(precondition, value):
    result = prove_c(SCALED, f"assert({precondition}); {EACH} y[i] = x[i] * {value};", f"{EACH} y[i] = x[i] * s;")
    assert result.verdict == "unknown"
    assert any("is no witness, since it breaks" in message for message in messages(result, "obstacle"))


def test_an_input_that_meets_such_a_precondition_is_a_witness():
    result = prove_c(SCALED, f"assert(!signbit(s)); {EACH} y[i] = x[i] * s;", f"{EACH} y[i] = x[i] + s;")
    assert result.verdict == "different"


@pytest.mark.parametrize(("third", "is_wrong"), [("1.0 / 3", False), ("0.33", True)])
def test_a_constant_in_half_precision_is_rounding(third, is_wrong):
    pair = "y[0] = x[0] / (_Float16)3;", f"y[0] = x[0] * (_Float16)({third});"
    result = prove_c("const _Float16 x[1], _Float16 y[1]", *pair, algebra=True)
    assert (result.verdict == "different") is is_wrong


@pytest.mark.parametrize(("inverse", "is_wrong"), [("0.31830987f", False), ("0.318f", True)])
def test_a_large_angle_does_not_make_a_rounded_constant_a_witness(inverse, is_wrong):
    pair = (f"{EACH} y[i] = sinf(x[i] * x[i] * x[i] {scale});" for scale in ("/ 3.1415927f", f"* {inverse}"))
    assert (prove_c(SCALED, *pair, algebra=True).verdict == "different") is is_wrong


@pytest.mark.filterwarnings("error")
def test_infinities_on_both_sides_leave_no_gap_and_no_warning():
    pair = "y[0] = 3 / floorf(x[0] * 0);", "y[0] = 3 * (1 / floorf(x[0] * 0));"
    pair = (f"{body} y[1] = x[1] {scale};" for body, scale in zip(pair, ("/ 3", "* (1.0f / 3)"), strict=True))
    assert prove_c("const float x[2], float y[2]", *pair, algebra=True).verdict == "algebraic"


def test_which_zero_fmax_gives_is_no_witness():
    signature = "void f(const float x[2], const float z[2], float y[2])"
    bodies = "y[0] = fmaxf(x[0], z[0]); y[1] = fmaxf(x[1], z[1]);", "vst1_f32(y, vmaxnm_f32(vld1_f32(x), vld1_f32(z)));"
    texts = (f"#include <math.h>\n#include <arm_neon.h>\n{signature} {{ {body} }}" for body in bodies)
    before, after = (read_c(text, Path("kernel.c"), options=CompilerOptions(target="aarch64")) for text in texts)
    assert verify.prove(before, after, Options(timeout=None)).verdict != "different"


def test_one_rounding_may_be_the_whole_difference():
    pair = "y[0] = (int)roundf(x[0]);", "y[0] = (int)(x[0] + copysignf(0.5f, x[0]));"
    result = prove_c("const float x[1], int y[1]", *pair, assume=("-1000 <= x[i] <= 1000",))
    assert result.verdict == "different"
    assert 0.4999999 < abs(result.counterexample.inputs["before"]["x"][0]) < 0.5


@pytest.mark.parametrize("sought", ["10", "c"])
def test_a_narrow_count_is_filled_with_what_it_counts(sought):
    count = f"n = 0; for (int i = 0; i < m; i++) n += x[i] == {sought}; y[0] = n;"
    signature = "int m, uint8_t c, const uint8_t x[m], int y[1]"
    result = prove_c(signature, f"int {count}", f"uint8_t {count}", assume=("m <= 600",))
    assert result.verdict == "different"
    assert result.counterexample.sizes == {"m": 256}


def test_a_narrow_position_is_refuted():
    search = "at = 0; int least = 32767; for (int i = 0; i < n; i++) if (x[i] < least) { least = x[i]; at = i; }"
    pair = (f"{kind} {search} y[0] = at;" for kind in ("int", "uint8_t"))
    assert prove_c("int n, const int16_t x[n], int y[1]", *pair).verdict == "different"
