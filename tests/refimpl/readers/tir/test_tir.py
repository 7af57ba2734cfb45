import math

import numpy as np
import pytest

from refimpl.errors import InputError
from refimpl.ir import For, LoopKind, Store, find
from refimpl.ir.scoping import check_scoping
from refimpl.readers.tir import read_tir
from tests.refimpl.readers.programs import TIR, output, primfn, results


def test_a_whole_function():
    program = read_tir(TIR, "f.tir")
    check_scoping(program)
    assert [buffer.name for buffer in program.parameters] == ["x", "y"]
    assert [size.name for size in program.implicit_sizes] == ["n"]
    assert [store.position.line for store in find(Store, program)] == [10, 14, 16]
    x = np.array([[9, -3, 9, 4]], "float32")
    assert results(program, x, np.ones((1, 4), "float32"))[1] == [[1, -1.5, 2, 8]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(-7 / 2)", -3),
        ("(-7 % 2)", -1),
        ("floordiv(-7, 2)", -4),
        ("floormod(-7, 2)", 1),
        ("(2 - -3*4 - 1)", 13),
        ("min((int32*)a[3], max(1, 2))", 2),
        ("select(((1 < 2) || False), A[5], 0)", 5),
        ("cast(int32, cast(uint8, 300i64))", 44),
        ("@tir.shift_right(-8, 1, dtype=int32)", -4),
        ("let x: int32 = (int32*)a[3] in (x*x)", 9),
        ("shuffle([(int32x4*)a[ramp(4, 1, 4)]], [2])", 6),
    ],
)
def test_integer_expressions(expression, expected):
    assert output(primfn(f"b[0] = {expression}", "int32"))[0] == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [("-0f32", -0.0), ("-inff32", -math.inf), ("nanf32", math.nan), ("2.5e-01f32", 0.25), ("cast(float32, 3f16)", 3.0)],
)
def test_float_constants(text, value):
    assert repr(output(primfn(f"b[0] = {text}"))[0]) == repr(value)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (i: int32, 5, 7) { b[i] = (float32*)a[i] }", [0, 0, 0, 0, 0, 5, 6, 0]),
        ("for (i: int32, -2, 2) { b[(i + 2)] = 1f32 }", [1, 1, 1, 1, 0, 0, 0, 0]),
        ("if (1 < 0) { b[0] = 1f32 } else if True { b[0] = 2f32 } else { b[0] = 3f32 }", [2] + [0] * 7),
        ("b[0] = (float32*)a[1] if (1 < 2) { b[1] = 4f32 }", [1, 4, 0, 0, 0, 0, 0, 0]),
        ("b[ramp(6, 1, 4)] = broadcast(1f32, 4) if (ramp(0, 1, 4) < broadcast(2, 4))", [0] * 6 + [1, 1]),
        (
            'attr [t: Pointer(float32)] "storage_scope" = "local";\n'
            "allocate(t, float32x4, [2]) {\n t[ramp(4, 1, 4)] = (float32x4*)a[ramp(0, 1, 4)]\n"
            " b[ramp(0, 1, 4)] = (float32x4*)t[1]\n}",
            [0, 1, 2, 3, 0, 0, 0, 0],
        ),
        (
            "allocate(t: Pointer(global float32), float32, [8]), storage_scope = global {\n"
            " for (i: int32, 0, 8) { t_1: Buffer(t, float32, [8], [], align=32)[i] = A[i] }\n"
            " for (i, 0, 8) { B[i] = t_1[(7 - i)] }\n}",
            [7, 6, 5, 4, 3, 2, 1, 0],
        ),
        (
            'attr [IterVar(threadIdx.x: int32, (nullptr), "ThreadIndex", "threadIdx.x")] "thread_extent" = 4;\n'
            "b[threadIdx.x] = 1f32\nb[0] = ((float32*)b[0] + 1f32)",
            [2, 1, 1, 1, 0, 0, 0, 0],
        ),
        ('assert((1 < 2), "order")\n0\nb[0] = 1f32 /* done */', [1, 0, 0, 0, 0, 0, 0, 0]),
    ],
)
def test_statements(body, expected):
    program = primfn(body)
    check_scoping(program)
    assert output(program) == expected


def test_loop_annotations():
    body = "".join(f'for (i: int32, 0, 1) "{kind}" {{ 0 }}\n' for kind in ("parallel", "vectorized", "unroll"))
    assert [loop.kind for loop in find(For, primfn(body))] == [LoopKind.PARALLEL, LoopKind.VECTOR, LoopKind.UNROLLED]


def test_flattened_parameters_keep_their_shape_and_symbolic_strides_are_dense():
    text = """@main = primfn(A_1: handle, B_1: handle, c: float32) -> ()
      buffers = {A: Buffer(A_2: Pointer(float32), float32, [(stride: int32*n: int32)], [], type="auto"),
                 B: Buffer(B_2: Pointer(float32), float32, [n], [stride_1: int32], type="auto")}
      buffer_map = {A_1: A, B_1: B}
      preflattened_buffer_map = {A_1: A_3: Buffer(A_2, float32, [n, m: int32], [stride, stride_2: int32])} {
      for (i: int32, 0, n) { B[(i*stride_1)] = (A[((i*stride) + stride_2)]*c) }
    }"""
    a = np.arange(6, dtype="float32").reshape(2, 3)
    assert results(read_tir(text, "f"), a, np.zeros(2, "float32"), 2.0)[1] == [2, 8]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("b[0] = (1f32 + )", "expected an expression"),
        ("b[0] = (float32*)c[0]", "'c' is not defined"),
        ("b[0] = 1.5.2", "expected an expression"),
        ("b[0] = cast(float32, (int32*)a[0])", "viewing the float32 memory"),
        ('for (i: int32, 0, 8) "fast" { 0 }', "'fast' is not known"),
        ('@tir.call_extern("f", a, dtype=int32)', "call_extern is not supported"),
        ("while True { 0 }", "'while'"),
        ("b", "expected a statement"),
    ],
)
def test_errors_name_the_line(statement, cause):
    with pytest.raises(InputError, match=cause) as caught:
        primfn(f"b[1] = 0f32\n{statement}")
    assert caught.value.position.line == 5
