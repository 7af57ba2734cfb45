"""A whole pipeline: its parameters, its precondition and its body."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial

from refimpl.descriptors import MARK, ROLES, Descriptor
from refimpl.errors import InputError, Position
from refimpl.ir import Assert, Attribute, Block, Buffer, Const, DType, Expr, Let, Op, Program, Stmt, Var, build
from refimpl.ir.analysis import may_fault
from refimpl.readers.builder import Following, Nester
from refimpl.readers.halide import syntax
from refimpl.readers.halide.interface import Declaration, borrow, declarations
from refimpl.readers.halide.memory import Dimension, Memory
from refimpl.readers.halide.parser import parse
from refimpl.readers.halide.state import State
from refimpl.readers.halide.statements import note_apart, read_block
from refimpl.readers.source import Incomplete, choose_function


def read_halide(text: str, file: str, name: str | None = None, other: Program | None = None) -> Program:
    """`other` is the program that it is compared with. Without it, text with `no_asserts` may be `Incomplete`."""
    functions = parse(text, file)
    entries = [function for function in functions if not function.is_internal]
    entry = entries[choose_function([function.name for function in entries], name, file)]
    declared = declarations(entry.body, file)
    outputs = {node.target.buffer for node in syntax.walk(*functions) if isinstance(node, syntax.Store)} & {*declared}
    if other:
        borrow(declared, outputs, other)
    state = State(file, {function.name: function for function in functions if function.is_internal})
    for buffer, declaration in declared.items():
        with state.at(declaration.line):
            if declaration.is_used and (declaration.dtype is None or declaration.rank is None):
                cause = f"the type and rank of '{buffer}' are not given, as with no_asserts and no_bounds_query; "
                cause += "they can come only from a program that it is compared with"
                error = Incomplete(cause)
                error.complete = partial(read_halide, text, file, name)
                raise error
            state.memories[buffer] = _parameter(state, buffer, declaration)
    if not outputs:
        raise InputError("this is not a pipeline's statement: it stores into no buffer parameter", Position(file))
    _check_loop_ends(state, functions, outputs)
    state.inputs = {memory.buffer for buffer, memory in state.memories.items() if buffer not in outputs}
    state.scalars = _scalars(entry, file)
    fixed = list(_demanded_constants(state, declared))
    read_block(state, entry.body)
    with state.at(entry.line):
        note_apart(state)
    sizes = [size for memory in state.memories.values() for axis in _by_number(memory) for size in axis.sizes.values()]
    body = _Closing().block([*fixed, *state.preconditions, *state.poison_cells(), *state.statements])
    return Program(
        entry.name,
        _in_order(state, entry, outputs),
        Attribute(MARK, "", body),
        implicit_sizes=tuple(sizes),
        facts=tuple(state.facts),
        signed_wraps=False,
        assumptions=tuple(state.assumptions),
        reorders=state.reorders,
        position=Position(file, entry.line),
    )


def _check_loop_ends(state: State, functions: Sequence[syntax.Node], outputs: Set[str]) -> None:
    """After 21, Halide prints a loop's last value where its extent stood. The text names no version."""
    state.assume("a loop's last number is its extent, as Halide 21 prints it; later versions print its last value")
    for node in syntax.walk(*functions):
        match node:
            case syntax.Loop(
                start=syntax.Literal(value=0),
                extent=syntax.Call(name="+", arguments=(syntax.Name(name=size), syntax.Literal(value=-1))),
            ) if (output := size.rpartition(".extent.")[0]) in outputs and node.name.startswith(f"{output}.s0."):
                cause = f"this loop stops short of {size}, as in the text of a later Halide; only 21's is supported"
                raise InputError(cause, Position(state.position.file, node.line))


