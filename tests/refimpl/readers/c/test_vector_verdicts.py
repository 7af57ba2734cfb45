"""Intrinsics, alignment, the bits of addresses, and tables of pointers."""

import json

import pytest

import nestproof
from nestproof.cli import run_command
from refimpl.errors import InputError
from refimpl.readers.c import CompilerOptions
from tests.refimpl.readers.c.pairs import cases, check, function, prove
from tests.refimpl.readers.c.reading import HEADERS

X86, NEON = "#include <immintrin.h>", "#include <arm_neon.h>"
HVX = "#include <hexagon_types.h>\n#include <hexagon_protos.h>"
FOR_NEON, FOR_HVX = ({"compiler": CompilerOptions(target=name)} for name in ("aarch64", "hexagon"))

BYTES = "size_t n, const uint8_t a[n], const uint8_t b[n], uint8_t y[n]"
AVERAGE = function("for (size_t i = 0; i < n; i++) y[i] = (a[i] + b[i] + 1) >> 1;", BYTES)
TAIL = "for (; i < n; i++) y[i] = (a[i] + b[i] + 1) >> 1;"
ALIGNED = f"""size_t i = 0; for (; i + 16 <= n; i += 16) _mm_storeu_si128((__m128i *)(y + i),
    _mm_avg_epu8(_mm_load_si128((const __m128i *)(a + i)), _mm_loadu_si128((const __m128i *)(b + i)))); {TAIL}"""

WORDS = "size_t n, const int x[32], int y[n]"
PARTIAL_STORE = """HVX_Vector v = *(const HVX_UVector *)x; size_t first = (size_t)y & 127, end = first + 4 * n;
    v = Q6_V_vlalign_VVR(v, v, (size_t)y); HVX_VectorPred live = Q6_Q_vsetq2_R(end);
    if (end > %s) { Q6_vmem_QRIV(live, (HVX_Vector *)y + 1, v); live = Q6_Q_vcmp_eq_VbVb(v, v); }
    Q6_vmem_QRIV(Q6_Q_and_QQn(live, Q6_Q_vsetq_R((size_t)y)), y, v);"""

IN_STEPS_OF_96 = """for (size_t i = 0; i < 96 * n; i += 96) {
    uint8_t *to = y + i; size_t end = ((size_t)to & 127) + %s; HVX_Vector v = *(const HVX_UVector *)(x + i);
    v = Q6_V_vlalign_VVR(v, v, (size_t)to); HVX_VectorPred live = Q6_Q_vsetq2_R(end);
    if (end > 128) { Q6_vmem_QRIV(live, (HVX_Vector *)to + 1, v); live = Q6_Q_vcmp_eq_VbVb(v, v); }
    Q6_vmem_QRIV(Q6_Q_and_QQn(live, Q6_Q_vsetq_R((size_t)to)), to, v); }"""
STEPS = "size_t n, const uint8_t x[96 * n + 32], uint8_t y[96 * n]"

ROW = "int n, const uint8_t x[16 * n], uint8_t y[1]"
ROW_MAXIMUM = """__m128i m = _mm_setzero_si128();
    for (int i = 0; i < n; i++) m = _mm_max_epu8(m, _mm_loadu_si128((const __m128i *)x + i));
    m = _mm_max_epu8(m, _mm_srli_si128(m, 8)); m = _mm_max_epu8(m, _mm_srli_si128(m, 4));
    m = _mm_max_epu8(m, _mm_srli_si128(m, %s)); *y = _mm_cvtsi128_si32(_mm_max_epu8(m, _mm_srli_si128(m, 1)));"""
WIDENED = """_mm256_storeu_si256((__m256i *)y, _mm256_and_si256(_mm256_setr_epi32(-1, -1, -1, -1, 0, 0, 0, %s),
    _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)x))));"""

FIRST_BYTE = """int8_t padded[16]; padded[0] = a[0]; __m128i v = _mm_loadu_si128((const __m128i *)padded);
    *y = (int8_t)_mm_cvtsi128_si32(%s);"""
SIGN_EXTENDED = """__m128i v = _mm_unpacklo_epi8(_mm_undefined_si128(), _mm_loadl_epi64((const __m128i *)x));
    _mm_storeu_si128((__m128i *)y, %s);"""

