"""Whether a minimum or maximum may meet a NaN or an infinity that the program makes from ordinary inputs.

Its order then matters, and so does a clamp at the largest float, which a proof of `reassociated` leaves out.
"""

from __future__ import annotations

import math

from refimpl.ir import Apply, Const, Let, Load, Node, Op, Program, Store, Var, find, walk
from refimpl.ir.operators import COMPARISONS, LIBRARY_FUNCTIONS, ORDERINGS

_COMPARING = COMPARISONS | ORDERINGS
_ROUNDING = (Op.ADD, Op.SUB, Op.MUL, Op.FMA, Op.CAST)


def is_in_doubt(before: Program, after: Program) -> bool:
    """A maximum of nothing but masked elements is what it starts at, so there the largest float is not infinity."""
    is_largest = any(abs(number.value) == number.dtype.largest_finite for number in _floats(before))
    return (is_largest and any(math.isinf(number.value) for number in _floats(after))) or _may_hide_a_nan(before)


def _floats(program: Program) -> list[Const]:
    return [number for number in find(Const, program.body) if number.dtype.is_float]


def _may_hide_a_nan(program: Program) -> bool:
    """By the text alone. Half precision overflows in any arithmetic, but that counts only where it is clamped."""
    halves = (number for number in _floats(program) if number.dtype.bits == 16)
    saturates = any(abs(number.value) == number.dtype.largest_finite for number in halves)
    holders: set[Node] = set()

    def is_source(node: Node) -> bool:
        if not isinstance(node, Apply):
            return node.buffer in holders if isinstance(node, Load) else isinstance(node, Var) and node in holders
        divides = node.op is Op.DIV and not isinstance(node.operands[1], Const)
        overflows = saturates and node.op in _ROUNDING and node.dtype.bits == 16
        return node.dtype.is_float and (divides or overflows or node.op is Op.SQRT or node.op in LIBRARY_FUNCTIONS)

    tests = [node for node in find(Apply, program.body) if node.op in _COMPARING and node.operands[0].dtype.is_float]
    if not tests or not any(map(is_source, find(Apply, program.body))):
        return False
    kept = [(store.buffer, store.value) for store in find(Store, program.body)]
    named = [*kept, *((let.var, let.value) for let in find(Let, program.body))]
    while more := {holder for holder, value in named if holder not in holders and any(map(is_source, walk(value)))}:
        holders |= more
    return any(map(is_source, walk(*tests)))
