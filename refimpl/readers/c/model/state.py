"""The state of a symbolic run: the variables that exist, the value of each cell, and the statements made so far."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from refimpl.errors import InputError, exceeded
from refimpl.immutable import immutable
from refimpl.ir import (
    Apply,
    Assert,
    AssertKind,
    Block,
    Buffer,
    Const,
    DType,
    Expr,
    Let,
    Load,
    Op,
    Stmt,
    Store,
    Var,
    walk,
)
from refimpl.ir.analysis import may_fault
from refimpl.ir.build import FALSE
from refimpl.ir.vectors import Value as Lanes
from refimpl.readers.builder import Builder
from refimpl.readers.c.model import pieces, registers
from refimpl.readers.c.model.algebra import Algebra
from refimpl.readers.c.model.decisions import Decisions
from refimpl.readers.c.model.effects import is_stable
from refimpl.readers.c.model.temporaries import Temporaries
from refimpl.readers.c.model.values import (
    ZERO,
    Cell,
    Element,
    Part,
    Place,
    Region,
    Register,
    Unusable,
    Value,
    map_expressions,
    number_of,
    with_number,
)
from refimpl.readers.c.syntax.nodes import Function, Statement, TypeName, Unit, Variable
from refimpl.readers.c.syntax.types import CType, OpaqueType, PointerType, VectorType

MAX_STEPS = 400_000  # syntax nodes visited, with calls inlined
_RECENT = 64  # statements, among which a claim is not made twice
_MAX_INLINE_OFFSET = 48  # nodes

EMPTY = Block()


class NeedsUnrolling(InputError):
    """An obstacle that goes away if an enclosing loop's counter is a constant, or if `part` is put in memory."""

    part: Part | None = None


@dataclass
class Lifetime:
    """What a block declares. `early` holds the variables that were made at its start, since a jump may pass them."""

    places: dict[Variable, Place] = field(default_factory=dict)
    types: dict[TypeName, CType] = field(default_factory=dict)
    early: set[Variable] = field(default_factory=set)
    regions: list[Region] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)


@immutable
class Jumps:
    """A jump sets a flag, and what follows runs only while the flags are clear."""

    returned: Cell | None = None
    result: Place | None = None
    broke: Cell | None = None
    continued: Cell | None = None
    labels: Mapping[str, Cell] = field(default_factory=dict)  # those ahead, in this block and the blocks round it
    pending: tuple[Cell, ...] = ()  # those that skip the rest of the present block
    exit: Cell | None = None  # ends the innermost counted loop
    far: tuple[Cell, ...] = ()  # those that leave that loop, and so set `exit` too


@dataclass
class PassedStruct:
    """A struct behind a pointer parameter, whose members are parameters. `copy` has its bytes, once they are needed."""

    name: str
    place: Place
    slot: int  # the place of the copy among the function's first statements
    copy: Element | None = None
    is_reached_unchecked: bool = False


@dataclass
class Start:
    """The region begins at the address `var * known`."""

    var: Var
    known: int
    region: Region
    shared_modulus: float = 1  # how much of it is used, if it stands for all the entries of a table


