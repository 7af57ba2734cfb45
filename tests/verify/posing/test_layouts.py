"""Pairs in which AFTER holds its tensors packed, and is TVMScript with sizes of its own."""

import pytest

import verify
from refimpl.readers import load
from tests.verify.pairs import c, edited
from verify.options import Options

ROW_SUMS = """void f(int n, const int32_t x[n][10], int32_t y[n]) {
  for (int i = 0; i < n; i++) { int32_t s = 0; for (int j = 0; j < 10; j++) s += x[i][j]; y[i] = s; }
}"""
PACKED = """void f(int n, const int32_t x[(n + 3) / 4][3][4][4], int32_t y[(n + 3) / 4][4]) {
  for (int o = 0; o < (n + 3) / 4; o++) for (int l = 0; l < 4; l++) {
    y[o][l] = 0;
    for (int j = 0; j < 12; j++) y[o][l] += x[o][j / 4][l][j % 4];
  }
}"""


@pytest.mark.parametrize(
    ("after", "x", "y", "verdict"),
    [
        (PACKED, "RC4r4c:0", "R4r", "equivalent"),
        (PACKED, "RC4r4c:0", "R4r:0", "equivalent"),
        (PACKED, "RC4r4c", "R4r", "different"),
        (PACKED, "RC4r4c:1", "R4r", "different"),
        (PACKED, "RC4c4r:0", "R4r", "different"),
        (edited(PACKED, "j < 12", "j < 10"), "RC4r4c", "R4r", "equivalent"),
        (edited(PACKED, "j < 12", "j < 10"), "RC4r4c", "R4r:0", "different"),
        (edited(PACKED, "l < 4;", "l < 4 && 4 * o + l < n;"), "RC4r4c:0", "R4r:0", "different"),
    ],
)
def test_padding_is_arbitrary_unless_its_value_is_declared(after, x, y, verdict):
    result = verify.prove(c(ROW_SUMS), c(after), Options(layouts={"x": x, "y": y}))
    assert result.verdict == verdict, result.findings


SCRIPT = """
@T.prim_func
def main(X: T.Buffer(("rows", 10), "int32"), Y: T.Buffer((rows,), "int32")):
    rows = T.int32()
    flat = X.view(rows * 10)
    for o in T.parallel((rows + 3) // 4):
        for j, l in T.grid(10, 4):
            with T.sblock("sum"):
                i = T.axis.spatial(rows, o * 4 + l)
                k = T.axis.reduce(10, j)
                T.where(o * 4 + l < rows)
                with T.init():
                    Y[i] = 0
                Y[i] = Y[i] + flat[i * 10 + 9 - k]
"""


@pytest.mark.parametrize(
    ("guard", "verdict"), [("< rows", "equivalent"), ("<= rows", "unsafe"), ("< rows - 1", "different")]
)
def test_sizes_that_are_not_passed_pair_by_their_place_in_the_shapes(guard, verdict, tmp_path):
    (path := tmp_path / "after.tvm.py").write_text(edited(SCRIPT, "< rows", guard))
    assert verify.prove(c(ROW_SUMS), load(path)).verdict == verdict


@pytest.mark.parametrize(
    ("start", "verdict"), [("y[i] = 0;", "different"), ("", "equivalent"), ("if (x[i] < 0) y[i] = 0;", "equivalent")]
)
def test_an_output_that_is_filled_and_then_read_has_no_padding_yet(start, verdict):
    body = f"{{ for (int i = 0; i < n; i++) {{ {start} y[i] += x[i]; }} }}"
    programs = (c(f"void f(int n, const int x[n], int {y}) {body}") for y in ("y[n]", "*y"))
    assert verify.prove(*programs, options=Options(layouts={"y": "N8n:0"}, timeout=None)).verdict == verdict
