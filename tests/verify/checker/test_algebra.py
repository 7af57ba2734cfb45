"""The verdict `algebraic`: rewrites that it covers, their near misses, lies that its rules catch, and its witnesses."""

import copy
import math
from functools import cache

import pytest

from refimpl.ir import DType, Op
from tests.verify.pairs import checker_says, edited, messages, polyhedral_proof, prove_c
from verify.checker.terms.term import Terms
from verify.search.algebra.values import RealValues
from verify.search.terms.samples import Sample

EACH = "for (int i = 0; i < n; i++) "
VECTORS = "int n, float s, const float x[n], const float w[n], float y[n]"
TOTAL = "int n, float s, const float x[n], const float w[n], float y[1]"
DOT = "float t = 0;" + EACH + "t += s * x[i] * w[i]; y[0] = t;"
HOISTED = "float t = x[0] * w[0]; for (int i = 1; i < n; i++) t = fmaf(x[i], w[i], t); y[0] = s * t;"
VARIANCE = f"float m = 0, v = 0; {EACH} m += x[i]; m /= n; {EACH} v += (x[i] - m) * (x[i] - m); y[0] = v;"
WELFORD = "float m = 0, v = 0;" + EACH + "{ float d = x[i] - m; m += d / (i + 1); v += d * (x[i] - m); } y[0] = v;"
SHARES = EACH + "y[i] = expf(x[i] - m) / t;"
SOFTMAX = f"float m = -INFINITY, t = 0; {EACH} m = fmaxf(m, x[i]); {EACH} t += expf(x[i] - m); {SHARES}"
ONLINE = f"""float m = -INFINITY, t = 0; {EACH} {{ float k = fmaxf(m, x[i]);
    if (k != -INFINITY) {{ t = t * expf(m - k) + expf(x[i] - k); m = k; }} }} {SHARES}"""
BRANCHED = f"""float m = -0x1.fffffep127f, t = 0;
    {EACH} if (x[i] > m) {{ t = t * expf(m - x[i]) + 1; m = x[i]; }} else t += expf(x[i] - m); {SHARES}"""
PEAK = "float m = 1;" + EACH + "m = fmaxf(m, w[i]);"
TAPS = "int n, const float d[2 * n + 2], const float g[3], float y[2 * n]"
FILTER = "for (int i = 0; i < 2 * n; i++) { y[i] = 0; for (int j = 0; j < 3; j++) y[i] += d[i + j] * g[j]; }"
WINOGRAD = f"""{EACH} {{ const float *p = d + 2 * i;
    float a = (p[1] + p[2]) * (g[0] + g[1] + g[2]) / 2, b = (p[2] - p[1]) * (g[0] - g[1] + g[2]) / 2;
    y[2 * i] = (p[0] - p[2]) * g[0] + a + b; y[2 * i + 1] = a - b - (p[1] - p[3]) * g[2]; }}"""

# The signature, both sides, and an edit that breaks AFTER.
REWRITES = {
    "a reciprocal": (VECTORS, EACH + "y[i] = x[i] / 3;", EACH + "y[i] = x[i] * (1.f / 3);", ("(1.f / 3)", ".333f")),
    "a hoisted scale": (TOTAL, DOT, HOISTED, ("i = 1", "i = 0")),
    "Horner's rule": (
        TOTAL,
        EACH + "y[0] = y[0] * s + x[i];",
        EACH + "y[0] = fmaf(y[0], s, x[i]);",
        ("s, x[i]", "x[i], s"),
    ),
    "Welford": (TOTAL, VARIANCE, WELFORD, ("d * (x[i] - m)", "d * d")),
    "online softmax": (VECTORS, SOFTMAX, ONLINE, ("t * expf(m - k)", "t")),
    "a branch on the maximum": (VECTORS, SOFTMAX, BRANCHED, ("+ 1;", ";")),
    "a maximum that stays": (
        VECTORS,
        PEAK + EACH + "y[i] = x[i] / m;",
        PEAK + EACH + "y[i] = x[i] * (1 / m);",
        ("m, w[i]", "m, w[i / 2]"),
    ),
    "Winograd": (TAPS, FILTER, WINOGRAD, ("a - b", "a + b")),
}


def prove(*texts, **options):
    return prove_c(*texts, **{"timeout": None, "algebra": True, "assume": ("n >= 1",), **options})


@cache
def proved(name):
    return prove(*REWRITES[name][:3], certificate=True)


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_near_miss_refuted(name):
    signature, before, after, edit = REWRITES[name]
    result, wrong = proved(name), edited(after, *edit)
    assert result.verdict == "algebraic" and result.checked and "largest gap" in messages(result, "established")[0]
    assert prove(signature, before, wrong).verdict == "different"
    assert not checker_says(signature, before, wrong, result.proofs["all"], assume=("n >= 1",)).checked
    assert polyhedral_proof(signature, before, wrong, algebra="rolled", assume=("n >= 1",)) is None


def test_a_stronger_verdict_is_still_given():
    backwards = edited(DOT, EACH, "for (int i = n - 1; i >= 0; i--) ")
    assert prove(TOTAL, DOT, backwards).verdict == "reassociated"
    assert prove(TOTAL, DOT, DOT).verdict == "equivalent"


