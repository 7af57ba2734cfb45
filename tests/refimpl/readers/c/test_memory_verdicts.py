"""Structs, bytes, null pointers, `restrict`, and the order of evaluation."""

import pytest

from refimpl.errors import InputError
from tests.refimpl.readers.c.pairs import cases, check, function, prove

COPY = function("for (int i = 0; i < n; i++) y[i] = x[i];")
FLOATS = "int n, const float x[n], float y[n]"

GAIN = """typedef union { struct { int32_t count, gain; int16_t shift; } plain;
    struct { int32_t n; uint16_t low; } other; } gain;"""
GAINED = "const gain *p, const int *x, int *y"
GAINED_SHAPES = {"x": "p->plain.count", "y": "p->plain.count", "p": "1"}

BLOCK = "typedef struct { _Float16 scale; uint8_t codes[4]; } block;"
BLOCKS = "int n, const void *blocks, float y[8 * n]"
DECODE = """const block *b = blocks; for (int i = 0; i < n; i++) for (int j = 0; j < 8; j++)
    y[8 * i + j] = (float)b[i].scale * (b[i].codes[j % 4] >> j / 4 * 4 & 15);"""

STATE = "struct state { int seen; float last; const float *from; };"
ROWS = "int n, size_t stride, const float *x, float y[n]"
STEP = "static int take(const int **p) { return *(*p)++; } static int less(int a, int b) { return a - b; }"
ADD = "static void add(int k, int *restrict to, const int *restrict from) { while (k--) to[k] += from[k]; }"
MIX = """typedef struct { int v[2]; } pair; struct ends { int *restrict to; const int *restrict from; };
static void twice(int *restrict to, const int *restrict by) { *to += *by; *to += *by; }
static void turn(pair *restrict to, const pair *restrict from) { to->v[0] = from->v[1]; to->v[1] = from->v[0]; }
static void move(int k, struct ends e) { for (int i = 0; i < k; i++) e.to[i] = e.from[i]; }"""
HALVES = "int n, int y[2 * n]"
TAPS = "struct taps { int v[12]; }; static int tap(const int *v, int k) { return v ? v[k] : 0; }"
PROMISED = "const int *p = __builtin_assume_aligned(%s, 32); for (int i = 0; i < n; i++) y[i] = p[i];"
STAGED = "int *t = %s; memcpy(t, x, n * sizeof *t);" + PROMISED % "t"

