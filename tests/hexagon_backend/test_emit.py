"""The emitted C: its names, its scratch, its integers and its plain entry point."""

import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from hexagon_backend import emit
from refimpl.errors import InputError
from refimpl.ir import Allocate, Block, Buffer, Const, DType, For, If, Let, Op, Program, Select, Var, find, substitute
from refimpl.ir import build as ir
from refimpl.layout import Layout
from tests.hexagon_backend.programs import control_flow
from tests.hexagon_backend.tools import at, buffer, loop, passes, put, toolchain, vector

I32 = DType.int32
HOSTILE = [
    "a.b",
    "a_b",
    "int",
    "*/ x /*",
    "//",
    "",
    "9",
    "é",
    "np_add_i32",
    "INT32_MIN",
    "int32_t",
    "expf",
    "??/",
    "\\",
]


@pytest.mark.parametrize("target", ["qemu", "host"])
def test_every_kind_of_statement(target):
    passes(control_flow(), target)


def test_names_from_the_input_cannot_break_the_c():
    n = Var("size */ \n")
    buffers = [buffer(name, DType.float32, n) for name in HOSTILE]
    stores = []
    for source, target in pairwise(buffers):
        i, value = Var(source.name), Var(target.name, DType.float32)
        stores.append(loop(i, n, Let(value, ir.apply(Op.EXP, at(source, i)), put(target, [i], value))))
    unused = (Var("unused", DType.float16), Buffer("pointer", I32, None))
    program = Program("main", (n, *buffers, *unused), ir.block(stores))
    assert emit(program).name == "main_kernel"
    passes(program, "host", sizes={n.name: 3})


def test_the_header_can_follow_the_standard_ones(tmp_path):
    names = ["NAN", "EOF", "I", "stdin", "M_PI", "L_tmpnam", "st_mtime", "F_SCRATCH_BYTES", "A"]
    size = Var("BUFSIZ")
    buffers = [buffer(name, I32, size) for name in names]
    emitted = emit(Program("f", (size, *buffers), put(buffers[0], [0], at(buffers[-2], 0))))
    emitted.write(tmp_path)
    headers = ("math.h", "stdio.h", "complex.h", "sys/stat.h", str(tmp_path / "f.h"))
    (tmp_path / "caller.c").write_text("".join(f'#include "{header}"\n' for header in headers))
    assert toolchain("host").compile(["-fsyntax-only", tmp_path / "caller.c", tmp_path / "f.c"]) == ""
    assert "const int32_t *A" in emitted.header


@pytest.mark.parametrize("name", ["a.b", "while", "exp", "memcpy", "NAN", "EOF", "np_fail", "1st", ""])
def test_an_unusable_function_name_is_refused(name):
    with pytest.raises(InputError, match="cannot name a C function"):
        emit(control_flow(), name)


def test_outer_scratch_does_not_crowd_the_innermost_off_the_stack():
    out, arrays = buffer("out", I32, 1), [buffer(name, I32, 1024) for name in ("a", "b", "c", "tile")]
    body = ir.block([*(put(each, [0], at(out, 0)) for each in arrays), put(out, [0], at(arrays[-1], 0))])
    for each in reversed(arrays):
        body = Allocate(each, body)
    emitted = emit(Program("nested", (out,), body))
    assert "int32_t tile[1024]" in emitted.source and emitted.scratch_bytes == 4096


def test_loops_that_all_stay_scalar_are_not_cut():
    x, tile, lane = buffer("x", DType.float64, 70), Var("tile"), Var("lane")
    i = ir.add(ir.mul(tile, 4), lane)
    body = vector(lane, 4, If(ir.apply(Op.LT, i, 70), put(x, [i], ir.apply(Op.SQRT, at(x, i)))))
    emitted = emit(program := Program("roots", (x,), loop(tile, 18, body)))
    assert emitted.scalar_loops and emitted.source == emit(program, hvx=False).source


def test_the_header_states_shapes_layouts_and_scratch():
    packed, scratch = Layout.parse("HW4w").buffer(buffer("x", I32, 3, 6)), buffer("big", I32, 2000)
    body = ir.block([Allocate(scratch, put(scratch, [0], at(packed, 0))) for _ in range(2)])
    emitted = emit(Program("f", (packed,), body))
    assert "x  int32[3, 2, 4], holding [3, 6] as HW4w, not written, alignment 4" in emitted.header
    assert emitted.scratch_bytes == 8064 and "#define F_SCRATCH_BYTES 8064" in emitted.header
    assert "big[2000]" not in emitted.source


def reversing(extent_of):
    """Reverses the first so many elements of each row through scratch of that extent."""
    n, row, i = Var("n"), Var("row"), Var("i")
    data, lengths = buffer("data", I32, n, n), buffer("lengths", DType.int64, n)
    extent = Var("extent")
    scratch, j = buffer("scratch", I32, extent), Var("j")
    save = loop(i, extent, put(scratch, [i], at(data, row, i)))
    restore = loop(j, extent, put(data, [row, j], at(scratch, ir.sub(ir.sub(extent, 1), j))))
    value = extent_of(n, row, ir.cast(at(lengths, row), DType.index))
    return Program(
        "reverse", (n, data, lengths), loop(row, n, Let(extent, value, Allocate(scratch, ir.block([save, restore]))))
    )


@pytest.mark.parametrize(
    ("extent_of", "from_heap"),
    [(lambda n, row, _: ir.sub(n, row), False), (lambda n, _, length: ir.floormod(length, n), True)],
)
def test_scratch_whose_extent_is_known_only_at_run_time(extent_of, from_heap):
    program = reversing(extent_of)
    emitted = emit(program)
    assert ("scratch_block = np_allocate" in emitted.source) == from_heap
    passes(program, "qemu", sizes={"n": 70})


