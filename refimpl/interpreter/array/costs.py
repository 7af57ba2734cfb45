"""Rough costs of planned statements. They choose between equally right ways to run them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.interpreter.array.lowered import Branch, Fetch, Loop, Mode, Put, Scope
from refimpl.interpreter.array.planning import chain
from refimpl.ir import Apply, Op, Stmt, find
from refimpl.semantics.table import meaning

_USUAL_TRIPS = 256  # of a loop whose bounds are data


@immutable
class Tuning:
    """Times are in microseconds."""

    least_work: float = 200  # operations below which a loop is not worth planning
    step: float = 25  # to start a statement on arrays
    plain: float = 4  # for an operation in the plain engine
    native: float = 0.002  # for one in machine code
    planning: float = 1500  # to lower a loop and plan it
    compiling: float = 60  # for each node of a loop
    optimising: float = 400  # for each node, to compile it to faster code
    loading: float = 100_000  # for LLVM, once in a process
    lanes: int = 1 << 16  # elements of one operation, few enough to stay in cache
    block: int = 1 << 18  # elements of a fold's operand that are gathered at once
    private: int = 1 << 20  # elements of scratch, over all lanes
    few_lanes: int = 200  # below this, a fold runs along each lane instead of across them


@immutable
class Cost:
    operations: float = 0
    arrays: float = 0  # microseconds of overhead with all of it on arrays
    stepped: float = 0  # microseconds if the plain engine runs the outermost loops, and those within run the best way
    best: float = 0  # microseconds for the plain engine to get it done the best way
    width: int = 1  # lanes that the busiest statement finds within
    private: int = 0  # elements of scratch for each outer lane


class Costs:
    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self._known: dict[tuple[Stmt, ...], Cost] = {}

    def of(self, *statements: Stmt) -> Cost:
        if statements not in self._known:
            self._known[statements] = (
                self._one(*statements) if len(statements) == 1 else _total(map(self.of, statements))
            )
        return self._known[statements]

    def _one(self, stmt: Stmt) -> Cost:
        match stmt:
            case Put():
                rows = [meaning(e.op, e.operands[0].dtype, e.to) for e in find(Apply, stmt.value)]
                through_numpy = 30 * sum(row.number is None for row in rows)
                operations = 1 + len(rows) + len(find(Fetch, stmt.value)) + through_numpy // 3
                plain = operations * self.tuning.plain
                return Cost(operations, self.tuning.step + through_numpy, plain, plain)
            case Branch():
                return self.of(*stmt.body, *stmt.otherwise)
            case Scope():
                body = self.of(*stmt.body)
                return replace(body, private=body.private + stmt.size)
            case Loop():
                return self._loop(stmt, self.of(*stmt.body))
        return Cost()

    def _loop(self, loop: Loop, body: Cost) -> Cost:
        trips = max(1, loop.span.trips if loop.span.pure else min(loop.span.trips, _USUAL_TRIPS))
        tuning, operations, stepped = self.tuning, trips * body.operations, trips * body.best
        arrays, width = body.arrays, body.width
        if loop.mode is Mode.SEQUENCE:
            arrays *= trips
        elif loop.mode is Mode.LANES:
            width *= trips
        else:
            *_, put = chain(loop)
            is_sum = isinstance(put, Put) and isinstance(put.value, Apply) and put.value.op is Op.ADD
            arrays += tuning.step * (3 if is_sum else 3 + trips / 8)
        best = tuning.planning + min(arrays, stepped, operations * tuning.native)
        return Cost(operations, arrays, stepped, min(best, stepped), width, body.private)


def _total(parts: Iterable[Cost]) -> Cost:
    costs = list(parts) or [Cost()]
    return Cost(
        sum(cost.operations for cost in costs),
        sum(cost.arrays for cost in costs),
        sum(cost.stepped for cost in costs),
        sum(cost.best for cost in costs),
        max(costs, key=lambda cost: cost.operations).width,
        max(cost.private for cost in costs),
    )
