"""A loop means what its own test and step make of it, wrapping included."""

import pytest

from tests.refimpl.readers.c.pairs import cases, check, function, prove

SIZED = "size_t n, const int x[n], int y[n]"
COPY = function("for (int i = 0; i < n; i++) y[i] = x[i];")
COPY_SIZED = function("for (size_t i = 0; i < n; i++) y[i] = x[i];", SIZED)
WINDOW = "int n, int from, int to, const int x[n], int y[n]"
FIXED = "const int x[10], int y[10]"
SHORT = "short n, const int x[n], int y[n]"

CASES = cases(
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i];", SHORT),
        function("for (%s) y[i] = x[i];", SHORT),
        {
            "short i = n - 1; i >= 0; i--": "equivalent",
            "short i = n; i--;": "equivalent",
            "int8_t i = n - 1; i >= 0; i--": "different",
            "uint8_t i = n; i--;": "different",
        },
    ),
    (
        COPY,
        function(
            "int i = 0; for (;; i += 2) { if (%s) goto tail; y[i] = x[i]; y[i + 1] = x[i + 1]; } "
            "tail: if (i < n) y[i] = x[i];"
        ),
        {"i + 1 >= n": "equivalent", "i + 2 >= n": "different"},
    ),
    (
        function("for (size_t i = 0; i < n; i++) y[i] = x[i];", f"int back, {SIZED}"),
        function(
            "long d = back ? -1 : 1; for (size_t i = back ? %s : 0; i < n; i += d) y[i] = x[i];", f"int back, {SIZED}"
        ),
        {"n - 1": "equivalent", "n": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = i ? x[i - 1] : 0;"),
        function("const int *last = %s; for (int i = 0; i < n; i++) { y[i] = last ? *last : 0; last = x + i; }"),
        {"NULL": "equivalent", "y": "different"},
    ),
    (
        COPY_SIZED,
        function("for (%s) y[i] = x[i];", SIZED),
        {
            "size_t i = n - 1; i >= 0; i--": "unsafe",
            "size_t i = n - 1; i < n; i--": "equivalent",
            "size_t i = n - 1; i != (size_t)-1; i--": "equivalent",
            "size_t i = n; i-- > 0;": "equivalent",
            "size_t i = 0; i <= n - 1; i++": "unsafe",
        },
    ),
    (
        COPY,
        function("for (%s i = 0; i < n; i++) y[i] = x[i];"),
        {"uint8_t": "unsafe", "int8_t": "unsafe", "short": "unsafe", "unsigned": "equivalent"},
    ),
    (COPY, function("for (%s i = 0; i < n; i++) y[i] = x[i];"), {"uint8_t": "equivalent"}, {"assume": "n < 256"}),
    (
        COPY,
        function("%s k = n; for (int i = 0; i < k; i++) y[i] = x[i];"),
        {"int8_t": "different", "long": "equivalent"},
    ),
    (
        COPY_SIZED,
        function("size_t k = n; for (; %s; k -= 2) { *y++ = *x++; *y++ = *x++; } if (k) *y = *x;", SIZED),
        {"k >= 2": "equivalent", "k > 0": "unsafe", "k != 0": "unsafe"},
    ),
    (
        COPY_SIZED,
        function("while (n) { size_t c = n < 4 ? n : 4; for (size_t i = 0; i < c; i++) *y++ = *x++; n -= %s; }", SIZED),
        {"c": "equivalent", "4": "unsafe"},
    ),
    (
        COPY_SIZED,
        function(
            "if (n) do { *y = *x; if (n >= 2) { y[1] = x[1]; x += 2; y += 2; n -= %s; } else n = 0; } while (n);", SIZED
        ),
        {"2": "equivalent", "1": "unsafe"},
    ),
    (
        COPY,
        function(
            "int i = 0; if (n > 1) for (;;) { y[i] = x[i]; y[i + 1] = x[i + 1]; i += 2; if (%s) break; } "
            "if (i < n) y[i] = x[i];"
        ),
        {"i + 1 >= n": "equivalent", "i + 2 >= n": "different"},
    ),
    (
        function("for (int i = from; i < to && i < n; i++) y[i] = x[i];", WINDOW),
        function("for (int i = from; %s; i++) y[i] = x[i];", WINDOW),
        {"i != n && i != to": "different", "i != n && i < to": "equivalent"},
        {"assume": "from <= n"},
    ),
    (
        function("for (int i = 0; i < 10; i++) y[i] = x[i];", FIXED),
        function(
            "%s rest = 10; for (int b = 0; b < 4; b++, rest -= 4) for (int j = 0; j < 4 && j < rest; j++) "
            "y[4 * b + j] = x[4 * b + j];",
            FIXED,
        ),
        {"size_t": "unsafe", "long": "equivalent"},
    ),
    (
        function("for (int i = 0; i < 10; i++) y[i] = x[i];", f"int back, {FIXED}"),
        function(
            "int d = back ? -1 : 1; for (size_t i = back ? %s : 0; i < 10; i += d) y[i] = x[i];", f"int back, {FIXED}"
        ),
        {"9": "equivalent", "8": "different"},
    ),
    (
        function("for (int i = 0; i < n - 63; i += 64) y[0] += 1;", "int n, int y[1]"),
        function("for (int i = 0; %s; i += 64) y[0] += 1;", "int n, int y[1]"),
        {"i + 64 <= n": "unsafe", "i <= n - 64": "equivalent"},
        {"assume": "n <= 2147483647"},
    ),
    (
        function("int w = 1; if (on) while (w < n) w <<= 1; *y = w;", "int on, uint8_t n, int y[1]"),
        function("int w = 1; while (on && %s) w <<= 1; *y = w;", "int on, uint8_t n, int y[1]"),
        {"w < n": "equivalent", "w <= n": "different"},
    ),
    (
        function("int k = 0; for (; n; n >>= 1) k++; *y = k;", "uint8_t n, int y[1]"),
        function(
            "int k = 0, done = 0; while (n && !done) { if (k == %s) done = 1; k++; n >>= 1; } *y = k;",
            "uint8_t n, int y[1]",
        ),
        {"7": "equivalent", "6": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i] < 0 ? 0 : x[i];"),
        function("for (int i = 0; i < n; i++) { int v = 0; if (x[i] %s 0) goto put; v = x[i]; put: y[i] = v; }"),
        {"<=": "equivalent", ">": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = 60.0 / x[i] >= 2;"),
        function("for (int i = 0; i < n; i++) y[i] = floor(60.0 / x[i]) %s 2;"),
        {">": "different"},
    ),
)


@pytest.mark.parametrize(("before", "after", "verdict", "keywords"), CASES, ids=range(len(CASES)))
def test_verdict(before, after, verdict, keywords):
    check(before, after, verdict, keywords)


def test_a_pointer_that_starts_before_its_array_takes_no_steps():
    text = "int k = 0; for (const int *p = x + (n - 1) * m; p > x; p--) k++; *y = %s;"
    before, after = (function(text % k, "size_t n, size_t m, const int x[1], int y[1]") for k in ("k", "k < 0 ? 0 : k"))
    assert prove(before, after, assume=["n == 0", "m == 3"]).verdict == "equivalent"


def test_a_real_quotient_by_zero_is_no_fault():
    text = function("for (int i = 0; i < n; i++) y[i] = floor(60.0 / x[i]) >= 2;")
    assert prove(text, text).verdict == "equivalent"


def test_a_double_that_does_not_fit_is_poison():
    text = function("for (int i = 0; i < n; i++) y[i] = (int)(floor((double)x[i] / 4) * %s);")
    assert [prove(text % k, text % k).verdict for k in (64, 2)] == ["unsafe", "equivalent"]


def test_a_loop_that_wraps_and_ends_well_is_no_alarm():
    after = function("for (uint8_t i = 200; i != 10; i++) if (i < 10) y[i] = x[i];", FIXED)
    assert prove(function("for (int i = 0; i < 10; i++) y[i] = x[i];", FIXED), after).verdict == "equivalent"


def test_a_loop_with_no_count_is_read_and_refuted():
    before = function("int k = 0; for (int v = n; v > 0; v /= 2) k++; *y = k;", "uint8_t n, int y[1]")
    after = function("int k = 0; for (float v = n; v %s 1; v /= 2) k++; *y = k;", "uint8_t n, int y[1]")
    assert prove(before, after % ">").verdict == "different"