TABLES = "const uint8_t table[16], const uint8_t x[32], uint8_t y[32]"
IN_BOTH_BLOCKS = """__m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
    _mm256_storeu_si256((__m256i *)y, _mm256_shuffle_epi8(both, _mm256_loadu_si256((const __m256i *)x)));"""

TILE = "int rows, int n, const int x[rows * n], int y[rows * n]"
LIVE_ROWS = """const int *p = x, *q = x + n; int *u = y, *v = y + n; if (rows < %s) { q = p; v = u; }
    for (int i = 0; i < n; i++) { *v++ = *q++ + 1; *u++ = *p++ + 1; }"""

TABLE = "int n, const float **rows, const float *zero, int skip, float y[n]"
FROM_ROWS = "for (int i = 0; i < n; i++) y[i] = (rows[0] == zero ? zero : rows[0] + skip)[i] + rows[1][i];"
WALKING = """const float *p = *rows++, *q = *rows; %s; for (int i = n; i > 0; i--) *y++ = *p++ + *q++;"""
TABLE_FACTS = {"shapes": {"rows": "2", "zero": "n"}, "assume": "skip >= 0"}

COPY = "int n, const float x[n], float y[n]"
MASKED_TAIL = """int i = 0; for (; i + 8 <= n; i += 8) _mm256_storeu_ps(y + i, _mm256_loadu_ps(x + i));
    __m256i live = _mm256_cmpgt_epi32(_mm256_set1_epi32(%s), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    _mm256_maskstore_ps(y + i, live, _mm256_maskload_ps(x + i, live));"""

