"""Copies belong to a thread, and each pragma's promise is checked."""

import pytest

from refimpl.errors import InputError
from tests.refimpl.readers.c.pairs import cases, check, function, prove
from tests.refimpl.readers.c.reading import read as read_text

TOTAL, FLOAT_TOTAL = "int n, const int x[n], int y[1]", "int n, const float x[n], float y[1]"
SERIAL_SUM = "%s s = 0; for (int i = 0; i < n; i++) s += x[i]; *y = s;"
SUM, FLOAT_SUM = function(SERIAL_SUM % "int", TOTAL), function(SERIAL_SUM % "float", FLOAT_TOTAL)
PLUS_TWO = function("for (int i = 0; i < n; i++) y[i] = x[i] + 2;")
LOOP = "for (int i = 0; i < n; i++)"
SHIFTED = "int n, int y[n + 1]"
SQUARE = "int n, const float x[n][n], float y[n]"
ROW_SUMS = f"{LOOP} {{ t = 0; for (int j = 0; j < n; j++) t += x[i][j]; y[i] = t; }}"

CASES = cases(
    (
        function(f"float m = -INFINITY; {LOOP} m = fmaxf(m, x[i]); *y = m;", FLOAT_TOTAL),
        function(f"float m = -INFINITY; @omp simd reduction(%s: m)@ {LOOP} m = fmaxf(m, x[i]); *y = m;", FLOAT_TOTAL),
        {"max": "reassociated", "min": "different"},
    ),
    (
        function(f"bool any = 0; {LOOP} any |= x[i] < 0; *y = any;", TOTAL),
        function(f"bool any = 0; @omp parallel for reduction(%s: any)@ {LOOP} any |= x[i] < 0; *y = any;", TOTAL),
        {"|": "equivalent", "&": "different"},
    ),
    (
        function(f"int s = 0; {LOOP} y[i] = s += x[i];"),
        function(f"@omp parallel@ {{ int s[1] = {{0}}; @omp for@ {LOOP} y[i] = %s += x[i]; }}"),
        {"*s": "different"},
    ),
    (
        PLUS_TWO,
        function(f"int *p; @omp parallel for %s(p)@ {LOOP} {{ int t = x[i]; p = &t; y[i] = *p + 2; }}"),
        {"private": "equivalent", "shared": "unsafe"},
    ),
    (
        PLUS_TWO,
        function(
            f"@omp parallel for@ {LOOP} y[i] = add(x[i]);",
            prelude="static int add(int v) { %s int t; t = v; return t + 2; }",
        ),
        {"": "equivalent", "static": "unsafe"},
    ),
    (
        PLUS_TWO,
        function(f"static int t = 0; @omp parallel for %s(t)@ {LOOP} {{ t = x[i]; y[i] = t + 2; }}"),
        {"private": "equivalent", "shared": "unsafe"},
    ),
    (
        function("*y = n ? x[n - 1] : 0;", TOTAL),
        function(f"int v = 0; @omp parallel for %s lastprivate(v)@ {LOOP} v = x[i]; *y = v;", TOTAL),
        {"firstprivate(v)": "equivalent", "": "unsafe"},
    ),
    (
        function("*y = n;", TOTAL),
        function("int i = %s; @omp simd@ for (i = 0; i < n; i++) {} *y = i;", TOTAL),
        {"0": "equivalent", "7": "unsafe"},
    ),
    (
        function("*y = x[n - 1];", TOTAL),
        function(
            f"int s = 0, v = 0; @omp parallel for reduction(+: s) lastprivate(v)@ {LOOP} "
            "{ s += x[i]; v = %s; } *y = v;",
            TOTAL,
        ),
        {"x[i]": "equivalent", "s": "different"},
        {"assume": "n > 0"},
    ),
    (
        PLUS_TWO,
        function(f"int k = 0; @omp simd linear(k)@ {LOOP} y[%s] = x[i] + 2;"),
        {"k++": "equivalent", "k": "unsafe"},
    ),
    (
        function(f"{LOOP} for (int j = 0; j < n; j++) y[i][j] = j;", "int n, int y[n][n]"),
        function(
            f"int t; @omp parallel for private(t)@ {LOOP} {{ @omp parallel for %s(t)@ "
            "for (int j = 0; j < n; j++) y[i][j] = t = j; }",
            "int n, int y[n][n]",
        ),
        {"private": "equivalent", "shared": "unsafe"},
    ),
    (
        function(f"float t; {ROW_SUMS}", SQUARE),
        function(f"float t; @omp %s private(t)@ {ROW_SUMS}", SQUARE),
        {"parallel for simd": "equivalent"},
    ),
    (
        SUM,
        function(f"int s = 0; @omp parallel for reduction(+: s)@ {LOOP} %s *y = s;", TOTAL),
        {
            "s += x[i];": "equivalent",
            "{ int t = s - 1; s = x[i] + t + 1; }": "equivalent",
            "s = x[i];": "different",
            "s = i % 2 ? x[i] + s : x[i];": "different",
        },
    ),
    (
        function(f"int s = 0; {LOOP} y[i] = s += x[i];"),
        function(f"int s = 0; @omp %s@ {LOOP} y[i] = s += x[i];"),
        {"parallel for reduction(+: s)": "different", "parallel for firstprivate(s)": "different"},
    ),
    (
        function(f"int m = -9; {LOOP} if (x[i] > m) m = x[i]; *y = m;", TOTAL),
        function(f"int m = -9; @omp parallel for reduction(%s: m)@ {LOOP} if (x[i] > m) m = x[i]; *y = m;", TOTAL),
        {"max": "equivalent", "+": "different"},
    ),
    (
        function(f"float s = 0; @omp parallel for reduction(+: s)@ {LOOP} s += x[i]; *y = s;", FLOAT_TOTAL),
        function(f"float s = 0; @omp parallel for reduction(+: s) %s@ {LOOP} s += x[i]; *y = s;", FLOAT_TOTAL),
        {"schedule(dynamic)": "reassociated"},
    ),
    (
        FLOAT_SUM,
        function(f"float s = 0; @%s@ {LOOP} s += x[i]; *y = s;", FLOAT_TOTAL),
        {
            "clang loop vectorize_width(4)": "reassociated",
            "omp simd reduction(+: s)": "reassociated",
            "clang loop unroll(enable)": "equivalent",
            "GCC ivdep": "equivalent",
        },
    ),
    (
        SUM,
        function(f"int s = 0; @omp parallel for@ {LOOP} {{ %s s += x[i]; }} *y = s;", TOTAL),
        {"\n#pragma omp atomic\n": "equivalent", "": "unsafe"},
    ),
    (
        SUM,
        function(
            f"int s = 0; @omp parallel@ {{ int own = %s; @omp for nowait@ {LOOP} own += x[i]; "
            "@omp critical@ s += own; } *y = s;",
            TOTAL,
        ),
        {"0": "equivalent", "1": "different"},
    ),
    (
        PLUS_TWO,
        function(f"int k = 2; @omp parallel for %s(k)@ {LOOP} y[i] = x[i] + k;"),
        {"firstprivate": "equivalent", "shared": "equivalent", "lastprivate": "unsafe", "private": "unsafe"},
    ),
    (
        PLUS_TWO,
        function(
            f"int t[2] = {{0, 2}}; @omp parallel for %s(t)@ {LOOP} {{ put(t, x[i]); y[i] = t[0] + t[1]; }}",
            prelude="static void put(int *to, int v) { *to = v; }",
        ),
        {"firstprivate": "equivalent", "shared": "unsafe", "private": "unsafe"},
    ),
    (
        function("for (int i = 0; i < 4; i++) y[i] = x[i];", "const int x[4], int y[4]"),
        function(
            "int t[4] = {0}; @omp parallel for %s(t)@ for (int i = 0; i < 4; i++) memcpy(t + i, x + i, 4); "
            "memcpy(y, t, 16);",
            "const int x[4], int y[4]",
        ),
        {"shared": "equivalent", "firstprivate": "different"},
    ),
    (
        function("*y = x[n - 1];", TOTAL),
        function(f"int v = 0; @omp parallel for %s(v)@ {LOOP} v = x[i]; *y = v;", TOTAL),
        {"lastprivate": "equivalent", "private": "different"},
        {"assume": "n > 0"},
    ),
    (
        PLUS_TWO,
        function(
            "int i = 0; @omp %s@ for (i = 0; i < n - n % 2; i++) y[i] = x[i]; "
            "for (int j = 0; j < i; j++) y[j] += 2; if (n % 2) y[n - 1] = x[n - 1] + 2;"
        ),
        {
            "simd": "equivalent",
            "parallel for simd": "equivalent",
            "parallel for lastprivate(i)": "equivalent",
            "parallel for": "different",
        },
    ),
    (
        PLUS_TWO,
        function("int end = n; @omp parallel %s(end)@ { @omp for@ for (int i = 0; i < end; i++) y[i] = x[i] + 2; }"),
        {"firstprivate": "equivalent", "private": "unsafe"},
    ),
    (
        PLUS_TWO,
        function(
            f"@omp parallel@ {{ int id = omp_get_thread_num(), k = 2, *t = malloc(8); "
            f"@omp for@ {LOOP} {{ *t = x[i]; y[i] = *t + %s; }} free(t); }}"
        ),
        {"k": "equivalent", "k++": "different"},
    ),
    (
        function(f"{LOOP} t[i] = x[i]; {LOOP} y[i] = t[n - 1 - i];", "int n, const int x[n], int y[n], int t[n]"),
        function(
            f"@omp parallel@ {{ @omp for %s@ {LOOP} t[i] = x[i]; @omp for@ {LOOP} y[i] = t[n - 1 - i]; }}",
            "int n, const int x[n], int y[n], int t[n]",
        ),
        {"schedule(dynamic)": "equivalent", "nowait": "unsafe"},
    ),
    (
        PLUS_TWO,
        function(f"const int *p = x; int k = 0; @omp parallel for linear(p) linear(k: %s)@ {LOOP} y[k++] = *p++ + 2;"),
        {"1": "equivalent", "2": "unsafe"},
    ),
    (
        function(f"for (int r = 0; r < 3; r++) {LOOP} y[i] += r;"),
        function(f"@omp parallel@ for (int r = 0; r < %s; r++) {{ @omp for@ {LOOP} y[i] += r; }}"),
        {"3": "equivalent", "4": "different"},
    ),
    (
        function(f"{LOOP} y[i] = y[i + 1] * 3;", SHIFTED),
        function(f"@%s@ {LOOP} y[i] = y[i + 1] * 3;", SHIFTED),
        {"GCC ivdep": "equivalent", "omp simd": "equivalent", "omp parallel for": "unsafe"},
    ),
    (
        function(f"{LOOP} y[i + 1] = y[i] * 3;", SHIFTED),
        function(f"@%s@ {LOOP} y[i + 1] = y[i] * 3;", SHIFTED),
        {
            "GCC ivdep": "unsafe",
            "omp simd": "unsafe",
            "clang loop vectorize(assume_safety)": "unsafe",
            "GCC unroll 4": "equivalent",
        },
    ),
    (
        function(f"{LOOP} y[i + 1] = y[i] * 3;", SHIFTED),
        function(f"EACH(%s) {LOOP} y[i + 1] = y[i] * 3;", SHIFTED, "#define EACH(words) _Pragma(#words)"),
        {"omp parallel for": "unsafe", "unroll": "equivalent"},
    ),
)


