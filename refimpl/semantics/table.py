"""The one table of what the operators mean. A row serves the interpreter and the prover alike."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from refimpl.immutable import immutable
from refimpl.ir import DType, Op
from refimpl.semantics import bits as float_bits
from refimpl.semantics import library, rounding, smt_text

Function: TypeAlias = Callable[..., Any]


@immutable
class Meaning:
    """An operator at one type.

    `array` takes and gives numpy values of the proper types. `number` takes Python numbers and gives the result
    before it wraps or rounds; without one, `array` serves. `poison` takes either. In the SMT-LIB templates `$a`, `$b`
    and `$c` are the operands, and `$zero`, `$one`, `$min` and `$bits` are constants of their type. An operator
    without a template is uninterpreted.
    """

    array: Function
    number: Function | None
    smt: str | None
    poison: Function | None = None
    smt_poison: str | None = None


@cache
def meaning(op: Op, dtype: DType, to: DType | None = None) -> Meaning:
    if to is not None:
        return _cast(dtype, to) if op is Op.CAST else _bitcast(dtype, to)
    return _rows(dtype)[op]


@cache
def _rows(dtype: DType) -> dict[Op, Meaning]:
    return _float_rows(dtype) if dtype.is_float else _integer_rows(dtype) if dtype.is_integer else _BOOL_ROWS


_BOOL_ROWS = {
    Op.EQ: Meaning(np.equal, operator.eq, "(= $a $b)"),
    Op.NE: Meaning(np.not_equal, operator.ne, "(distinct $a $b)"),
    Op.AND: Meaning(np.logical_and, operator.and_, "(and $a $b)"),
    Op.OR: Meaning(np.logical_or, operator.or_, "(or $a $b)"),
    Op.XOR: Meaning(np.logical_xor, operator.xor, "(xor $a $b)"),
    Op.NOT: Meaning(np.logical_not, operator.not_, "(not $a)"),
}


def _integer_rows(dtype: DType) -> dict[Op, Meaning]:
    signed, bits = dtype.is_signed, dtype.bits
    s = "s" if signed else "u"
    unsigned = np.dtype(f"uint{bits}")

    def division(array: Function, number: Function, if_signed: str, if_unsigned: str) -> Meaning:
        if not signed:
            return Meaning(array, number, if_unsigned)
        too_large = "(and (= $a $min) (= $b (bvneg $one)))"
        return Meaning(array, number, if_signed, lambda a, b: (a == dtype.min) & (b == -1), too_large)

    def shift(array: Function, number: Function, smt: str) -> Meaning:
        return Meaning(array, number, smt, lambda _, count: (count < 0) | (count >= bits), "(bvuge $b $bits)")

    rounds_up = "(distinct (bvsrem $a $b) (bvsmod $a $b))"
    return {
        Op.ADD: Meaning(np.add, operator.add, "(bvadd $a $b)"),
        Op.SUB: Meaning(np.subtract, operator.sub, "(bvsub $a $b)"),
        Op.MUL: Meaning(np.multiply, operator.mul, "(bvmul $a $b)"),
        Op.NEG: Meaning(np.negative, operator.neg, "(bvneg $a)"),
        Op.ABS: Meaning(np.absolute, abs, "(ite (bvslt $a $zero) (bvneg $a) $a)" if signed else "$a"),
        Op.TRUNCDIV: division(lambda a, b: (a - np.fmod(a, b)) // b, _truncdiv, "(bvsdiv $a $b)", "(bvudiv $a $b)"),
        Op.TRUNCMOD: division(np.fmod, lambda a, b: a - b * _truncdiv(a, b), "(bvsrem $a $b)", "(bvurem $a $b)"),
        Op.FLOORDIV: division(
            np.floor_divide, operator.floordiv, f"(bvsub (bvsdiv $a $b) (ite {rounds_up} $one $zero))", "(bvudiv $a $b)"
        ),
        Op.FLOORMOD: division(np.remainder, operator.mod, "(bvsmod $a $b)", "(bvurem $a $b)"),
        Op.IPOW: Meaning(
            lambda a, b: np.where(
                b < 0, np.where((a == 1) | (a == -1), np.power(a, b & 1), 0), np.power(a, b * (b > 0))
            ),
            lambda a, b: pow(a, b, 1 << bits) if b >= 0 else a ** (b & 1) if abs(a) == 1 else 0,
            smt_text.power(dtype),
            (lambda a, b: (a == 0) & (b < 0)) if signed else None,
            "(and (= $a $zero) (bvslt $b $zero))" if signed else None,
        ),
        Op.MIN: Meaning(np.minimum, min, f"(ite (bv{s}lt $a $b) $a $b)"),
        Op.MAX: Meaning(np.maximum, max, f"(ite (bv{s}gt $a $b) $a $b)"),
        Op.EQ: Meaning(np.equal, operator.eq, "(= $a $b)"),
        Op.NE: Meaning(np.not_equal, operator.ne, "(distinct $a $b)"),
        Op.LT: Meaning(np.less, operator.lt, f"(bv{s}lt $a $b)"),
        Op.LE: Meaning(np.less_equal, operator.le, f"(bv{s}le $a $b)"),
        Op.GT: Meaning(np.greater, operator.gt, f"(bv{s}gt $a $b)"),
        Op.GE: Meaning(np.greater_equal, operator.ge, f"(bv{s}ge $a $b)"),
        Op.AND: Meaning(np.bitwise_and, operator.and_, "(bvand $a $b)"),
        Op.OR: Meaning(np.bitwise_or, operator.or_, "(bvor $a $b)"),
        Op.XOR: Meaning(np.bitwise_xor, operator.xor, "(bvxor $a $b)"),
        Op.NOT: Meaning(np.invert, operator.invert, "(bvnot $a)"),
        Op.SHL: shift(np.left_shift, operator.lshift, "(bvshl $a $b)"),
        Op.SHR: shift(np.right_shift, operator.rshift, "(bvashr $a $b)" if signed else "(bvlshr $a $b)"),
        Op.LSHR: shift(
            lambda a, b: (a.astype(unsigned) >> b.astype(unsigned)).astype(dtype.numpy),
            lambda a, b: a % (1 << bits) >> b,
            "(bvlshr $a $b)",
        ),
        Op.OPAQUE: Meaning(lambda a, b, c: a & b & c, lambda *_: 0, None, lambda a, b, c: (a ^ b ^ c) == (a ^ b ^ c)),
    }


def _float_rows(dtype: DType) -> dict[Op, Meaning]:
    """A double has over twice the bits of a narrower type, so + - * / and sqrt may pass through one unharmed."""

    def first_if(wins: Function, smt: str) -> Meaning:
        return Meaning(
            lambda a, b: np.where(wins(a, b), a, b), lambda a, b: a if wins(a, b) else b, f"(ite {smt} $a $b)"
        )

    def by_sign(wins: Function, sign: int, smt: str, is_signed: str) -> Meaning:
        def first(a: Any, b: Any) -> Any:
            return wins(a, b) | (a != a) | ((a == b) & (np.signbit(a) == (sign < 0)))

        return Meaning(
            lambda a, b: np.where((a != a) | (b != b), np.asarray(math.nan, dtype.numpy), np.where(first(a, b), a, b)),
            lambda a, b: a if wins(a, b) or a != a or (a == b == 0 and math.copysign(1, a) == sign) else b,
            f"(ite (or ({smt} $a $b) (fp.isNaN $a) (and (fp.eq $a $b) ({is_signed} $a))) $a $b)",
        )

    def integral(array: Function, mode: str) -> Meaning:
        return Meaning(array, None, f"(fp.roundToIntegral {mode} $a)")

    return {
        Op.ADD: Meaning(np.add, operator.add, "(fp.add RNE $a $b)"),
        Op.SUB: Meaning(np.subtract, operator.sub, "(fp.sub RNE $a $b)"),
        Op.MUL: Meaning(np.multiply, operator.mul, "(fp.mul RNE $a $b)"),
        Op.NEG: Meaning(np.negative, operator.neg, "(fp.neg $a)"),
        Op.ABS: Meaning(np.absolute, abs, "(fp.abs $a)"),
        Op.DIV: Meaning(np.divide, lambda a, b: a / b if b else a * math.copysign(math.inf, b), "(fp.div RNE $a $b)"),
        Op.MIN: first_if(operator.lt, "(fp.lt $a $b)"),
        Op.MAX: first_if(operator.gt, "(fp.gt $a $b)"),
        Op.FMIN: first_if(lambda a, b: (a < b) | (b != b), "(or (fp.lt $a $b) (fp.isNaN $b))"),
        Op.FMAX: first_if(lambda a, b: (a > b) | (b != b), "(or (fp.gt $a $b) (fp.isNaN $b))"),
        Op.NANMIN: first_if(lambda a, b: (a < b) | (a != a), "(or (fp.lt $a $b) (fp.isNaN $a))"),
        Op.NANMAX: first_if(lambda a, b: (a > b) | (a != a), "(or (fp.gt $a $b) (fp.isNaN $a))"),
        Op.MINIMUM: by_sign(operator.lt, -1, "fp.lt", "fp.isNegative"),
        Op.MAXIMUM: by_sign(operator.gt, 1, "fp.gt", "fp.isPositive"),
        Op.EQ: Meaning(np.equal, operator.eq, "(fp.eq $a $b)"),
        Op.NE: Meaning(np.not_equal, operator.ne, "(not (fp.eq $a $b))"),
        Op.LT: Meaning(np.less, operator.lt, "(fp.lt $a $b)"),
        Op.LE: Meaning(np.less_equal, operator.le, "(fp.leq $a $b)"),
        Op.GT: Meaning(np.greater, operator.gt, "(fp.gt $a $b)"),
        Op.GE: Meaning(np.greater_equal, operator.ge, "(fp.geq $a $b)"),
        Op.FLOOR: integral(np.floor, "RTN"),
        Op.CEIL: integral(np.ceil, "RTP"),
        Op.TRUNC: integral(np.trunc, "RTZ"),
        Op.RINT: integral(np.rint, "RNE"),
        Op.ROUND: integral(_round_away, "RNA"),
        Op.SQRT: Meaning(np.sqrt, lambda a: math.sqrt(a) if a >= 0 else math.nan, "(fp.sqrt RNE $a)"),
        Op.FMA: Meaning(
            partial(rounding.fma_array, dtype), partial(rounding.fma_number, dtype), "(fp.fma RNE $a $b $c)"
        ),
        Op.COPYSIGN: Meaning(
            partial(float_bits.copysign, dtype),
            math.copysign,
            "(ite (fp.isNegative $b) (fp.neg (fp.abs $a)) (fp.abs $a))",
        ),
        Op.FMOD: Meaning(np.fmod, None, None),  # always exact
        **{op: Meaning(partial(exact, dtype), None, None) for op, exact in _EXACT.items()},
        **{
            op: Meaning(partial(library.correctly_rounded, op.label, estimate, dtype), None, None)
            for op, estimate in _ESTIMATES.items()
        },
    }


_EXACT: dict[Op, Function] = {
    Op.LOGB: library.logb,
    Op.REMAINDER: library.remainder,
    Op.NEXTAFTER: library.nextafter,
    Op.LDEXP: library.ldexp,
}
_ESTIMATES: dict[Op, Function] = {
    Op.POW: np.float_power,  # np.power takes a square root for 0.5, which is wrong at -0 and -inf
    Op.ATAN2: np.arctan2,
    Op.HYPOT: np.hypot,
    Op.CBRT: np.cbrt,
    Op.EXP: np.exp,
    Op.EXP2: np.exp2,
    Op.EXPM1: np.expm1,
    Op.LOG: np.log,
    Op.LOG2: np.log2,
    Op.LOG10: np.log10,
    Op.LOG1P: np.log1p,
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.TAN: np.tan,
    Op.ASIN: np.arcsin,
    Op.ACOS: np.arccos,
    Op.ATAN: np.arctan,
    Op.SINH: np.sinh,
    Op.COSH: np.cosh,
    Op.TANH: np.tanh,
    Op.ERF: library.on_doubles(math.erf),
    Op.ERFC: library.on_doubles(math.erfc),
    Op.ASINH: np.arcsinh,
    Op.ACOSH: np.arccosh,
    Op.ATANH: np.arctanh,
    Op.TGAMMA: library.on_doubles(library.tgamma),
    Op.LGAMMA: library.on_doubles(library.lgamma),
    Op.EXP10: partial(np.float_power, 10),
}


def _bitcast(source: DType, to: DType) -> Meaning:
    return Meaning(
        lambda a: a.view(to.numpy),
        lambda a: float_bits.from_bits(float_bits.to_bits(a, source), to),
        smt_text.bitcast(source, to),
    )


def _cast(source: DType, to: DType) -> Meaning:
    array, smt = partial(rounding.cast_array, source=source, to=to), smt_text.cast(source, to)
    if not to.is_float and not to.is_integer:
        return Meaning(array, bool, smt)
    if to.is_float:
        return Meaning(array, lambda a: float(a) if source.is_float or abs(a) < 2**53 else to.round(a), smt)
    if not source.is_float:
        return Meaning(array, int, smt)

    def misfit(a: Any) -> Any:
        whole = np.trunc(np.asarray(a, np.float64))
        return ~((whole >= float(to.min)) & (whole < float(to.max + 1)))

    return Meaning(array, int, smt, misfit, smt_text.misfit(source, to))


def _truncdiv(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _round_away(a: Any) -> Any:
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)
