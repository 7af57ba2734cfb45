"""From the syntax of statements to the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from refimpl.errors import InputError
from refimpl.ir import Apply, Const, DType, Expr, For, Free, Load, LoopKind, Op, Select, Var, build, find, substitute
from refimpl.ir.vectors import Value
from refimpl.readers.halide import accesses, syntax
from refimpl.readers.halide.arithmetic import fold, least
from refimpl.readers.halide.expressions import define, evaluate, value_of
from refimpl.readers.halide.lanes import held
from refimpl.readers.halide.memory import Memory
from refimpl.readers.halide.rebasing import from_its_start
from refimpl.readers.halide.state import Pointer, State, scalar
from refimpl.readers.halide.threads import with_atomics

_TOO_LARGE = ("halide_error_buffer_allocation_too_large", "halide_error_buffer_extents_too_large")


def read_block(state: State, body: Sequence[syntax.Node]) -> None:
    with state.scope():
        for statement in body:
            with state.at(statement.line):
                _read(state, statement)


def _read(state: State, node: syntax.Node) -> None:
    match node:
        case syntax.Let(value=syntax.Call(name="halide_do_par_for") as call, body=None):
            _outlined_loop(state, call)
            state.bind(node.name, Value(Const(0, DType.int32)))  # a task that fails is a fault in its own right
        case syntax.Let(body=None):
            define(state, node.name, evaluate(state, node.value))
        case syntax.Assert(message=message) if any(getattr(n, "name", "") in _TOO_LARGE for n in syntax.walk(message)):
            state.assume("no buffer is too large for Halide's addresses, which it checks")
        case syntax.Assert():
            state.demand(condition := _condition(state, node.condition))
            _learn_strides(state, condition)
        case syntax.Store(target=target):
            mask = value_of(state, target.predicate) if target.predicate else None
            value = value_of(state, node.value)
            accesses.store(state, target, value_of(state, target.index), value, mask)
        case syntax.Scope():
            outer, state.is_atomic = state.is_atomic, state.is_atomic or node.is_atomic
            read_block(state, node.body)
            state.is_atomic = outer
        case syntax.Loop():
            start, extent = _integer(state, node.start), _integer(state, node.extent)
            _loop(state, node.name, start, extent, node.is_parallel, lambda: read_block(state, node.body))
        case syntax.If():
            _branch(state, node)
        case syntax.Allocate():
            _allocate(state, node)
        case syntax.Free():
            if not isinstance(memory := state.find(node.name), Memory) or memory.axes is not None:
                raise InputError(f"'{node.name}' is freed, but not allocated")
            state.emit(Free(memory.buffer, position=state.position))
        case _:
            if isinstance(result := evaluate(state, node), Value):
                held(state, "unused", result)


def _condition(state: State, node: syntax.Node) -> Expr:
    if (condition := scalar(evaluate(state, node))).dtype is not DType.bool:
        raise InputError(f"a condition must be bool, not {condition.dtype}")
    return condition


def _integer(state: State, node: syntax.Node) -> Expr:
    if (value := scalar(evaluate(state, node))).dtype is not DType.int32:
        raise InputError(f"a bound or an extent must be int32, not {value.dtype}")
    return value


def _learn_strides(state: State, condition: Expr, holds: bool = True) -> None:
    """After `stride == e`, Halide computes its addresses with `e`."""
    for part in build.conjuncts(condition) if holds else [condition]:
        match part:
            case Apply(op=op, operands=(Var() as stride, value)) if op is (Op.EQ if holds else Op.NE):
                if stride in state.strides and stride not in state.known_strides and not find(Load, value):
                    state.known_strides[stride] = substitute(state.expanded(value), state.known_strides)


def note_apart(state: State) -> None:
    """Adds the facts that the strides which are known here call for."""
    for memory in state.memories.values():
        for fact in state.addressing(memory).apart():
            if whole := state.on_arguments(fact):
                state.facts[whole] = None


@contextmanager
def _within(state: State, path: list[Expr] | None) -> Iterator[None]:
    outer = state.path, state.known_strides, state.nonzero
    state.path, state.known_strides, state.nonzero = path, dict(state.known_strides), set(state.nonzero)
    yield
    state.path, state.known_strides, state.nonzero = outer


def _branch(state: State, node: syntax.If) -> None:
    condition = _condition(state, node.condition)
    if isinstance(condition, Const):
        return read_block(state, node.then if condition.value else node.otherwise)

    def arm(body: Sequence[syntax.Node], holds: bool) -> None:
        known = len(state.known_strides)
        with _within(
            state, None if state.path is None else [*state.path, condition if holds else fold(Op.NOT, condition)]
        ):
            _learn_strides(state, condition, holds)
            if len(state.known_strides) > known:
                note_apart(state)
            read_block(state, body)

    state.branch(condition, lambda: arm(node.then, True), lambda: arm(node.otherwise, False))


def _loop(state: State, name: str, start: Expr, extent: Expr, is_parallel: bool, read: Callable[[], None]) -> None:
    var = Var(name, DType.int32, position=state.position)
    state.indices.add(var)
    with _within(state, None), state.scope(), state.aside() as body:
        state.nonzero |= set(_factors(state.expanded(extent)))  # a fused loop divides by them
        state.bind(name, Value(var))
        read()
    kind = LoopKind.CONCURRENT if is_parallel else LoopKind.SERIAL
    loop = For(var, start, build.add(start, extent), build.block(body), kind, position=state.position)
    state.emit(from_its_start(state, with_atomics(state, loop) if is_parallel else loop))


def _factors(extent: Expr) -> Iterator[Expr]:
    if isinstance(extent, Apply) and extent.op is Op.MUL:
        for operand in extent.operands:
            yield from _factors(operand)
    else:
        yield extent


def _outlined_loop(state: State, call: syntax.Call) -> None:
    if len(call.arguments) != 4 or not isinstance(task := evaluate(state, call.arguments[0]), syntax.Function):
        raise InputError("halide_do_par_for takes a function of this file, a minimum, an extent and a closure")
    if len(names := task.parameters or ()) != 3:
        raise InputError(f"'{task.name}' must take a context, an index and a closure")
    start, extent = (_integer(state, bound) for bound in call.arguments[1:3])
    closure = evaluate(state, call.arguments[3])

    def read() -> None:
        outer, state.scopes = state.scopes, [{names[0]: Pointer(), names[2]: closure}, state.scopes[-1]]
        del state.tasks[task.name]  # so that it cannot call itself
        try:
            read_block(state, task.body)
        finally:
            state.scopes, state.tasks[task.name] = outer, task

    _loop(state, names[1], start, extent, True, read)


def _allocate(state: State, node: syntax.Allocate) -> None:
    """Halide lists the innermost extent first, and takes a negative one for 0."""
    extents = [_integer(state, extent) for extent in reversed(node.extents)] or [Const(1, DType.int32)]
    extents = [extent if least(state, extent) >= 0 else fold(Op.MAX, extent, 0) for extent in extents]
    if node.condition:
        extents[0] = Select(_condition(state, node.condition), extents[0], Const(0, DType.int32))
    state.bind(node.name, Memory(state.allocate(node.name, node.dtype, extents)))