@pytest.mark.parametrize(("before", "after", "verdict", "keywords"), CASES, ids=range(len(CASES)))
def test_verdict(before, after, verdict, keywords):
    check(before, after, verdict, keywords)


def test_a_copy_that_each_iteration_restores_is_no_alarm():
    after = function(f"int t = 2; @omp parallel for firstprivate(t)@ {LOOP} {{ t += x[i]; y[i] = t; t = 2; }}")
    assert prove(PLUS_TWO, after).verdict in ("equivalent", "unknown")


SUMMING = f"@omp for reduction(+: s)@ {LOOP} s += x[i];"
USING = f"{LOOP} y[i] = s;"


@pytest.mark.parametrize(
    ("region", "refused", "read", "cause"),
    [
        (f"@omp for %s@ {USING} {SUMMING}", "nowait", "", "other threads may be reading"),
        (f"int b = s; %s @omp for lastprivate(s)@ {LOOP} s = b;", "", "@omp barrier@", "other threads may be reading"),
        (f"%s {{ {SUMMING} int b = s; }}", "for (int t = 0; t < n; t++)", "", "other threads may be reading"),
        (f"@omp for reduction(+: s)@ {LOOP} s += %s;", "*ps", "1", "not its thread's copy"),
        (f"@omp for@ {LOOP} {{ @omp atomic@ s++; @omp %s@ s++; }}", "critical", "atomic", "exclude each other"),
        (f"@omp for@ {LOOP} {{ @omp critical(a)@ s++; @omp critical(%s)@ s++; }}", "b", "a", "exclude each other"),
        (f"@omp for %s@ {LOOP} {{ @omp atomic@ s++; }}", "firstprivate(s)", "", "each thread has its own"),
        (f"int own = 0; @omp for@ {LOOP} {{ @omp atomic@ %s++; }}", "own", "s", "each thread has its own"),
        (
            f"int own = 0; @omp for %s@ {LOOP} own += *y + *ps; @omp atomic@ s += own;",
            *("nowait", "", "other threads may be reading"),
        ),
        (f"@omp for@ {LOOP} y[%s] = 1;", "i++", "i", "must not change its counter"),
        (f"static %s int t[1]; @omp for@ {LOOP} y[i] = *t = i;", "__thread", "", "thread-local"),
        (
            f"@omp for nowait@ {USING} %s {{ @omp for@ {LOOP} {{}} }} @omp for@ {LOOP} y[n - 1 - i]++;",
            *("if (*x)", "", "inside other statements"),
        ),
    ],
)
def test_what_threads_would_do_otherwise_is_refused(region, refused, read, cause):
    first, second = (function(f"int s = 1, *ps = &s; @omp parallel@ {{ {region % gap} }}") for gap in (refused, read))
    assert read_text(second)
    with pytest.raises(InputError, match=cause):
        read_text(first)
