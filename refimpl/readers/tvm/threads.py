"""The calls by which GPU threads work together: barriers, warp shuffles and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from refimpl.errors import InputError
from refimpl.ir import Apply, Block, Buffer, Const, DType, Expr, If, Load, Op, Select, Stmt, Store, build, find
from refimpl.ir.operators import COMPARISONS
from refimpl.ir.vectors import LANE, Value
from refimpl.readers.builder import accesses
from refimpl.readers.tvm import numbers
from refimpl.readers.tvm.function import Function
from refimpl.readers.tvm.nodes import THREAD, WARP_SIZE, Barrier, Declare, FromThread, InTurn, Reach, Scope
from refimpl.readers.tvm.numbers import Operand
from refimpl.views import wide

SHUFFLES = frozenset({"tvm_warp_shuffle", "tvm_warp_shuffle_up", "tvm_warp_shuffle_down", "tvm_warp_shuffle_xor"})
EVERY_LANE = Value(Const(2**WARP_SIZE - 1, DType.uint32))


def barrier(function: Function, scope: str) -> None:
    if scope not in ("shared", "shared.dyn", "warp"):
        raise InputError(f"a barrier of the scope '{scope}' is not supported")
    if scope == "warp":
        function.assume(f"a warp has {WARP_SIZE} threads")
    function.emit(Barrier(Reach.WARP if scope == "warp" else Reach.BLOCK, position=function.position))


def shuffle(function: Function, name: str, operands: Sequence[Operand]) -> Value:
    """Each thread leaves its value in a cell of its own, and then reads another's."""
    if function.guards:
        raise InputError("a warp shuffle in an arm of if_then_else is not supported")
    mask, value, lane, width, warp = map(numbers.typed, operands)
    group, distance = numbers.integer_constant(width, "a shuffle's width"), wide(numbers.integer(lane, "a lane"))
    lanes = numbers.integer_constant(warp, "the size of a warp")
    if not 1 <= group <= lanes or group & group - 1:
        raise InputError("a shuffle's width must be a power of two, and at most the size of a warp")
    if not (isinstance(distance, Const) and 0 <= distance.value < lanes):
        distance = build.floormod(distance, lanes)  # a GPU looks only at its low bits
    if mask != EVERY_LANE:
        function.assume("the mask of a warp shuffle names every thread that takes part")
    position, own = function.position, build.floormod(THREAD, group)
    cells, place = (
        function.allocate("shuffled", value.dtype, [Const(value.lanes)]),
        (LANE if value.lanes > 1 else Const(0),),
    )
    function.emit(accesses.over_lanes(Store(cells, place, value.expr, position=position), value.lanes))
    function.emit(Barrier(Reach.NONE, position=position))
    is_near: Expr | None
    match name.removeprefix("tvm_warp_shuffle"):
        case "_down":
            source, is_near = build.add(THREAD, distance), build.apply(Op.LT, build.add(own, distance), group)
        case "_up":
            source, is_near = build.sub(THREAD, distance), build.apply(Op.GE, own, distance)
        case "_xor":
            source = build.apply(Op.XOR, THREAD, distance)
            is_near = build.apply(Op.LT, source, build.add(build.sub(THREAD, own), group))
        case _:
            source, is_near = build.add(build.sub(THREAD, own), build.floormod(distance, group)), None
    other: Expr = FromThread(cells, place, source, position=position)
    return Value(Select(is_near, other, Load(cells, place, position=position)) if is_near else other, value.lanes)


def accumulators(function: Function, tags: frozenset[str], identities: Sequence[tuple[str, Expr]]) -> list[Buffer]:
    """Cells that the threads along those axes add to in turn. The real order is the target's own."""
    if not all(tag.startswith("threadIdx") for tag in tags):
        raise InputError(f"a reduction across {', '.join(sorted(tags))} is not supported")
    cells, position = [], function.position
    for name, identity in identities:
        cells.append(cell := Buffer(name, identity.dtype, (), position=position))
        function.emit(Declare(cell, Block(), Scope.LOCAL, across=tags, position=position))
        function.emit(InTurn(tags, Store(cell, (), identity, position=position), position=position))
        function.reorders |= identity.dtype.is_float
    return cells


def check_order_is_free(update: Stmt, cells: Sequence[Buffer]) -> None:
    """Which of two equal keys an argmax keeps depends on the order, unless it compares the places too."""
    tests = [node for node in find(Apply, update) if node.op in COMPARISONS]
    compared = {load.buffer for load in find(Load, *tests)} & set(cells)
    if compared and not (len(compared) == len(cells) == 2):
        raise InputError("a reduction across GPU threads that compares its running value needs a tie-break")


def _check_reducer(function: Function, result: Value, operands: tuple[Value, Value], identity: Value) -> None:
    dtype = result.dtype
    match result.expr:
        case Apply(op=op, operands=parts) if set(parts) == {operand.expr for operand in operands}:
            ends = (-math.inf, -dtype.largest_finite) if dtype.is_float else (dtype.min,)
            tops = tuple(-end for end in ends) if dtype.is_float else (dtype.max,)
            identities = {Op.ADD: (0,), Op.OR: (0,), Op.XOR: (0,), Op.MUL: (1,), Op.AND: (dtype.wrap(-1),)}
            if numbers.known(identity) in {**identities, Op.MAX: ends, Op.MIN: tops}.get(op, ()):
                return
        case Select():
            function.assume(
                "the reducer of T.tvm_thread_allreduce is commutative and associative, and has its identity"
            )
            return
    raise InputError(
        "a reducer must be a sum, a product, an extreme, a logical operation or an argmax, with its identity"
    )


def allreduce(
    function: Function,
    tags: frozenset[str],
    values: Sequence[Value],
    condition: Expr,
    identities: Sequence[Value],
    combine: Callable[[list[Value]], list[Value]],
) -> list[Value]:
    """`combine` takes the running values and then the new ones."""
    if len(identities) != len(values) or any(value.lanes != 1 for value in values):
        raise InputError("a reduction across GPU threads takes one scalar for each identity of its reducer")
    starts = [
        ("reduced", numbers.cast(start, value.dtype).expr) for start, value in zip(identities, values, strict=True)
    ]
    cells, position = accumulators(function, tags, starts), function.position
    running = [Value(Load(cell, (), position=position)) for cell in cells]
    with function.aside() as update:
        # Names keep a constant from being folded into the reducer.
        terms = [Value(function.let("term", value.expr)) for value in values]
        combined = combine([*running, *terms])
        if len(combined) != len(cells):
            raise InputError("a reducer must give one value for each of its identities")
        for result, total, term, identity in zip(combined, running, terms, identities, strict=True):
            _check_reducer(function, result, (total, term), identity)
        results = [function.let("combined", result.expr) for result in combined]
        for cell, var in zip(cells, results, strict=True):
            function.emit(Store(cell, (), var, position=position))
    check_order_is_free(body := build.block(update), cells)
    function.emit(InTurn(tags, body if condition == build.TRUE else If(condition, body), position=position))
    return running
