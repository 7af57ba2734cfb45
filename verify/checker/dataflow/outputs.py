"""What is compared: a read, after everything else, of an arbitrary cell of each output."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from refimpl.immutable import immutable
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula, Point, Symbol, constant, point_of
from verify.checker.dataflow.flow import through_layout
from verify.checker.obstacle import insist
from verify.checker.problem import Argument, Problem
from verify.checker.statements.model import Access, Literal, Memory, Model, Read, Statement, Value
from verify.checker.statements.places import Loop, Place
from verify.checker.statements.translate import of_sizes

_END_OF_TIME = (constant(1 << 40),)


@immutable(eq=False)
class Output:
    """`values` has one value for each side. If `is_padding`, the cell is one of the last side's packed buffer.

    Two values that are compared where they are computed have no `argument`.
    """

    name: str
    argument: Argument | None
    cell: tuple[Symbol, ...]
    dimensions: Point
    domain: Formula
    values: tuple[Value, ...]
    is_padding: bool = False


def holders(models: Sequence[Model]) -> dict[Argument, list[tuple[Model, Memory]]]:
    found: dict[Argument, list[tuple[Model, Memory]]] = {}
    for model in models:
        for memory in model.dimensions:
            if memory.argument:
                found.setdefault(memory.argument, []).append((model, memory))
    return found


def input_dimensions(models: Sequence[Model], problem: Problem) -> dict[str, Point]:
    """For each name that an `Input` can have, the shape in which its cell is spelled. Both sides must use that one."""
    found: dict[str, Point] = {}
    for argument, held in holders(models).items():
        packed = any(memory.buffer.layout for _, memory in held)
        found[argument.name] = of_sizes(problem, argument.shape) if packed else held[0][0].dimensions[held[0][1]]
        for model, memory in held:
            ours, wanted = model.dimensions[memory], found[argument.name]
            if layout := memory.buffer.layout:
                wanted = found[argument.padding_name(model.side)] = of_sizes(
                    problem, layout.packed_extents(argument.shape)
                )
            claim = f"both sides spell the cells of '{argument.name}' in one shape"
            insist(len(ours) == len(wanted), f"it was not shown that {claim}")
            problem.solver.rule_out(logic.negate(logic.all_equal(ours[1:], wanted[1:])), claim)
    for own in problem.terms.constrained:
        shapes = [found[name] for law in problem.terms.laws_of(own) for name in law.names]
        is_one = all(shape[1:] == found[own][1:] or len(shape) != len(found[own]) for shape in shapes)
        insist(is_one, "the arrays of one fact are not accessed in one shape")
    return found


def _cell(name: str, dimensions: Point, loose: bool = False) -> tuple[Symbol, ...]:
    highs = [math.inf if loose and n == 0 else max(extent.high - 1, 0) for n, extent in enumerate(dimensions)]
    return tuple(Symbol.of(f"{name}_d{n}", 0, high) for n, high in enumerate(highs))


def _final_read(name: str, memory: Memory, symbols: tuple[Symbol, ...], domain: Formula, cell: Point) -> Read:
    statement = Statement(name, Place(domain, tuple(map(Loop, symbols))), _END_OF_TIME)
    return Read(memory.buffer.dtype, Access(name, memory, statement, statement.place, (), cell, constant(0)), domain)


def outputs(models: Sequence[Model], problem: Problem) -> Iterator[Output]:
    shapes, held, solver = input_dimensions(models, problem), holders(models), problem.solver
    for number, argument in enumerate(problem.outputs):
        name, dimensions = f"out{number}", shapes[argument.name]
        size = ix.product(of_sizes(problem, argument.shape))
        symbols = _cell(name, dimensions, loose := ix.product(dimensions) is not size)
        cell = point_of(symbols)
        bounds = [*map(logic.less, cell, dimensions)]
        if loose and bounds:  # cells beyond the end are never written, so including them does no harm
            within = logic.less(ix.flatten(cell, dimensions), size)
            bounds[0] = within if within.is_affine else TRUE
        domain, reads = logic.all_of(bounds), []
        own = [
            (model, memory) for model, memory in held[argument] if memory.buffer is argument.holders[model.side.name]
        ]
        for model, memory in own:
            there = through_layout(memory.buffer.layout, cell, solver, True) if memory.buffer.layout else cell
            reads.append(_final_read(f"{model.side.name[0]}.{name}", memory, symbols, domain, there))
        yield Output(name, argument, symbols, dimensions, domain, tuple(reads))

        side, last = models[-1].side, own[-1][1]
        if (pad := argument.pad_on_exit(side)) is not None and last.buffer.layout:
            name, packed = f"pad{number}", shapes[argument.padding_name(side)]
            cell = point_of(symbols := _cell(name, packed))
            inside = logic.all_of(map(logic.less, through_layout(last.buffer.layout, cell, solver, False), dimensions))
            domain = logic.both(*map(logic.less, cell, packed), logic.negate(inside))
            values = tuple(
                _final_read(f"{model.side.name[0]}.{name}", memory, symbols, domain, cell)
                if memory is last or argument.has_one_layout
                else Literal(argument.dtype, pad)
                for model, memory in own
            )
            yield Output(name, argument, symbols, packed, domain, values, is_padding=True)
