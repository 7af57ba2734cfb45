"""C's types. An arithmetic type is the DType that it has on the target."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Const, DType, Expr


@immutable
class VoidType:
    pass


@immutable
class OpaqueType:
    """A type whose values are not modelled. It may still be declared, or pointed to."""

    name: str


@immutable
class PointerType:
    target: CType


@immutable
class EntryType:
    """A pointer as an entry of a table that the caller passed."""

    target: CType
    bytes: int


@immutable
class ArrayType:
    element: CType
    extent: Expr | None


@immutable
class VectorType:
    element: DType
    lanes: int

    @property
    def bytes(self) -> int:
        return self.element.bytes * self.lanes


@immutable(eq=False)
class Computed:
    """A type that depends on the run, such as an array of variable length. `syntax.nodes` has its kinds."""


@immutable
class Field:
    type: CType
    offset: int  # in bytes
    read_only: bool = False
    restrict: bool = False


@dataclass(eq=False)
class RecordType:
    """A struct or a union. A member with no name is called `#0`, `#1` and so on."""

    name: str
    is_union: bool
    size: int  # negative if it is not defined
    fields: dict[str, Field] = field(default_factory=dict)


CType: TypeAlias = (
    DType | VoidType | OpaqueType | PointerType | EntryType | ArrayType | VectorType | RecordType | Computed
)
Path: TypeAlias = tuple[str | int, ...]  # members and subscripts, outermost first

VOID = VoidType()
FUNCTION = OpaqueType("function")


def innermost(ctype: CType) -> CType:
    while isinstance(ctype, ArrayType):
        ctype = ctype.element
    return ctype


def extents(ctype: CType) -> tuple[Expr, ...]:
    if not isinstance(ctype, ArrayType):
        return ()
    if ctype.extent is None:
        raise InputError("the extent of this array is not known")
    return (ctype.extent, *extents(ctype.element))


def constant_count(ctype: CType) -> int | None:
    """The number of innermost elements."""
    count = 1
    while isinstance(ctype, ArrayType):
        if not isinstance(ctype.extent, Const):
            return None
        count, ctype = count * int(ctype.extent.value), ctype.element
    return count


def element_bytes(ctype: CType) -> int:
    """The size of the innermost element. As in GNU C, that of void is 1."""
    match innermost(ctype):
        case DType() | VectorType() | EntryType() as sized:
            return sized.bytes
        case VoidType():
            return 1
        case RecordType() as record if record.size >= 0:
            return record.size
        case other:
            raise InputError(f"memory that holds {describe(other)} is not supported")


def path_to(record: RecordType, name: str) -> tuple[str, ...]:
    """The way to a member, through members with no name. It is empty if there is none."""
    if name in record.fields:
        return (name,)
    for key, member in record.fields.items():
        if key.startswith("#") and isinstance(member.type, RecordType) and (rest := path_to(member.type, name)):
            return (key, *rest)
    return ()


def offset_of(ctype: CType, path: Path) -> int:
    """In bytes."""
    offset = 0
    for step in path:
        if isinstance(ctype, RecordType):
            offset, ctype = offset + ctype.fields[str(step)].offset, ctype.fields[str(step)].type
        elif isinstance(ctype, ArrayType):
            ctype = ctype.element
            offset += int(step) * (constant_count(ctype) or 0) * element_bytes(ctype)
    return offset


def leaf_types(ctype: CType, offset: int = 0) -> Iterator[tuple[CType, int]]:
    """The scalar members with their offsets. Of an array, only those of the first element."""
    ctype = innermost(ctype)
    if isinstance(ctype, RecordType):
        for member in ctype.fields.values():
            yield from leaf_types(member.type, offset + member.offset)
    else:
        yield ctype.element if isinstance(ctype, VectorType) else ctype, offset


def is_numeric(ctype: CType) -> bool:
    """Whether it holds nothing but numbers, so that memory can hold it."""
    return all(isinstance(leaf, DType) for leaf, _ in leaf_types(ctype))


def unsigned(size: int) -> DType:
    return DType[f"uint{8 * size}"]


def storage_type(ctype: CType) -> DType:
    """The element of a buffer of such things: the one type of their members, or else a size that divides them all."""
    size, leaves = element_bytes(ctype), [(leaf, at) for leaf, at in leaf_types(ctype) if isinstance(leaf, DType)]
    common = math.gcd(size, 8, *(math.gcd(leaf.bytes, at) for leaf, at in leaves), *_record_sizes(ctype))
    dtypes = {leaf for leaf, _ in leaves}
    return dtypes.pop() if len(dtypes) == 1 and leaves[0][0].bytes == common else unsigned(common)


def _record_sizes(ctype: CType) -> Iterator[int]:
    if isinstance(record := innermost(ctype), RecordType):
        yield record.size
        for member in record.fields.values():
            yield from _record_sizes(member.type)


def describe(ctype: CType) -> str:
    match ctype:
        case PointerType() | EntryType():
            return f"pointer to {describe(ctype.target)}"
        case ArrayType():
            return f"array of {describe(ctype.element)}"
        case VectorType():
            return f"vector of {ctype.lanes} {ctype.element}"
        case RecordType() | OpaqueType():
            return ctype.name
    return "void" if ctype == VOID else str(ctype)
