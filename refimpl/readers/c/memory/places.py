"""Making, reading and assigning places, and converting values as an assignment does."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NoReturn

from refimpl.errors import InputError, exceeded
from refimpl.ir import Block, Const, DType, Expr, For, Op, Var
from refimpl.ir.build import FALSE, TRUE
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.c.memory import accesses, addresses, entries, pointers, regions, vectors
from refimpl.readers.c.model import arithmetic, integral, registers
from refimpl.readers.c.model.decisions import Revised
from refimpl.readers.c.model.state import PassedStruct, State
from refimpl.readers.c.model.values import (
    NOTHING,
    NULL,
    ZERO,
    Aggregate,
    Cell,
    Element,
    Evidence,
    Part,
    Place,
    Pointer,
    Reference,
    Region,
    Register,
    Storage,
    Unusable,
    Value,
    map_regions,
)
from refimpl.readers.c.syntax.nodes import FunctionName
from refimpl.readers.c.syntax.types import (
    FUNCTION,
    VOID,
    ArrayType,
    CType,
    EntryType,
    OpaqueType,
    Path,
    PointerType,
    RecordType,
    VectorType,
    constant_count,
    describe,
    extents,
    innermost,
    is_numeric,
    unsigned,
)

MAX_MEMBERS = 256  # of an array of pointers or structs that is not in memory

BYTES = PointerType(DType.uint8)

_READ_ONLY_TABLE = "a table of pointers can only be read"


def create(state: State, key: Hashable, name: str, ctype: CType, *, is_const: bool = False) -> Place:
    """A fresh, uninitialised variable. `key` names it in every run."""
    if key in state.decisions.addresses:
        ctype = BYTES
    if key in state.decisions.in_memory:
        return Element(ctype, regions.new_scratch(state, key, name, ctype))
    return _create(state, Part(key, ctype), name, ctype, is_const)


def _create(state: State, part: Part, name: str, ctype: CType, is_const: bool) -> Place:
    state.spend(1)
    if isinstance(ctype, DType | VectorType | PointerType | OpaqueType):
        return state.new_cell(name, ctype, part)
    if not isinstance(ctype, ArrayType | RecordType) or (isinstance(ctype, RecordType) and ctype.size < 0):
        raise InputError(f"'{name}' cannot be {describe(ctype)}")
    if _lives_in_memory(ctype, is_const and bool(part.path)):
        evidence = Evidence.FIXED if is_const and not part.path else Evidence.ACCESS
        return Element(ctype, regions.new_scratch(state, (part.key, part.path), name, ctype, evidence))
    if isinstance(ctype, RecordType):
        if ctype.is_union:
            raise InputError("a union that holds anything but numbers is not supported")
        fields = ctype.fields.items()
        members = {k: _create(state, part.inside(k), f"{name}.{k}", f.type, f.read_only) for k, f in fields}
        return Aggregate(ctype, dict[str | int, Place](members.items()), part)
    count = extents(ctype)[0]
    if not isinstance(count, Const):
        raise InputError(f"an {describe(ctype)} must have a constant extent")
    if count.value > MAX_MEMBERS:
        raise exceeded(f"the extent of an {describe(ctype)}", MAX_MEMBERS, state.position)
    places = (_create(state, part.inside(k), f"{name}[{k}]", ctype.element, is_const) for k in range(int(count.value)))
    return Aggregate(ctype, dict(enumerate(places)), part)


def _lives_in_memory(ctype: ArrayType | RecordType, is_const_member: bool) -> bool:
    element, count = innermost(ctype), constant_count(ctype)
    if isinstance(element, DType):
        # A struct's constant integers are the strides of a window, which subscripts are made from.
        return not (is_const_member and element.is_integer and count is not None and count <= MAX_MEMBERS)
    is_small = count is not None and count <= MAX_MEMBERS
    if isinstance(element, VectorType):
        return not is_small
    return isinstance(element, RecordType) and is_numeric(element) and (element.is_union or not is_small)


def part_at(state: State, place: Place, path: Path) -> Place:
    for step in path:
        if isinstance(place, Aggregate):
            place = place.members[step]
        else:
            assert isinstance(place, Element)
            is_member = isinstance(step, str)
            place = (
                pointers.member(state, place, str(step)) if is_member else pointers.subscript(place, Const(int(step)))
            )
    return place


def read(state: State, place: Place) -> Value:
    """The value of a place. An array decays."""
    if isinstance(place, Cell):
        state.uses.append((place, False))
        return state.read(place)
    if isinstance(place, Aggregate) or isinstance(place.type, RecordType):
        return place
    if isinstance(place.type, EntryType):
        return entries.read_entry(state, place)
    if isinstance(place.type, VectorType):
        return vectors.read(state, place)
    return pointers.decay(state, place) if isinstance(place.type, ArrayType) else accesses.load(state, place)


def assign(state: State, place: Place, value: Value) -> None:
    if isinstance(place.type, RecordType):
        if not (isinstance(value, Aggregate | Element) and value.type is place.type):
            raise InputError(f"a {describe(type_of(usable(value)))} cannot become a {describe(place.type)}")
        settled = state.settle("source", value)
        assert isinstance(settled, Aggregate | Element)
        copy(state, _settled(state, place), settled)
    elif isinstance(place, Cell):
        _write(state, place, convert(state, value, place.type))
    elif isinstance(place.type, EntryType):
        raise InputError(_READ_ONLY_TABLE)
    elif isinstance(place, Element) and isinstance(place.type, VectorType):
        vectors.write(state, place, register(convert(state, value, place.type)))
    else:
        assert isinstance(place, Element)
        is_number = isinstance(place.type, DType)
        accesses.store(state, place, number(convert(state, value, place.type)) if is_number else ZERO)


def _settled(state: State, place: Place) -> Place:
    settled = state.settle("target", place) if isinstance(place, Element) else place
    assert isinstance(settled, Place)
    return settled


def _write(state: State, cell: Cell, value: Value) -> None:
    part = cell.part
    if cell in state.constants:
        state.require(FALSE, f"the const variable '{cell.name}' is not written")
    if state.team and (static := state.left_from_earlier_calls.get(cell.home)):
        state.decisions.shared.add(static)
        raise Revised
    if part and part.key in state.passed:
        if isinstance(cell.type, DType) and not _lies_in_union(part):
            state.decisions.written.add(_outermost_array(part))
            raise Revised
        put_in_memory(state, part, f"writing '{cell.name}' is not supported")
    if isinstance(value, Pointer) and isinstance(cell.type, DType):
        if not part or part.path:
            raise InputError(f"an address in the integer '{cell.name}' is not supported")
        state.decisions.addresses.add(part.key)
        raise Revised
    if isinstance(value, Pointer) and cell in state.restricted:
        value = replace(value, region=map_regions(value.region, state.restricted[cell]))
    state.uses.append((cell, True))
    state.write(cell, value)


def _lies_in_union(part: Part) -> bool:
    ctype = part.whole
    for step in part.path:
        if isinstance(ctype, RecordType) and ctype.is_union:
            return True
        ctype = ctype.fields[str(step)].type if isinstance(ctype, RecordType) else getattr(ctype, "element", ctype)
    return False


def _outermost_array(part: Part) -> Part:
    """The array of numbers that it is an element of, or else itself."""
    path = part.path
    while path and isinstance(path[-1], int):
        path = path[:-1]
    return replace(part, path=path)


def put_in_memory(state: State, part: Part | None, otherwise: str) -> NoReturn:
    if part is None or not is_numeric(part.whole) or part.key in state.decisions.in_memory:
        raise InputError(otherwise)
    state.decisions.move_to_memory(part.key)
    raise Revised


def copy(state: State, target: Place, source: Place, *, numbers_only: bool = False) -> None:
    """Member by member, so padding stays as it is."""

    def move(to: Place, origin: Place) -> None:
        if isinstance(to.type, DType | VectorType) or not numbers_only:
            assign(state, to, read(state, origin))

    _for_each_scalar(state, [target, source], move)


def clear(state: State, place: Place) -> None:
    def zero(scalar: Place) -> None:
        if isinstance(scalar.type, VectorType):
            assign(state, scalar, Const(0, scalar.type.element))
        elif not (isinstance(scalar, Cell) and isinstance(scalar.type, OpaqueType)):
            assign(state, scalar, Const(0, DType.int32))

    _for_each_scalar(state, [place], zero)


def _for_each_scalar(state: State, places: Sequence[Place], action: Callable[..., None]) -> None:
    ctype = places[0].type
    in_memory = [place for place in places if isinstance(place, Element)]
    if isinstance(ctype, RecordType) and ctype.is_union and len(in_memory) == len(places):
        size = min(regions.unit_of(state, place.region, ctype.size) for place in in_memory)
        as_words = ArrayType(unsigned(size), Const(ctype.size // size))
        bases = (pointers.checked_offset(state, place) for place in in_memory)
        words = [
            Element(as_words, p.region, at, within=p.within or ctype) for p, at in zip(in_memory, bases, strict=True)
        ]
        _for_each_scalar(state, words, action)
    elif isinstance(ctype, RecordType):
        for name in ctype.fields:
            _for_each_scalar(state, [part_at(state, place, (name,)) for place in places], action)
    elif not isinstance(ctype, ArrayType):
        action(*places)
    elif len(in_memory) < len(places) or constant_count(ctype) == 1:
        for index in range(constant_count(ArrayType(VOID, ctype.extent)) or 0):
            _for_each_scalar(state, [part_at(state, place, (index,)) for place in places], action)
    elif ctype.extent is not None:

        def element(at: Sequence[Expr]) -> None:
            _for_each_scalar(state, [pointers.subscript(place, at[0]) for place in in_memory], action)

        repeat(state, [ctype.extent], element)


def repeat(state: State, counts: Sequence[Expr], action: Callable[[Sequence[Expr]], None]) -> None:
    """A nest of loops around an action that assigns to no cell."""
    variables = [Var(f"e{k}") for k in range(len(counts))]
    with state.aside() as statements:
        action(variables)
    for var, count in reversed(list(zip(variables, counts, strict=True))):
        statements = [For(var, ZERO, count, Block(tuple(statements)), position=state.position)]
    state.statements += statements


def usable(value: Value) -> Value:
    if isinstance(value, Unusable):
        raise InputError(value.reason)
    return value


def type_of(value: Value) -> CType:
    match value:
        case Pointer():
            return PointerType(value.pointee)
        case Reference():
            return PointerType(value.place.type)
        case Aggregate(type=ArrayType() as array):
            return PointerType(array.element)
        case Aggregate() | Element() | Register():
            return value.type
        case FunctionName():
            return PointerType(FUNCTION)
    return value.dtype if isinstance(value, Expr) else VOID


def number(value: Value) -> Expr:
    if isinstance(value, Pointer):
        raise InputError("this use of an address as a number is not supported")
    if not isinstance(value, Expr):
        raise InputError(f"a number is needed here, not a {describe(type_of(usable(value)))}")
    return value


def register(value: Value) -> Register:
    if not isinstance(value, Register):
        raise InputError(f"a vector is needed here, not a {describe(type_of(usable(value)))}")
    return value


def condition(state: State, value: Value) -> Expr:
    if isinstance(value, Register):
        raise InputError("a vector as a condition is not supported")
    if isinstance(value, Pointer):
        return pointers.is_not_null(state, value.region)
    if isinstance(value, Reference) and (part := value.place.part) and part.key in state.passed and not part.path:
        return arithmetic.folded(Op.EQ, pointers.null_flag(state, part.key, state.passed[part.key].name), ZERO)
    return arithmetic.truth(value) if isinstance(usable(value), Expr) and isinstance(value, Expr) else TRUE


def share_a_variable(a: Value, b: Value) -> bool:
    """Whether two addresses outside memory lie in one variable, where a member may begin at the struct's address."""
    parts = [(value.place if isinstance(value, Reference) else value) for value in (a, b)]
    return len({part.part and part.part.key for part in parts if isinstance(part, Cell | Aggregate)}) == 1