def in_scratch_of_one_size():
    program = reversing(lambda n, row, _: n)
    (let,) = find(Let, program)
    return replace(program, body=replace(program.body, body=substitute(let.body, {let.var: let.value})))


def test_arrays_whose_length_is_a_size_share_the_callers_scratch():
    program = in_scratch_of_one_size()
    assert "np_allocate(n, sizeof(int32_t))" in emit(program).source
    passes(program, "host", sizes={"n": 70})


@pytest.mark.parametrize("program", [reversing(lambda n, row, _: n), in_scratch_of_one_size()])
def test_the_plain_entry_point_supplies_its_own_scratch(program, tmp_path):
    host = toolchain("host")
    source, _ = emit(program).write(tmp_path)
    main = tmp_path / "main.c"
    main.write_text(
        '#include "reverse.h"\n'
        "int main(void) { int32_t d[] = {1, 2, 3, 4}; int64_t l[2] = {0}; reverse(2, d, l); return d[0] * 10 + d[3]; }"
    )
    assert host.compile(["-std=c99", "-pedantic", main, source, "-o", tmp_path / "main"]) == ""
    assert subprocess.run([tmp_path / "main"]).returncode == 23


def test_an_index_keeps_64_bits_on_a_32_bit_target():
    out, source, i = buffer("out", DType.index, 50), buffer("source", DType.index, 7), Var("i")
    large = ir.mul(ir.mul(i, 100_003), 100_003)
    value = ir.add(ir.mul(large, large), at(source, ir.floormod(large, 7)))
    passes(Program("wide", (source, out), loop(i, 50, put(out, [i], value))), "qemu")


def test_a_loops_bound_is_evaluated_once_and_need_not_fit_its_variable():
    counts, i, j = buffer("counts", DType.uint8, 2), Var("i"), Var("j", DType.uint32)
    bump = put(counts, [0], ir.add(at(counts, 0), 1))
    stop = ir.sub(ir.cast(at(counts, 1), I32), 300)
    body = ir.block([For(i, Const(0), at(counts, 0), bump), For(j, Const(0, I32), stop, bump)])
    passes(Program("bounds", (counts,), body), "host")


def test_a_select_on_floats_keeps_nan_and_the_sign_of_zero():
    a, b, out = (buffer(name, DType.float32, 400) for name in ("a", "b", "out"))
    i = Var("i")
    smaller = Select(ir.apply(Op.LT, at(a, i), at(b, i)), at(a, i), at(b, i))
    passes(Program("smaller", (a, b, out), loop(i, 400, put(out, [i], smaller))), "qemu")


def test_a_deep_expression_in_a_lazy_arm_is_split_without_being_hoisted():
    a, out, i = buffer("a", I32, 4), buffer("out", I32, 8), Var("i")
    value = at(a, i)
    for n in range(400):
        value = ir.add(at(a, i), ir.mul(value, n + 2))
    program = Program("deep", (a, out), loop(i, 8, put(out, [i], Select(ir.apply(Op.LT, i, 4), value, Const(0, I32)))))
    passes(program, "host")


def test_constant_tables_of_every_kind_keep_their_bits():
    stores = []
    for dtype in (DType.bool, DType.int64, DType.uint64, DType.float16, DType.bfloat16, DType.float32, DType.float64):
        values = [-0.0, np.nan, -np.inf, 0.1, 1e-7] if dtype.is_float else [dtype.min, dtype.max, 0, 1, 1]
        table, i = Buffer("table", dtype, (Const(5),), data=np.array(values, dtype.numpy)), Var("i")
        stores.append(loop(i, 5, put(buffer("out", dtype, 5), [i], at(table, i))))
    passes(Program("tables", tuple(store.body.buffer for store in stores), ir.block(stores)), "host")


def test_a_shared_allocation_does_not_overlap_what_is_live_around_it():
    out, outer, inner, i = buffer("out", I32, 99), buffer("outer", I32, 99), buffer("inner", I32, 99), Var("i")
    shared = Allocate(inner, loop(i, 99, put(inner, [i], at(out, i)), put(out, [i], ir.add(at(inner, i), 1))))
    save, restore = loop(i, 99, put(outer, [i], Const(5, I32))), loop(i, 99, put(out, [i], at(outer, i)))
    passes(Program("shared", (out,), ir.block([Allocate(outer, ir.block([save, shared, restore])), shared])), "host")


def test_an_extent_that_reads_memory_is_read_once():
    width = buffer("width", I32, 1)
    scratch = buffer("scratch", I32, 2, at(width, 0))
    steps = [put(scratch, [1, 0], Const(7, I32)), put(width, [0], Const(1, I32)), put(width, [0], at(scratch, 1, 0))]
    passes(
        Program("once", (width,), ir.block([put(width, [0], Const(3, I32)), Allocate(scratch, ir.block(steps))])),
        "host",
    )


def test_chains_longer_than_the_compilers_nesting_limit():
    keys, first, second = (buffer(name, DType.uint8, 40) for name in ("keys", "first", "second"))
    i = Var("i")
    value, branch = at(keys, i), Block()
    for n in range(260):
        matches = ir.apply(Op.EQ, ir.cast(at(keys, i), I32), n)
        value = Select(matches, Const(n * 7, DType.uint8), value)
        branch = If(matches, put(second, [i], Const(n * 3, DType.uint8)), branch)
    passes(Program("chains", (keys, first, second), loop(i, 40, put(first, [i], value), branch)), "qemu")
