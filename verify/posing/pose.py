"""Pairing two programs' arguments and sizes, and choosing the outputs to compare."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from refimpl.conditions import with_shapes
from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Apply,
    Assert,
    Attribute,
    Block,
    Buffer,
    Const,
    DType,
    Expr,
    For,
    Let,
    Op,
    Program,
    Store,
    Var,
    build,
    find,
    substitute,
)
from refimpl.ir import analysis as ir_analysis
from refimpl.ir.printer import format_expr
from refimpl.nulls import pointer_names
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Index
from verify.checker.problem import Argument, Problem, Side
from verify.checker.solver import Solver
from verify.checker.statements.translate import of_sizes
from verify.checker.terms.term import Terms
from verify.options import Options
from verify.posing import pairing
from verify.posing.conventions import noted
from verify.posing.data_facts import assume
from verify.posing.descriptors import of_any_sign
from verify.posing.element_facts import assume_of_elements, element_fact, needs_its_elements
from verify.posing.preconditions import Fact, divided, facts_on, like_sizes, steering_scalars
from verify.posing.sizes import model_sizes


@immutable(eq=False)
class Posed(Problem):
    """With the facts in words. Nobody gave those that are `unstated`, such as that sizes are not negative."""

    on_sizes: tuple[Fact, ...]
    on_data: tuple[Fact, ...]
    unstated: tuple[str, ...]


def _sides(
    before: Program, after: Program | None, options: Options, is_null: Mapping[str, Expr], integers_are_sizes: bool
) -> tuple[list[Side], list[Fact]]:
    before = with_shapes(before, options.shapes) if options.shapes else before
    if after is None and options.layouts:
        raise InputError("--layout says how AFTER holds a buffer of BEFORE, so it needs both programs")
    paired: dict[Var, Expr] = {}
    if after is not None:
        before = pairing.share_shapes(before, after)
        after = pairing.inherit_shapes(before, after, options.layouts)
        paired = pairing.pair_sizes(before, after, options.layouts)
    integers = [p for p in (*before.parameters, *before.implicit_sizes) if isinstance(p, Var) and p.dtype.is_integer]
    facts = facts_on(before, options.assume, is_null)

    # A parameter is a size if it is one on either side. Facts make some others be treated alike.
    known = {
        *ir_analysis.sizes(before),
        *find(Var, *(paired[size] for size in (ir_analysis.sizes(after) if after else ()))),
    }
    if any(not fact.variables <= known for fact in facts):
        steering = set(integers) if integers_are_sizes else steering_scalars(before)
        steering.update(
            find(Var, *(paired[var] for var in (steering_scalars(after) if after else ()) if var in paired))
        )
        known = like_sizes(facts, known, steering)
    sides = [Side("before", before, {var: var for var in integers if var in known})]
    if after is not None:
        sizes = {var: value for var, value in paired.items() if known.issuperset(find(Var, value))}
        if wrong := [var for var in sizes if not var.dtype.is_integer]:
            raise InputError(f"'{wrong[0].name}' is {wrong[0].dtype}, but pairs with a size", wrong[0].position)
        sides.append(Side("after", after, sizes))
    return sides, facts


def _true_sizes(sides: Sequence[Side]) -> set[Var]:
    return set(find(Var, *(side.sizes[size] for side in sides for size in ir_analysis.sizes(side.program))))


def _arguments(sides: Sequence[Side], outputs: Sequence[str]) -> list[Argument]:
    programs = [side.program for side in sides]
    written = {buffer for program in programs for buffer in ir_analysis.written_buffers(program)}
    used = {buffer for program in programs for buffer in pairing.used_buffers(program)}
    by_value = noted(programs[0], "by_value")
    loaded = ir_analysis.read_buffers(programs[0].body)
    for name in set(outputs) - {buffer.name for buffer in programs[0].buffers}:
        raise InputError(f"--output names '{name}', which is not a buffer of {programs[0].name}", programs[0].position)
    arguments = []
    for first, second in pairing.pair_parameters(programs[0], programs[-1]):
        if first in sides[0].sizes or (
            isinstance(first, Buffer) and first.shape is None and not used & {first, second}
        ):
            continue
        if first.dtype.numpy != second.dtype.numpy:
            cause = f"'{second.name}' is {second.dtype}, but pairs with '{first.name}', which is {first.dtype}"
            raise InputError(cause, second.position)
        holders = {side.name: holder for side, holder in zip(sides, (first, second), strict=False)}
        if isinstance(first, Var):
            arguments.append(Argument(first.name, first.dtype, (), holders))
            continue
        compared = first.name in outputs if outputs else bool(written & {first, second}) and first not in by_value
        shape = first.logical_shape if first.layout and first.logical_shape else first.extents
        is_packed = isinstance(second, Buffer) and second.layout
        is_input = first in loaded and not (is_packed and _is_filled_first(programs[0], first))
        arguments.append(Argument(first.name, first.dtype, shape, holders, compared, first in loaded, is_input))
    if len({argument.name for argument in arguments}) < len(arguments):
        raise InputError("two parameters have the same name", programs[0].position)
    return arguments


def _is_filled_first(program: Program, buffer: Buffer) -> bool:
    """Whether its first access is a store, under no branch and at no constant subscript, as `y[i] = 0` is."""
    stack = [program.body]
    while stack:
        stmt = stack.pop()
        if isinstance(stmt, Block):
            stack += reversed(stmt.statements)
        elif isinstance(stmt, For | Let | Allocate | Attribute | Assert):
            if isinstance(stmt, Let) and buffer in ir_analysis.read_buffers(stmt.value):
                return False
            stack.append(stmt.body)
        elif buffer in ir_analysis.read_buffers(stmt):
            return False
        elif buffer in ir_analysis.written_buffers(stmt):
            return isinstance(stmt, Store) and not any(isinstance(index, Const) for index in stmt.indices)
    return False


def require_written_output(before: Program, after: Program | None, options: Options) -> None:
    """With any of the pointers that may be null, since one case alone may well write nothing."""
    if options.outputs and {*options.outputs} <= {buffer.name for buffer in before.buffers}:
        before = with_shapes(before, options.shapes) if options.shapes else before
        written = ir_analysis.written_buffers(before.body) | ir_analysis.written_buffers((after or before).body)
        names = [pair[0].name for pair in pairing.pair_parameters(before, after or before) if written & {*pair}]
        if names and not {*names} & {*options.outputs}:
            cause = f"--output names nothing that is written; the programs write {', '.join(names)}"
            raise InputError(cause, before.position)


def _check_shapes(problem: Problem) -> None:
    """Each side's buffer must have room for exactly the tensor that it stands for."""
    for argument in problem.arguments:
        for side in problem.sides:
            holder, layout = argument.holders[side.name], argument.layout(side)
            if isinstance(holder, Var):
                continue
            wanted = layout.packed_extents(argument.shape) if layout else argument.shape
            if layout and holder.logical_shape:
                ours, theirs = of_sizes(problem, argument.shape), of_sizes(problem, holder.logical_shape, side)
                _require_same(problem, holder, ours, theirs, holder.logical_shape, argument.shape)
            _require_same(
                problem,
                holder,
                of_sizes(problem, wanted),
                of_sizes(problem, holder.extents, side),
                holder.extents,
                wanted,
            )


