"""The tree of Halide's statement text. It knows nothing of meaning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from refimpl.immutable import immutable
from refimpl.ir import DType


@immutable
class Type:
    """A pointer has no `dtype`."""

    dtype: DType | None
    lanes: int = 1

    def __str__(self) -> str:
        return f"{self.dtype or 'a pointer'}" + (f"x{self.lanes}" if self.lanes > 1 else "")


INT = Type(DType.int32)
POINTER = Type(None)


@immutable(eq=False)
class Node:
    line: int


@immutable(eq=False)
class Literal(Node):
    value: int | float
    dtype: DType


@immutable(eq=False)
class Text(Node):
    text: str


@immutable(eq=False)
class Name(Node):
    """`type` is printed only for a name that the text does not bind, and never for an int32."""

    name: str
    type: Type | None = None


@immutable(eq=False)
class Call(Node):
    """Also an operator, a `cast` or a `reinterpret`. `type` is that of the result, where it is printed."""

    name: str
    arguments: tuple[Node, ...]
    type: Type | None = None


@immutable(eq=False)
class Access(Node):
    """`aligned` is a modulus, and the remainder of the first lane's index."""

    buffer: str
    index: Node
    aligned: tuple[int, int] | None = None
    predicate: Node | None = None


@immutable(eq=False)
class Let(Node):
    """As a statement it has no `body`, and reaches to the end of its block."""

    name: str
    value: Node
    body: Node | None = None


@immutable(eq=False)
class Store(Node):
    target: Access
    value: Node


@immutable(eq=False)
class Assert(Node):
    condition: Node
    message: Node


@immutable(eq=False)
class Allocate(Node):
    name: str
    dtype: DType
    extents: tuple[Node, ...]
    condition: Node | None


@immutable(eq=False)
class Free(Node):
    name: str


@immutable(eq=False)
class Scope(Node):
    """A plain block, such as `produce`; or an `atomic` one."""

    body: tuple[Node, ...]
    is_atomic: bool = False


@immutable(eq=False)
class Loop(Node):
    name: str
    start: Node
    extent: Node
    body: tuple[Node, ...]
    is_parallel: bool


@immutable(eq=False)
class If(Node):
    condition: Node
    then: tuple[Node, ...]
    otherwise: tuple[Node, ...]


@immutable(eq=False)
class Function(Node):
    """The conceptual form is one function with no list of `parameters`."""

    name: str
    parameters: tuple[str, ...] | None
    body: tuple[Node, ...]
    is_internal: bool = False


def walk(*roots: Node) -> Iterator[Node]:
    """Parents first, in the order of the text."""
    stack = list(reversed(roots))
    while stack:
        yield (node := stack.pop())
        for part in (getattr(node, field.name) for field in reversed(fields(node))):
            stack += [item for item in reversed(part if isinstance(part, tuple) else (part,)) if isinstance(item, Node)]
