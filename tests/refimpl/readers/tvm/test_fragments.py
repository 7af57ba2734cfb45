"""Matrix fragments, at block level and lowered."""

import pytest

from refimpl.errors import InputError
from tests.refimpl.readers.programs import script, verdict

MATRICES = 'A: T.Buffer((16, 32), "int8"), B: T.Buffer((16, 32), "int8"), C: T.Buffer((16, 16), "int32")'
PLAIN = """\
for i, j in T.grid(16, 16):
  C[i, j] = 0
  for k in range(32):
    C[i, j] = C[i, j] + T.Cast("int32", A[i, k]) * T.Cast("int32", B[j, k])"""


def pointer(name, offset, mask=1):
    kind = "int8" if mask == 1 else "int32"
    return f'T.tvm_access_ptr(T.type_annotation("{kind}"), {name}.data, {offset}, 256, {mask})'


LOWERED = f"""\
b = T.launch_thread("blockIdx.x", 1)
t = T.launch_thread("threadIdx.x", 32)
P = T.alloc_buffer((512,), "int8", scope="wmma.matrix_a")
Q = T.alloc_buffer((256,), "int8", scope="wmma.matrix_b")
R = T.alloc_buffer((256,), "int32", scope="wmma.accumulator")
T.tvm_fill_fragment(R.data, 16, 16, 16, 0, T.float32(0.0))
for k in range(2):
  T.tvm_load_matrix_sync(P.data, 16, 16, 16, k, {pointer("A", "k * 16")}, 32, "row_major")
  T.tvm_load_matrix_sync(Q.data, 16, 16, 16, 0, {pointer("B", "16 * k")}, 32, "col_major")
  T.tvm_mma_sync(R.data, 0, P.data, k, Q.data, 0, R.data, 0)
T.tvm_store_matrix_sync(R.data, 16, 16, 16, 0, {pointer("C", 0, 2)}, 16, "row_major")"""

TILE = "F.elem_offset // F.strides[0] // 16 * (F.strides[0] // 16) + F.elem_offset % F.strides[0] // 16"
BLOCKS = f"""\
R = T.sblock_alloc_buffer((16, 32), "int32", scope="wmma.accumulator")
for t in T.thread_binding(32, thread="threadIdx.x"):
  with T.sblock("tile"):
    F = T.match_buffer(R[0:16, 16:32], (16, 16), "int32", strides=("s1", "s0"), scope="wmma.accumulator")
    T.tvm_fill_fragment(F.data, 16, 16, 16, {TILE}, 7)
    T.tvm_store_matrix_sync(F.data, 16, 16, 16, {TILE}, {pointer("C", 0, 2)}, 16, "row_major")"""

STAGED = f"""\
S = T.sblock_alloc_buffer((16, 32), "int32", scope="shared")
{BLOCKS.partition("    T.tvm_store")[0]}\
    W = T.match_buffer(S[0:16, 16:32], (16, 16), "int32", strides=("w1", "w0"), scope="shared")
    T.tvm_store_matrix_sync(F.data, 16, 16, 16, {TILE}, {pointer("W", "W.elem_offset", 2)}, w1, "row_major")
  for i in range(8): C[i * 2 + t // 16, t % 16] = S[i * 2 + t // 16, 16 + t % 16]"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "equivalent"),
        ('"col_major"', '"row_major"', "different"),
        ("P.data, k,", "P.data, 0,", "different"),
        ("P.data, k,", "P.data, 1 - k,", "poison"),
        ("16 * k", "16 * k + 16", "out-of-bounds"),
        ('32, "row_major"', '24, "row_major"', "assertion"),
    ],
)
def test_a_warp_multiplies_tiles(old, new, expected):
    assert verdict(PLAIN, LOWERED.replace(old, new), MATRICES) == expected


@pytest.mark.parametrize("after", [BLOCKS, STAGED], ids=["global", "shared"])
def test_a_matched_region_is_one_tile(after):
    assert verdict("for i, j in T.grid(16, 16): C[i, j] = 7", after, MATRICES) == "equivalent"


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (LOWERED, '"threadIdx.x", 32', '"threadIdx.x", 16', "has 32 threads"),
        (LOWERED, "k * 16", "k * 16 + t // 32", "differ between the threads"),
        (LOWERED, "for k in range(2)", "for k in range(t)", "differ between the threads"),
        (LOWERED, "16, 16, 16, 0, T.float32", "32, 8, 16, 0, T.float32", "not 16x16x16"),
        (LOWERED, "for k in", "R[0] = 1\nfor k in", "single elements"),
        (LOWERED, "256, 2)", "256, 1)", "mask"),
        (BLOCKS, TILE, "0", "its own tile"),
        (BLOCKS, "16:32", "8:24", "its own tile"),
        (BLOCKS, TILE, "1", "its own tile"),
        (STAGED, ", w1,", ", 32,", "does not name the offset and the stride"),
        (STAGED, "W.elem_offset", "16", "does not name the offset and the stride"),
        (STAGED, '"shared"', '"local"', "global or shared"),
    ],
    ids=range(12),
)
def test_what_is_not_modelled_is_refused(text, old, new, cause):
    with pytest.raises(InputError, match=cause):
        script(text.replace(old, new), MATRICES)
