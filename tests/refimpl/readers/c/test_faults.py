"""What is unsafe in the source stays unsafe in the IR, and its safe neighbour does not become so."""

import pytest

from refimpl.errors import Fault, FaultKind
from tests.refimpl.readers.c.reading import interpret, read_body

PARALLEL = "\n#pragma omp parallel for"
BOUNDS, OVERFLOW, RACE, ASSERTION = (FaultKind(k) for k in ("out-of-bounds", "index-overflow", "race", "assertion"))
NEST = "\nfor (i = 0; i < n; i++) for (j = 0; j < m; j++) y[i * m + j] = 1;"

# Each is run with n = 3 and m = 2: a body with a gap, what makes it faulty, what makes it safe, and the fault.
CASES = [
    ("int a[2][3] = {0}; y[0] = %s;", "a[0][n]", "(&a[0][0])[n]", BOUNDS),
    ("int (*p)[3] = (int (*)[3])y; p[0][%s] = 1;", "n", "m", BOUNDS),
    ("int unused = x[%s];", "-n", "n", BOUNDS),
    ("x[%s];", "256", "255", BOUNDS),
    ("int v = 0; if (x[0] < 99) { int t = x[%s]; v = n > 9 ? t : 0; } y[0] = v;", "-1", "1", BOUNDS),
    ("int j = 2; while (%s) j--;", "x[j] < 99 && j >= 0", "j >= 0 && x[j] < 99", BOUNDS),
    ("int *p = n > %s ? y : NULL; *p = 1;", "3", "2", BOUNDS),
    ("int *a = malloc(n * %s); a[n - 1] = 1;", "2", "sizeof(int)", BOUNDS),
    ("int v; (&v)[%s] = 1;", "n - 2", "n - 3", BOUNDS),
    ("size_t k = m; for (size_t i = 0; %s; i += 4) y[i] = 1;", "i <= k - 4", "i + 4 <= k", BOUNDS),
    ("int *a = malloc(4); *a = 1; %s", "free(a); *y = *a;", "*y = *a; free(a);", FaultKind.USE_AFTER_FREE),
    ("int *a = malloc(4); free(a); if (n == %s) free(a);", "3", "4", FaultKind.USE_AFTER_FREE),
    ("int *a = malloc((%s) * sizeof *a); free(a);", "m - n", "n - m", FaultKind.NEGATIVE_ALLOCATION),
    ("int a[%s];", "m - n", "n - m", FaultKind.NEGATIVE_ALLOCATION),
    ("for (%s i = 2; i < 3; i++) y[i * 2000000000 / 2000000000] = 1;", "int", "long", OVERFLOW),
    ("for (%s i = 0; i < 100 * n; i++) y[0] = 1;", "uint8_t", "short", ASSERTION),
    ("for (%s i = n; i >= 0; i--) y[0] = 1;", "unsigned", "int", ASSERTION),
    ("int q = n / (m - %s);", "2", "1", FaultKind.DIVISION_BY_ZERO),
    ("int k; if (n > %s) k = 1; y[k] = 1;", "3", "2", FaultKind.POISON),
    ("assert(n > %s);", "3", "2", ASSERTION),
    ("if (n %% %s) abort();", "2", "3", ASSERTION),
    ("for (int i = 0; i != n; i += %s) y[0] = 1;", "2", "3", ASSERTION),
    ("for (int i = 0; i < n; i += m - %s) y[0] = 1;", "2", "1", ASSERTION),
    ("for (int s = %s; s < n; s *= 2) y[0] = 1;", "m - 2", "m - 1", ASSERTION),
    ("memcpy(y + %s, y, n * sizeof *y);", "m", "n", ASSERTION),
    ("memset(y, 0, (%s) * sizeof *y);", "m - n", "n - m", ASSERTION),
    ("int *a = malloc(64); free(a + n - %s);", "2", "3", ASSERTION),
    ("%s int k = 1; *(int *)&k = 2; y[0] = k;", "const", "", ASSERTION),
    ("%s int t[2] = {n, m}; memset((void *)t, 0, 4); y[0] = t[1];", "const", "", ASSERTION),
    ("const int t[1] = {n}; int *p = n > %s ? (int *)t : y; *p = 1;", "2", "3", ASSERTION),
    ("switch (n) { case 3: y[0] = 1; case 2: ; const int k = m; %s = k; }", "*(int *)&k", "*y", ASSERTION),
    (f"int i, j; {PARALLEL} %s {NEST}", "", "private(j)", RACE),
    (f"int i, j; {PARALLEL} %s {NEST}", "collapse(1)", "collapse(2)", RACE),
    (f"int s = 0; {PARALLEL} %s\nfor (int i = 0; i < n; i++) s += x[i];", "", "reduction(+: s)", RACE),
    (f"int t[1]; {PARALLEL} %s\nfor (int i = 0; i < n; i++) {{ *t = i; y[i] = *t; }}", "", "private(t)", RACE),
    (f"int t; {PARALLEL}\nfor (int i = 0; i < n; i++) if (i %s 1) t = i; *y = t;", ">=", "==", RACE),
    ("\n#pragma omp simd\nfor (int i = 0; i < n; i++) y[i + %s] = y[i];", "1", "3", RACE),
]