def follow(state: State, reference: Reference) -> Place:
    """What it refers to. If that is a struct that the caller passed, the pointer must not be null."""
    part = reference.place.part
    if part and part.key in state.passed and not part.path:
        pointers.require_not_null(state, part.key)
    return reference.place


def pointer(state: State, value: Value) -> Pointer:
    """A pointer into memory. A variable that it refers to moves there."""
    if isinstance(value, Const) and value.dtype.is_integer and value.value == 0:
        return NULL
    if isinstance(value, Reference | Aggregate):
        place = value.place if isinstance(value, Reference) else value
        if not (place.part and place.part.key in state.passed):
            put_in_memory(state, place.part, f"memory that holds {describe(place.type)} is not supported")
        found = part_at(state, bytes_of_passed(state, place.part.key), place.part.path)
        assert isinstance(found, Element)
        return pointers.address(state, found) if isinstance(value, Reference) else pointers.decay(state, found)
    if not isinstance(value, Pointer):
        raise InputError(f"a pointer to memory is needed here, not a {describe(type_of(usable(value)))}")
    return value


def bytes_of_passed(state: State, key: Hashable) -> Element:
    """A copy in memory of a struct whose members are parameters. The two agree as long as nothing writes either."""
    passed: PassedStruct = state.passed[key]
    assert isinstance(passed.place, Aggregate)
    if passed.copy is None:
        ctype = passed.place.type
        with state.aside() as statements:
            holding = regions.holding_for(state, key, ctype, Evidence.ACCESS)
            buffer = state.allocate(passed.name, holding.dtype, regions.shape_for(holding, ctype))
            place = Element(ctype, Region(key, Storage.COPY, holding, buffer))
            copy(state, place, passed.place, numbers_only=True)
        state.first_statements[passed.slot], passed.copy = Block(tuple(statements)), place
    return passed.copy