def _require_same(
    problem: Problem,
    holder: Buffer,
    ours: Sequence[Index],
    theirs: Sequence[Index],
    has: Sequence[Expr],
    wanted: Sequence[Expr],
) -> None:
    if len(ours) != len(theirs):
        ours, theirs = [ix.product(ours)], [ix.product(theirs)]
    if (
        problem.solver.example(logic.negate(logic.all_equal(ours, theirs)), f"the shapes of {holder.name} agree")
        is not None
    ):
        first, second = (", ".join(map(format_expr, shape)) for shape in (has, wanted))
        cause = f"'{holder.name}' has shape ({first}), where ({second}) is expected; is a --layout or --assume missing?"
        raise InputError(cause, holder.position)


def pose(
    before: Program,
    after: Program | None,
    options: Options,
    is_null: Mapping[str, bool] | None = None,
    integers_are_sizes: bool = False,
) -> Posed:
    """`is_null` settles the pointers that the programs tested. `integers_are_sizes` is about those in facts."""
    pointers = {
        name: Const(null, DType.bool)
        for name, null in (dict.fromkeys(pointer_names(before), False) | dict(is_null or {})).items()
    }
    sides, facts = _sides(before, after, options, pointers, integers_are_sizes)
    arguments = _arguments(sides, options.outputs)
    on_sizes, on_data = divided([fact for fact in facts if not fact.is_on_elements], set(sides[0].sizes))
    on_elements = tuple(element_fact(fact, sides[0].program) for fact in facts if fact.is_on_elements)
    on_sizes += [Fact(bound, fact.wording) for fact in on_elements if needs_its_elements(fact) for bound in fact.inside]
    for side in sides:
        values = {var: build.cast(value, var.dtype) for var, value in side.sizes.items()}
        on_sizes += [Fact(fact, format_expr(fact)) for fact in (substitute(own, values) for own in side.program.facts)]
    extents = [extent for argument in arguments for extent in argument.shape if not isinstance(extent, Const)]
    solver = Solver()
    sizes = model_sizes(
        solver,
        list(sides[0].sizes),
        set(sides[0].sizes) - _true_sizes(sides),
        on_sizes,
        [build.apply(Op.GE, extent, 0) for extent in extents],
        of_any_sign(sides[0].program),
    )
    solver.facts = sizes.facts
    as_bits = {
        name: argument.dtype
        for argument in arguments
        if any(argument.views(side)[1:] for side in sides)
        for name in (argument.name, *map(argument.padding_name, sides))
    }
    assume(on_data, terms := Terms(as_bits), solver)
    terms.has_sums = any(map(_adds_floats, find(Apply, *(side.program for side in sides))))
    problem = Posed(
        tuple(sides),
        tuple(arguments),
        sizes.symbols,
        solver,
        terms,
        tuple(on_sizes),
        tuple(on_data),
        sizes.unstated,
        on_elements=on_elements,
    )
    _check_shapes(problem)
    if on_elements:
        assume_of_elements(problem)
    return problem


def _adds_floats(node: Apply) -> bool:
    """`0 - x` alone is no sum, so nothing about it is a matter of order."""
    is_negation = node.op is Op.SUB and isinstance(first := node.operands[0], Const) and first.value == 0
    return node.dtype.is_float and node.op in (Op.ADD, Op.SUB, Op.FMA) and not is_negation