@pytest.mark.parametrize(("body", "faulty", "safe", "kind"), CASES)
def test_fault_and_near_miss(body, faulty, safe, kind):
    with pytest.raises(Fault) as caught:
        interpret(read_body(body % faulty), 3, 2, check_races=True)
    assert caught.value.kind is kind
    assert not interpret(read_body(body % safe), 3, 2, check_races=True)[2].poison


@pytest.mark.parametrize(
    ("prelude", "body"),
    [
        ("", "int v; y[0] = v;"),
        ("", "float s; for (int i = 0; i < n; i++) s += f[i]; g[0] = s;"),
        ("", "y[0] = x[0] << (1L << 32);"),
        ("", "bool seen[4]; memset(seen, -1, 4); y[0] = seen[1];"),
        ("", f"int t = 1; {PARALLEL} private(t)\nfor (int i = 0; i < n; i++) y[i] = t;"),
        ("static int half(int v) { if (v > 5) return 1; }", "y[0] = half(n);"),
        ("static int left[2];", "y[0] = left[0]; left[0] = 1;"),
    ],
)
def test_what_c_leaves_undefined_is_poison(prelude, body):
    assert interpret(read_body(body, prelude), 3, 2)[2].poison


@pytest.mark.parametrize(
    ("clause", "start", "update"),
    [
        ("+", "5", "s += x[i * m + j]"),
        ("*", "2", "s *= x[i * m + j] | 1"),
        ("max", "-99", "if (x[i + j] > s) s = x[i + j]"),
        ("min", "99", "s = x[i + j] < s ? x[i + j] : s"),
        ("&", "-2", "s &= x[i + j] | 6"),
    ],
)
def test_an_integer_reduction_gives_the_serial_result(clause, start, update):
    nest = f"\nfor (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {update}; y[0] = s;"
    parallel = read_body(f"int s = {start}; {PARALLEL} collapse(2) reduction({clause}: s) {nest}")
    serial = read_body(f"int s = {start}; {nest}")
    for n, m in [(0, 2), (2, 0), (4, 3)]:
        assert interpret(parallel, n, m, check_races=True)[0][0] == interpret(serial, n, m)[0][0]


def test_a_parallel_region_runs_its_loops_in_turn():
    body = """
        #pragma omp parallel
        { int t[1], j;
          #pragma omp for schedule(static, 4)
          for (int i = 0; i < n; i++) { *t = i; y[i] = *t; }
          #pragma omp for nowait
          for (int i = 0; i < n; i++) for (j = 0; j < 1; j++) y[i + n] = y[n - 1 - i];
        }"""
    assert list(interpret(read_body(body), 3, 2, check_races=True)[0][:6]) == [0, 1, 2, 2, 1, 0]
