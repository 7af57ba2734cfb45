"""Declarations: the types that they spell, and the variables that they make."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from refimpl.errors import InputError
from refimpl.ir import Buffer, Const, DType, Expr, Load, build, find
from refimpl.readers.c.lower.tables import DenseContents, settle_constant
from refimpl.readers.c.memory import places, regions
from refimpl.readers.c.memory.evaluation import evaluate, in_order_of_members
from refimpl.readers.c.model import arithmetic
from refimpl.readers.c.model.dispatch import expression, locate, statement
from refimpl.readers.c.model.effects import is_stable
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import (
    Aggregate,
    Cell,
    Element,
    Evidence,
    Part,
    Place,
    Pointer,
    Region,
    Storage,
    Unusable,
    Value,
    regions_of,
    storage_of,
)
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.nodes import Variable
from refimpl.readers.c.syntax.types import (
    ArrayType,
    Computed,
    CType,
    Path,
    PointerType,
    RecordType,
    constant_count,
    element_bytes,
    extents,
    innermost,
    is_numeric,
)


def resolve(state: State, ctype: CType) -> CType:
    """The type with the extents that it has at this point of the run."""
    match ctype:
        case nodes.VariableArray():
            element = resolve(state, ctype.element)
            return ArrayType(element, _extent(state, ctype.extent))
        case nodes.TypeName():
            return next(each.types[ctype] for each in reversed(state.lifetimes) if ctype in each.types)
        case nodes.TypeOf():
            return _type_of(state, ctype.operand)
        case PointerType():
            return PointerType(resolve(state, ctype.target))
        case ArrayType():
            return ArrayType(resolve(state, ctype.element), ctype.extent)
    return ctype


def _extent(state: State, node: nodes.Expression) -> Expr:
    extent = places.number(evaluate(state, node))
    extent = arithmetic.convert(extent, DType.int32) if extent.dtype.bits < 32 else extent
    return extent if is_stable(extent) else state.named("extent", extent)


def _type_of(state: State, node: nodes.Expression) -> CType:
    """C evaluates such an operand, but reads no pointer in it: `sizeof *p` may come before `p` is set."""
    unset = {cell: value for cell, value in state.values.items() if isinstance(value, Unusable)}
    state.values.update({cell: Pointer(cell.type.target, None) for cell in unset if isinstance(cell.type, PointerType)})
    found = locate(state, node)
    state.values.update(unset)
    return found.type if isinstance(found, Place) else places.type_of(found)


def parameter_type(ctype: CType) -> CType:
    return PointerType(ctype.element) if isinstance(ctype, ArrayType) else ctype


@expression.register
def _size_of(node: nodes.SizeOf, state: State) -> Expr:
    ctype = resolve(state, node.type)
    size: Expr = Const(element_bytes(ctype), node.dtype)
    for extent in reversed(extents(ctype)):
        size = build.mul(build.cast(extent, node.dtype), size)
    return size


@expression.register
def _compound_literal(node: nodes.CompoundLiteral, state: State) -> Place:
    place = create(state, node.variable)
    initialise(state, place, node.variable)
    return place


@expression.register
def _text(node: nodes.Text, state: State) -> Place:
    letters = [Const(letter, node.dtype) for letter in node.content]
    ctype = ArrayType(node.dtype, Const(len(letters), DType.int32))
    if node not in state.statics:
        place = state.statics[node] = _static_array(state, node, "string", ctype, Evidence.FIXED)
        state.contents[place.region.buffer] = {(k,): letter for k, letter in enumerate(letters) if letter.value}  # type: ignore[union-attr]
    return state.statics[node]


@statement.register
def _declaration(node: nodes.Declaration, state: State) -> None:
    declared = node.declared
    if isinstance(declared, nodes.TypeName):
        state.lifetimes[-1].types[declared] = resolve(state, declared.type)
    elif declared.is_static:
        declare_static(state, declared)
    elif early := next((each for each in state.lifetimes if declared in each.early), None):
        initialise(state, early.places[declared], declared, may_be_table=False)
    else:
        initialise(state, create(state, declared), declared)


def create(state: State, variable: Variable) -> Place:
    ctype = resolve(state, variable.type)
    place = places.create(state, variable, variable.name, ctype, is_const=variable.is_const)
    state.declare(variable, place)
    return place


def declare_early(state: State, items: list[nodes.Statement]) -> None:
    """Makes a block's variables at its start, since a jump may pass their declarations. None may be a VLA."""
    for item in items:
        if isinstance(item, nodes.Declaration) and isinstance(variable := item.declared, Variable):
            if variable.is_static:
                declare_static(state, variable)
            elif not any(isinstance(part, Computed) for part in survey.walk(variable.type)):
                create(state, variable)
                state.lifetimes[-1].early.add(variable)


