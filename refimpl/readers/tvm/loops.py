"""Loops and thread launches. Each encloses the rest of the block that is open."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Const, DType, Expr, For, LoopKind, Var, build
from refimpl.ir.vectors import Value
from refimpl.readers.tvm.function import Function
from refimpl.readers.tvm.nodes import PipelinedLoop, ThreadLoop
from refimpl.views import wide

KINDS = {
    "serial": LoopKind.SERIAL,
    "unroll": LoopKind.UNROLLED,
    "parallel": LoopKind.PARALLEL,
    "vectorized": LoopKind.VECTOR,
}
_TAG = re.compile(r"(?:blockIdx|threadIdx)\.[xyz]|vthread(?:\..+)?")


@immutable
class Range:
    start: Expr
    stop: Expr
    dtype: DType
    step: int = 1

    @staticmethod
    def of_extent(start: Expr, extent: Expr, dtype: DType) -> Range:
        return Range(start, extent if wide(start) == Const(0) else build.add(wide(start), wide(extent)), dtype)


def _counter(function: Function, name: str, span: Range) -> Var:
    var = Var(name, span.dtype, position=function.position)
    function.bind(name, Value(var))
    function.substituted.add(var)  # TVM counts from 0, and adds the start at each use
    return var


def loop(function: Function, name: str, span: Range, kind: LoopKind) -> Var:
    var, position = _counter(function, name, span), function.position
    function.enclose(lambda body: For(var, span.start, span.stop, body, kind, span.step, position=position))
    return var


def pipeline(
    function: Function, name: str, span: Range, stages: Sequence[int], order: Sequence[int], asynchronous: Sequence[int]
) -> Var:
    if len(stages) != len(order) or sorted(order) != list(range(len(order))) or min(stages, default=-1) < 0:
        raise InputError("a software pipeline needs a stage, and a place of its own in the order, for each statement")
    if asynchronous:
        function.assume("TVM waits for an asynchronous stage of a pipeline before its results are used")
    var, function.has_pipeline = _counter(function, name, span), True
    loop = partial(PipelinedLoop, stages=(*stages,), order=(*order,), asynchronous=(*asynchronous,))
    function.enclose(partial(loop, var, span.start, span.stop, step=span.step, position=function.position))
    return var


def threads(function: Function, name: str, span: Range, tag: str, *, is_launch: bool) -> Var:
    if not _TAG.fullmatch(tag):
        raise InputError(f"the thread axis '{tag}' is not supported")
    var, position, kind = _counter(function, name, span), function.position, LoopKind.PARALLEL
    function.thread_tags[var] = tag
    function.enclose(
        lambda body: ThreadLoop(var, span.start, span.stop, body, kind, tag=tag, is_launch=is_launch, position=position)
    )
    return var


def launch(function: Function, name: str, extent: Expr, tag: str) -> Var:
    return threads(function, name, Range(Const(0, extent.dtype), extent, extent.dtype), tag, is_launch=True)