def _parameter(state: State, name: str, declared: Declaration) -> Memory:
    """Its shape is in the order of memory: the dimensions whose strides are constants come last."""
    if declared.dtype is None or declared.rank is None:
        return Memory(Buffer(name, DType.uint8, None, position=state.position), ())
    axes: list[Dimension] = []
    for number in range(declared.rank):
        sizes = {role: Var(str(Descriptor(name, role, number)), DType.int32, position=state.position) for role in ROLES}
        fixed = {role: declared.fixed[role, number] for role in ROLES if (role, number) in declared.fixed}
        values: dict[str, Expr] = {**sizes, **{role: Const(value, DType.int32) for role, value in fixed.items()}}
        if not declared.is_checked and "stride" not in fixed and ("stride", number) not in declared.fetched:
            values["stride"] = _unstated_stride(name, declared, axes)
        axes.append(Dimension(number, sizes, values))
        state.indices.update(sizes.values())
        state.strides.add(sizes["stride"])
        state.extents.add(sizes["extent"])
    axes.sort(
        key=lambda axis: (axis.stride.value if isinstance(axis.stride, Const) else 1 << 32, axis.number), reverse=True
    )
    shape = tuple(axis.sizes["extent"] for axis in axes)
    if len(axes) > 1:
        state.assume("no two elements of a buffer are at one address")
    return Memory(Buffer(name, declared.dtype, shape, position=state.position), tuple(axes))


def _unstated_stride(name: str, declared: Declaration, inner: Sequence[Dimension]) -> Expr:
    """With `no_asserts` the constraints are not printed. The usual one is a first stride of 1."""
    if not inner:
        return Const(1, DType.int32)
    if not declared.is_dense:
        raise InputError(f"{name}.stride.{len(inner)} is neither read nor asserted, as with no_asserts")
    return build.mul(inner[-1].stride, inner[-1].extent)


def _by_number(memory: Memory) -> list[Dimension]:
    return sorted(memory.axes or (), key=lambda axis: axis.number)


def _demanded_constants(state: State, declared: Mapping[str, Declaration]) -> Iterator[Stmt]:
    """The body is read with these in place of the sizes."""
    for name, memory in state.memories.items():
        for axis in _by_number(memory):
            for role, size in axis.sizes.items():
                if isinstance(value := axis.values[role], Const):
                    position = Position(state.position.file, declared[name].lines.get((role, axis.number), 0))
                    yield Assert(build.apply(Op.EQ, size, value), f"{size.name} == {value.value}", position=position)


def _scalars(entry: syntax.Function, file: str) -> dict[str, Var]:
    """The names that nothing binds. One that is listed and never used is taken for an int32."""
    nodes = list(syntax.walk(entry))
    bound = {node.name for node in nodes if isinstance(node, syntax.Let | syntax.Loop | syntax.Allocate)}
    found = {name: Var(name, DType.int32, position=Position(file, entry.line)) for name in entry.parameters or ()}

    def is_free(name: str) -> bool:
        return name not in bound if entry.parameters is None else name in entry.parameters

    for node in reversed(nodes):
        if isinstance(node, syntax.Name) and (dtype := (node.type or syntax.INT).dtype) and is_free(node.name):
            found[node.name] = Var(node.name, dtype, position=Position(file, node.line))
    return found


def _in_order(state: State, entry: syntax.Function, outputs: set[str]) -> tuple[Buffer | Var, ...]:
    """As listed; or else as Halide infers them: inputs, scalars and outputs, each by the alphabet."""
    buffers = {name: memory.buffer for name, memory in state.memories.items()}
    if entry.parameters is None:
        inputs = [buffer for name, buffer in buffers.items() if name not in outputs]
        scalars = [state.scalars[name] for name in sorted(state.scalars)]
        return (*inputs, *scalars, *(buffers[name] for name in sorted(outputs)))
    for name in buffers.keys() - set(entry.parameters):
        raise InputError(f"'{name}' is not a parameter of {entry.name}", buffers[name].position)
    return tuple(buffers.get(name) or state.scalars[name] for name in entry.parameters if name != "__user_context")


class _Closing(Nester):
    """Drops the names that only bounds queries and messages use."""

    def close(self, statement: Stmt, following: Following) -> Stmt | None:
        match statement:
            case Let(body=Block(statements=())) if not self.is_used(statement.var):
                if not may_fault(statement.value, selects=True):
                    return None
        return super().close(statement, following)
