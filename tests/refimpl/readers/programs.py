"""Small programs in TVM's two formats, and ways to read and run them."""

import textwrap

import numpy as np

import nestproof
from refimpl.interpreter import bind, execute, reject_poison
from refimpl.readers.tir import read_tir
from refimpl.readers.tvmscript import read_tvmscript

EIGHT = 'A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")'
INTEGERS = EIGHT.replace("float32", "int32")

TVMSCRIPT = """\
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer(("n", 4), "float32"), S: T.Buffer((n,), "float32")):
        n = T.int32()
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        Twice = T.sblock_alloc_buffer((n, 4))
        A_1 = T.decl_buffer((n * 4,), data=A.data)
        for i in T.parallel(n):
            row: T.let[T.int32] = i * 4
            Twice[i, 0:4] = A_1[T.Ramp(row, 1, 4)] * T.Broadcast(T.float32(2.0), 4)
            for k_0, k_1 in T.grid(2, 3):
                with T.sblock("S"):
                    v_i = T.axis.remap("S", [i])
                    v_k = T.axis.reduce(4, k_0 * 3 + k_1)
                    T.where(k_0 * 3 + k_1 < 4)
                    T.reads(Twice[v_i, v_k])
                    W = T.match_buffer(Twice[v_i, 0:4], (4,), strides=("s",), offset_factor=1)
                    with T.init():
                        S[v_i] = T.float32(0.0)
                    S[v_i] = S[v_i] + T.if_then_else(v_k < 3, W[v_k], T.max(W[v_k], T.Cast("float32", 1)))
"""

TIR = """\
#[version = "0.0.5"]
@scale = primfn(x_1: handle, y_1: handle) -> ()
  attr = {"global_symbol": "scale", "tir.noalias": True}
  buffers = {y: Buffer(y_2: Pointer(float32), float32, [n: int32, 4], []), // the result
             x: Buffer(x_2: Pointer(float32), float32, [n, 4], [])}
  buffer_map = {x_1: x, y_1: y} {
  allocate(x.row: Pointer(global float32x4), float32x4, [1]), storage_scope = global;
  for (i.outer: int32, 0, n) {
    let base: int32 = (i.outer*4)
    x.row[0] = ((float32x4*)x_2[ramp(base, 1, 4)]*broadcast(2f32, 4))
    attr [IterVar(j: int32, (nullptr), "DataPar", "")] "pragma_unroll_explicit" = 1;
    for (j, 1, 4) "unroll" {
      if @tir.likely((floormod(j, 2) == 1), dtype=bool) {
        y_2[(base + j)] = max((float32*)x.row[j], -1.5e+00f32)
      } else {
        y_2[(base + j)] = @tir.if_then_else(((j < 4) && !(n == 0)), cast(float32, j), 0f32, dtype=float32)
      }
    }
  }
}
"""


def script(body, parameters=EIGHT):
    """Reads a function whose body begins on line 3."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return read_tvmscript(f"@T.prim_func\ndef main({parameters}):\n{lines}\n", "f.tvm.py")


def primfn(body, dtype="float32"):
    """Reads TIR text with the pointers `a` and `b`, each of 8 elements, whose body begins on line 4."""
    buffers = ", ".join(f"{p.upper()}: Buffer({p}: Pointer({dtype}), {dtype}, [8], [])" for p in "ab")
    header = f"primfn(ha: handle, hb: handle) -> ()\n  buffers = {{{buffers}}}\n  buffer_map = {{ha: A, hb: B}} {{\n"
    return read_tir(header + body.strip("\n") + "\n}\n", "f.tir")


def results(program, *values):
    """The parameters after a run with every check on."""
    arguments = bind(program, list(values))
    reject_poison(program, arguments, execute(program, arguments, check_races=True))
    return [arguments[buffer].tolist() for buffer in program.buffers]


def output(program, first=range(8)):
    """The second of two parameters, which starts as zeros."""
    a, b = program.buffers
    return results(program, np.array(first, a.dtype.numpy), np.zeros(8, b.dtype.numpy))[1]


def verdict(before, after=None, parameters=INTEGERS):
    """Of two bodies, or of one alone. An `unsafe` one is given as the kind of its fault."""
    result = nestproof.prove(script(before, parameters), after and script(after, parameters), timeout=None)
    return result.findings[0].kind if result.verdict == "unsafe" else str(result.verdict)
