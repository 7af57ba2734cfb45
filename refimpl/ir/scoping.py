"""The rules that hold between a program's nodes. Each node checks its own types when it is made."""

from __future__ import annotations

from collections.abc import Iterable

from refimpl.errors import InputError, Position
from refimpl.ir.dtypes import DType
from refimpl.ir.nodes import Allocate, Attribute, Buffer, Const, Expr, Free, Load, Node, Program, Var
from refimpl.ir.traverse import children, find


def check_scoping(program: Program) -> None:
    """Each variable and buffer is bound once and used only in scope, and each buffer's fields agree.

    Any node with a `var` and a `body`, such as `For` and `Let`, binds the one in the other.
    """
    checker = _Checker(program.position)
    for node in (*program.implicit_sizes, *program.parameters):
        checker.bind(node)
    checker.require(all(size.dtype.is_integer for size in program.implicit_sizes), "a size must be an integer")
    checker.require(all(fact.dtype is DType.bool for fact in program.facts), "a fact must be a condition")
    checker.require(not find(Load, *program.buffers, *program.facts), "a parameter's shape or a fact reads memory")
    for buffer in program.buffers:
        checker.require(buffer.data is None, f"the parameter '{buffer.name}' cannot hold constant data")
        checker.describe(buffer)
    checker.check([*program.facts, program.body])
    if program.as_written is not None:
        checker.ever_bound &= checker.in_scope  # the two bodies may bind the same variables
        checker.check([program.as_written])


class _Checker:
    def __init__(self, position: Position | None) -> None:
        self.position = position
        self.ever_bound: set[Var | Buffer] = set()
        self.in_scope: set[Var | Buffer] = set()
        self.scratch: set[Buffer] = set()

    def require(self, holds: bool, cause: str) -> None:
        if not holds:
            raise InputError(cause, self.position)

    def bind(self, node: Var | Buffer) -> None:
        self.require(node not in self.ever_bound, f"'{node.name}' is bound twice")
        self.ever_bound.add(node)
        self.in_scope.add(node)

    def describe(self, buffer: Buffer) -> None:
        name, shape, logical = buffer.name, buffer.shape, buffer.logical_shape
        extents = [*(shape or ()), *(logical or ())]
        self.require(all(extent.dtype.is_integer for extent in extents), f"an extent of '{name}' is no integer")
        self.require(buffer.record >= 1 and buffer.alignment >= 0, f"'{name}' has an impossible record or alignment")
        self.check([*extents, *children(buffer.indirect)] if buffer.indirect else extents)
        self.require((buffer.layout is None) == (logical is None), f"'{name}' needs both a layout and a logical shape")
        if buffer.layout is not None and logical is not None:
            buffer.layout.pad_as(buffer.dtype)
            packed = _constants(buffer.layout.packed_extents(logical))
            self.require(_constants(shape or ()) == packed, f"the shape of '{name}' is not that of its layout")
        if buffer.data is not None:
            fits = _constants(shape or ()) == buffer.data.shape and buffer.data.dtype == buffer.dtype.numpy
            self.require(shape is not None and fits, f"the data of '{name}' does not have its shape and type")

    def check(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if isinstance(node, Buffer) and node.data is not None and node not in self.ever_bound:
                self.bind(node)
                self.describe(node)
            if isinstance(node, Var | Buffer):
                self.require(node in self.in_scope, f"'{node.name}' is used outside its scope")
                continue
            outer, self.position = self.position, node.position or self.position
            self._check_node(node)
            self.position = outer

    def _check_node(self, node: Node) -> None:
        bound, body, below = getattr(node, "var", None), getattr(node, "body", None), children(node)
        if isinstance(node, Free):
            self.require(node.buffer in self.scratch, f"'{node.buffer.name}' is freed, but is not scratch")
        if isinstance(node, Attribute) and node.key == "alias" and isinstance(node.subject, Var):
            del below[-1]  # The subject only lends its name.
        if isinstance(node, Allocate):
            bound = node.buffer
            self.require(bound.shape is not None and bound.data is None, f"scratch '{bound.name}' needs a shape alone")
            self.describe(bound)
            self.scratch.add(bound)
        if not (isinstance(bound, Var | Buffer) and isinstance(body, Node)):
            self.check(below)
            return
        for part in (bound, body):
            del below[next(place for place, child in enumerate(below) if child is part)]
        self.check(below)
        self.bind(bound)
        self.check([body])
        self.in_scope.remove(bound)


def _constants(extents: Iterable[Expr]) -> tuple[object, ...]:
    return tuple(extent.value if isinstance(extent, Const) else None for extent in extents)
