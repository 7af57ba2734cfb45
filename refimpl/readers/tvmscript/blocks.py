"""Blocks, with their axes, `T.where`, `T.init` and lists of regions."""

from __future__ import annotations

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from refimpl.errors import InputError
from refimpl.ir import Block, Expr, For, Let, Load, Op, Stmt, Store, Var, build, find, substitute, walk
from refimpl.ir.vectors import Value
from refimpl.readers.tvm import attributes, numbers
from refimpl.readers.tvm.nodes import Declare, Region
from refimpl.readers.tvm.tensors import Tensor
from refimpl.readers.tvmscript import syntax
from refimpl.readers.tvmscript.buffers import Buffers
from refimpl.readers.tvmscript.loops import Loops
from refimpl.simplifier import Ranges, bounds
from refimpl.simplifier.linear import Linear, linear
from refimpl.views import Whole, widened

_AXES = {"spatial": "S", "S": "S", "reduce": "R", "R": "R", "opaque": "O", "scan": "O"}
_Region = list[tuple[Expr, Expr]]  # a start and a length for each dimension


@dataclass
class _Axes:
    """Those of the block being read."""

    first_instance: list[Expr] = field(default_factory=list)
    reducing: set[Var] = field(default_factory=set)
    opaque: set[tuple[Var, Var]] = field(default_factory=set)


class Blocks:
    def __init__(self, loops: Loops, buffers: Buffers, read: Callable[[Sequence[ast.stmt]], None]) -> None:
        self.function, self.expressions = loops.function, loops.expressions
        self.loops, self.buffers, self.read = loops, buffers, read

    def lower(self, node: ast.With) -> None:
        function, axes, header = self.function, _Axes(), node.items[0].context_expr
        assert isinstance(header, ast.Call)
        syntax.arguments(header, "name?")
        if node.items[0].optional_vars:
            raise InputError("a block that declares its axes with 'as' is not supported")
        predicate = build.all_of(self._predicate(call) for call in _calls(node.body, "where"))
        rest = [statement for statement in node.body if not _calls([statement], "where")]
        count = max((n + 1 for n, s in enumerate(rest) if _is_axis(s) or _is_init(s)), default=0)
        with function.scope():
            with function.aside() as prelude:
                init = self._prelude(rest[:count], axes)
            with function.aside() as body:
                self.read(rest[count:])
            reads, writes = (self._listed(_calls(node.body, callee)) for callee in ("reads", "writes"))
            misplaced = self._misplaced(node, [init, *body]) if function.has_pipeline else ()
        function.emit(
            Region(
                *(predicate, build.block(prelude), build.all_of(axes.first_instance), init, build.block(body)),
                reducing=frozenset(axes.reducing),
                opaque=frozenset(axes.opaque),
                reads=reads,
                writes=writes,
                misplaced=frozenset(misplaced),
                is_staged=any(key.endswith(attributes.LOCAL_STAGE) for key in _annotations(node.body)),
                position=function.position,
            )
        )

    def _predicate(self, call: ast.Call) -> Expr:
        with self.function.at(call.lineno):
            return self.expressions.condition(syntax.arguments(call, "predicate")["predicate"])

    def _prelude(self, head: Sequence[ast.stmt], axes: _Axes) -> Stmt:
        """Returns the init. TVM runs that before all else in the block, wherever it is written."""
        function = self.function
        inits: list[Stmt] = []
        for statement in head:
            with function.at(statement.lineno):
                before = function.statements
                if _is_axis(statement):
                    self._axes(*syntax.assignments(statement)[0], axes)
                elif isinstance(statement, ast.With) and _is_init(statement) and not inits:
                    with function.scope(), function.aside() as init:
                        self.read(statement.body)
                    inits.append(build.block(init))
                else:
                    self.read([statement])
                if function.statements is not before or not all(map(self._is_declaration, before)):
                    raise InputError("the axes and T.init of a block must come before its statements")
        return inits[0] if inits else Block()

    def _is_declaration(self, statement: Stmt) -> bool:
        if isinstance(statement, Let):
            return statement.var in self.function.substituted or not find(Load, statement.value)
        return isinstance(statement, Declare)

    def _listed(self, lists: Sequence[ast.Call]) -> frozenset[str] | None:
        """The names of the memory that a block says it reads, or writes."""
        names = [node.id for call in lists for node in ast.walk(call) if isinstance(node, ast.Name)]
        tensors = [tensor for name in names if isinstance(tensor := self.function.find(name), Tensor)]
        return frozenset(tensor.view.storage.name for tensor in tensors) if lists else None

    def _misplaced(self, block: ast.With, body: Sequence[Stmt]) -> set[str]:
        """The memory of which an access is not seen to lie in a region that the block lists."""
        found = set()
        for callee, kind in (("reads", Load), ("writes", Store)):
            lists, regions = _calls(block.body, callee), defaultdict[str, list[_Region]](list)
            for item in (item for call in lists for item in ast.walk(call) if isinstance(item, ast.Subscript)):
                tensor = self.function.find(item.value.id) if isinstance(item.value, ast.Name) else None
                if isinstance(tensor, Tensor) and tensor.storage.is_movable and isinstance(tensor.view, Whole):
                    with self.function.aside():
                        spans = map(self.buffers.span, syntax.elements(item.slice), tensor.shape)
                        regions[tensor.view.storage.name].append(list(spans))
            for name, ends, ranges in _accesses(kind, body) if lists else ():
                if not any(_lies_in(region, ends, ranges) for region in regions[name]):
                    found.add(name)
        return found

    def _axes(self, target: ast.expr, call: ast.expr, axes: _Axes) -> None:
        assert isinstance(call, ast.Call)
        names, callee = syntax.names(target), (syntax.callee(call) or "").removeprefix("axis.")
        if callee == "remap":
            given = syntax.arguments(call, "kinds bindings dtype?")
            kinds = syntax.string(given["kinds"])
            bindings = [self.expressions.integer(node, "an axis") for node in syntax.elements(given["bindings"])]
            starts = [self.loops.starts[var] for var in bindings if isinstance(var, Var) and var in self.loops.starts]
            if len(starts) != len(bindings) or set(kinds) - set("SR"):
                raise InputError("T.axis.remap takes the letters S and R, and loop variables")
        elif callee in _AXES:
            given = syntax.arguments(call, "dom binding dtype?")
            start, stop = self.loops.domain(given["dom"])
            binding = self.expressions.integer(given["binding"], "an axis")
            kinds, starts = _AXES[callee], [start]
            bindings = [build.cast(binding, numbers.common_type(binding.dtype, stop.dtype))]
        else:
            raise syntax.unsupported(call)
        if not len(names) == len(kinds) == len(bindings):
            raise InputError(f"{len(names)} name(s) do not match the axes of {syntax.describe(call)}")
        for name, kind, start, binding in zip(names, kinds, starts, bindings, strict=True):
            axis = self.function.let(name, binding)
            self.function.substituted.add(axis)
            self.function.bind(name, Value(axis))
            if kind == "R":
                axes.reducing.update(find(Var, binding))
                axes.first_instance.append(numbers.apply(Op.EQ, Value(axis), Value(start)).expr)
            elif kind == "O":
                axes.opaque.update((axis, var) for var in find(Var, binding))


