import pytest

from tests.verify.pairs import FIRST_LINE, edited, messages, prove_c

SIGNATURE = "int n, const float x[n], float y[n], int32_t k[n]"
EACH = "for (int i = 0; i < n; i++) "
PARALLEL = "\n#pragma omp parallel for\n"

# A safe body, an edit that makes it unsafe, the fault, and the least size that shows it.
FAULTS = {
    "past the end": (EACH + "y[i] = x[i];", "x[i]", "x[i + (n % 8 == 3)]", "out-of-bounds", 3),
    "before the start": (EACH + "y[i] = x[(i + n - 1) % n];", "i + n - 1", "i - 1", "out-of-bounds", 2),
    "in an inner dimension": ("float t[4][4]; " + EACH + "t[0][i % 4] = 0;", "i % 4", "i % 5", "out-of-bounds", 5),
    "a dead read": (EACH + "{ float t[1]; t[0] = x[i]; }", "x[i]", "x[i + 1]", "out-of-bounds", 1),
    "after free": (
        "float *t = malloc(4); t[0] = 1; " + EACH + "{ y[i] = t[0]; if (i == n - 1) free(t); }",
        "i == n - 1",
        "i == 2",
        "use-after-free",
        4,
    ),
    "a negative extent": ("float t[n + 1];", "n + 1", "7 - n", "negative-allocation", 8),
    "an index over zero": (EACH + "y[i] = x[i / (i + 1)];", "(i + 1)", "(i > 2 ? 0 : 1)", "division-by-zero", 4),
    "data over zero": (EACH + "k[i] = 7 / (k[i] | 1);", "| 1", "^ 1234567", "division-by-zero", 1),
    "a write race": (PARALLEL + EACH + "y[i] = x[i];", "y[i]", "y[i / 2]", "race", 2),
    "a read race": (PARALLEL + EACH + "y[i] += y[i];", "+= y[i]", "+= y[i > 4 ? i - 5 : i]", "race", 6),
    "a race in a vector loop": ("\n#pragma omp simd\n" + EACH + "y[i] += x[i];", "y[i]", "y[0]", "race", 2),
    "shared scratch": ("float s;" + PARALLEL + EACH + "{ float s; s = x[i]; y[i] = s; }", "{ float s;", "{", "race", 2),
    "a race under a condition": (PARALLEL + EACH + "if (x[i] > 5) k[i] = 1;", "k[i]", "k[0]", "race", 2),
    "poison in an output": (EACH + "{ float t[1]; if (i >= 0) t[0] = 1; y[i] = t[0]; }", ">= 0", "!= 9", "poison", 10),
    "poison in a branch": (EACH + "{ float t[1] = {1}; if (t[0] > 0) y[i] = 1; }", " = {1}", "", "poison", 1),
    "an undefined cast": (EACH + "k[i] = fminf(fmaxf(x[i], -9), 9);", "fmaxf(x[i], -9)", "x[i]", "poison", 1),
    "an assertion": (EACH + "assert(i < n);", "assert(i < n)", "assert(i < 20)", "assertion", 21),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_safe_program_is_proved_and_its_neighbour_refuted(name):
    body, old, new, kind, size = FAULTS[name]
    assert prove_c(SIGNATURE, body).verdict == "equivalent"
    result = prove_c(SIGNATURE, body, edited(body, old, new))
    assert (result.verdict, result.findings[0].kind, result.findings[0].side) == ("unsafe", kind, "after")
    assert result.counterexample.replayed and result.counterexample.sizes == {"n": size}


def test_a_stray_read_is_told_with_its_line_its_iteration_and_its_reach():
    result = prove_c("const float x[100], float y[100]", "for (int i = 0; i < 100; i++)\n y[i] = x[i + 7];")
    assert messages(result) == ["reads x[100], past its 100 elements at i=93; the subscript goes up to 106"]
    assert result.findings[0].position.line == FIRST_LINE + 1


FLAT = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) y[i * m + j] = 0;"


@pytest.mark.parametrize(
    ("assume", "verdict"),
    [
        ((), "equivalent"),
        (("n <= 32768", "m <= n"), "equivalent"),
        (("n <= 65536", "m <= n"), "unsafe"),
    ],
)
def test_overflow_is_checked_where_the_sizes_are_bounded(assume, verdict):
    result = prove_c("int n, int m, uint8_t y[n][m]", FLAT.replace("y[", "(&y[0][0])["), assume=assume)
    assert result.verdict == verdict
    assert any("overflow" in assumption for assumption in result.assumptions) is (not assume)
    if verdict == "unsafe":  # far too large to run, so the one access is evaluated
        assert result.findings[0].kind == "index-overflow" and result.counterexample.inputs == {}


def test_poison_in_dead_lanes_of_a_reduction_is_only_a_warning():
    body = """float t[8], s[8] = {0}; for (int l = 0; l < 5; l++) t[l] = 1;
        for (int i = 0; i < n; i++) for (int l = 0; l < 8; l++) s[l] += t[l] * x[i];
        for (int l = 0; l < 5; l++) y[l] = s[l];"""
    signature = "int n, const float x[n], float y[8]"
    result = prove_c(signature, body)
    assert result.verdict == "equivalent" and [finding.kind for finding in result.findings] == ["warning"]
    assert prove_c(signature, edited(body, "l < 5; l++) y", "l < 6; l++) y")).verdict == "unsafe"


@pytest.mark.parametrize(
    ("divisor", "verdict"),
    [
        ("n + 0xffffffffu", "unsafe"),
        ("~(unsigned)i + n + 1u", "equivalent"),
        ("n * 0x40000000u", "unsafe"),
        ("n * 512u", "equivalent"),
    ],
)
def test_a_divisor_made_of_sizes_may_wrap_to_zero(divisor, verdict):
    assert prove_c(SIGNATURE, EACH + f"k[i] = k[i] / ({divisor});").verdict == verdict
