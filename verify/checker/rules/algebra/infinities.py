"""Which operations may be infinite when the inputs are real, and so which tests against infinity are decided."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from refimpl.ir import Buffer, DType, Number, Op
from refimpl.ir.operators import COMPARISONS, MAXIMA
from refimpl.semantics import compute_scalar
from verify.checker.arithmetic import logic
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.graph import Graph
from verify.checker.dataflow.targets import Instance, Target, operation_of
from verify.checker.reals.operators import infinite_sign
from verify.checker.statements.model import Entry, Literal, Operation, Poison, Value
from verify.checker.terms.normal import EXTREMES


def _signs_of(values: Iterable[Number], dtype: DType) -> set[int]:
    """A NaN has both, so that no test of it is decided."""
    return {sign for x in values for sign in ((-1, 1) if math.isnan(x) else (infinite_sign(x, dtype),))} - {0}


def _signs_in(table: Buffer) -> set[int]:
    assert table.data is not None
    return _signs_of(table.data.ravel().tolist() if table.dtype.is_float else (), table.dtype)


class Infinities:
    """The signs are a least fixed point, so no instance can be the first to have another.

    `graph` leaves out the tests that are decided, and the arms that they never choose.
    """

    def __init__(self, flow: Dataflow) -> None:
        self.flow, self.graph = flow, Graph(self._operations_below)
        self._signs: dict[Operation, set[int]] = {}

    def signs(self, target: Target) -> set[int]:
        if isinstance(target, Literal):
            return _signs_of([target.value], target.dtype)
        if isinstance(target, Entry):
            return _signs_in(target.table)
        if not isinstance(target, Instance):
            return set()
        if target.operation not in self._signs:
            self._settle(target.operation)
        return self._signs[target.operation]

    def operands(self, operation: Operation) -> tuple[Value, ...]:
        """Those that matter: for a select that is decided, only the arm that it chooses."""
        if operation.operator == "select":
            truths = {self._truth(case.target) for case in self.flow.cases(operation.operands[0])}
            if truths in ({True}, {False}):
                return (operation.operands[1 if True in truths else 2],)
        return operation.operands

    def may_be_poison(self, operation: Operation) -> bool:
        return self.graph.reaches(operation, self._takes_poison)

    def _takes_poison(self, operation: Operation) -> bool:
        return any(isinstance(case.target, Poison) for x in self.operands(operation) for case in self.flow.cases(x))

    def _operations_below(self, operation: Operation) -> list[Operation]:
        targets = (case.target for operand in self.operands(operation) for case in self.flow.cases(operand))
        return [target.operation for target in targets if isinstance(target, Instance)]

    def _settle(self, root: Operation) -> None:
        new = [root]
        self._signs[root] = set()
        for operation in new:
            for below in (other for other in self.flow.operations_below(operation) if other not in self._signs):
                self._signs[below] = set()
                new.append(below)
        has_grown = True
        while has_grown:
            has_grown = False
            for operation in reversed(new):
                if found := self._of(operation) - self._signs[operation]:
                    self._signs[operation] |= found
                    has_grown = True

    def _all(self, value: Value) -> set[int]:
        return {sign for case in self.flow.cases(value) for sign in self.signs(case.target)}

    def _of(self, operation: Operation) -> set[int]:
        op, operands = operation.operator, self.operands(operation)
        if isinstance(op, tuple) and isinstance(op[1], Buffer):
            return _signs_in(op[1])
        signs = [self._all(operand) for operand in operands]
        every = set().union(*signs)
        if not operation.dtype.is_float or not every or op in ("select", "copy", Op.CAST, Op.ADD):
            return every if operation.dtype.is_float else set()
        if op in (Op.SUB, Op.NEG):
            return {-sign for sign in signs[-1]}.union(*signs[:-1])
        if op in (Op.EXP, Op.EXP2):
            return every & {1}
        if op not in EXTREMES:
            return {-1, 1}
        loses = -1 if op in MAXIMA else 1
        cases = ([case for case in self.flow.cases(x) if loses in self.signs(case.target)] for x in operands)
        both = (logic.both(operation.needed, a.guard, b.guard) for a, b in itertools.product(*cases))
        can_lose = not all(self.flow.solver.never(formula, "an extreme has a finite operand") for formula in both)
        return every if can_lose else every - {loses}

    def _truth(self, test: Target) -> bool | None:
        """For a comparison of a finite value with a constant infinity."""
        if not (operation := operation_of(test)) or operation.operator not in COMPARISONS:
            return None
        if self.flow.may_be_poison(test):  # a test that is decided is never opened, so nothing else would see that
            return None
        values = []
        for operand in operation.operands:
            signs, targets = self._all(operand), [case.target for case in self.flow.cases(operand)]
            if signs and not (len(signs) == len(targets) == 1 and isinstance(targets[0], Literal)):
                return None
            values.append(float(sum(signs)))
        assert isinstance(operation.operator, Op)
        return bool(compute_scalar(operation.operator, values, operation.operands[0].dtype)) if any(values) else None
