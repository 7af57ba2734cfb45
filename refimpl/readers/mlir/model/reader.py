"""The state of reading one function: its values, its loops, and the scratch that holds its arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TypeAlias, TypeVar

from refimpl.errors import InputError
from refimpl.ir import (
    Apply,
    AssertKind,
    Buffer,
    Checked,
    Const,
    DType,
    Expr,
    For,
    Load,
    LoopKind,
    Node,
    Op,
    Stmt,
    Var,
    build,
    children,
    walk,
)
from refimpl.ir.operators import INTEGER_DIVISIONS
from refimpl.readers.builder import Builder
from refimpl.readers.mlir.model.arrays import Array, Home, Log, Path, Value
from refimpl.readers.mlir.model.inlining import inlined
from refimpl.readers.mlir.model.memrefs import MemRef, Point, any_point, whole
from refimpl.readers.mlir.syntax.nodes import DYNAMIC, Name, Operation, Region
from refimpl.simplifier.linear import same_value

T = TypeVar("T")
Results: TypeAlias = Value | Sequence[Value] | None

# An expression is repeated at each use, up to these numbers of nodes.
_SHARED_NODES, _MOST_NODES = 24, 300


class Reader(Builder[Value]):
    """`copying` are the updates that earlier readings found `spoiling` a value that is still needed."""

    def __init__(
        self,
        file: str,
        symbols: Mapping[str, Operation],
        perform: Callable[[Reader, Operation], None],
        copying: Set[Hashable],
    ) -> None:
        super().__init__(file)
        self.symbols, self.perform, self.copying = symbols, perform, copying
        self.spoiling: set[Hashable] = set()
        self.values: dict[Name, Value] = {}
        self.owner = object()
        self.heap: set[Buffer] = set()  # what may be deallocated
        self.stack: list[Buffer] = []  # what ends when the function that made it returns
        self.calls: list[Operation] = []
        self.call_count = 0
        self.iteration: Point | None = None  # of the linalg operation whose body is being read
        self.masks: dict[Operation, Array] = {}
        self.reorders = False

    def run(self, region: Region, arguments: Sequence[Value] = ()) -> None:
        """All but the terminator, which the operation that has the region deals with."""
        self.values.update(zip(region.arguments, arguments, strict=True))
        for operation in region.operations[: -1 if terminator(region) else None]:
            self.perform(self, operation)

    def evaluate(self, region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
        self.run(region, arguments)
        if (last := terminator(region)) and not last.name.endswith(("yield", "return")):
            raise InputError(f"{last.name} cannot end this region", replace(self.position, line=last.line))
        return [self.values[name] for name in last.operands] if last else []

    def _of_kind(self, name: Name, kind: type[T] | tuple[type[T], ...], what: str) -> T:
        if not isinstance(value := self.values[name], kind):
            raise InputError(f"{name.text} is not {what}")
        return value

    def scalar(self, name: Name) -> Expr:
        return self._of_kind(name, Expr, "a scalar")

    def array(self, name: Name) -> Array:
        return self._of_kind(name, Array, "a tensor or a vector")

    def memref(self, name: Name) -> MemRef:
        """One of scalars."""
        if (found := self._of_kind(name, MemRef, "a memref")).lanes:
            raise InputError("this operation on a memref of vectors is not supported")
        return found

    def shaped(self, name: Name) -> Array | MemRef:
        return self.array(name) if isinstance(self.values[name], Array) else self.memref(name)

    def point(self, names: Sequence[Name]) -> Point:
        found = tuple(map(self.scalar, names))
        if any(value.dtype is not DType.index for value in found):
            raise InputError(f"expected values of the type index: {', '.join(name.text for name in names)}")
        return found

    def mixed(self, numbers: Sequence[int | None], names: Sequence[Name]) -> Point:
        """The numbers, with a value for each dynamic one."""
        places = [place for place, number in enumerate(numbers) if number in (None, DYNAMIC)]
        values = dict(zip(places, self.point(names), strict=True))
        return tuple(values.get(place) or Const(number or 0) for place, number in enumerate(numbers))

    def require_shape(self, ours: Point, theirs: Point, message: str, kind: AssertKind = AssertKind.IMPLIED) -> None:
        unclear = [pair for pair in zip(ours, theirs, strict=True) if not same_value(*pair, self.definitions)]
        self.require(build.all_of(build.apply(Op.EQ, *pair) for pair in unclear), message, kind)

    def closed(self, statements: Sequence[Stmt]) -> Stmt:
        return inlined(statements, self.definitions)

    @contextmanager
    def repeating(self, around: Callable[[Stmt], Stmt]) -> Iterator[None]:
        outer, self.owner = self.owner, object()
        with self.block():
            self.enclose(lambda body: around(self.closed([body])))
            yield
        self.owner = outer

    @contextmanager
    def loop(self, name: str, start: Expr, stop: Expr, step: int = 1, parallel: bool = False) -> Iterator[Var]:
        position, kind = self.position, LoopKind.PARALLEL if parallel else LoopKind.SERIAL
        var = Var(name, start.dtype, position=position)
        with self.repeating(lambda body: For(var, start, stop, body, kind, step, position=position)):
            yield var

    @contextmanager
    def over(self, shape: Point, parallel: Sequence[int] = ()) -> Iterator[Point]:
        """Loops over all points, in row-major order."""
        with self.block(), ExitStack() as stack:
            yield tuple(
                Const(0)
                if extent == Const(1)
                else stack.enter_context(self.loop(f"d{n}", Const(0), extent, parallel=n in parallel))
                for n, extent in enumerate(shape)
            )

    def element(self, source: Array | MemRef, point: Point) -> Expr:
        if len(point) != len(source.shape):
            raise InputError(f"there are {len(source.shape)} dimension(s) but {len(point)} subscript(s)")
        return source.load(point, self.position) if isinstance(source, MemRef) else source.at(point)

    def write(self, target: MemRef, point: Point, value: Expr) -> None:
        if value.dtype is not target.dtype:
            raise InputError(f"'{target.array.name}' holds {target.dtype}, not {value.dtype}")
        self.emit(target.store(point, value, self.position))

    def copy(self, source: Array | MemRef, target: MemRef, parallel: bool = False) -> None:
        with self.over(target.shape, range(len(target.shape)) if parallel else ()) as point:
            self.write(target, point, self.element(source, point))

    def scratch(self, name: str, dtype: DType, shape: Point) -> Home:
        return Home(whole(self.allocate(name, dtype, shape)), Log(self.owner), 0)

    def stored(self, home: Home) -> Array:
        """What `home` holds now."""
        return self.kept(replace(home, version=len(home.log.updates)))

    def kept(self, home: Home) -> Array:
        def at(point: Point) -> Expr:
            self.spoiling.update(home.spoiled_by())
            return home.view.load(point, self.position)

        return Array(home.view.shape, home.view.dtype, at, home)

    def snapshot(self, name: str, source: Array | MemRef) -> Array:
        """Evaluates every element now."""
        home = self.scratch(name, source.dtype, source.shape)
        self.copy(source, home.view)
        return self.stored(home)

    def updating(self, update: Hashable, name: str, array: Array, part: Path | None = None) -> Home:
        """Scratch that holds `array`, for the caller to overwrite. If it gives a `part`, it writes all of just that."""
        if home := array.home:
            self.spoiling.update(home.spoiled_by(part))
            if home.log.owner is self.owner and update not in self.copying:
                home.log.updates.append((update, home.path + (part or ())))
                return home
        fresh = self.scratch(name, array.dtype, array.shape)
        if not array.undefined:
            self.copy(home.view if home else array, fresh.view)
        return fresh

    def undefined(self, shape: Point, dtype: DType) -> Array:
        return Array(shape, dtype, lambda _: self.poison(dtype), undefined=True)

    def settled(self, name: Name, value: Value) -> Value:
        """`value`, evaluated now if it reads memory, may fault, or is too large to repeat."""
        most = _MOST_NODES if len(name.users) < 2 else _SHARED_NODES
        if isinstance(value, Expr) and (_must_run(value) or self._is_large(value, most)):
            return self.let(label(name), value)
        if isinstance(value, Array) and not value.home and self._is_large(value.at(any_point(value.shape)), most):
            return self.snapshot(label(name), value)
        return value

    def _is_large(self, expr: Expr, most: int) -> bool:
        """Indices may be larger than data, since the prover takes what passes through scratch for data."""
        nodes: list[Node] = [expr]
        for node in nodes:
            if len(nodes) > _MOST_NODES:
                return True
            nodes += [] if isinstance(node, Load) and most < _MOST_NODES else children(node)
        return len(nodes) > most and any(
            (isinstance(node, Load) and node.buffer.data is None)
            or (isinstance(node, Expr) and node.dtype.is_float)
            or (isinstance(node, Var) and node in self.definitions)
            for node in nodes
        )


def _must_run(expr: Expr) -> bool:
    return any(isinstance(node, Load | Checked) or may_divide_by_zero(node) for node in walk(expr))


def may_divide_by_zero(node: Node) -> bool:
    if not (isinstance(node, Apply) and node.op in INTEGER_DIVISIONS):
        return False
    return not (isinstance(divisor := node.operands[1], Const) and divisor.value)


def terminator(region: Region) -> Operation | None:
    ends = ("yield", "return", "scf.reduce", "scf.condition", "scf.forall.in_parallel")
    return next((last for last in region.operations[-1:] if last.name.endswith(ends)), None)


def label(subject: Name | Operation) -> str:
    """What the IR calls a value, or an operation's result. A name that is only a number keeps its `%`."""
    if isinstance(subject, Operation):
        return label(subject.results[0]) if subject.results else subject.name
    return subject.text if subject.text[1].isdigit() else subject.text[1:]
