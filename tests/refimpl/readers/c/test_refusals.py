import random
import re
from pathlib import Path

import pytest

from refimpl.errors import InputError
from refimpl.readers import CompilerOptions, load_together
from refimpl.readers.c import read_c
from tests.refimpl.readers.c.idioms import AFFINE, OTHERS, PRELUDE
from tests.refimpl.readers.c.reading import HEADERS, kernel, read

# Each statement stands on line 3.
STATEMENTS = {
    "again: if (y[0]--) goto again;": "'goto' backwards",
    "goto inside; { inside: y[0] = 1; }": "into a block",
    "union { int i; float *p; } u;": "union that holds anything but numbers",
    "int *p = y; if (1) p = (int[]){1, 2}; *y = *p;": "after the end of its block",
    "int *p; if (*(p = (int[]){n, 2})) *y = 1; *y = *p;": "after the end of its block",
    "int __attribute__((vector_size(8))) a; unsigned __attribute__((vector_size(8))) b; a = a < b;": "disagree",
    "long double v = n;": "long double",
    "g[0] = 1.0L;": "long double",
    "_Complex float z = n;": "_Complex",
    "__int128 wide = n;": "__int128",
    "struct { int low : 3; } s; s.low = n;": "bit field",
    "__m256 v;": "__m256",
    'printf("%n", y);': "printf",
    'printf("%s", (char *)x);': "printf",
    "struct s { int v; } a = {1}, b[2] = {a, {a.v++}};": "affect each other",
    "y[0] = rand();": "rand",
    "y[0] = undeclared;": "undeclared identifier 'undeclared'",
    '__asm__("nop");': "assembly",
    '__asm__("" : "=r"(n));': "assembly",
    "int (*call)(int); call(1);": "before it is set",
    "static int calls; *y = calls++;": "from one call to the next",
    "static int seen[2] = {1, 2}; seen[0] = n;": "first call",
    "y[0] = (float)(unsigned long)x;": "address as a number",
    "*(int *)(long)n = 1;": "integer cannot become a pointer",
    "y[0] = x < y;": "different arrays",
    "free(y);": "did not get it from malloc",
    "int *p; *p = 1;": "before it is set",
    "int *p; { int a[2]; p = a; } *p = 1;": "after the end of its block",
    "int *p = 0; if (*x) p = malloc(4); *p = 1;": "inside a branch",
    "switch (n) { case 0: do { case 1: y[0]++; } while (--m); }": "directly in its switch",
    "y[0] = ({ if (n) return; 1; });": "statement expression",
    "break;": "break",
    "int a[2] = {1, 2, 3};": "too many",
    "y[f[0]] = 1;": "not an integer",
    "g[0] = f[0] % 2;": "invalid operands",
    "g[0] = sqrtf(1, 2);": "too many arguments",
    "kernel(n, m, x, f, y, g);": "recursion",
    "y[0] = 1 +;": "syntax error",
    "y[0] = (1;": "syntax error: expected '\\)'",
    "y[0] = 1 @ 2;": "syntax error",
    "/* open": "unterminated /\\* comment",
    "#include <cblas.h>": "'cblas.h' is not found; name its folder with -I",
    '#include "absent.h"': "absent.h",
    "#error too wide": "too wide",
    "#frobnicate": "invalid preprocessing directive",
    "#define": "macro name missing",
    "#if 1": "unterminated",
    "#pragma omp task": "omp task",
    "#pragma acc kernels": "acc kernels",
    "#pragma STDC FP_CONTRACT ON": "FP_CONTRACT",
    "#pragma clang fp reassociate(on)": "reassociate",
    '_Pragma("omp simd safelen(4)") for (int i = 0; i < n; i++) y[i] = 1;': "safelen",
    '_Pragma("omp parallel") { _Pragma("omp master") y[0] = 1; }': "omp master",
    '_Pragma("omp critical") y[0]++;': "'critical' and 'atomic'",
    '_Pragma("omp for") for (int i = 0; i < n; i++) y[i] = 1;': "must lie in a parallel region",
    '_Pragma("omp parallel for") for (int i = 0; i < n; i++) if (x[i]) break;': "OpenMP loop",
    '_Pragma("omp parallel") { y[0] = 1; }': "every thread of this parallel region writes 'y'",
    '_Pragma("omp parallel") { n = 1; }': "writes the shared variable 'n'",
    '_Pragma("omp parallel") { int t = omp_get_thread_num(), u = t + 1; }': "omp_get_thread_num",
    "__builtin_assume(n++);": "compilers leave it out",
    "%:/**/pragma STDC FP_CONTRACT ON": "FP_CONTRACT",
    '_Pragma("GCC ivdep") while (y[0]) y[0]--;': "must have a counter",
}