CASES = cases(
    (COPY, function(PROMISED), {"x": "unsafe"}),
    (COPY, function(PROMISED), {"x": "equivalent"}, {"aligned": {"x": 32}}),
    (function(PROMISED % "x"), function(PROMISED), {"x": "equivalent"}),
    (
        COPY,
        function("@omp simd aligned(y: %s)@ for (int i = 0; i < n; i++) y[i] = x[i];"),
        {"4": "equivalent", "8": "unsafe"},
    ),
    (COPY, function(STAGED), {"malloc(n * 4L)": "unsafe", "aligned_alloc(32, n * 32L)": "equivalent"}),
    (
        function("*y = p[1].on ? 1 : 0;", "const struct flag { bool on; int v; } p[2], int y[1]"),
        function(
            "bool t[2]; memset(t, %s, 2); *y = p[1].on & t[1];", "const struct flag { bool on; int v; } p[2], int y[1]"
        ),
        {"1": "equivalent", "0": "different", "-1": "unsafe"},
    ),
    (
        COPY,
        function("int near[4], *t = near; if (n > 4) t = malloc(4 * n); memcpy(t, x, 4 * n); memcpy(y, t, 4 * n); %s"),
        {"if (t != near) free(t);": "equivalent", "if (n >= 4) free(t);": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = i ? x[i - 1] : 0;"),
        function("static int t[10]; for (int i = 0; i < n; i++) t[i + 1] = x[i]; %s"),
        {"memcpy(y, t, 4 * n);": "equivalent", "memcpy(y, t + 2, 4 * n);": "unsafe"},
        {"assume": "n <= 8"},
    ),
    (
        COPY,
        function(
            'if (%s) { fprintf(stderr, "%d in %.9s", n, __func__); fail(1); } memcpy(y, x, 4 * n);',
            prelude="#include <stdio.h>\nvoid fail(int) __attribute__((noreturn));",
        ),
        {"n < 0": "equivalent", "n == 3": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = 3 * x[i];"),
        function("for (int i = 0; i < n; i++) { int a = x[i], b = a; twice(&a, %s); y[i] = a; }", prelude=MIX),
        {"&b": "equivalent", "&a": "unsafe"},
    ),
    (
        COPY,
        function(
            "for (int i = 0; i < n; i++) { pair a = {{0, x[i]}}, b = a; turn(&a, %s); y[i] = *a.v; }", prelude=MIX
        ),
        {"&b": "equivalent", "&a": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i + n] = y[i];", HALVES),
        function("%s", HALVES, MIX),
        {
            "move(n, (struct ends){y + n, y});": "equivalent",
            "move(n, (struct ends){y + 1, y});": "unsafe",
            "for (int *restrict p = y + n, i = 0; i < n; i++) p[i] = y[i];": "equivalent",
            "for (int *restrict p = y + 1, i = 0; i < n; i++) p[i] = y[i];": "unsafe",
            "int *restrict p = NULL; p = y + 1; for (int i = 0; i < n; i++) p[i] = y[i];": "unsafe",
            "int *restrict p = y + n; memset(p, 0, 4 * n); p = y; memcpy(p + n, p, 4 * n);": "equivalent",
        },
    ),
    (
        function("*y = tap(p->v, 9);", "const struct taps *p, int y[1]", TAPS),
        function("*y = p->v[%s];", "const struct taps *p, int y[1]", TAPS),
        {"9": "equivalent", "8": "different"},
    ),
    (
        function(
            "for (int i = 0; i < p->plain.count; i++) y[i] = x[i] * p->plain.gain >> p->plain.shift;", GAINED, GAIN
        ),
        function("for (int i = p->other.n; i--;) y[i] = x[i] * %s >> p->plain.shift;", GAINED, GAIN),
        {"((const int *)p)[1]": "equivalent", "p->plain.gain": "equivalent", "p->other.low": "different"},
        {"shapes": GAINED_SHAPES, "assume": "0 <= p->plain.shift < 32"},
    ),
    (
        function(DECODE, BLOCKS, BLOCK),
        function(
            """for (const block *b = blocks; n--; b++, y += 8) for (int j = 0; j < %s; j++) {
            float s = b->scale; y[j] = s * (b->codes[j] & 15); y[j + 4] = s * (b->codes[j] >> 4); }""",
            BLOCKS,
            BLOCK,
        ),
        {"4": "equivalent", "3": "different", "5": "unsafe"},
        {"shapes": {"blocks": "n"}},
    ),
    (
        function("s->last = s->from[0]; s->seen += 1;", "struct state *s", STATE),
        function("s->last = *s->from; %s", "struct state *s", STATE),
        {"s->seen++;": "equivalent", "": "different"},
        {"shapes": {"s->from": "1"}, "outputs": "s"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i];", "int n, const int x[n], int y[n], const void *unused"),
        function("for (int i = 0; i < n; i++) y[i] = x[i] %s;", "int n, const int x[n], int y[n], const gain *p", GAIN),
        {"+ 0 * p->plain.gain": "equivalent", "+ p->plain.gain": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = fabsf(x[i]);", FLOATS),
        function(
            "for (int i = 0; i < n; i++) { union { float f; uint32_t u; } w = {x[i]}; w.u &= %s; y[i] = w.f; }", FLOATS
        ),
        {"0x7fffffff": "equivalent", "0x7ffffffe": "different"},
    ),
    (
        COPY,
        function("for (int i = 0; i < n; i++) for (int k = 0; k < 4; k++) ((char *)y)[4 * i + k] = x[i] >> %s;"),
        {"(24 - 8 * k)": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i * (stride / 4)];", ROWS),
        function("for (int i = 0; i < n; i++) { y[i] = *x; x = (const float *)((uintptr_t)x + %s); }", ROWS),
        {"stride": "equivalent", "stride / 8 * 4": "different", "stride + 2": "unsafe"},
        {"shapes": {"x": "n, stride / 4"}, "assume": ["stride % 4 == 0", "stride > 0"]},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = (__bf16)x[i];", FLOATS),
        function("for (int i = 0; i < n; i++) { %s h = x[i]; y[i] = h; }", FLOATS),
        {"const __bf16": "equivalent", "__fp16": "different"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = 0;"),
        function("memset(y, 0, %s);"),
        {"n * sizeof *y": "equivalent", "n": "different", "4 * n + 1": "unsafe"},
    ),
    (
        COPY,
        function("int *t; void *all = malloc(4 * n); %s memcpy(t, x, 4 * n); memcpy(y, t, 4 * n);"),
        {"t = all;": "equivalent", "free(all); t = all;": "unsafe"},
    ),
    (
        function("%s(y, y + 1, n * sizeof *y);".replace("%s", "memcpy"), "int n, int y[n + 1]"),
        function("for (int i = 0; i < n; i++) y[i] = y[i + %s];", "int n, int y[n + 1]"),
        {"1": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x ? x[i] : 7;"),
        function("for (int i = 0; i < n; i++) y[i] = 7; %s memcpy(y, x, n * sizeof *y);"),
        {"if (x != NULL)": "equivalent", "": "unsafe", "if (!x) y[0] = 0; else": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x ? x[i] : 7;"),
        function("for (int i = 0; i < n; i++) y[i] = %s;"),
        {"x[i]": "equivalent"},
        {"assume": "x != NULL"},
    ),
    (
        function("*y = p ? p->plain.gain : 1;", "const gain *p, int y[1]", GAIN),
        function("%s", "const gain *p, int y[1]", GAIN),
        {
            "*y = 1; if (p) *y = p->plain.gain;": "equivalent",
            "*y = p->plain.gain; if (!p) *y = 1;": "unsafe",
            "const int *q = (const int *)p; *y = q ? q[1] : 1;": "equivalent",
            "const int *q = (const int *)p; *y = q[1]; if (!q) *y = 1;": "unsafe",
        },
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] += y[i + n];", "int n, int y[2 * n]"),
        function("add(n, y, y + %s);", "int n, int y[2 * n]", ADD),
        {"n": "equivalent", "0": "unsafe", "1": "unsafe"},
    ),
    (
        COPY,
        function("int *restrict p = y; for (int i = 0; i < n; i++) { p[i] = 0; %s[i] += x[i]; }"),
        {"p": "equivalent", "y": "unsafe"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[2 * i] - x[2 * i + 1];", "int n, const int x[2 * n], int y[n]"),
        function("for (int i = 0; i < n; i++) { %s }", "int n, const int *x, int *y", STEP),
        {"y[i] = less(take(&x), take(&x));": "different", "int a = take(&x); y[i] = less(a, take(&x));": "equivalent"},
    ),
    (
        COPY,
        function("int i = 0; while (i < n) { %s }"),
        {"y[i] = x[i++];": "unsafe", "y[i] = x[i]; i = i++ + 1;": "unsafe", "y[i] = x[i]; i++;": "equivalent"},
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i] ? 3 : 4;"),
        function(
            "for (int i = 0; i < n; i++) { int t = 4; switch (x[i]) { case 0: ; %s break; default: t = 3; } y[i] = t; }"
        ),
        {"int t = 9;": "different", "int u = 9;": "equivalent"},
    ),
    (
        COPY,
        function("const int k[2][2] = {%s}; for (int i = 0; i < n; i++) y[i] = k[1][1] * x[i];"),
        {"[1][1] = 1, [1] = {2}": "different", "[1] = {2}, [1][1] = 1": "equivalent"},
    ),
)


@pytest.mark.parametrize(("before", "after", "verdict", "keywords"), CASES, ids=range(len(CASES)))
def test_verdict(before, after, verdict, keywords):
    check(before, after, verdict, keywords)


def test_a_struct_that_only_one_side_indexes_is_refused():
    text = function("*y = p[%s].plain.gain;", "const gain *p, int y[1]", GAIN)
    with pytest.raises(InputError, match="only one indexes it"):
        prove(text % 0, text % 1, shapes={"p": "2"})


def test_the_bytes_of_a_passed_struct_follow_a_write_to_a_member():
    text = function("%s", "struct taps *p, int y[1]", TAPS)
    early, late, known = "*y = *(int *)p; p->v[0] = 5;", "p->v[0] = 5; *y = *(int *)p;", "*y = p->v[0] = 5; p += 1;"
    verdicts = [prove(text % late, text % after, shapes={"p": "1"}).verdict for after in (early, known)]
    assert verdicts == ["different", "equivalent"]


def test_a_struct_that_is_never_indexed_needs_one_element():
    text = function("*y = p->plain.gain;", "int n, const gain *p, int y[1]", GAIN)
    with pytest.raises(InputError, match="read as one struct"):
        prove(text, text, shapes={"p": "n"})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("*y = isinf(*(const float *)x);", ["isinf", "strict-aliasing", "x86_64"]),
        ("*y = x == y;", ["not both null"]),
        ("int t[2] = {*x++, *x++}; *y = t[1];", ["initialiser list"]),
        ("*y = *(const long *)x;", ["aligned"]),
        ("*y = *(const bool *)x;", ["is 0 or 1"]),
        ("int *t = malloc(4); *y = t != NULL; free(t);", ["allocation never fails"]),
        ("\n#ifdef __AVX2__\n*y = 1;\n#endif\n*y = 2;", ["__AVX2__"]),
    ],
)
def test_what_a_verdict_leans_on_is_listed(body, words):
    text = function(body, "const int x[2], int y[1]")
    assumptions = " ".join(prove(text, text).assumptions)
    assert [word for word in words if word not in assumptions] == []


@pytest.mark.parametrize(
    ("plain", "open_ended"),
    [
        ("*y = x[1] - x[0];", "*y = less(take(&x), take(&x));"),
        ("if (*y < 0) *y *= 2;", "double_if_negative(y, y);"),
    ],
)
def test_one_execution_of_several_proves_nothing_at_fixed_sizes_either(plain, open_ended):
    prelude = STEP + "static void double_if_negative(int *restrict a, int *restrict b) { if (*a < 0) *b = *a * 2; }"
    before, after = (function(body, "const int x[2], int y[1]", prelude) for body in (plain, open_ended))
    assert prove(before, after).verdict != "equivalent"