CASES = cases(
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i];", COPY),
        function(MASKED_TAIL, COPY, X86),
        {"n - i": "equivalent", "n - i - 1": "different", "n - i + 1": "unsafe"},
    ),
    (
        AVERAGE,
        function(
            f"""size_t i = 0; for (; i + 32 <= n; i += 32) _mm256_storeu_si256((__m256i *)(y + i),
            %s(_mm256_loadu_si256((const __m256i *)(a + i)), _mm256_loadu_si256((const __m256i *)(b + i)))); {TAIL}""",
            BYTES,
            X86,
        ),
        {"_mm256_avg_epu8": "equivalent", "_mm256_avg_epu16": "different"},
    ),
    (
        AVERAGE,
        function(
            f"size_t i = 0; for (; i + 16 <= n; i += 16) vst1q_u8(y + i, %s(vld1q_u8(a + i), vld1q_u8(b + i))); {TAIL}",
            BYTES,
            NEON,
        ),
        {"vrhaddq_u8": "equivalent", "vhaddq_u8": "different"},
        FOR_NEON,
    ),
    (AVERAGE, function(ALIGNED, BYTES, X86), {"": "equivalent"}, {"aligned": {"a": 16}}),
    (AVERAGE, function(ALIGNED, BYTES, X86), {"": "unsafe"}, {"aligned": {"a": 8, "b": 16}}),
    (
        function("for (int i = 0; i < 8; i++) y[i] = x[i];", "const int x[8], int y[8]"),
        function(
            """%s int t[8]; _mm256_store_si256((__m256i *)t, _mm256_loadu_si256((const __m256i *)x));
            memcpy(y, t, sizeof t);""",
            "const int x[8], int y[8]",
            X86,
        ),
        {"_Alignas(32)": "equivalent", "__attribute__((aligned(64)))": "equivalent", "": "unsafe"},
    ),
    (
        function("for (size_t i = 0; i < n; i++) y[i] = x[i];", WORDS),
        function(PARTIAL_STORE, WORDS, HVX),
        {"128": "equivalent", "132": "different"},
        FOR_HVX | {"assume": "1 <= n <= 32"},
    ),
    (
        function("for (size_t i = 0; i < 96 * n; i++) y[i] = x[i];", STEPS),
        function(IN_STEPS_OF_96, STEPS, HVX),
        {"96": "equivalent", "95": "different"},
        FOR_HVX,
    ),
    (
        function("for (int i = 0; i < n; i++) y[i] = x[i];"),
        function("int i = 0; if ((uintptr_t)x % 8 && n > 0) y[i++] = %s; for (; i < n; i++) y[i] = x[i];"),
        {"*x": "equivalent", "0": "different"},
    ),
    (
        function("uint8_t m = 0; for (int i = 0; i < 16 * n; i++) m = x[i] > m ? x[i] : m; *y = m;", ROW),
        function(ROW_MAXIMUM, ROW, X86),
        {"2": "equivalent", "1": "different"},
    ),
    (
        function(IN_BOTH_BLOCKS, TABLES, X86),
        function("for (int i = 0; i < 32; i++) y[i] = x[i] < 128 ? table[x[i] & %s] : 0;", TABLES),
        {"15": "equivalent", "7": "different"},
    ),
    (
        function("*y = a[0];", BYTES),
        function(FIRST_BYTE, BYTES, X86),
        {"v": "equivalent", "_mm_srli_epi32(v, 8)": "unsafe"},
        {"assume": "n >= 1"},
    ),
    (
        function("for (int i = 0; i < 8; i++) y[i] = x[i];", "const int8_t x[8], int16_t y[8]"),
        function(SIGN_EXTENDED, "const int8_t x[8], int16_t y[8]", X86),
        {"_mm_srai_epi16(v, 8)": "equivalent", "_mm_srli_epi16(v, 8)": "different", "_mm_srai_epi16(v, 7)": "unsafe"},
    ),
    (
        function("for (int i = 0; i < 8; i++) y[i] = i < 4 ? x[i] : 0;", "const int x[4], int y[8]"),
        function(WIDENED, "const int x[4], int y[8]", X86),
        {"0": "equivalent", "-1": "unsafe"},
    ),
    (
        function("for (size_t i = 0; i < n; i++) y[i] = a[i];", BYTES),
        function("size_t m = n & ~(size_t)%s; memcpy(y, a, m); memcpy(y + m, a + m, n & 7);", BYTES),
        {"7": "equivalent", "15": "different"},
    ),
    (
        function("for (int r = 0; r < rows; r++) for (int i = 0; i < n; i++) y[r * n + i] = x[r * n + i] + 1;", TILE),
        function(LIVE_ROWS, TILE),
        {"2": "equivalent", "3": "different", "1": "unsafe"},
        {"assume": "1 <= rows <= 2"},
    ),
    (
        function(FROM_ROWS, TABLE),
        function(WALKING, TABLE),
        {"if (p != zero) p += skip": "equivalent", "if (p == zero) q++; else p += skip": "unsafe"},
        TABLE_FACTS | {"points_to": {"rows": "n + skip or zero"}},
    ),
    (
        function(FROM_ROWS, TABLE),
        function(WALKING, TABLE),
        {"p += skip": "equivalent", "": "different"},
        TABLE_FACTS | {"points_to": {"rows": "n + skip"}},
    ),
    (
        function(FROM_ROWS, TABLE),
        function(WALKING, TABLE),
        {"p += skip": "unsafe"},
        TABLE_FACTS | {"points_to": {"rows": "n + skip or zero"}},
    ),
    (
        function(FROM_ROWS, TABLE),
        function(WALKING, TABLE),
        {"p += skip": "unsafe"},
        TABLE_FACTS | {"points_to": {"rows": "n"}},
    ),
)


@pytest.mark.parametrize(("before", "after", "verdict", "keywords"), CASES, ids=map(str, range(len(CASES))))
def test_verdict(before, after, verdict, keywords):
    check(before, after, verdict, keywords)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("*(float *)rows[0] = 0;", "writing through a table"),
        ("rows[0] = zero;", "can only be read"),
        ("*y = *(const long *)rows;", "only as pointers"),
        ("*y = rows[0] == rows[1];", "compared only with a parameter"),
        ("*y = rows[0] + 1 == zero;", "only as it is"),
        ("*y = rows[1] - rows[0];", "different arrays"),
    ],
)
def test_a_table_of_pointers_is_only_followed(body, words):
    with pytest.raises(InputError, match=words):
        prove(function(body, TABLE), function("", TABLE))


