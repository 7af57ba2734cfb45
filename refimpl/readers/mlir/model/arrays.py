"""Tensors and vectors are values: each is the expression of its element at a point.

Copying a tensor at each update would be right, but beyond the prover. So an update overwrites the scratch that holds
its operand, and is logged there. If the old value is then read, the function is read again with a copy at that update.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import Buffer, DType, Expr, Load, find
from refimpl.readers.mlir.model.memrefs import MemRef, Point, Slice, any_point

Path: TypeAlias = tuple[Slice, ...]


@dataclass(eq=False)
class Log:
    """The updates of one buffer, in the order of the text, each with the slices that lead to what it wrote.

    Only code directly in the loop `owner` may update it, since a later iteration would see what a deeper one did.
    """

    owner: object
    updates: list[tuple[Hashable, Path]] = field(default_factory=list)


@immutable
class Home:
    """Where an array is kept, as of the first `version` updates of the log."""

    view: MemRef
    log: Log
    version: int
    path: Path = ()

    def spoiled_by(self, spared: Path | None = None) -> list[Hashable]:
        """The first update since then, if any, apart from those within the slice `spared`."""
        within = None if spared is None else self.path + spared
        later = self.log.updates[self.version :]
        return [update for update, path in later if within is None or path[: len(within)] != within][:1]

    def sliced(self, name: str, part: Slice) -> Home:
        return Home(self.view.sliced(name, part), self.log, self.version, (*self.path, part))

    def is_at(self, other: Home | None) -> bool:
        return other is not None and other.log is self.log and other.path == self.path


@immutable(eq=False)
class Array:
    """`at` must be called where its result is evaluated. An `undefined` array needs no copying."""

    shape: Point
    dtype: DType
    at: Callable[[Point], Expr]
    home: Home | None = None
    undefined: bool = False

    def mapped(self, shape: Point, outer: Callable[[Point], Point]) -> Array:
        return Array(shape, self.dtype, lambda point: self.at(outer(point)), undefined=self.undefined)

    def reads(self, *buffers: Buffer) -> bool:
        return any(load.buffer in buffers for load in find(Load, self.at(any_point(self.shape))))


Value: TypeAlias = Expr | Array | MemRef


def computed(shape: Point, at: Callable[[Point], Expr]) -> Array:
    return Array(shape, at(any_point(shape)).dtype, at)


def filled(shape: Point, value: Expr) -> Array:
    return Array(shape, value.dtype, lambda _: value)