def initialise(state: State, place: Place, variable: Variable, *, may_be_table: bool = True) -> None:
    given, position = variable.initialiser, state.position
    state.destination = variable.name, None
    state.constants.difference_update(storage_of(place))  # each arm of a switch may pass one declaration
    if isinstance(given, nodes.Initialiser):
        items = list(dict.fromkeys(given.entries.values()))  # that of a range is evaluated once
        results = dict(zip(items, in_order_of_members(state, items, _entry), strict=True))
        values: Mapping[Any, Value] = {path: results[entry] for path, entry in given.entries.items()}
        values = values if given.numbers is None else DenseContents(given.numbers)
        state.position = position
        if not (may_be_table and _take_as_table(state, place, values)):
            _fill(state, place, dict(values))
        elif variable.is_const and state.unit.has_intrinsics and isinstance(place, Element):
            settle_constant(state, regions_of(place.region)[0])
    elif given is not None:
        value = evaluate(state, given)
        state.position = position
        places.assign(state, place, value)
    freeze(state, place, variable)


def freeze(state: State, place: Place, variable: Variable) -> None:
    """A compiler takes a `const` variable to keep its value, whatever is written through a cast."""
    is_array_parameter = variable.is_parameter and isinstance(variable.type, ArrayType | Computed)
    if variable.is_const and not is_array_parameter:
        state.constants.update(storage_of(place))


def _entry(state: State, node: nodes.Expression) -> Value:
    return node.value if isinstance(node, nodes.Literal) else state.settle("initial", evaluate(state, node))


def _take_as_table(state: State, place: Place, values: Mapping[Path, Value]) -> bool:
    """An array that starts with constants gets its stores, or becomes a table, once it is known what writes it."""
    dtype = innermost(place.type)
    if not (isinstance(place, Element) and isinstance(place.region, Region) and isinstance(place.type, ArrayType)):
        return False
    if place.region.buffer.dtype is not dtype:
        return False
    if isinstance(values, DenseContents) and values:
        state.contents[place.region.buffer] = values
        return True
    if not all(isinstance(value, Const) for value in values.values()):
        return False
    assert isinstance(dtype, DType)
    constants = {path: arithmetic.convert(places.number(value), dtype) for path, value in values.items()}
    if not all(isinstance(value, Const) for value in constants.values()):
        return False
    zero = Const(0, dtype)
    contents = {tuple(map(int, path)): c for path, c in constants.items() if isinstance(c, Const) and c != zero}
    if contents or place.region.storage is Storage.STATIC:
        state.contents[place.region.buffer] = contents
    else:
        places.clear(state, place)
    return True


def _fill(state: State, place: Place, values: dict[Path, Value]) -> None:
    """What the values leave out is zero."""
    if () in values:
        places.assign(state, place, values[()])
    elif isinstance(place, Aggregate):
        for key, member in place.members.items():
            _fill(state, member, {path[1:]: value for path, value in values.items() if path[0] == key})
    else:
        if (
            isinstance(place, Cell)
            or not isinstance(innermost(place.type), DType)
            or constant_count(place.type) != len(values)
        ):
            places.clear(state, place)
        for path, value in values.items():
            places.assign(state, places.part_at(state, place, path), value)