def convert(state: State, value: Value, to: CType) -> Value:
    if to == VOID:
        state.discard(value)
        return NOTHING
    if isinstance(value, Unusable) and value is not NOTHING:
        return value  # it may be passed around, and never used
    if isinstance(to, DType):
        return _to_number(state, value, to)
    if isinstance(to, VectorType):
        return _to_vector(state, value, to)
    if isinstance(to, PointerType):
        return _to_pointer(state, value, to.target)
    if isinstance(to, RecordType) and isinstance(value, Aggregate | Element) and value.type is to:
        return value
    if isinstance(to, EntryType):
        raise InputError(_READ_ONLY_TABLE)
    if isinstance(to, OpaqueType):
        raise InputError(f"{to.name} is not supported")
    raise InputError(f"a {describe(type_of(usable(value)))} cannot become a {describe(to)}")


def _to_vector(state: State, value: Value, to: VectorType) -> Register:
    """A number of the lanes' type goes to every lane. Anything else keeps its bytes."""
    if isinstance(value, Register) and value.type.bytes == to.bytes:
        return Register(to, value.lanes)
    if isinstance(value, Expr) and (value.dtype is to.element or value.dtype.bytes == to.bytes):
        return Register(to, Lanes(state.named("lane", value), to.bytes // value.dtype.bytes))
    raise InputError(f"a {describe(type_of(usable(value)))} cannot become a {describe(to)}")


def _to_number(state: State, value: Value, to: DType) -> Value:
    if to is DType.bool:
        return condition(state, value)
    if isinstance(value, Register) and value.type.bytes == to.bytes:
        return registers.lane_of(registers.viewed_as(value, to), ZERO)
    if not isinstance(value, Expr) and to.is_integer and to.bits <= state.unit.target.pointer_bits:
        address = pointers.as_bytes(state, pointer(state, value))
        is_narrow = to.bits < state.unit.target.pointer_bits
        return addresses.as_number(state, address, to) if is_narrow else address
    value = number(value)
    if to.is_signed and to.bits >= 32 and (whole := integral.as_integers(state, value, fitting=to)):
        value = whole[0]
    is_narrowed = to.is_signed and to.bits < min(32, value.dtype.bits) and not state.is_data(value)
    converted = (arithmetic.wrapped if is_narrowed else arithmetic.convert)(value, to, state.position)
    return state.temporaries.piece(converted) if state.unit.has_intrinsics else converted


def _to_pointer(state: State, value: Value, target: CType) -> Value:
    if isinstance(value, FunctionName):
        return value
    if isinstance(value, Reference | Aggregate):
        own = type_of(value)
        assert isinstance(own, PointerType)
        both_pointers = isinstance(own.target, PointerType) and isinstance(target, PointerType)
        if target in (VOID, own.target) or both_pointers:
            return value
    if isinstance(value, Expr) and not (isinstance(value, Const) and value.value == 0):
        return Unusable("an integer cannot become a pointer, unless it was made from one")
    found = pointer(state, value)
    if isinstance(target, RecordType) and isinstance(found.region, Region) and found.steps == ZERO:
        root = found.region.root
        is_untyped = root.storage is Storage.PARAMETER and root.holding.evidence is Evidence.NONE
        if is_untyped and root.key not in state.decisions.in_memory:
            state.decisions.structs[root.key] = target
            raise Revised
    return pointers.retarget(state, found, target)