def test_the_entries_of_a_table_have_only_their_promised_alignment():
    low_bits = function("*y = (size_t)rows[0] % 16;", TABLE)
    keywords = TABLE_FACTS | {"points_to": {"rows": "n"}, "assume": "n >= 1"}
    assert prove(low_bits, function("*y = 0;", TABLE), **keywords, aligned={"*rows": 16}).verdict == "equivalent"
    for other in ("*y = 0;", "*y = (size_t)rows[1] % 16;"):
        with pytest.raises(InputError, match=r"beyond their promised alignment; give --aligned '\*rows=16'"):
            prove(low_bits, function(other, TABLE), **keywords, aligned={"rows": 16, "*rows": 8})
    with pytest.raises(InputError, match="that is not supported"):
        prove(function("*y = (size_t)rows[0] / 3;", TABLE), low_bits, **keywords, aligned={"*rows": 16})


@pytest.mark.parametrize(
    "body",
    [
        "*y = ((size_t)rows[0] - (size_t)rows[1] % 16) % 16;",
        "*y = ((size_t)rows[0] + 15 * (size_t)rows[1]) & 15;",
        "*y = ((size_t)rows[0] + (size_t)rows[1] % 8) % 8;",
    ],
)
def test_the_addresses_of_two_entries_do_not_cancel(body):
    keywords = TABLE_FACTS | {"points_to": {"rows": "n"}, "assume": "n >= 1"}
    with pytest.raises(InputError, match="beyond their promised alignment"):
        prove(function(body, TABLE), function("*y = 0;", TABLE), **keywords)


def test_a_table_of_pointers_needs_its_reach():
    with pytest.raises(InputError, match="--points-to 'rows=EXTENT'"):
        prove(function(FROM_ROWS, TABLE), function(FROM_ROWS, TABLE), **TABLE_FACTS)


def test_a_missing_intrinsic_is_refused_by_name():
    with pytest.raises(InputError, match=r"after\.c:11: '_mm_made_up_epi8' is neither declared nor a supported"):
        prove(AVERAGE, function("__m128i v = _mm_made_up_epi8(_mm_setzero_si128());", BYTES, X86))


def test_a_helper_that_a_feature_s_macro_hides_names_that_macro(tmp_path):
    (tmp_path / "helpers.h").write_text("""#ifdef __SSSE3__
#if __AVX512F__
#endif
static inline __m128i magnitude(__m128i v) { return _mm_abs_epi8(v); }
#endif
""")
    kernel = '#include <emmintrin.h>\n#include "helpers.h"\nvoid f(__m128i y[1]) { y[0] = magnitude(y[0]); }'
    (tmp_path / "f.c").write_text(kernel)
    with pytest.raises(InputError, match=r"helpers\.h has it under a test of __SSSE3__, so try -D __SSSE3__"):
        nestproof.load(tmp_path / "f.c")
    assert nestproof.load(tmp_path / "f.c", define=["__SSSE3__"]).name == "f"


def test_one_side_s_header_sets_the_target_of_both(tmp_path):
    (tmp_path / "plain.c").write_text(function("*y = (char)200;", "int y[1]"))
    (tmp_path / "neon.c").write_text(function("*y = vgetq_lane_u8(vdupq_n_u8(200), 3);", "int y[1]", NEON))
    result = nestproof.prove(tmp_path / "plain.c", tmp_path / "neon.c")
    assert result.verdict == "equivalent"
    assert any("aarch64" in text for text in result.assumptions)
    with pytest.raises(InputError, match=r"'arm_neon\.h' is one of aarch64's"):
        nestproof.load(tmp_path / "neon.c", target="x86_64")


def test_a_witness_replays_at_its_address(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "before.c").write_text(HEADERS + AVERAGE)
    (tmp_path / "after.c").write_text(
        HEADERS + function(ALIGNED, BYTES, X86).replace("a[n]", "p[n]").replace("{", "{ const uint8_t *a = p;", 1)
    )
    assert run_command(["prove", "before.c", "after.c", "--counterexample", "found", "--json"]) == 1
    replay = json.loads(capsys.readouterr().out)["counterexample"]["replay"][-1]
    assert run_command(replay.split()[1:]) == 1
    assert "multiple of 16" in "".join(capsys.readouterr())
