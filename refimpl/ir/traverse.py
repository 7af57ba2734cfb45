"""The one walk over the IR. It reflects on dataclass fields, so a node type defined elsewhere joins by existing."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from refimpl.ir.nodes import Apply, Buffer, Const, Expr, Load, Node, Var
from refimpl.recursion import deep_recursion

N = TypeVar("N", bound=Node)

_FIELD_NAMES: dict[type[Node], tuple[str, ...]] = {}


def field_names(kind: type[Node]) -> tuple[str, ...]:
    """The constructor arguments of a node type, without its position."""
    if kind not in _FIELD_NAMES:
        _FIELD_NAMES[kind] = tuple(field.name for field in fields(kind) if field.init and field.name != "position")
    return _FIELD_NAMES[kind]


def children(node: Node) -> list[Node]:
    """The nodes directly below, buffers and bound variables included, in field order."""
    kind = type(node)
    if kind is Apply:  # These four are most of any program.
        return list(node.operands)  # type: ignore[attr-defined]
    if kind is Load:
        return [node.buffer, *node.indices]  # type: ignore[attr-defined]
    if kind is Var or kind is Const:
        return []
    found: list[Node] = []
    for name in field_names(kind):
        value = getattr(node, name)
        if isinstance(value, Node):
            found.append(value)
        elif isinstance(value, tuple):
            found += [item for item in value if isinstance(item, Node)]
    return found


def walk(*roots: Node) -> Iterator[Node]:
    """Every node, parents first. A node that is shared, such as a buffer or a variable, comes once."""
    seen: set[int] = set()
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            stack += children(node)[::-1]


def children_first(root: Node) -> Iterator[Node]:
    """Every node once, after all that lie below it."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        node, ready = stack.pop()
        if id(node) in seen:
            continue
        if ready:
            seen.add(id(node))
            yield node
        else:
            stack += [(node, True), *((child, False) for child in reversed(children(node)))]


def find(kind: type[N], *roots: Node) -> list[N]:
    return [node for node in walk(*roots) if isinstance(node, kind)]


class _Walker:
    _walking = False

    def _start(self, method: Callable[[Node], Any], root: Node) -> Any:
        """Only the outermost call of a walk pays for making room."""
        self._walking = True
        try:
            with deep_recursion():
                return method(root)
        finally:
            self._walking = False


class Visitor(_Walker):
    """Calls `visit_<Type>` where a subclass has one, and otherwise visits the children."""

    def visit(self, node: Node) -> None:
        method = getattr(self, f"visit_{type(node).__name__}", self.visit_children)
        if self._walking:
            method(node)
        else:
            self._start(method, node)

    def visit_children(self, node: Node) -> None:
        for child in children(node):
            self.visit(child)


class Mutator(_Walker):
    """Calls `mutate_<Type>` where a subclass has one, and otherwise rebuilds the node from its mutated children.

    A buffer is mutated once, so all its uses stay one buffer. An unchanged node is returned as it is.
    """

    def __init__(self) -> None:
        self.buffers: dict[Buffer, Buffer] = {}

    def mutate(self, node: Node) -> Any:
        method = getattr(self, f"mutate_{type(node).__name__}", self.mutate_children)
        if not isinstance(node, Buffer):
            return method(node) if self._walking else self._start(method, node)
        if node not in self.buffers:
            self.buffers[node] = method(node)
        return self.buffers[node]

    def mutate_children(self, node: N) -> N:
        if isinstance(node, Var | Const):
            return node
        changes: dict[str, Any] = {}
        for name in field_names(type(node)):
            old = getattr(node, name)
            if isinstance(old, Node):
                new = self.mutate(old)
                if new is not old:
                    changes[name] = new
            elif isinstance(old, tuple):
                items = [self.mutate(item) if isinstance(item, Node) else item for item in old]
                if not all(map(operator.is_, items, old)):
                    changes[name] = tuple(items)
        return replace(node, **changes) if changes else node


class _Substitution(Mutator):
    def __init__(self, values: Mapping[Var, Expr], buffers: Mapping[Buffer, Buffer]) -> None:
        super().__init__()
        self.values = values
        self.buffers.update(buffers)

    def mutate_Var(self, var: Var) -> Expr:
        return self.values.get(var, var)


def substitute(node: N, values: Mapping[Var, Expr], buffers: Mapping[Buffer, Buffer] | None = None) -> N:
    """`node` with variables and buffers replaced. A buffer whose shape changes becomes a new buffer."""
    result: N = _Substitution(values, buffers or {}).mutate(node)
    return result
