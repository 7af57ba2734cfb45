"""Calls. A function of the file is inlined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from refimpl.errors import InputError, exceeded
from refimpl.ir import Allocate, Expr, Free, Load, Store, find, walk
from refimpl.readers.c.library import functions
from refimpl.readers.c.lower import declarations
from refimpl.readers.c.memory import places
from refimpl.readers.c.memory.evaluation import evaluate, in_any_order
from refimpl.readers.c.memory.restrictions import restricting
from refimpl.readers.c.model import arithmetic
from refimpl.readers.c.model.dispatch import expression, run
from refimpl.readers.c.model.state import Jumps, State
from refimpl.readers.c.model.values import NOTHING, Cell, Place, Value, serial_numbers
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.nodes import Function
from refimpl.readers.c.syntax.types import VOID
from refimpl.readers.c.vectors import extensions, intrinsics

MAX_CALL_DEPTH = 64


@expression.register
def _call(node: nodes.Call, state: State) -> Value:
    destination = state.destination
    callee = places.usable(evaluate(state, node.callee))
    if not isinstance(callee, nodes.FunctionName):
        raise InputError("a call through a pointer is supported only where the function is known")
    if callee.never_returns:
        return functions.end(state, node, callee.name.removeprefix("__builtin_"), ())
    instruction = None if callee.function else intrinsics.find(state, callee.name)
    if not (callee.function or instruction or callee.name in extensions.BUILTINS):
        functions.check_known(callee.name)
    arguments = node.arguments if callee.function else functions.arguments_of(node, callee.name)
    values = in_any_order(state, node, arguments, evaluate)
    state.destination = destination
    if instruction:
        result = intrinsics.call(state, node, instruction, values)
    elif callee.name in extensions.BUILTINS:
        result = extensions.call(state, node, callee.name, values)
    elif callee.function is None:
        result = functions.call(state, node, callee.name, values)
    else:
        result = _inline(state, node, callee.function, values)
    return arithmetic.convert(result, node.dtype) if node.dtype and isinstance(result, Expr) else result


def _inline(state: State, site: nodes.Call, function: Function, values: Sequence[Value]) -> Value:
    if len(values) != len(function.parameters) and not isinstance(function.body, nodes.Refused):
        raise InputError(f"'{function.name}' takes {len(function.parameters)} argument(s), not {len(values)}")
    if len(state.calls) > MAX_CALL_DEPTH:
        what = f"the depth of calls, at '{function.name}' (recursion must end at constants),"
        raise exceeded(what, MAX_CALL_DEPTH, site.position)
    state.foresee(survey.least_size(function, state.least_sizes))
    result, began = create_result(state, function), next(serial_numbers)
    with frame(state, site):
        for parameter, value in zip(function.parameters, values, strict=False):
            ctype = declarations.parameter_type(declarations.resolve(state, parameter.type))
            state.position = site.position
            state.declare(parameter, place := places.create(state, parameter, parameter.name, ctype))
            places.assign(state, place, value)
            declarations.freeze(state, place, parameter)
            if parameter in function.non_null:
                state.require(places.condition(state, value), f"'{parameter.name}' is not null, as 'nonnull' promises")
        marks = len(state.uses), len(state.statements)
        with restricting(state, function.parameters):
            run_body(state, function, result)
        if function.promises:
            _check_purity(state, function, began, *marks)
    state.position = site.position
    return state.settle(function.name, places.read(state, result)) if result else NOTHING


def _check_purity(state: State, function: Function, began: int, use: int, first: int) -> None:
    """A compiler may drop, merge or move calls of a function that is declared `pure` or `const`."""
    statements, reads_count = state.statements[first:], "const" in function.promises
    tables = (buffer for buffer in state.static_arrays if state.contents[buffer])  # writing one is refused
    harmless = {*state.homes, *tables, *(node.buffer for node in find(Allocate, *statements))}
    kinds = (Load, Store, Free) if reads_count else (Store, Free)
    reached = (node.buffer for node in walk(*statements) if isinstance(node, kinds))
    names = [buffer.name for buffer in reached if buffer not in harmless and buffer.data is None]
    outside = [(cell, writes) for cell, writes in state.uses[use:] if cell.serial < began and _is_a_variable(cell)]
    names += [cell.name for cell, writes in outside if writes or (reads_count and not _is_constant(cell))]
    if names := [name for name in names if name != function.name]:  # not its result
        promise = "const" if reads_count else "pure"
        raise InputError(f"'{function.name}' is declared {promise}, but uses '{names[0]}'", function.position)


def _is_constant(cell: Cell) -> bool:
    key = cell.part and cell.part.key
    return isinstance(key, nodes.Variable) and key.is_static and key.is_const


def _is_a_variable(cell: Cell) -> bool:
    return cell.part is not None and not isinstance(cell.part.key, Function)


@contextmanager
def frame(state: State, site: nodes.Statement) -> Iterator[None]:
    """The callee sees the variables of the file alone."""
    lifetimes, calls = state.lifetimes, state.calls
    state.lifetimes, state.calls = lifetimes[:1], (*calls, site)
    try:
        with state.lifetime():
            yield
    finally:
        state.lifetimes, state.calls = lifetimes, calls


def create_result(state: State, function: Function) -> Place | None:
    """It belongs to the caller's block."""
    return None if function.result == VOID else places.create(state, function, function.name, function.result)


def _returns_from_a_loop_or_at_its_end(body: nodes.Statement) -> bool:
    last = body.items[-1] if isinstance(body, nodes.Compound) and body.items else None
    loops = [node for node in survey.walk(body) if isinstance(node, nodes.Loop)]
    returns = [node for node in survey.walk(*loops, last) if isinstance(node, nodes.Jump) and node.kind == "return"]
    return last in returns and len(returns) > 1 and all(node.value for node in returns)


def run_body(state: State, function: Function, result: Place | None) -> None:
    assert function.body
    returned = state.new_flag("returned")
    if result and _returns_from_a_loop_or_at_its_end(function.body):
        places.clear(state, result)  # which no caller sees, and which spares a proof that the flag guards the result
    with state.jumping(Jumps(returned, result, pending=(returned,))):
        run(state, function.body)
