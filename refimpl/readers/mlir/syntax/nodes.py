"""Types, attributes and operations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from math import prod
from typing import Any, Literal

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import DType, Expr, Var

DYNAMIC = -(1 << 63)  # in a list of numbers, the place of an operand
SEGMENTS = "operandSegmentSizes"

_REQUIRED = object()
_MOST_LISTED = 1 << 16


@immutable
class AffineMap:
    """`inputs` are the dimensions, then the symbols. In a set, each result is at least 0, or one of `equalities`."""

    inputs: tuple[Var, ...]
    results: tuple[Expr, ...]
    equalities: tuple[bool, ...] = ()


@immutable
class Strides:
    """None stands for `?`, as in a shape."""

    strides: tuple[int | None, ...]
    offset: int | None


@immutable
class Type:
    """`element` is None for a type outside the subset. `lanes` is the shape of a memref's vector elements."""

    text: str
    element: DType | None = None
    kind: Literal["scalar", "vector", "tensor", "memref"] = "scalar"
    shape: tuple[int | None, ...] = ()
    lanes: tuple[int, ...] = ()
    layout: AffineMap | Strides | None = None

    @property
    def dtype(self) -> DType:
        if self.element is None:
            raise InputError(f"the type {self.text} is not supported")
        return self.element


class Hexadecimal(int):
    """Where a float is wanted, it gives the bits."""


@immutable
class Constant:
    """A number, nested lists of them, or their bytes."""

    value: Any
    type: Type


@dataclass(eq=False)
class Name:
    """An SSA value. Block arguments have no `source`."""

    text: str
    source: Operation | None = None
    users: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Region:
    arguments: list[Name] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)

    def walk(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for region in operation.regions:
                yield from region.walk()


@dataclass(eq=False)
class Operation:
    """`types` are those of the results and `stated` those of operands, as far as the text gives them.

    `unread` is why a function's body could not be parsed, which matters only if it is used.
    """

    name: str
    line: int
    operands: list[Name] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    results: list[Name] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    stated: list[tuple[Name, Type]] = field(default_factory=list)
    consulted: set[str] = field(default_factory=set)
    unread: InputError | None = None

    @property
    def type(self) -> Type:
        return self.types[0]

    @property
    def segments(self) -> list[list[Name]]:
        ends = [0, *accumulate(self.get(SEGMENTS))]
        return [self.operands[start:stop] for start, stop in pairwise(ends)]

    def set_segments(self, *segments: list[Name]) -> None:
        self.operands = [name for segment in segments for name in segment]
        self.attributes[SEGMENTS] = [len(segment) for segment in segments]

    def raw(self, name: str, default: Any = _REQUIRED) -> Any:
        """An attribute. One that no handler asks for is refused, unless it is known to be harmless."""
        if name not in self.attributes and default is _REQUIRED:
            raise InputError(f"{self.name} lacks the attribute '{name}'")
        self.consulted.add(name)
        return self.attributes.get(name, default)

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        """An attribute, with plain numbers and lists for its constants."""
        return _plain(self.raw(name, default))


def _plain(value: Any) -> Any:
    if isinstance(value, Constant):
        if value.type.shape and not isinstance(value.value, list):
            return [value.value] * min(prod(extent or 0 for extent in value.type.shape), _MOST_LISTED)
        return value.value
    return [_plain(item) for item in value] if isinstance(value, list) else value