LENT = "static int *table(void) { static int a[1] = {4}; return a; }"


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_construct_outside_the_subset_is_named_with_its_line(statement):
    with pytest.raises(InputError, match=STATEMENTS[statement]) as caught:
        read("\n" + kernel(f"\n{statement}\n"))
    assert str(caught.value.position) == "kernel.c:3"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("float a[4]; void k(void) { a[0] = 1; }", "other files can read and write it"),
        ("static float a[4]; void k(void) { a[0] = 1; } static float get(void) { return a[0]; }", "shared with"),
        ("void k(float **rows) { rows[0][0] = 1; }", "writing through a table"),
        ("void k(int n, ...) {}", "is not supported"),
        ("float *k(float *a) { return a; }", "return a number"),
        ("void a(void) {} void b(void) {}", r"several functions \(a, b\)"),
        ("int n;", "no function"),
        ("static int s = 1; void set(int v) { s = v; } void k(int *y) { *y = s; }", "shared with 'set'"),
        ('#pragma GCC optimize("Ofast")\nvoid k(void) {}', "GCC optimize"),
        ('__attribute__((optimize("fast-math"))) void k(void) {}', "attribute 'optimize'"),
        ("__attribute__((const)) static int get(int *p) { return *p; } void k(int *y) { *y = get(y); }", "const"),
        ("void f(int *p) {} void k(void) { int v __attribute__((cleanup(f))); }", "attribute 'cleanup'"),
        ("struct s { float *p; }; void k(struct s *a) { a->p++; }", "writing 'a->p'"),
        (f"{LENT} void k(int *y) {{ *y = *table(); }} void set(void) {{ *table() = 1; }}", "outside the kernel"),
        ("static int a[1], *const p = a; void set(void) { *p = 1; } void k(int *y) { *y = *p; }", "outside the kernel"),
        ("static int a[1]; int get(int v) { if (v) *a = v; return *a; } void k(int *y) { *y = get(0); }", "outside"),
        ('#define TWO void k(void) { _Pragma("omp task"); } void other(void) {}\nTWO', "omp task"),
        ("static int on; void k(int *y) { if (!on) *y = on = 1; }", "from one call to the next"),
        (
            "static int f(int d) { static int t; t = d; if (d) f(0); return t; } void k(int *y) { *y = f(1); }",
            "from one call to the next",
        ),
        ("static int s; [[gnu::const]] int get(void) { return s; } void k(int *y) { s = 1; *y = get(); }", "const"),
        ("static int t[1]; [[gnu::pure]] int put(void) { return *t = 1; } void k(int *y) { *y = put(); }", "pure"),
        ("typedef missing_t real; void k(real *y) { real v = 1; *y = v; }", "missing_t"),
    ],
)
def test_an_interface_that_cannot_be_modelled_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "k" if "void k" in text else None)


def test_a_table_whose_address_stays_within_the_kernel_is_read():
    assert "constant a" in str(read(f"{LENT} void k(int *y) {{ *y = *table(); }}"))


def doubling(first, line, count):
    return first + "".join(line.format(k + 1, k) for k in range(count))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (doubling("#define M0 ;\n", "#define M{0} M{1} M{1}\n", 40) + "M40", "exceeds the limit"),
        ("int a = " + "(" * 300 + "1" + ")" * 300 + ";", "bracket nesting level exceeded maximum of 256"),
        ("int a = " + "-" * 400_001 + "1;", "nests too deeply"),
        (kernel("for (int i = 0; i < n; i++)" * 120 + ";"), "nesting of loops exceeds the limit"),
        (doubling("static void f0() {}", "static void f{0}() {{ f{1}(); f{1}(); }}", 40), "inlined, exceeds the limit"),
    ],
    ids=lambda value: value[:18],
)
def test_limits(text, cause, monkeypatch):
    monkeypatch.setattr("refimpl.readers.c.model.state.MAX_STEPS", 5_000)
    monkeypatch.setattr("refimpl.readers.c.reading.MAX_SECONDS", 1 if text.startswith("#define") else 60)
    with pytest.raises(InputError, match=cause):
        read_c(text, Path("kernel.c"))


@pytest.mark.parametrize("names", [("plain.c", "deep.c"), ("deep.c", "plain.c")])
def test_of_files_that_are_read_together_the_one_that_crashes_clang_is_named(tmp_path, names):
    (tmp_path / "plain.c").write_text(kernel(";"))
    (tmp_path / "deep.c").write_text("int a = " + "-" * 400_001 + "1;")
    with pytest.raises(InputError, match=r"deep\.c: this file nests too deeply"):
        load_together([tmp_path / name for name in names], CompilerOptions())


def damaged(seed):
    rng = random.Random(seed)
    body = rng.choice([*AFFINE.values(), *OTHERS.values()])
    used = set(re.findall(r"\w+", body))
    prelude = [line for line in re.split(r"\n(?=[#a-z])", PRELUDE) if "typedef" in line or _defines(line) & used]
    tokens = re.findall(r"\w+|\s+|.", "\n".join([*prelude, kernel(body)]))
    for _ in range(rng.randint(1, 2)):
        at = rng.choice([place for place, token in enumerate(tokens) if not token.isspace()])
        alike = [token for token in tokens if token[0].isalnum() == tokens[at][0].isalnum()]
        tokens[at] = rng.choice(["", tokens[at] * 2, rng.choice(tokens), *rng.choices(alike, k=5)]) or " "
    return HEADERS + "".join(tokens)


def _defines(line):
    return set(re.findall(r"\w+", re.split(r"[(=]", line)[0])) - {"int", "float", "const", "void"}


def test_damaged_text_gives_a_program_or_an_input_error():
    refused = 0
    for seed in range(200):
        try:
            read(damaged(seed), "kernel")
        except InputError as error:
            assert error.position is not None
            refused += 1
    assert 0 < refused < 200
