"""Buffers as generated code sees them. Every access to one goes through `Places.address`, which checks its bounds."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refimpl.arrays import MEMORY_LIMIT
from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.interpreter.native import numbers
from refimpl.interpreter.native.function import Declined, Function
from refimpl.interpreter.plain import PlainEngine
from refimpl.ir import Buffer, For, LoopKind
from refimpl.ir.analysis import written_buffers

_HIGHEST_STAMP = 1 << 62


@immutable
class _Stamps:
    """As in `Footprints`, but those above `first` are left from an earlier run of the loop, and count for nothing.

    `present` points to the stamp of this iteration. Lines are recorded only for the plain engine, which names them.
    """

    writes: str
    reads: str
    first: str
    present: str
    has_lines: bool


@dataclass
class Place:
    """`values` and `poison` point to `size` elements. There is no `poison` if none may ever be."""

    extents: Sequence[str]
    size: str
    values: str
    poison: str | None
    freed: str | None = None
    stamps: list[_Stamps] = field(default_factory=list)


class Places:
    """Without `spreads_poison`, a buffer from outside the loop that holds no poison has no record of it."""

    def __init__(
        self,
        f: Function,
        engine: PlainEngine,
        written: Collection[Buffer],
        freed: Collection[Buffer],
        spreads_poison: bool,
    ) -> None:
        self.f, self.engine, self.written, self.freed = f, engine, written, freed
        self.spreads_poison = spreads_poison
        self.live: dict[Buffer, Place] = {}
        self._rooms: list[NDArray[Any]] = []

    def of(self, buffer: Buffer) -> Place:
        if buffer not in self.live:
            self.live[buffer] = self._outside(buffer)
        return self.live[buffer]

    def _outside(self, buffer: Buffer) -> Place:
        try:
            memory, f = self.engine.memory(buffer), self.f
        except InputError:
            raise Declined from None
        values, size, is_written = memory.values, math.prod(memory.shape), buffer in self.written
        is_dense = values.flags.c_contiguous and (values.dtype, values.size) == (buffer.dtype.numpy, size)
        if memory.freed or buffer in self.freed or not is_dense or (is_written and not values.flags.writeable):
            raise Declined
        poison = f.elements(memory.poison) if (is_written and self.spreads_poison) or not memory.clean else None
        place = Place([f.given(extent) for extent in memory.shape], f.given(size), f.elements(values), poison)
        for footprints in self.engine.footprints:
            if memory in footprints.shared:
                writes, reads = (f.elements(footprints.stamps(memory, of_writes)) for of_writes in (True, False))
                place.stamps.append(_Stamps(writes, reads, str(_HIGHEST_STAMP), f.word(footprints.present)[1], True))
        return place

    def _room(self, size: str, item_bytes: int) -> str:
        """Memory for `size` items, which is zero at first and is kept from one visit to the next."""
        f, rooms, number = self.f, self._rooms, len(self._rooms)
        free = MEMORY_LIMIT - self.engine.scratch_bytes - (1 << 20)  # less what scalars take
        rooms.append(np.zeros(0))

        def grow(items: int) -> int:
            rooms[number] = np.zeros(0)
            if sum(room.nbytes for room in rooms) + items * item_bytes > free:
                raise Declined
            rooms[number] = np.zeros(items * item_bytes, np.uint8)
            return int(rooms[number].ctypes.data)

        capacity, address = f.cell("i64"), f.cell("i64")
        with f.when(f.let(f"icmp ugt i64 {size}, {f.let(f'load i64, ptr {capacity}')}")):
            f.do(f"store i64 {f.ask(grow, size)}, ptr {address}")
            f.do(f"store i64 {size}, ptr {capacity}")
        return f.let(f"inttoptr i64 {f.let(f'load i64, ptr {address}')} to ptr")

    @contextmanager
    def allocated(self, buffer: Buffer, extents: Sequence[str]) -> Iterator[None]:
        f, size = self.f, "1"
        if buffer in self.live or buffer in self.engine.memories or self.engine.scratch_bytes > MEMORY_LIMIT // 2:
            raise Declined
        for extent in extents:  # both factors are small, so no product wraps
            size = f.let(f"mul i64 {size}, {extent}")
            f.stop_if(f.let(f"icmp ugt i64 {f.let(f'or i64 {size}, {extent}')}, {(1 << 31) - 1}"))
        if extents:
            values, poison = self._room(size, buffer.dtype.bytes), self._room(size, 1)
            f.spend(f.let(f"lshr i64 {size}, 6"))
            f.fill(poison, 1, size)
        else:
            values, poison = f.cell(numbers.stored_kind(buffer.dtype)), f.cell("i8")
            f.do(f"store i8 1, ptr {poison}")
        freed = f.cell("i1") if buffer in self.freed else None
        if freed:
            f.do(f"store i1 false, ptr {freed}")
        self.live[buffer] = Place(extents, size, values, poison, freed)
        yield
        del self.live[buffer]

    def _alive(self, buffer: Buffer) -> Place:
        place = self.of(buffer)
        if place.freed:
            self.f.stop_if(self.f.let(f"load i1, ptr {place.freed}"))
        return place

    def free(self, buffer: Buffer) -> None:
        self.f.do(f"store i1 true, ptr {self._alive(buffer).freed}")

    @contextmanager
    def tracking(self, loop: For) -> Iterator[str]:
        """Gives a pointer to the present stamp, which each iteration must lower. Any dependence stops the run."""
        f, present = self.f, self.f.cell("i64", _HIGHEST_STAMP)
        first = f.let(f"sub i64 {f.let(f'load i64, ptr {present}')}, 1")
        outer = [b for b in written_buffers(loop) if b in self.live or b in self.engine.memories]
        shared = [self.of(buffer) for buffer in sorted(outer, key=lambda buffer: buffer.name)]
        shared = [place for place in shared if place.extents or loop.kind is not LoopKind.LOCKSTEP]
        for place in shared:
            place.stamps.append(_Stamps(self._room(place.size, 8), self._room(place.size, 8), first, present, False))
        yield present
        for place in shared:
            place.stamps.pop()

    def address(self, buffer: Buffer, indices: Sequence[str], writes: bool, line: int) -> str:
        f, place, address = self.f, self._alive(buffer), "0"
        extents = [place.size] if len(indices) == 1 else place.extents
        if len(extents) != len(indices):
            raise Declined
        f.stop_if(f.either(*(f.let(f"icmp uge i64 {i}, {n}") for i, n in zip(indices, extents, strict=True))))
        for index, extent in zip(indices, extents, strict=True):
            address = index if address == "0" else f.let(f"add i64 {f.let(f'mul i64 {address}, {extent}')}, {index}")
        for stamps in place.stamps:
            self._stamp(stamps, address, writes, line)
        return address

    def _stamp(self, stamps: _Stamps, address: str, writes: bool, line: int) -> None:
        f = self.f
        present = f.let(f"load i64, ptr {stamps.present}")
        for plane in (stamps.writes, stamps.reads):
            pointer = self.element(plane, "i64", address)
            held = f.let(f"load i64, ptr {pointer}, align 1")
            held = f.choose(f.let(f"icmp sgt i64 {held}, {stamps.first}"), "i64", 0, held)
            if writes or plane == stamps.writes:
                f.stop_if(f.let(f"icmp sgt i64 {held}, {present}"))
            if writes == (plane == stamps.writes):
                stamp = f.let(f"sub i64 {present}, {line * stamps.has_lines}")
                f.do(f"store i64 {f.intrinsic('smax', 'i64', 'i64', held, stamp)}, ptr {pointer}, align 1")

    def element(self, pointer: str, kind: str, address: str) -> str:
        return pointer if address == "0" else self.f.let(f"getelementptr {kind}, ptr {pointer}, i64 {address}")
