"""Tiles whose rows past the edge fall back on live ones, under strides that a single row does not bind."""

import pytest

import verify
from tests.verify.pairs import c, checker_says, edited, proof_of, prove_c
from verify.options import Options

SIGNATURE = "size_t w, size_t h, const uint8_t *x, size_t xs, uint8_t *y, size_t ys"
OPTIONS = {
    "assume": ("w >= 1", "h >= 1", "w == 1 || ys >= h"),
    "shapes": {"x": "(h - 1) * xs + w + 2", "y": "(w - 1) * ys + h"},
}
PLAIN = "for (size_t j = 0; j < w; j++) for (size_t i = 0; i < h; i++) y[j * ys + i] = x[i * xs + j];"
TILES = """size_t left = w, back = 3 - h * xs; uint8_t *y1 = y + ys, *y2 = y1 + ys;
do {{
    {start}
    for (size_t i = 0; i < h; i++, x += xs) {{ {rows} }}
    x = (const uint8_t *)((uintptr_t)x + back); {next}
    left = left > 3 ? left - 3 : 0;
}} while (left != 0);"""
A_POINTER_A_ROW = TILES.format(
    start="if (left < 2) y1 = y; if (left < 3) y2 = y;",
    rows="*y2++ = x[2]; *y1++ = x[1]; *y++ = x[0];",
    next="y += 3 * ys - h; y1 += 3 * ys - h; y2 += 3 * ys - h;",
)
ONE_POINTER = TILES.format(
    start="size_t last = left - 1 < 2 ? left - 1 : 2;",
    rows="y += last * ys; *y = x[2]; if (left > 2) y -= ys; *y = x[1]; if (left > 1) y -= ys; *y++ = x[0];",
    next="y += 3 * ys - h;",
)


@pytest.mark.parametrize(
    ("after", "old", "new"),
    [
        (A_POINTER_A_ROW, "*y1++ = x[1]; *y++ = x[0];", "*y++ = x[0]; *y1++ = x[1];"),
        (ONE_POINTER, "*y = x[1]; if (left > 1) y -= ys;", "if (left > 1) y -= ys; *y = x[1];"),
    ],
    ids=["a pointer a row", "one pointer"],
)
def test_a_live_row_must_be_written_last(after, old, new):
    proof, wrong = proof_of(SIGNATURE, PLAIN, after, **OPTIONS), edited(after, old, new)
    assert checker_says(SIGNATURE, PLAIN, wrong, proof, **OPTIONS).verdict == "unknown"
    assert prove_c(SIGNATURE, PLAIN, wrong, **OPTIONS).verdict == "different"


def test_rows_that_may_overlap_are_not_taken_apart():
    options = OPTIONS | {"assume": ("w >= 1", "h >= 1", "w <= 2 || ys >= h")}
    assert prove_c(SIGNATURE, PLAIN, A_POINTER_A_ROW, **options).verdict == "different"


def test_a_fallback_row_leaves_packed_weights_their_shape():
    signature = "int m, int n, int d, const float *w, float *y"
    options = {"assume": ("n % 32 == 0", "d % 4 == 0"), "shapes": {"w": "n,d", "y": "m,n"}}
    plain = """for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        float s = 0;
        for (int k = 0; k < d; k++) s += w[j / 32 * 32 * d + k / 4 * 128 + j % 32 * 4 + k % 4];
        y[i * n + j] = s;
    }"""
    tiled = """for (int i = 0; i < m; i += 2) for (int j = 0; j < n; j += 32) {
        const float *p = w + j * d;
        float s[32] = {0}, *y0 = y + i * n + j, *y1 = m - i < 2 ? y0 : y0 + n;
        int k = d;
        for (; k >= 8; k -= 8) for (int h = 0; h < 2; h++, p += 128) ADD
        if (k != 0) ADD
        for (int l = 0; l < 32; l++) y0[l] = y1[l] = s[l];
    }""".replace("ADD", "for (int l = 0; l < 32; l++) for (int q = 0; q < 4; q++) s[l] += p[l * 4 + q];")
    assert prove_c(signature, plain, tiled, **options).verdict == "equivalent"
    assert prove_c(signature, plain, edited(tiled, "k != 0", "k > 4"), **options).verdict == "different"


def test_a_clamped_axis_of_a_packed_output_may_be_none_of_its_logical_ones():
    plain = c("void f(float y[2]) { for (int i = 0; i < 2; i++) if (i >= 1) y[i] = y[i - 1] + 1; }")
    packed = """void f(float y[1][3]) { for (int t = 0; t < 2; t++) for (int r = 0; r < 2; r++) {
        int i = (t * 2 < 1 ? t * 2 : 1) + r;
        if (i >= 1 && i < 2) y[0][i] = y[0][i - 1] + 1;
    } }"""
    options = Options(layouts={"y": "A3a"}, timeout=None)
    assert verify.prove(plain, c(packed), options).verdict == "equivalent"
    assert verify.prove(plain, c(edited(packed, "] + 1", "] + r")), options).verdict == "different"
