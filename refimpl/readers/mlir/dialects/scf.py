"""The scf dialect."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from refimpl.errors import InputError
from refimpl.ir import Const, Expr, Op, While
from refimpl.readers.mlir.dialects.table import check_attributes, handles
from refimpl.readers.mlir.dialects.tensor import insert_in_parallel
from refimpl.readers.mlir.model.arrays import Value
from refimpl.readers.mlir.model.flow import Carried, branches
from refimpl.readers.mlir.model.loops import Range, in_parallel, increment, parallel_loop, serial_loop
from refimpl.readers.mlir.model.memrefs import MemRef, Point
from refimpl.readers.mlir.model.reader import Reader, Results, label, terminator
from refimpl.readers.mlir.model.reducers import depends_on_order
from refimpl.readers.mlir.model.scalars import folded
from refimpl.readers.mlir.syntax.nodes import Name, Operation, Region

_IN_ANY_ORDER = {
    f"arith.{name}" for name in ("addi", "muli", "andi", "ori", "xori", "minsi", "minui", "maxsi", "maxui")
} | {f"arith.{name}f" for name in ("minimum", "maximum", "minnum", "maxnum")}
_ROUNDING = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma")


def _span(reader: Reader, *names: Name) -> Range:
    bounds = [reader.scalar(name) for name in names]
    if len({bound.dtype for bound in bounds}) > 1 or not bounds[0].dtype.is_signed:
        raise InputError("the bounds and the step of a loop must be integers of one type")
    return Range(*bounds)


@handles("scf.for")
def _for(reader: Reader, operation: Operation) -> Results:
    (body,), initial = operation.regions, [reader.values[name] for name in operation.operands[3:]]
    return serial_loop(reader, _span(reader, *operation.operands[:3]), body.arguments[0], body, initial)


@handles("scf.if")
def _if(reader: Reader, operation: Operation) -> Results:
    arms = [partial(reader.evaluate, region) for region in operation.regions]
    return branches(reader, reader.scalar(*operation.operands), arms, label(operation))


@handles("scf.index_switch")
def _switch(reader: Reader, operation: Operation) -> Results:
    (key,), (default, *regions) = reader.point(operation.operands), operation.regions

    def among(cases: list[tuple[int, Region]]) -> list[Value]:
        if not cases:
            return reader.evaluate(default)
        arms = [partial(reader.evaluate, cases[0][1]), partial(among, cases[1:])]
        return branches(reader, folded(Op.EQ, key, cases[0][0]), arms, label(operation))

    return among(list(zip(operation.get("cases"), regions, strict=True)))


@handles("scf.execute_region", "memref.alloca_scope")
def _region(reader: Reader, operation: Operation) -> Results:
    results = reader.evaluate(operation.regions[0])
    if operation.name == "memref.alloca_scope" and any(isinstance(value, MemRef) for value in results):
        raise InputError("a memref that leaves memref.alloca_scope is not supported")
    return results


@handles("scf.parallel")
def _parallel(reader: Reader, operation: Operation) -> Results:
    *bounds, initial = operation.segments
    (body,), spans = operation.regions, [_span(reader, *names) for names in zip(*bounds, strict=True)]
    last = terminator(body) or Operation("scf.reduce", operation.line)

    def iteration(point: Point) -> list[Expr]:
        reader.run(body, point)
        return [reader.scalar(name) for name in last.operands]

    def combine(n: int, total: Expr, share: Expr) -> Expr:
        reader.run(last.regions[n], [total, share])
        return reader.scalar(*last.regions[n].operations[-1].operands)

    for n, region in enumerate(last.regions):
        step, *rest = region.operations
        is_plain = set(step.operands) == set(region.arguments) and [end.operands for end in rest] == [step.results]
        if not is_plain or step.name not in (*_IN_ANY_ORDER, "arith.addf", "arith.mulf"):
            if depends_on_order(reader, reader.scalar(initial[n]).dtype, partial(combine, n)):
                cause = "the body of this scf.reduce is not associative and commutative, so its result is left open"
                raise InputError(cause, replace(reader.position, line=last.line))
            reader.assume("the body of an scf.reduce is associative and commutative")
        reader.reorders |= any(inner.name in _ROUNDING for inner in region.walk())
    return parallel_loop(reader, body.arguments, spans, iteration, [reader.scalar(name) for name in initial], combine)


@handles("scf.forall")
def _forall(reader: Reader, operation: Operation) -> Results:
    *operands, outputs = operation.segments
    numbers = map(operation.get, ("staticLowerBound", "staticUpperBound", "staticStep"))
    spans = [Range(*bounds) for bounds in zip(*map(reader.mixed, numbers, operands), strict=True)]
    for span in spans:
        span.check(reader)
    (body,) = operation.regions
    counters, shared = body.arguments[: len(spans)], body.arguments[len(spans) :]
    carried = Carried(reader, shared, [reader.array(name) for name in outputs])
    with in_parallel(reader, counters, spans) as point, carried.inside() as current:
        reader.run(body, [*point, *current])
        inserts = last.regions[0].operations if (last := terminator(body)) else []
        insert_in_parallel(reader, inserts, shared)
    return carried.current()


@handles("scf.while")
def _while(reader: Reader, operation: Operation) -> Results:
    before, after = operation.regions
    initial, condition = [reader.values[name] for name in operation.operands], before.operations[-1]
    if condition.name != "scf.condition":
        raise InputError("the first region of scf.while must end with scf.condition")
    if counted := _as_counted(reader, operation):
        return serial_loop(reader, counted, after.arguments[0], after, initial)
    test, *passed = condition.operands
    reader.run(before, initial)
    names = [Name("%condition"), *after.arguments]
    carried = Carried(reader, names, [reader.values[name] for name in (test, *passed)])
    goes_on, position = carried.current()[0], reader.position
    assert isinstance(goes_on, Expr)
    with reader.repeating(lambda body: While(goes_on, body, position=position)), carried.inside() as current:
        reader.run(before, reader.evaluate(after, current[1:]))
        carried.assign([reader.values[name] for name in (test, *passed)])
    return carried.current()[1:]


def _as_counted(reader: Reader, operation: Operation) -> Range | None:
    """The range of `while (i < n) { ...; i += step }`, where the step is a positive constant."""
    before, after = operation.regions
    if len(before.operations) != 2 or (test := before.operations[0]).name != "arith.cmpi":
        return None
    (counter, limit), passed = test.operands, before.operations[1].operands
    if test.get("predicate") not in ("slt", 2) or passed != [*test.results, *before.arguments]:
        return None
    if counter not in before.arguments or limit in before.arguments:
        return None
    check_attributes(test.name, test.attributes, test.consulted)
    place = before.arguments.index(counter)
    step = increment(reader, after, after.arguments[place], after.operations[-1].operands[place])
    if not isinstance(step, Const) or step.value <= 0 or step.dtype.bits < 32:
        return None
    return Range(reader.scalar(operation.operands[place]), reader.scalar(limit), step)