class State(Builder[None]):
    """With `as_written` the run gives one execution as the source has it, which rests on no claim."""

    def __init__(self, unit: Unit, decisions: Decisions, *, as_written: bool) -> None:
        super().__init__(unit.entry.position.file)
        self.unit, self.decisions, self.as_written = unit, decisions, as_written
        # Vector code that is taken apart into bytes is too large, so its strides stay claims.
        self.counts_bytes = as_written and not unit.has_intrinsics
        self.first_statements = self.statements
        self._enclosing: list[list[Stmt]] = []
        self.lifetimes = [Lifetime()]
        self.values: dict[Cell, Value] = {}
        self.jumps = Jumps()
        self.calls: tuple[Statement, ...] = ()
        self.algebra = Algebra()
        self.data: set[Var] = set()  # the Let variables that depend on memory or on floats
        self.varying: set[Var] = set()  # the variables that loops carry
        self.homes: set[Buffer] = set()
        self.temporaries = Temporaries(self, self.algebra, self.homes)
        self.lanes_written: dict[Cell, tuple[tuple[int, int], DType]] = {}  # to each vector variable
        self.starts: dict[Hashable, Start] = {}  # of the regions whose addresses are used as numbers
        self.kept_homes: set[Buffer] = set()  # those whose stores matter even if nothing loads them
        self.shared_before = 0  # what has a lower serial number is shared by the threads of a parallel loop
        self.team: Any = None  # the `openmp.teams.Team` of the innermost parallel region
        self.uses: list[tuple[Cell, bool]] = []  # each read and write of a variable in the source; True for a write
        self.statics: dict[object, Place] = {}
        self.left_from_earlier_calls: dict[Buffer, Variable] = {}  # the homes of static numbers
        self.static_arrays: list[Buffer] = []
        self.static_cells: dict[Buffer, tuple[Cell, Variable]] = {}  # of the file's scratch, by their homes
        self.lent: set[Buffer] = set()  # those of them that code outside the kernel can have written
        self.contents: dict[Buffer, Mapping[tuple[int, ...], Const]] = {}  # of arrays that start with constants
        self.stand_ins: dict[Buffer, Buffer] = {}  # of restrict pointers, each with the real buffer
        self.restricted: dict[Cell, Any] = {}  # each a `memory.restrictions.Restriction`
        self.constants: set[Cell | Region] = set()  # what holds the `const` variables that have their values
        self.parameters: dict[str, Region] = {}
        self.rows: dict[Hashable, Region] = {}  # what the entries of each table of pointers point to
        self.passed: dict[Hashable, PassedStruct] = {}
        self.null_flags: dict[Hashable, Var] = {}
        self.not_null: set[Var] = set()  # the flags that an assertion at the top has ruled out
        self.loop_plans: dict[tuple[Statement, ...], Any] = {}  # each a `loops.iteration.Plan`
        self.destination: tuple[str, CType | None] = ("memory", None)  # the name and the type that a malloc is for
        self.has_clamped_strides = self.has_thread_copies = self.reorders = self.is_open = False
        self.has_chosen_regions = False
        self.steps = self.loop_depth = 0
        self.least_sizes: dict[Function, int] = {}

    def visit(self, node: Statement) -> None:
        self.position = node.position
        self.spend(1)

    def spend(self, steps: int) -> None:
        self.foresee(steps)
        self.steps += steps

    def foresee(self, steps: int) -> None:
        if self.steps + steps > MAX_STEPS:
            raise exceeded("the size of the program, with calls inlined,", MAX_STEPS, self.position)

    def place_of(self, variable: Variable) -> Place | None:
        return next((each.places[variable] for each in reversed(self.lifetimes) if variable in each.places), None)

    def declare(self, variable: Variable, place: Place) -> None:
        self.lifetimes[-1].places[variable] = place

    @contextmanager
    def lifetime(self) -> Iterator[None]:
        lifetime = Lifetime()
        self.lifetimes.append(lifetime)
        try:
            yield
        finally:
            self.lifetimes.pop()
            for region in lifetime.regions:
                region.alive = False
            for cell in lifetime.cells:
                self.values.pop(cell, None)

    @contextmanager
    def jumping(self, jumps: Jumps) -> Iterator[None]:
        outer, self.jumps = self.jumps, jumps
        try:
            yield
        finally:
            self.jumps = outer

    @contextmanager
    def aside(self) -> Iterator[list[Stmt]]:
        """Also changes only a copy of the values."""
        values, self.values = self.values, dict(self.values)
        self.spend(len(values) // 50)
        self._enclosing.append(self.statements)
        try:
            with super().aside() as statements:
                yield statements
        finally:
            self._enclosing.pop()
            self.values = values

    def claim(self, condition: Expr, message: str) -> None:
        """States what must hold for the statements to mean what the source does. The prover has to show it."""
        repeats = any(isinstance(s, Assert) and s.condition == condition for s in self.statements[-_RECENT:])
        if not (repeats and is_stable(condition)):
            self.require(condition, message, AssertKind.CLAIM)

    def is_data(self, expr: Expr) -> bool:
        return any(
            isinstance(node, Load) or (isinstance(node, Var) and (node.dtype.is_float or node in self.data))
            for node in walk(expr)
        )

    def named(self, name: str, value: Expr) -> Expr:
        """Evaluates `value` now."""
        if isinstance(value, Var | Const):
            return value
        if self.unit.has_intrinsics and pieces.is_joined(value) and not pieces.may_skip_a_load(value):
            value = pieces.with_names(
                value, lambda part: part if part.buffer in self.temporaries else self.named(name, part)
            )
        var = self.let(name, value)
        if self.is_data(value):
            self.data.add(var)
        elif value.dtype.is_integer and not may_fault(value):
            self.algebra.definitions[var] = value
        return var

    def named_once(self, name: str, value: Expr) -> Expr:
        """For a value that cannot change: a recent name for it serves again."""
        recent = (each for statements in (self.statements, *self._enclosing) for each in statements[-_RECENT:])
        return next((let.var for let in recent if isinstance(let, Let) and let.value == value), None) or self.named(
            name, value
        )

    def settle(self, name: str, value: Value) -> Value:
        """The value in a form that later stores do not change. Small pointer offsets stay in sight."""
        if isinstance(value, Apply) and value.op is Op.CAST and _is_exact_float(value):
            return replace(value, operands=(self.named(name, value.operands[0]),))  # it may be cast back
        if isinstance(value, Expr):
            return self.named(name, value)
        if isinstance(value, Register):
            return Register(value.type, self.keep(value.lanes, name))
        return map_expressions(value, lambda part: self.settle_offset(name, part))

    def keep(self, value: Lanes, name: str = "vector") -> Lanes:
        """Evaluates each lane now."""
        self.spend(4)
        return self.temporaries.keep(value, name)

    def share_registers(self) -> None:
        """Before a branch, such as those of a tail, which stores one register in several pieces."""
        for cell, value in self.values.items() if self.lanes_written else ():
            if (
                isinstance(value, Register)
                and (lanes := self.temporaries.shared(value.lanes, cell.name)) is not value.lanes
            ):
                self.values[cell] = Register(value.type, lanes)

    def settle_offset(self, name: str, offset: Expr) -> Expr:
        is_small = not may_fault(offset) and len(list(walk(offset))) <= _MAX_INLINE_OFFSET
        return offset if is_small else self.named(name, offset)

    def discard(self, value: Value) -> None:
        """Keeps the faults of a value that nothing uses."""
        number = number_of(value)
        if isinstance(value, Register):
            self.settle("unused", value)
        elif number is not None and may_fault(number, self.homes):
            self.named("unused", number)

    def new_cell(
        self, name: str, ctype: DType | VectorType | PointerType | OpaqueType, part: Part | None = None
    ) -> Cell:
        if isinstance(ctype, VectorType):
            dtype = self.decisions.lanes.get(part, (ctype.element,))[-1]
            home = self.allocate(name, dtype, (Const(ctype.bytes // dtype.bytes),))
        else:
            home = self.allocate(name, ctype if isinstance(ctype, DType) else DType.index, ())
        self.homes.add(home)
        cell = Cell(name, ctype, home, part)
        self.lifetimes[-1].cells.append(cell)
        if isinstance(ctype, OpaqueType):
            self.values[cell] = Unusable(f"'{name}' is {ctype.name}, which is not supported")
        elif isinstance(ctype, VectorType):
            self.values[cell] = Register(ctype, Lanes(cell.stored, ctype.bytes // home.dtype.bytes))
        else:
            unset = Unusable(f"the pointer '{name}' is used before it is set")
            self.values[cell] = cell.stored if isinstance(ctype, DType) else unset
        return cell

    def new_flag(self, name: str) -> Cell:
        flag = self.new_cell(name, DType.bool)
        self.write(flag, FALSE)
        return flag

    def undefined(self, dtype: DType) -> Expr:
        """Poison."""
        return self.new_cell("undefined", dtype).stored

    def read(self, cell: Cell) -> Value:
        if cell not in self.values:
            raise InputError(f"'{cell.name}' is used after the end of its block")
        value = self.values[cell]
        return replace(cell.stored, position=self.position) if value is cell.stored else value

    def write(self, cell: Cell, value: Value) -> None:
        """`value` has the cell's type."""
        self.read(cell)
        if cell.serial < self.shared_before:
            self.kept_homes.add(cell.home)
        if isinstance(value, Register):
            self._write_register(cell, value)
            return
        accumulates = isinstance(value, Expr) and not is_stable(value) and cell.home in walk(value)
        if not accumulates:
            value = self.settle(cell.name, value)
        number = number_of(value)
        if number is None and cell.serial < self.shared_before and isinstance(cell.type, PointerType):
            number = ZERO  # so that a race shows
        if number is not None:
            self.emit(Store(cell.home, (), number, position=self.position))
        self.values[cell] = cell.stored if accumulates else value

    def _write_register(self, cell: Cell, value: Register) -> None:
        self.values[cell] = kept = Register(value.type, self.keep(value.lanes, cell.name))
        lanes = registers.viewed_as(kept, cell.home.dtype)
        self.emit(registers.written_to(cell.home, lanes, self.position))
        is_telling = not is_stable(kept.lanes.expr)
        weight = self.loop_depth, -len(self._enclosing)  # what a branch writes is mostly the same lanes, moved
        if is_telling and weight >= self.lanes_written.get(cell, (weight,))[0]:
            self.lanes_written[cell] = weight, kept.lanes.dtype

    def forget(self, cell: Cell) -> None:
        """From here on the value comes from the cell's home."""
        self.values[cell] = with_number(self.values[cell], cell.stored)


def is_stored(cell: Cell, value: Value) -> bool:
    return (value.lanes.expr if isinstance(value, Register) else number_of(value)) is cell.stored


def _is_exact_float(cast: Apply) -> bool:
    source = cast.operands[0].dtype
    return cast.dtype.is_float and source.is_integer and source.bits <= cast.dtype.precision
