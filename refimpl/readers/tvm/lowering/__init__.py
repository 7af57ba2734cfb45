"""The passes of TVM's default pipeline that decide what a function computes."""

from __future__ import annotations

from collections.abc import Sequence

from refimpl.errors import InputError
from refimpl.ir import Allocate, Apply, Block, Buffer, DType, Expr, For, Let, Op, Program, Stmt, Var, build, find, walk
from refimpl.ir.analysis import read_buffers, written_buffers
from refimpl.readers.builder import nest
from refimpl.readers.tvm.function import Function
from refimpl.readers.tvm.lowering import bfloat16, compaction, lanes, pipelines, scratch, words, wrapping
from refimpl.readers.tvm.lowering.rewriting import Rewriter, guarded, statements
from refimpl.readers.tvm.nodes import Barrier, ByWarp, Declare, FromThread, InTurn, Region
from refimpl.readers.tvm.tensors import Storage

_FLOATS = "TVM's simplifier, which takes floats to be finite and zeros unsigned, folds only within an expression"


def lower(function: Function, name: str, declared: Sequence[Var | Storage], body: Sequence[Stmt]) -> Program:
    parameters = tuple(
        item
        if isinstance(item, Var)
        else item.buffer or Buffer(item.name, DType.uint8, None, position=function.position)
        for item in declared
    )
    _check_shapes(parameters, function)
    result = build.block(body)
    _check_substitutions(function, result)
    for var in (var for var in find(Var, result) if var in function.layouts):
        cause = f"computing with the offset or a stride of '{var.name}' is not supported, as TVM shrinks its scratch"
        raise InputError(cause, var.position)
    result = wrapping.check(function, result)
    result = scratch.sink(function, bfloat16.legalise(function, scratch.separate_types(function, result)))
    if function.thread_tags:
        from refimpl.readers.tvm.lowering.gpu import kernels, phases, reductions, warps

        result = warps.by_first_thread(kernels.unify(function, reductions.across_threads(function, result)))
        result = phases.split(function, _without_blocks(function, result))
    else:
        result = _without_blocks(function, result)
    result = words.take_apart(_Dissolver().mutate(result))
    for node in walk(result):
        if isinstance(node, InTurn | FromThread | ByWarp):
            raise InputError("there are no GPU threads here to work together", node.position)
    for node in find(Apply, result):
        if node.operands[0].dtype.is_float and node.op is not Op.CAST:
            function.assume(_FLOATS)
    return Program(
        name,
        parameters,
        nest([*function.poison_cells(), result]),
        implicit_sizes=tuple(function.sizes),
        signed_wraps=False,
        assumptions=tuple(function.assumptions),
        reorders=function.reorders,
        position=function.position,
    )


def _without_blocks(function: Function, body: Stmt) -> Stmt:
    return lanes.check(function, _Blocks().mutate(pipelines.inject(compaction.shrink(body))))


class _Dissolver(Rewriter):
    """Leaves only the IR's own statements."""

    def mutate_Declare(self, declare: Declare) -> Stmt:
        return Allocate(declare.buffer, Block(), position=declare.position)

    def mutate_Barrier(self, barrier: Barrier) -> Stmt:
        """Outside a kernel there is one thread."""
        return Block()


class _Blocks(Rewriter):
    def mutate_Region(self, region: Region) -> Stmt:
        region = self.mutate_children(region)
        body = build.block([region.prelude, guarded(region.is_first, region.init), region.body])
        return guarded(region.predicate, body)


def _check_shapes(parameters: Sequence[Var | Buffer], function: Function) -> None:
    known = {*parameters, *function.sizes}
    for buffer in parameters:
        for var in find(Var, buffer):
            if var not in known:
                raise InputError(f"the shape of '{buffer.name}' uses '{var.name}', which is no size", buffer.position)


def _check_substitutions(function: Function, body: Stmt) -> None:
    """The IR evaluates a definition once. That is TVM's meaning too, unless what it reads changes meanwhile."""
    for node in walk(body):
        if isinstance(node, For):
            _check_unchanged(function, node.var, node.start, [node.body])
        parts = statements(node.prelude, node.init, node.body) if isinstance(node, Region) else []
        parts = list(node.statements) if isinstance(node, Block) else parts
        for place, part in enumerate(parts):
            if isinstance(part, Let):
                _check_unchanged(function, part.var, part.value, parts, place)


def _check_unchanged(function: Function, var: Var, value: Expr, scope: Sequence[Stmt], start: int = 0) -> None:
    if var in function.substituted and (read := read_buffers(value)):
        for buffer in read & written_buffers(Block(tuple(scope[start:]))):
            cause = (
                f"TVM reads '{buffer.name}' anew at each use of '{var.name}'; changing it meanwhile is not supported"
            )
            raise InputError(cause, var.position)
