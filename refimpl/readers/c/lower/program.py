"""From the kernel's syntax to a program."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.ir import (
    Assert,
    AssertKind,
    Attribute,
    Block,
    Buffer,
    Const,
    Expr,
    Let,
    Program,
    Stmt,
    Store,
    Var,
    find,
    substitute,
)
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.c.loops import lowering
from refimpl.readers.c.loops.tightening import tighten
from refimpl.readers.c.loops.widening import is_narrow, widen
from refimpl.readers.c.lower import calls, closing, declarations, expressions, statements
from refimpl.readers.c.lower.parameters import Receiver
from refimpl.readers.c.lower.tables import settle_arrays
from refimpl.readers.c.memory import addresses, places
from refimpl.readers.c.memory.restrictions import restricting
from refimpl.readers.c.model import registers
from refimpl.readers.c.model.decisions import Decisions, Revised
from refimpl.readers.c.model.state import NeedsUnrolling, State
from refimpl.readers.c.model.values import ZERO, Place, Region, Register, Storage, storage_of
from refimpl.readers.c.openmp import directives
from refimpl.readers.c.syntax.nodes import Unit
from refimpl.readers.c.syntax.types import is_numeric

# Importing these registers their kinds of node with `model.dispatch`.
HANDLERS = (calls, declarations, directives, expressions, lowering, statements)
_MAX_STEPS_READ_TWICE = 5_000


def lower_program(unit: Unit) -> Program:
    program, state = _lower(unit, Decisions(), as_written=False)
    claims = (node for node in find(Assert, program.body) if node.kind is AssertKind.CLAIM)
    is_long = unit.has_intrinsics and state.steps > _MAX_STEPS_READ_TWICE
    if not state.has_thread_copies and (is_long or not any(claims)):
        return program
    try:
        written = _lower(unit, Decisions(**{k: copy(v) for k, v in vars(state.decisions).items()}), as_written=True)[0]
    except InputError:  # a claim that fails then ends in `unknown`
        return program
    pairs = list(zip(*((*each.parameters, *each.implicit_sizes) for each in (written, program)), strict=False))
    if [(p.name, p.dtype) for p in written.parameters] != [(p.name, p.dtype) for p in program.parameters]:
        return program
    variables = {old: new for old, new in pairs if isinstance(old, Var) and isinstance(new, Var)}
    buffers = {old: new for old, new in pairs if isinstance(old, Buffer) and isinstance(new, Buffer)}
    return replace(program, as_written=substitute(written.body, variables, buffers))


def _lower(unit: Unit, decisions: Decisions, *, as_written: bool) -> tuple[Program, State]:
    steps = 0
    while True:
        state = State(unit, decisions, as_written=as_written)
        state.steps = steps // 4  # so that the runs that are given up cannot add up without limit
        try:
            return _run(state), state
        except Revised:
            pass
        except InputError as error:
            part = error.part if isinstance(error, NeedsUnrolling) else None
            if part is None or part.key in decisions.in_memory or not is_numeric(part.whole):
                raise InputError(error.cause, error.position or state.position) from None
            decisions.move_to_memory(part.key)
        steps += state.steps - steps // 4


def _run(state: State) -> Program:
    function, receiver = state.unit.entry, Receiver(state)
    for variable in state.unit.variables:
        declarations.declare_static(state, variable)
    state.position = function.position
    result = calls.create_result(state, function)
    assert function.body
    with calls.frame(state, function.body):
        for number, parameter in enumerate(function.parameters):
            receiver.receive(parameter, number)
        for y, x in state.unit.in_place:
            receiver.share(y, x)
        for parameter, place in state.lifetimes[-1].places.items():
            declarations.freeze(state, place, parameter)
        for parameter in function.non_null:
            value = places.read(state, state.lifetimes[-1].places[parameter])
            state.require(places.condition(state, value), f"{parameter.name} != NULL", AssertKind.WRITTEN)
        with restricting(state, function.parameters if state.unit.in_place else ()):
            calls.run_body(state, function, result)
        state.position = function.position
        parameters = receiver.parameters()
        if result is not None:
            parameters.append(_return_through_parameter(state, result, {p.name for p in parameters}))
    _check_null_structs(state)
    _check_copies(state)
    body = closing.close(state, settle_arrays(state, Block(tuple(state.statements))))
    _choose_lanes(state, body)
    for home in state.left_from_earlier_calls.keys() & (find(Buffer, body) if state.left_from_earlier_calls else ()):
        raise declarations.keeps_its_value(state.left_from_earlier_calls[home])
    if any(is_narrow(var.dtype) for var in state.algebra.definitions):
        body = widen(state.algebra, body, {})
    body = _with_notes(state, receiver, tighten(body) if state.has_clamped_strides else body)
    program = Program(
        *(function.name, tuple(parameters), body),
        implicit_sizes=receiver.implicit_sizes,
        signed_wraps=False,
        assumptions=(*state.unit.assumptions, *state.assumptions),
        reorders=state.reorders,
        is_open=state.is_open,
        position=function.position,
    )
    regions = (each for each in receiver.received if isinstance(each, Region) and each.alignment)
    aligned = {region.buffer: replace(region.buffer, alignment=region.alignment) for region in regions}
    return substitute(program, {}, aligned) if aligned else program


def _check_null_structs(state: State) -> None:
    """Reading a member is checked against the pointer being null only once that is known to be tested."""
    unchecked = {key for key, passed in state.passed.items() if key in state.null_flags and passed.is_reached_unchecked}
    if unchecked:
        state.decisions.nullable |= unchecked
        raise Revised


def _check_copies(state: State) -> None:
    """The bytes of a passed struct are copied at the start, so they would miss a later write to a member."""
    for key, passed in state.passed.items():
        members = {part.buffer for part in storage_of(passed.place) if isinstance(part, Region)}
        if passed.copy and not members.isdisjoint(store.buffer for store in find(Store, *state.statements)):
            state.decisions.move_to_memory(key)
            raise Revised


def _choose_lanes(state: State, body: Stmt) -> None:
    """A vector variable that is loaded from its home is best held in the lanes that its innermost loop gives it."""
    live, chosen = set(find(Buffer, body)) if state.lanes_written else set(), state.decisions.lanes
    better = {
        cell.part: dtype
        for cell, (_, dtype) in sorted(state.lanes_written.items(), key=lambda item: item[1][0])
        if cell.home in live and dtype is not cell.home.dtype and dtype not in chosen.get(cell.part, ())
    }
    for part, dtype in better.items():
        chosen[part] = (*chosen.get(part, ()), dtype)
    if better:
        raise Revised


def _with_notes(state: State, receiver: Receiver, body: Stmt) -> Stmt:
    """Which pointers may be null, which addresses are numbers, and the other names that the members of a union have."""
    buffers = {each.key: each.buffer for each in receiver.received if isinstance(each, Region)}
    for alias, value in receiver.aliases.items():
        body = Attribute("alias", (value,), body, alias)
    for y, x in state.unit.in_place:
        body = Attribute("in_place", x, body, buffers[y])
    for key, rows in state.rows.items():
        body = Attribute("entries", state.decisions.compared.get(rows.key, ""), body, buffers[key])
    for start in reversed(state.starts.values()):
        subject = start.region.buffer if start.region.storage is Storage.PARAMETER else None
        body = Block((*claims, body)) if (claims := addresses.claims(start)) else body
        body = Let(start.var, ZERO, Attribute("address", (start.var, Const(start.known)), body, subject))
    for key, flag in reversed(state.null_flags.items()):
        body = Let(flag, ZERO, Attribute("is_null", (flag,), body, buffers.get(key)), position=flag.position)
    return body


def _return_through_parameter(state: State, result: Place, taken: set[str]) -> Buffer:
    value = places.read(state, result)
    if not isinstance(value, Expr | Register):
        raise InputError("the function must return a number, a vector or nothing")
    lanes = Lanes(value) if isinstance(value, Expr) else registers.viewed_as(value, value.type.element)
    name = "result"
    while name in taken:
        name += "_"
    buffer = Buffer(name, lanes.dtype, (Const(lanes.lanes),), position=state.position)
    state.emit(registers.written_to(buffer, lanes, state.position))
    return buffer