@pytest.mark.parametrize(
    ("signature", "before", "after"),
    [
        (VECTORS, SOFTMAX, edited(ONLINE, "if (k != -INFINITY)", "")),  # a mask at the start
        (VECTORS, SOFTMAX, f"float m = 0, t = 0; {EACH} t += expf(x[i]); {SHARES}"),
        (
            TOTAL,
            VARIANCE + "y[0] = sqrtf(v);",
            f"float m = 0, v = 0; {EACH} m += x[i], v += x[i] * x[i]; y[0] = sqrtf(v - m * m / n);",
        ),
        (TOTAL, "y[0] = x[0] / 3;", "y[0] = x[0] * (1.f / 3) + (w[0] - w[0]);"),  # BEFORE never reads w
    ],
)
def test_a_nan_on_an_ordinary_input_is_a_difference(signature, before, after):
    result = prove(signature, before, after)
    was, is_now = map(float, result.counterexample.values)
    assert result.verdict == "different" and math.isfinite(was) and not math.isfinite(is_now)


@pytest.mark.parametrize(
    ("odd_one", "value"), [("-INFINITY", "t[i % 3]"), ("-INFINITY", "t[2 * (w[i] == 99)]"), ("NAN", "u")]
)
def test_a_test_against_infinity_is_not_decided_if_a_constant_may_fail_it(odd_one, value):
    before = f"""static const float t[3] = {{1, 2, {odd_one}}};
        {EACH} {{ float u = i == 700 ? {odd_one} : 1; y[i] = {value} > -INFINITY ? x[i] / 3 : 0; }}"""
    after = EACH + "y[i] = x[i] * (1.f / 3);"
    assert polyhedral_proof(VECTORS, before, after, algebra="rolled") is None
    assert polyhedral_proof(VECTORS, before.replace(f"{odd_one}}}", "3}").replace("NAN", "3"), after, algebra="rolled")


def test_a_test_against_infinity_is_not_decided_if_it_may_read_unwritten_memory():
    before = EACH + "y[i] = x[i] / 3;"
    after = f"float t[n + 1]; {EACH} t[i] = x[i]; {EACH} y[i] = t[i] == INFINITY ? 0 : x[i] * (1.f / 3);"
    assert polyhedral_proof(VECTORS, before, after, algebra="rolled")
    assert polyhedral_proof(VECTORS, before, edited(after, "t[i] ==", "t[i + (i == 700)] =="), algebra="rolled") is None


def test_without_the_flag_a_witness_says_whether_it_shows_only_rounding():
    assert any("--allow-algebra" in text for text in messages(prove(TOTAL, DOT, HOISTED, algebra=False)))
    broken = prove(VECTORS, SOFTMAX, edited(ONLINE, "t * expf(m - k)", "t"), algebra=False)
    was, is_now = map(float, broken.counterexample.values)
    assert abs(was - is_now) > 0.01 and not any("--allow-algebra" in text for text in messages(broken))


@pytest.mark.parametrize(
    ("name", "rule", "lie", "caught"),
    [
        ("online softmax", "closed form", lambda heads: [head | {"scale": None} for head in heads], "scales its"),
        ("Welford", "closed form", lambda heads: [head | {"means": []} for head in heads], "key"),
        ("a hoisted scale", "key", lambda key: key | {"inverse": ["0"]}, "tells which term"),
        ("a hoisted scale", "peel", lambda points: [["n_0"]], "one real number"),
        ("a hoisted scale", "heads", lambda heads: [], "too many"),
        ("Welford", "indices", lambda spellings: ["1"] * len(spellings), "index differs"),
    ],
)
def test_a_lie_is_caught(name, rule, lie, caught):
    texts, proof = REWRITES[name][:3], copy.deepcopy(proved(name).proofs["all"])
    proof[rule] = {about: lie(proposal) for about, proposal in proof[rule].items()}
    assert caught in messages(checker_says(*texts, proof, assume=("n >= 1",)))[0]


def test_a_widened_constant_stands_for_the_same_fraction():
    before = "for (int i = 0; i < 3; i++) y[0] += (1.0f / 3) * fabsf(v[i]);"
    after = "double t = 0; for (int i = 0; i < 3; i++) t += fabsf(v[i]); y[0] += t * (1.0f / 3);"
    facts = ("y[0] == -3", "v[i] == 3")
    result = prove_c("const float v[3], float y[1]", before, after, algebra=True, assume=facts, timeout=None)
    assert result.verdict == "algebraic"


def test_a_gap_is_measured_before_a_sum_cancels():
    terms = Terms()
    x, y = (terms.unknown((name, 0), DType.float64) for name in "xy")
    scaled = (terms.apply(Op.MUL, x, terms.constant(third, DType.float64)) for third in (1 / 3, 0.333333))
    a, b = (terms.apply(Op.ADD, part, y) for part in scaled)
    assert RealValues(Sample(given={x: 9.0, y: -3.0})).gap(a, b) == pytest.approx(1e-6)
