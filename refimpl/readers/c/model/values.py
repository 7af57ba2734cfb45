"""What an expression stands for while the program is run symbolically: a value, or a place that holds one."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from typing import TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import Buffer, Const, DType, Expr, Load
from refimpl.ir.vectors import LANE
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.c.syntax.nodes import FunctionName
from refimpl.readers.c.syntax.types import VOID, ArrayType, CType, OpaqueType, Path, PointerType, RecordType, VectorType

ZERO = Const(0)
serial_numbers = count()


class Evidence(Enum):
    """Why a region has the element type that it has."""

    NONE = auto()
    CAST = auto()  # a pointer into it was given that type
    ACCESS = auto()
    MIXED = auto()  # it is accessed at several types
    FIXED = auto()  # callers see its declared type, so no access changes it


@immutable
class Holding:
    """How a region's bytes are held: as elements of `dtype`, with offsets counted in `unit` bytes, which divides one.

    `content` is the number or struct that the program takes it to be an array of.
    """

    content: CType
    dtype: DType
    unit: int
    evidence: Evidence


class Storage(Enum):
    PARAMETER = auto()
    STATIC = auto()
    AUTOMATIC = auto()
    HEAP = auto()
    COPY = auto()  # of a struct that is passed by pointer and read by its members


@dataclass(eq=False)
class Region:
    """A piece of memory. `key` names it in every run over the program.

    With a `parent` it is that memory as a `restrict` pointer reaches it, through a buffer that stands in for the real
    one until the pointer's block ends. With a `row` it is what that entry of a table of pointers points to.
    """

    key: Hashable
    storage: Storage
    holding: Holding
    buffer: Buffer
    parent: Region | None = None
    row: Expr | None = None
    alive: bool = True
    is_member: bool = False  # of a struct that was passed, so it is no pointer that could be null
    alignment: int = 0  # what the accesses ask of its start, beyond its type's
    aligned_to: int = 1  # what its allocation grants
    serial: int = field(default_factory=serial_numbers.__next__)

    @property
    def name(self) -> str:
        return self.buffer.name

    @property
    def root(self) -> Region:
        return self.parent.root if self.parent else self


@immutable
class Either:
    """One of two regions, as after `c ? a : b`."""

    condition: Expr
    then: Target
    otherwise: Target


Target: TypeAlias = Region | Either | None  # None is the null pointer's


@immutable
class Pointer:
    """`steps` units into the region. A pointer to an array lies `base` units into it, and `steps` arrays further.

    `within` is the struct of which it points to a member.
    """

    pointee: CType
    region: Target
    steps: Expr = ZERO
    base: Expr = ZERO
    within: RecordType | None = field(default=None, compare=False)


@immutable
class Register:
    """A vector's value. `lanes` has its bytes, in the lanes of the operation that made it."""

    type: VectorType
    lanes: Lanes


@immutable
class Reference:
    """The address of something that is not in memory."""

    place: Cell | Aggregate


@immutable
class Unusable:
    """No value. Using it is an error, for this reason."""

    reason: str


@immutable
class Part:
    """Where a place lies in the variable, or the struct behind a parameter, that `key` names."""

    key: Hashable
    whole: CType
    path: Path = ()

    def inside(self, step: str | int) -> Part:
        return replace(self, path=(*self.path, step))


@dataclass(eq=False)
class Cell:
    """A scalar, vector or pointer variable, whose value the state tracks.

    Each assignment also stores to `home` (for a pointer, its `steps`), so the value can be given up at any time and
    loaded instead. A home that is never loaded is removed at the end.
    """

    name: str
    type: DType | VectorType | PointerType | OpaqueType
    home: Buffer
    part: Part | None = None
    serial: int = field(default_factory=serial_numbers.__next__)

    def __post_init__(self) -> None:
        self.stored = Load(self.home, (LANE,) if self.home.extents else (), position=self.home.position)


@immutable
class Element:
    """Something in memory: `subscripts` into an array at `base` units, whose later dimensions are `extents`.

    Its address must be a multiple of `alignment`. `within` is the struct of which it is a member.
    """

    type: CType
    region: Target
    base: Expr = ZERO
    subscripts: tuple[Expr, ...] = ()
    extents: tuple[Expr, ...] = ()
    alignment: int = 1
    within: RecordType | None = None


@immutable(eq=False)
class Aggregate:
    """A struct, or an array of pointers or structs, with a place of its own for each member."""

    type: RecordType | ArrayType
    members: dict[str | int, Place]
    part: Part | None = None


Place: TypeAlias = Cell | Element | Aggregate
# A struct's value is the place that holds it.
Value: TypeAlias = Expr | Register | Pointer | Reference | Aggregate | Element | FunctionName | Unusable

NULL = Pointer(VOID, None)
NOTHING = Unusable("a void expression has no value")


def number_of(value: Value) -> Expr | None:
    """The part of a cell's value that its home holds."""
    return value.steps if isinstance(value, Pointer) else value if isinstance(value, Expr) else None


def with_number(value: Value, number: Expr) -> Value:
    if isinstance(value, Register):
        return Register(value.type, Lanes(number, value.type.bytes // number.dtype.bytes))
    return replace(value, steps=number) if isinstance(value, Pointer) else number if isinstance(value, Expr) else value


def differ_only_in_number(a: Value, b: Value) -> bool:
    return with_number(a, ZERO) == with_number(b, ZERO)


def map_expressions(value: Value, change: Callable[[Expr], Expr]) -> Value:
    def target(region: Target) -> Target:
        if isinstance(region, Either):
            return Either(change(region.condition), target(region.then), target(region.otherwise))
        if region and region.row is not None and (row := change(region.row)) != region.row:
            return replace(region, row=row)
        return region

    def ctype(old: CType) -> CType:
        if isinstance(old, ArrayType) and old.extent is not None:
            return ArrayType(ctype(old.element), change(old.extent))
        return old

    if isinstance(value, Pointer):
        parts = ctype(value.pointee), target(value.region), change(value.steps), change(value.base)
        return Pointer(*parts, value.within)
    if isinstance(value, Register):
        return Register(value.type, Lanes(change(value.lanes.expr), value.lanes.lanes))
    if isinstance(value, Element):
        subscripts = tuple(map(change, value.subscripts))
        return replace(value, region=target(value.region), base=change(value.base), subscripts=subscripts)
    return change(value) if isinstance(value, Expr) else value


def map_regions(target: Target, change: Callable[[Region], Region]) -> Target:
    if isinstance(target, Either):
        then, otherwise = map_regions(target.then, change), map_regions(target.otherwise, change)
        return then if then == otherwise else Either(target.condition, then, otherwise)
    return target and change(target)


def storage_of(place: Place) -> list[Cell | Region]:
    """What holds its parts."""
    if isinstance(place, Aggregate):
        return [part for member in place.members.values() for part in storage_of(member)]
    return [place] if isinstance(place, Cell) else [region.root for region in regions_of(place.region)]


def regions_of(target: Target) -> list[Region]:
    if isinstance(target, Either):
        return regions_of(target.then) + regions_of(target.otherwise)
    return [target] if target else []
