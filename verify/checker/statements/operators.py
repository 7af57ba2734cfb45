"""The IR's integer operators on exact integers."""

from __future__ import annotations

import math

from refimpl.ir import DType, Op
from refimpl.ir.operators import INTEGER_DIVISIONS, SHIFTS
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Index, constant
from verify.checker.solver import Solver

RING_OPS = (Op.ADD, Op.SUB, Op.MUL, Op.NEG)


def fits(index: Index, dtype: DType) -> bool:
    return dtype.min <= index.low and index.high <= dtype.max


def outside(index: Index, dtype: DType) -> Formula:
    return logic.either(logic.less(index, dtype.min), logic.less(dtype.max, index))


def reduced(index: Index, dtype: DType) -> Index:
    return ix.modulo(index - dtype.min, 1 << dtype.bits) + dtype.min


def wrapped(index: Index, dtype: DType) -> Index:
    """`index` reduced to `dtype`, where that is cheap to reason about; otherwise it is left as it is."""
    cheap = index.is_affine and (dtype.bits < 32 or not math.isinf(index.high - index.low))
    return reduced(index, dtype) if cheap else index


def ring(op: Op, operands: list[Index]) -> Index:
    a, b = operands[0], operands[-1]
    return -a if op is Op.NEG else a + b if op is Op.ADD else a - b if op is Op.SUB else a * b


def comparison(op: Op, a: Index, b: Index) -> Formula:
    if op in (Op.EQ, Op.NE):
        return logic.equal(a, b) if op is Op.EQ else logic.negate(logic.equal(a, b))
    if op in (Op.GT, Op.LE):
        a, b = b, a
    return logic.less(a, b) if op in (Op.LT, Op.GT) else logic.at_least(a, b)


def exact(op: Op, operands: list[Index], dtype: DType, domain: Formula, solver: Solver) -> Index | None:
    """The unwrapped result within `domain`, on operands that fit `dtype`; or None if it has no form here."""
    a, b = operands[0], operands[-1]

    def not_negative(index: Index) -> bool:
        return solver.never(logic.both(domain, logic.less(index, 0)), "an operand has a known sign")

    match op:
        case _ if op in RING_OPS:
            return ring(op, operands)
        case _ if op in INTEGER_DIVISIONS:
            divide, sign = ix.modulo if op in (Op.TRUNCMOD, Op.FLOORMOD) else ix.floor_divide, 1
            if not not_negative(b):
                # The least value over -1 is poison, which an index cannot stand for.
                if not (b.high < -1 or (b.high < 0 and (a.low > dtype.min or math.isinf(a.low)))):
                    return None
                a, b, sign = -a, -b, -1 if divide is ix.modulo else 1
            if op in (Op.FLOORDIV, Op.FLOORMOD) or not_negative(a):
                return divide(a, b) * sign
            positive = FALSE if not_negative(-a) else logic.at_least(a, 0)
            return ix.choose(positive, divide(a, b), -divide(-a, b)) * sign
        case _ if op in SHIFTS:
            if b.low < 0 or b.high >= dtype.bits or (op is Op.LSHR and not not_negative(a)):
                return None
            counts = range(int(b.low), int(b.high) + 1)
            return ix.piecewise(b, [(n, a * (1 << n) if op is Op.SHL else ix.floor_divide(a, 1 << n)) for n in counts])
        case Op.AND | Op.OR | Op.XOR:
            common = _bitwise_and(a, b, dtype)
            return None if common is None else common if op is Op.AND else a + b - common * (1 if op is Op.OR else 2)
        case Op.CAST:
            return a
        case Op.NOT:
            return -a + (dtype.max if dtype.is_unsigned else -1)
        case Op.ABS:
            return ix.maximum(a, -a)
        case Op.MIN | Op.MAX:
            return (ix.minimum if op is Op.MIN else ix.maximum)(a, b)
    return None


def _bitwise_and(a: Index, b: Index, dtype: DType) -> Index | None:
    if not a.terms or not b.terms:
        index, mask = (a, b.constant) if a.terms else (b, a.constant)
        # `n & ~7` keeps all the high bits, so it is no more bounded than `n` is.
        return ix.mask(index, mask - (dtype.max + 1) if dtype.is_unsigned and mask > dtype.max // 2 else mask)
    if a.low < 0 or (b.low >= 0 and b.high < a.high):
        a, b = b, a
    if a.low < 0 or a.high >= 1 << 16:
        return None
    bits = (1 << n for n in range(int(a.high).bit_length()))
    return sum((ix.minimum(ix.mask(a, bit), ix.mask(b, bit)) for bit in bits), constant(0))
