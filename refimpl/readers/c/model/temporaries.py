"""Where vectors are evaluated. A small one stays an expression. Any other is stored once, and never changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from refimpl.ir import Apply, Buffer, Const, DType, Expr, Load, Mutator, Op, Select, Var, children, find, walk
from refimpl.ir.analysis import may_fault
from refimpl.ir.build import TRUE
from refimpl.ir.vectors import LANE
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.builder import Builder
from refimpl.readers.c.model import pieces, registers
from refimpl.readers.c.model.algebra import Algebra, as_expr, floor_quotient
from refimpl.readers.c.model.arithmetic import convert, folded
from refimpl.readers.c.model.effects import is_stable

_MAX_INLINE_NODES = 60
_MAX_MASK_NODES = 600
_MOVES = (Op.CAST, Op.BITCAST, Op.SHL, Op.SHR, Op.OR)
_MAY_WRAP = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS, Op.SHL, Op.CAST)


class Temporaries:
    """It contains the buffers that hold one vector each. They are `homes` too, so those that nothing loads vanish."""

    def __init__(self, builder: Builder[None], algebra: Algebra, homes: set[Buffer]) -> None:
        self.builder, self.algebra, self.homes = builder, algebra, homes
        self._buffers: set[Buffer] = set()
        self._kept: dict[int, Expr] = {}

    def __contains__(self, buffer: object) -> bool:
        return buffer in self._buffers

    def keep(self, value: Lanes, name: str) -> Lanes:
        if id(value.expr) in self._kept:
            return value
        value = self.tidied(value)
        match value.expr:
            case _ if self._needs_no_evaluation(value):
                pass
            case Select(then=Const(), otherwise=Const()) as mask if find(Load, mask.condition):
                # The tables tell a mask by its shape.
                flags = self._evaluated(Lanes(mask.condition, value.lanes), name)
                value = Lanes(replace(mask, condition=flags), value.lanes)
            case _:
                value = Lanes(self._evaluated(value, name), value.lanes)
        self._kept[id(value.expr)] = value.expr
        return value

    def shared(self, value: Lanes, name: str) -> Lanes:
        """For a vector with several uses ahead: what computes on data is stored, so that it is proved only once."""
        if not _computes(value.expr):
            return value
        stored = self._evaluated(value, name)
        self._kept[id(stored)] = stored
        return Lanes(stored, value.lanes)

    def tidied(self, value: Lanes) -> Lanes:
        """With its arithmetic on the lane number, and on counts of which only the low bits matter, worked out."""
        from refimpl.simplifier import simplify

        return Lanes(simplify(_Tidier(self, value.lanes).mutate(value.expr), {LANE: (0, value.lanes - 1)}), value.lanes)

    def piece(self, value: Expr) -> Expr:
        """The same number, without the word that it is taken from if it was joined into that."""
        if isinstance(value, Apply) and value.op is Op.CAST and (piece := pieces.narrowed(value, self._meaning)):
            return value if may_fault(value, self) else piece
        return value

    def may_wrap(self, value: Lanes) -> bool:
        return any(_wrapping_sizes(value, self.algebra))

    def _meaning(self, var: Var) -> Expr | None:
        value = self.builder.definitions.get(var)
        return value if value and all(load.buffer in self for load in find(Load, value)) else None

    def _evaluated(self, value: Lanes, name: str) -> Expr:
        buffer, position = self.builder.allocate(name, value.dtype, (Const(value.lanes),)), self.builder.position
        self.homes.add(buffer)
        self._buffers.add(buffer)
        self.builder.emit(registers.written_to(buffer, value, position))
        return Load(buffer, (LANE if value.lanes > 1 else Const(0),), position=position)

    def _needs_no_evaluation(self, value: Lanes) -> bool:
        """Whether it is small, and the same whenever it is read. A mask made of sizes thereby stays in sight."""
        if not _has_at_most(value.expr, _MAX_MASK_NODES if is_stable(value.expr) else _MAX_INLINE_NODES):
            return False
        read = {load.buffer for load in find(Load, value.expr)}
        is_settled = all(buffer in self or buffer.data is not None for buffer in read)
        return is_settled and not may_fault(value.expr, read) and not self.may_wrap(value)


def _computes(expr: Expr) -> bool:
    """Whether it does more to data than move its bits. A mask must keep its shape."""
    match expr:
        case Load() | Select(then=Const(), otherwise=Const()):
            return False
        case Apply() if expr.op not in _MOVES and not is_stable(expr):
            return True
    return any(_computes(part) for part in children(expr) if isinstance(part, Expr))


def _has_at_most(expr: Expr, room: int) -> bool:
    pending = [expr]
    while pending and room:
        room -= 1
        pending += [part for part in children(pending.pop()) if isinstance(part, Expr)]
    return not pending


def _wrapping_sizes(value: Lanes, algebra: Algebra) -> Iterator[Apply]:
    """Lanes wrap. Left in a condition or a subscript, such arithmetic on scalars would be taken for an overflow."""
    from refimpl.semantics import overflows

    subscripts = {id(part) for load in find(Load, value.expr) for part in walk(*load.indices)}
    for node in (node for node in find(Apply, value.expr) if id(node) not in subscripts):
        source = node.operands[0].dtype
        if node.op in _MAY_WRAP and source.is_signed and node.dtype.is_signed and node.dtype is not DType.index:
            leaves = {part for part in walk(node) if isinstance(part, Var | Buffer)}
            if leaves != {LANE} and not any(isinstance(leaf, Buffer) for leaf in leaves):
                ends = [algebra.bounds(operand, {LANE: (0, value.lanes - 1)}) for operand in node.operands]
                if any(overflows(node.op, corner, source, node.to) for corner in product(*ends)):
                    yield node


class _Tidier(Mutator):
    def __init__(self, temporaries: Temporaries, lanes: int) -> None:
        super().__init__()
        self.temporaries, self.algebra, self.lanes = temporaries, temporaries.algebra, lanes
        self.done: dict[int, Expr] = {}

    def mutate_Apply(self, node: Apply) -> Expr:
        if id(node) not in self.done:
            self.done[id(node)] = self._tidied(self.mutate_children(node))
        return self.done[id(node)]

    def _tidied(self, node: Apply) -> Expr:
        match node:
            case Apply(op=Op.EQ, operands=(a, b)) if a.dtype.is_integer and a == b:
                return node if may_fault(a, find(Buffer, a)) else TRUE  # the usual way to get all ones
            case Apply(op=Op.CAST) if (piece := self.temporaries.piece(node)) is not node:
                return piece
            case Apply(op=Op.MUL | Op.AND, operands=(a, b)) if node.dtype.is_integer and _undefined(a) != _undefined(b):
                zero = Const(0, node.dtype)  # an undefined lane holds some number, so a mask does clear it
                return Select(Apply(Op.EQ, (b if _undefined(a) else a, zero)), zero, node)
            case Apply(op=Op.FLOORMOD, operands=(whole, Const(value=int(by)))) if by > 0 and by.bit_count() == 1:
                if _is_of_scalars(whole):
                    return convert(self.algebra.remainder(whole, by), node.dtype)
                match whole:  # a look-up within each block of a register, whose blocks are copies of one
                    case Apply(op=Op.ADD, operands=(Apply(op=Op.MUL, operands=(block, Const() as size)), within)):
                        if size.value % by == 0 and not may_fault(block):
                            return replace(node, operands=(within, node.operands[1]))
            case Apply(op=Op.FLOORDIV, operands=(whole, Const(value=int(by)))) if by > 0 and _is_of_scalars(whole):
                if not any(_wrapping_sizes(Lanes(whole, self.lanes), self.algebra)):
                    return convert(as_expr(floor_quotient(self.algebra.exact(whole), by)), node.dtype)
        return folded(node.op, *node.operands, to=node.to) if all(isinstance(a, Const) for a in node.operands) else node


def _undefined(expr: Expr) -> bool:
    """Whether it takes in a lane that an instruction leaves undefined, which the tables spell as an oversized shift."""
    shifts = (node.operands for node in find(Apply, expr) if node.op is Op.SHL)
    return any((a, by) == (Const(0, a.dtype), Const(a.dtype.bits, by.dtype)) for a, by in shifts)


def _is_of_scalars(expr: Expr) -> bool:
    return not (may_fault(expr) or set(find(Var, expr)) <= {LANE})
