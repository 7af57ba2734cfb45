"""A program as lowered TVMScript, and as TVM's older TIR text."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from nestproof.fuzz.spelling.dialect import Dialect, Unspellable
from refimpl.ir import (
    Allocate,
    Apply,
    Buffer,
    Const,
    DType,
    Expr,
    For,
    Let,
    Load,
    LoopKind,
    Op,
    Program,
    Select,
    Var,
    build,
    find,
    walk,
)

_INFIX = {
    Op.ADD: "+",
    Op.SUB: "-",
    Op.MUL: "*",
    Op.DIV: "/",
    Op.EQ: "==",
    Op.NE: "!=",
    Op.LT: "<",
    Op.LE: "<=",
    Op.GT: ">",
    Op.GE: ">=",
}
_CALLS = {
    **{Op.AND: "bitwise_and", Op.OR: "bitwise_or", Op.XOR: "bitwise_xor", Op.NOT: "bitwise_not", Op.ABS: "fabs"},
    **{Op.SHL: "shift_left", Op.SHR: "shift_right", Op.SQRT: "sqrt", Op.EXP: "exp", Op.TANH: "tanh"},
}
_BUILT_IN = (Op.MIN, Op.MAX, Op.FLOORDIV, Op.FLOORMOD)


def _is_folded(node: Apply) -> bool:
    """Whether TVM may rewrite it as if floats were finite, and zeros unsigned."""
    a, b = node.operands[0], node.operands[-1]
    if node.op in (Op.NOT, Op.OR):
        return node.dtype is DType.bool and any(part.dtype.is_float for part in find(Expr, node))
    if not a.dtype.is_float or node.op not in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.NEG, Op.EQ, Op.NE):
        return False
    may_be_zero = any(not find(Load, x) and not find(Var, x) and not getattr(x, "value", 0) for x in (a, b))
    cancels = node.op in (Op.SUB, Op.EQ) and (a in walk(b) or b in walk(a))
    return may_be_zero or cancels or node.op is Op.NE


def _type(dtype: DType) -> str:
    if dtype is DType.bfloat16:  # TVM computes it in float32.
        raise Unspellable
    return "int64" if dtype is DType.index else dtype.name


class _Tvm(Dialect):
    LOGICAL: dict[Op, str]

    def operation(self, node: Apply, operands: list[str]) -> str:
        op, a, b, on_bools = node.op, operands[0], operands[-1], node.dtype is DType.bool
        if _is_folded(node):
            raise Unspellable
        if op in _INFIX:
            return f"({a} {_INFIX[op]} {b})"
        if op is Op.NEG:
            return f"({a} * {self.constant(Const(-1, node.dtype))})"
        if on_bools and op in self.LOGICAL:
            return f"({self.LOGICAL[op]}{a})" if op is Op.NOT else f"({a} {self.LOGICAL[op]} {b})"
        raise Unspellable


class TvmScriptSpelling(_Tvm):
    LOGICAL = {Op.AND: "and", Op.OR: "or", Op.NOT: "not "}  # noqa: RUF012

    def _buffer(self, buffer: Buffer) -> str:
        return f'({"".join(f"{self.expr(extent)}, " for extent in buffer.extents)}), "{_type(buffer.dtype)}"'

    def function(self, program: Program) -> Iterator[str]:
        declared = [
            f"{self.name(p)}: T.{_type(p.dtype) if isinstance(p, Var) else f'Buffer({self._buffer(p)})'}"
            for p in program.parameters
        ]
        yield "@T.prim_func"
        yield from self.suite(f"def main({', '.join(declared)})", self.stmt(program.body))

    def suite(self, header: str, lines: Iterable[str]) -> Iterator[str]:
        yield from (f"{header}:", *(f"    {line}" for line in [*lines] or ["T.evaluate(0)"]))

    def constant(self, constant: Const) -> str:
        value = constant.value if math.isfinite(constant.value) else f'"{constant.value}"'
        return f"T.{_type(constant.dtype)}({value})"

    def element(self, buffer: Buffer, indices: tuple[Expr, ...]) -> str:
        if buffer.data is not None or len(indices) != len(buffer.extents):
            raise Unspellable
        return f"{self.name(buffer)}[{self.listed(indices) or '()'}]"

    def select(self, select: Select) -> str:
        arms = self.listed((select.condition, select.then, select.otherwise))
        return f"T.{'if_then_else' if select.lazy else 'Select'}({arms})"

    def operation(self, node: Apply, operands: list[str]) -> str:
        if node.op is Op.CAST:
            return f'T.Cast("{_type(node.dtype)}", {operands[0]})'
        if node.op in (*_BUILT_IN, Op.TRUNCDIV, Op.TRUNCMOD, *_CALLS) and node.dtype is not DType.bool:
            return f"T.{_CALLS.get(node.op, node.op.label)}({', '.join(operands)})"
        return super().operation(node, operands)

    def loop(self, loop: For) -> Iterator[str]:
        if loop.step != 1:
            raise Unspellable
        kinds = {LoopKind.PARALLEL: "T.parallel", LoopKind.VECTOR: "T.vectorized", LoopKind.UNROLLED: "T.unroll"}
        bounds = self.listed(build.cast(bound, loop.var.dtype) for bound in (loop.start, loop.stop))
        return self.suite(
            f"for {self.name(loop.var)} in {kinds.get(loop.kind, 'range')}({bounds})", self.stmt(loop.body)
        )

    def definition(self, stmt: Let | Allocate) -> str:
        if isinstance(stmt, Let):
            return f"{self.name(stmt.var)}: T.let[T.{_type(stmt.var.dtype)}] = {self.expr(stmt.value)}"
        return f"{self.name(stmt.buffer)} = T.alloc_buffer({self._buffer(stmt.buffer)})"


class TirSpelling(_Tvm):
    LOGICAL = {Op.AND: "&&", Op.OR: "||", Op.NOT: "!"}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        self._pointers: dict[Buffer, str] = {}

    def function(self, program: Program) -> Iterator[str]:
        self._pointers = {buffer: f"{self.name(buffer)}.data" for buffer in program.buffers}
        declared = [
            f"{self.name(p)}: {_type(p.dtype)}" if isinstance(p, Var) else f"{self.name(p)}.handle: handle"
            for p in program.parameters
        ]
        buffers = [
            f"{self.name(b)}: Buffer({pointer}: Pointer({_type(b.dtype)}), {_type(b.dtype)}, "
            f"[{self.listed(b.extents)}], [])"
            for b, pointer in self._pointers.items()
        ]
        bound = ", ".join(f"{self.name(buffer)}.handle: {self.name(buffer)}" for buffer in program.buffers)
        yield f"primfn({', '.join(declared)}) -> ()"
        yield '  attr = {"global_symbol": "main", "tir.noalias": True}'
        yield f"  buffers = {{{', '.join(buffers)}}}"
        yield from self.suite(f"  buffer_map = {{{bound}}}", self.stmt(program.body))

    def suite(self, header: str, lines: Iterable[str]) -> Iterator[str]:
        return super().suite(header, [*lines] or ["0"])

    def constant(self, constant: Const) -> str:
        dtype = constant.dtype
        if dtype in (DType.bool, DType.int32):
            return str(constant.value)
        if dtype is DType.bfloat16:
            raise Unspellable
        return f"{constant.value}{_type(dtype)[0]}{dtype.bits}"

    def element(self, buffer: Buffer, indices: tuple[Expr, ...]) -> str:
        if buffer.data is not None:
            raise Unspellable
        flat = indices[0] if len(indices) == 1 else build.flat_index(indices, buffer.extents)
        return f"{self._pointers.get(buffer, self.name(buffer))}[{self.expr(flat)}]"

    def expr(self, expr: Expr) -> str:
        return f"({_type(expr.dtype)}*)" * isinstance(expr, Load) + super().expr(expr)

    def select(self, select: Select) -> str:
        arms = self.listed((select.condition, select.then, select.otherwise))
        return f"@tir.if_then_else({arms}, dtype={_type(select.dtype)})" if select.lazy else f"select({arms})"

    def operation(self, node: Apply, operands: list[str]) -> str:
        op, listed = node.op, ", ".join(operands)
        if op is Op.CAST:
            return f"cast({_type(node.dtype)}, {listed})"
        if op in (Op.TRUNCDIV, Op.TRUNCMOD):
            return f"({operands[0]} {'/' if op is Op.TRUNCDIV else '%'} {operands[1]})"
        if op in _BUILT_IN:
            return f"{op.label}({listed})"
        if op in _CALLS and node.dtype is not DType.bool:
            return f"@tir.{_CALLS[op]}({listed}, dtype={_type(node.dtype)})"
        return super().operation(node, operands)

    def loop(self, loop: For) -> Iterator[str]:
        if loop.step != 1:
            raise Unspellable
        start, stop = (build.cast(bound, loop.var.dtype) for bound in (loop.start, loop.stop))
        kind = {LoopKind.PARALLEL: ' "parallel"', LoopKind.VECTOR: ' "vectorized"'}.get(loop.kind, "")
        header = f"for ({self.name(loop.var)}: {_type(loop.var.dtype)}, {self.listed((start, stop))})"
        return self.suite(header + kind, self.stmt(loop.body))

    def definition(self, stmt: Let | Allocate) -> str:
        if isinstance(stmt, Let):
            return f"let {self.name(stmt.var)}: {_type(stmt.var.dtype)} = {self.expr(stmt.value)}"
        name, dtype, extents = self.name(stmt.buffer), _type(stmt.buffer.dtype), self.listed(stmt.buffer.extents)
        return f"allocate({name}: Pointer(global {dtype}), {dtype}, [{extents or 1}]), storage_scope = global;"
