"""Counted loops, serial and parallel, as the dialects affine and scf share them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from refimpl.immutable import immutable
from refimpl.ir import Const, DType, Expr, Op, build
from refimpl.readers.mlir.model.arrays import Array, Value
from refimpl.readers.mlir.model.flow import Carried
from refimpl.readers.mlir.model.memrefs import Point
from refimpl.readers.mlir.model.reader import Reader, label, terminator
from refimpl.readers.mlir.model.scalars import ARITH, folded
from refimpl.readers.mlir.syntax.nodes import Name, Region


@immutable
class Range:
    start: Expr
    stop: Expr
    step: Expr

    @property
    def trips(self) -> Expr:
        span = folded(Op.SUB, *(build.cast(end, DType.index) for end in (self.stop, self.start)))
        step = build.cast(self.step, DType.index)
        return folded(Op.MAX, build.floordiv(build.add(span, build.sub(step, 1)), step), 0)

    def number(self, value: Expr) -> Expr:
        """Of the iteration in which the counter has this value."""
        start, step = (build.cast(part, DType.index) for part in (self.start, self.step))
        return build.floordiv(build.sub(build.cast(value, DType.index), start), step)

    def check(self, reader: Reader) -> None:
        reader.require(folded(Op.GT, self.step, 0), "the step of a loop is positive")


@contextmanager
def counting(reader: Reader, name: Name, span: Range, parallel: bool = False) -> Iterator[Expr]:
    if isinstance(span.step, Const) and span.step.value > 0:
        with reader.loop(label(name), span.start, span.stop, int(span.step.value), parallel) as counter:
            yield counter
    else:
        with reader.loop(f"{label(name)}.trip", Const(0), span.trips, parallel=parallel) as trip:
            yield build.add(span.start, build.mul(build.cast(trip, span.step.dtype), span.step))


@contextmanager
def in_parallel(reader: Reader, names: Sequence[Name], spans: Sequence[Range]) -> Iterator[Point]:
    with ExitStack() as stack:
        yield tuple(stack.enter_context(counting(reader, *pair, True)) for pair in zip(names, spans, strict=True))


def increment(reader: Reader, region: Region, argument: Name, result: Name) -> Expr | None:
    """What an iteration adds to an integer that it carries, if that is always the same."""
    if (source := result.source) is None or source.name not in ("arith.addi", "index.add"):
        return None
    others = [name for name in source.operands if name is not argument]
    if len(others) != 1 or others[0] in region.arguments:
        return None
    if (origin := others[0].source) and origin in set(region.walk()):
        if origin.name != "arith.constant":
            return None
        reader.perform(reader, origin)
    return value if isinstance(value := reader.values[others[0]], Expr) else None


def serial_loop(reader: Reader, span: Range, counter: Name, region: Region, initial: Sequence[Value]) -> list[Value]:
    """The region's last arguments are carried. Those that only count get a closed form, so that they stay indices."""
    span.check(reader)
    arguments, last = region.arguments[len(region.arguments) - len(initial) :], terminator(region)
    forms: dict[int, Callable[[Expr], Value]] = {}
    for n, (argument, value, result) in enumerate(zip(arguments, initial, last.operands if last else [], strict=True)):
        if result is argument and not isinstance(value, Array):
            forms[n] = _counted(value, None)
        elif (
            isinstance(value, Expr) and value.dtype.bits >= 32 and (step := increment(reader, region, argument, result))
        ):
            forms[n] = _counted(value, step)
    rest = [n for n in range(len(initial)) if n not in forms]
    carried = Carried(reader, [arguments[n] for n in rest], [initial[n] for n in rest])

    def merged(values: list[Value], trips: Expr) -> list[Value]:
        return [forms[n](trips) if n in forms else values[rest.index(n)] for n in range(len(initial))]

    with counting(reader, counter, span) as value, carried.inside() as current:
        counters = [value] * (len(region.arguments) - len(initial))
        yielded = reader.evaluate(region, [*counters, *merged(current, span.number(value))])
        carried.assign([yielded[n] for n in rest])
    return merged(carried.current(), span.trips)


def _counted(first: Value, step: Expr | None) -> Callable[[Expr], Value]:
    if step is None:
        return lambda _: first
    return lambda trips: ARITH["addi"](first, ARITH["muli"](build.cast(trips, step.dtype), step))


def parallel_loop(
    reader: Reader,
    names: Sequence[Name],
    spans: Sequence[Range],
    body: Callable[[Point], Sequence[Expr]],
    initial: Sequence[Expr],
    combine: Callable[[int, Expr, Expr], Expr],
) -> list[Value]:
    """Each iteration leaves its share of a reduction in a cell of its own, so that only the program's races remain."""
    for span in spans:
        span.check(reader)
    shape = tuple(span.trips for span in spans)
    shares = [reader.scratch("shares", value.dtype, shape).view for value in initial]
    with in_parallel(reader, names, spans) as point:
        place = tuple(span.number(value) for span, value in zip(spans, point, strict=True))
        for share, value in zip(shares, body(point), strict=True):
            reader.write(share, place, value)
    results: list[Value] = []
    for n, (share, first) in enumerate(zip(shares, initial, strict=True)):
        reader.write(total := reader.scratch("total", first.dtype, ()).view, (), first)
        with reader.over(shape) as place:
            operands = (reader.let("share", reader.element(*source)) for source in ((total, ()), (share, place)))
            reader.write(total, (), combine(n, *operands))
        results.append(reader.element(total, ()))
    return results
