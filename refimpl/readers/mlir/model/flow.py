"""Values that a loop carries, and values that come out of a branch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from refimpl.errors import InputError
from refimpl.ir import Allocate, AssertKind, Expr, If, Let, Load, Stmt, Var, find, substitute, walk
from refimpl.readers.builder.nesting import spliced
from refimpl.readers.mlir.model.arrays import Array, Home, Log, Path, Value
from refimpl.readers.mlir.model.memrefs import MemRef, Point, any_point, whole
from refimpl.readers.mlir.model.reader import Reader, label
from refimpl.readers.mlir.model.scalars import choose
from refimpl.readers.mlir.syntax.nodes import Name

_MOST_NODES = 1000


class Carried:
    """A scalar lives in a cell, and an array in scratch that the loop owns. A memref must stay the one that it was."""

    def __init__(self, reader: Reader, names: Sequence[Name], initial: Sequence[Value]) -> None:
        self.reader, self.names = reader, names
        self.places = [self._place(name, value) for name, value in zip(names, initial, strict=True)]
        self.homes = [place for place in self.places if isinstance(place, Home)]
        self.scalars = [isinstance(value, Expr) for value in initial]

    def _place(self, name: Name, value: Value) -> Home | MemRef:
        if isinstance(value, Expr):
            self.reader.write((cell := self.reader.scratch(label(name), value.dtype, ())).view, (), value)
            return cell
        return self.reader.updating(name, label(name), value) if isinstance(value, Array) else value

    def current(self) -> list[Value]:
        """The values now. A scalar is a load, which has yet to be evaluated."""
        reader = self.reader
        return [
            place if isinstance(place, MemRef) else reader.element(place.view, ()) if scalar else reader.stored(place)
            for place, scalar in zip(self.places, self.scalars, strict=True)
        ]

    @contextmanager
    def inside(self) -> Iterator[list[Value]]:
        """For the body of the loop, which has begun."""
        outer = [home.log.owner for home in self.homes]
        for home in self.homes:
            home.log.owner = self.reader.owner
        yield [self.reader.settled(name, value) for name, value in zip(self.names, self.current(), strict=True)]
        for home, owner in zip(self.homes, outer, strict=True):
            home.log.owner = owner

    def assign(self, values: Sequence[Value]) -> None:
        """All at once."""
        reader, writes = self.reader, list[tuple[Home, Expr | Array]]()
        for name, place, value in zip(self.names, self.places, values, strict=True):
            if isinstance(place, MemRef) or isinstance(value, MemRef):
                if not (isinstance(place, MemRef) and isinstance(value, MemRef) and place.is_same(value)):
                    raise InputError(f"a memref that changes between iterations, as {name.text} does, is not supported")
            elif isinstance(value, Expr):
                writes.append((place, value))
            elif value.home and place.is_at(value.home):
                reader.spoiling.update(value.home.spoiled_by())
            else:
                same = f"{name.text} keeps its shape in each iteration"
                reader.require_shape(value.shape, place.view.shape, same, AssertKind.CLAIM)
                writes.append((place, reader.snapshot(label(name), value) if self._clashes(place, value) else value))
        for place, value in writes:
            if isinstance(value, Expr):
                reader.write(place.view, (), value)
            else:
                reader.copy(value, place.view)

    def _clashes(self, place: Home, value: Array) -> bool:
        """Whether an element of `value` reads any carried one but its own."""
        point, carried = any_point(value.shape), {home.view.storage for home in self.homes}
        own = place.view.load(point, None)
        return any(load.buffer in carried and load != own for load in find(Load, value.at(point)))


class _Arm:
    """One arm of a branch, which has been read. The updates that it made stay out of the logs while it is shut."""

    def __init__(self, reader: Reader, read: Callable[[], list[Value]]) -> None:
        self.reader = reader
        logs = {value.home.log for value in reader.values.values() if isinstance(value, Array) and value.home}
        self._counts = {log: len(log.updates) for log in logs}
        self.updates: dict[Log, list[tuple[Hashable, Path]]] = {}
        self.statements: list[Stmt] = []
        with self.opened():
            self.values = read()
        own = list(spliced(self.statements))
        self.definitions = {let.var: let.value for let in own if isinstance(let, Let)}
        self.buffers = {allocation.buffer for allocation in own if isinstance(allocation, Allocate)}

    @contextmanager
    def opened(self) -> Iterator[None]:
        """To add statements at its end."""
        for log, updates in self.updates.items():
            log.updates += updates
        with self.reader.aside() as statements:
            yield
        self.statements += statements
        for log, count in self._counts.items():
            self.updates[log] = log.updates[count:]
            del log.updates[count:]

    def outside(self, exprs: Sequence[Expr]) -> Point | None:
        return without(exprs, self.definitions)

    def is_outer(self, view: MemRef) -> bool:
        used = find(Var, *view.shape, *view.subscripts(any_point(view.shape)))
        return view.storage not in self.buffers and self.definitions.keys().isdisjoint(used)


def without(exprs: Sequence[Expr], definitions: Mapping[Var, Expr]) -> Point | None:
    """The same values with these definitions written out, unless that would read memory."""
    while used := {var: definitions[var] for var in find(Var, *exprs) if var in definitions}:
        if find(Load, *used.values()) or sum(1 for _ in walk(*exprs)) > _MOST_NODES:
            return None
        exprs = [substitute(expr, used) for expr in exprs]
    return tuple(exprs)


def branches(reader: Reader, condition: Expr, reads: Sequence[Callable[[], list[Value]]], name: str) -> list[Value]:
    """An if and its else, each of which gives values."""
    then, otherwise = (_Arm(reader, read) for read in reads)
    pairs = zip(then.values, otherwise.values, strict=True)
    joined = [_join(reader, condition, ((then, a), (otherwise, b)), name) for a, b in pairs]
    for arm in (then, otherwise):
        for log, updates in arm.updates.items():
            log.updates += updates
    if then.statements or otherwise.statements or not reader.definitions.keys().isdisjoint(find(Var, condition)):
        bodies = reader.closed(then.statements), reader.closed(otherwise.statements)
        reader.emit(If(condition, *bodies, position=reader.position))
    return [reader.stored(value) if isinstance(value, Home) else value for value in joined]


def _shared_home(a: Value, b: Value) -> Home | None:
    return a.home if isinstance(a, Array) and isinstance(b, Array) and a.home and a.home.is_at(b.home) else None


def _join(reader: Reader, condition: Expr, arms: Sequence[tuple[_Arm, Value]], name: str) -> Expr | Home | MemRef:
    (then, a), (otherwise, b) = arms
    if isinstance(a, Expr) and isinstance(b, Expr):
        if (ours := then.outside([a])) and (theirs := otherwise.outside([b])):
            return choose(condition, *ours, *theirs, lazy=True)
        cell = reader.scratch(name, a.dtype, ()).view
        for arm, value in ((then, a), (otherwise, b)):
            with arm.opened():
                reader.write(cell, (), value)
        return cell.load((), reader.position)
    if isinstance(a, Expr) or isinstance(b, Expr) or type(a) is not type(b):
        raise InputError("the arms of this branch give values of different types")
    if isinstance(a, MemRef) and isinstance(b, MemRef):
        if a.is_same(b) and then.is_outer(a):
            return a
        views = [[value for value in arm.values if isinstance(value, MemRef)] for arm in (then, otherwise)]
        is_new = a.storage in then.buffers and b.storage in otherwise.buffers and a.place is b.place is None
        if not is_new or any(len({view.storage for view in found}) < len(found) for found in views):
            raise InputError("a choice between two memrefs is not supported, unless each arm allocates its own")
    elif (home := _shared_home(a, b)) and then.is_outer(home.view):
        for arm, array in ((then, a), (otherwise, b)):
            with arm.opened():
                reader.element(array, any_point(array.shape))  # which notes an update that spoiled it
        return home
    ours, theirs = then.outside(a.shape), otherwise.outside(b.shape)
    if ours is None or theirs is None:
        raise InputError("a shape that depends on what the arm of a branch loads is not supported")
    shape = tuple(x if x == y else choose(condition, x, y, lazy=True) for x, y in zip(ours, theirs, strict=True))
    home = reader.scratch(name, a.dtype, shape)
    for arm, source in ((then, a), (otherwise, b)):
        with arm.opened(), reader.over(source.shape) as point:
            reader.write(home.view, point, reader.element(source, point))
    if isinstance(a, MemRef) and isinstance(b, MemRef):
        if (a.storage in reader.stack) != (b.storage in reader.stack):
            raise InputError("a choice between a memref.alloca and other memory is not supported")
        (reader.stack.append if a.storage in reader.stack else reader.heap.add)(home.view.storage)
        return whole(home.view.storage, a.lanes)
    return home