def declare_static(state: State, variable: Variable) -> None:
    """A variable that outlives the call. Whether an array is a table or scratch is known only at the end."""
    state.position = variable.position
    if variable.problem or state.place_of(variable):
        return
    is_array = isinstance(variable.type, ArrayType) and isinstance(innermost(variable.type), DType)
    is_scratch = not (variable.is_const or variable.initialiser) and len(state.lifetimes) > 1
    is_array |= is_scratch and isinstance(variable.type, ArrayType | RecordType) and is_numeric(variable.type)
    if variable in state.statics:
        state.declare(variable, state.statics[variable])
    elif is_scratch and (members := _member_arrays(state, variable)):
        state.statics[variable] = members
        state.declare(variable, members)
    elif variable in state.decisions.shared:  # one for all threads, wherever it is declared
        state.statics[variable] = _static_array(state, variable, variable.name, variable.type, Evidence.ACCESS)
        state.declare(variable, state.statics[variable])
    elif is_array:
        is_fixed = variable.is_const or variable.initialiser is not None
        evidence = Evidence.FIXED if is_fixed else Evidence.ACCESS
        place: Place = _static_array(state, variable, variable.name, variable.type, evidence)
        state.statics[variable] = place
        state.declare(variable, place)
        mark = len(state.statements)
        initialise(state, place, variable)
        if len(state.statements) > mark:
            raise InputError(f"the initialiser of the static array '{variable.name}' is not supported")
    elif variable.is_const or (variable.initialiser is None and len(state.lifetimes) == 1):
        place = create(state, variable)
        if variable.is_const and variable.initialiser is None:
            places.clear(state, place)
        elif not variable.is_const:
            state.static_cells |= {part.home: (part, variable) for part in storage_of(place) if isinstance(part, Cell)}
        initialise(state, place, variable)
    elif any(state.left_from_earlier_calls.get(cell.home) is variable for cell in state.values):
        raise keeps_its_value(variable)  # in a recursive call
    elif isinstance(variable.type, DType) and isinstance(cell := create(state, variable), Cell):
        state.left_from_earlier_calls[cell.home] = variable  # harmless if nothing that matters reads it
    else:
        raise keeps_its_value(variable)


def keeps_its_value(variable: Variable) -> InputError:
    cause = f"the static variable '{variable.name}' would keep its value from one call to the next"
    return InputError(cause, variable.position)


def check_not_kept(state: State, condition: Expr) -> None:
    """As in `if (!ready)`, where poison would be a false alarm."""
    for load in find(Load, condition) if state.static_cells else ():
        cell, variable = state.static_cells.get(load.buffer, (None, None))
        if variable and (cell, True) not in state.uses:
            raise keeps_its_value(variable)


def _member_arrays(state: State, variable: Variable) -> Aggregate | None:
    """A struct of arrays has a buffer for each, of its own type, until something uses it as bytes."""
    record = variable.type
    if not isinstance(record, RecordType) or record.is_union or variable in state.decisions.in_memory:
        return None
    types = {key: member.type for key, member in record.fields.items()}
    if variable.is_lent or variable.is_thread_local:
        return None
    if not all(isinstance(ctype, ArrayType) and isinstance(innermost(ctype), DType) for ctype in types.values()):
        return None
    members: dict[str | int, Place] = {
        key: _static_array(state, (variable, (key,)), f"{variable.name}.{key}", ctype, Evidence.ACCESS)
        for key, ctype in types.items()
    }
    return Aggregate(record, members, Part(variable, record))


def _static_array(state: State, key: object, name: str, ctype: CType, evidence: Evidence) -> Element:
    holding = regions.holding_for(state, key, ctype, evidence)
    buffer = Buffer(name, holding.dtype, regions.shape_for(holding, ctype), position=state.position)
    state.static_arrays.append(buffer)
    if isinstance(key, Variable) and key.is_lent and not key.is_const:
        state.lent.add(buffer)
    state.contents[buffer] = {}
    return Element(ctype, Region(key, Storage.STATIC, holding, buffer, serial=0))