def _accesses(kind: type[Load | Store], body: Sequence[Stmt]) -> Iterator[tuple[str, list[Expr], Ranges]]:
    """Each one's memory, its subscripts without the body's definitions, and the ranges of the body's counters."""
    values: dict[Var, Expr] = {}
    ranges: dict[Var, tuple[int | None, int | None]] = {}
    for node in walk(*body):
        if isinstance(node, Let):
            values[node.var] = substitute(node.value, values)
        elif isinstance(node, For):
            ranges[node.var] = bounds(node.start, ranges)[0], bounds(build.sub(widened(node.stop), 1), ranges)[1]
        elif isinstance(node, Load | Store) and isinstance(node, kind):
            yield node.buffer.name, [substitute(index, values) for index in node.indices], ranges


def _lies_in(region: _Region, indices: Sequence[Expr], ranges: Ranges) -> bool:
    def least(form: Linear) -> float:
        ends = ((bounds(term, ranges)[factor < 0], factor) for term, factor in form.terms.items())
        return form.constant + sum(-math.inf if end is None else end * factor for end, factor in ends)

    def is_within(index: Expr, start: Expr, length: Expr) -> bool:
        offset = linear(index) - linear(start)
        return least(offset) >= 0 and least(linear(length) - offset) > 0

    return len(indices) >= len(region) and all(is_within(i, *span) for i, span in zip(indices, region, strict=False))


def _calls(body: Sequence[ast.stmt], callee: str) -> list[ast.Call]:
    found = [statement.value for statement in body if isinstance(statement, ast.Expr)]
    return [call for call in found if isinstance(call, ast.Call) and syntax.callee(call) == callee]


def _annotations(body: Sequence[ast.stmt]) -> list[str]:
    calls = (call for callee in ("block_attr", "sblock_attr") for call in _calls(body, callee))
    return [key for call in calls for key in syntax.dictionary(syntax.arguments(call, "attrs")["attrs"])]


def _is_axis(statement: ast.stmt) -> bool:
    pairs = syntax.assignments(statement)
    return len(pairs) == 1 and (syntax.callee(pairs[0][1]) or "").startswith("axis.")


def _is_init(statement: ast.stmt) -> bool:
    items = statement.items if isinstance(statement, ast.With) else []
    return [syntax.callee(item.context_expr) for item in items] == ["init"]
