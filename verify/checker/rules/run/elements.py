"""A problem at one choice of sizes: the shapes of its tensors, and the elements that are compared."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refimpl.immutable import immutable
from refimpl.interpreter.plain import evaluate_index, shape_of
from refimpl.ir import Buffer, DType, Number, Var
from verify.checker.problem import Argument, Problem, Side


@immutable
class Element:
    """One compared element and its flat address on each side. A side without one stands for the value `pad`."""

    argument: Argument
    subscripts: tuple[int, ...]
    addresses: dict[str, int | None]
    pad: Number | None = None

    def __str__(self) -> str:
        name = f"{self.argument.name}{list(self.subscripts) or ''}"
        return name if self.pad is None else f"the padding at packed {name}"


class Sized:
    def __init__(self, problem: Problem, sizes: Mapping[Var, int]) -> None:
        self.problem, self.sizes = problem, dict(sizes)
        self._positions: dict[tuple[Argument, Side], NDArray[np.int64]] = {}

    def on_entry(self, argument: Argument, position: int, dtype: DType) -> Any:
        return self.problem.terms.input(argument.name, position, dtype)

    def sizes_of(self, side: Side) -> dict[Var, int]:
        return {var: evaluate_index(expr, self.sizes) for var, expr in side.sizes.items()}

    @property
    def sizes_fit(self) -> bool:
        sizes = (size for side in self.problem.sides for size in self.sizes_of(side).items())
        return all(var.dtype.min <= value <= var.dtype.max for var, value in sizes)

    def shape(self, argument: Argument) -> tuple[int, ...]:
        return tuple(evaluate_index(extent, self.sizes) for extent in argument.shape)

    def held_shape(self, argument: Argument, side: Side) -> tuple[int, ...]:
        holder = argument.holders[side.name]
        return shape_of(holder, self.sizes_of(side)) if isinstance(holder, Buffer) else ()

    def logical_positions(self, argument: Argument, side: Side) -> NDArray[np.int64]:
        """For each flat address of a side's buffer, the flat position in the tensor, or -1 in the padding."""
        if (argument, side) not in self._positions:
            shape, layout = self.shape(argument), argument.layout(side)
            positions = np.arange(math.prod(shape)).reshape(shape)
            self._positions[argument, side] = (
                replace(layout, pad_value=None).pack(positions, -1) if layout else positions
            ).reshape(-1)
        return self._positions[argument, side]

    def element(self, argument: Argument, position: int) -> Element:
        addresses: dict[str, int | None] = {
            side.name: int(np.flatnonzero(self.logical_positions(argument, side) == position)[0])
            if argument.layout(side)
            else position
            for side in self.problem.sides
        }
        return Element(argument, tuple(map(int, np.unravel_index(position, self.shape(argument)))), addresses)

    def padding_element(self, argument: Argument, address: int) -> Element:
        last = self.problem.sides[-1]
        addresses = {
            side.name: address if side is last or argument.has_one_layout else None for side in self.problem.sides
        }
        subscripts = tuple(map(int, np.unravel_index(address, self.held_shape(argument, last))))
        return Element(argument, subscripts, addresses, argument.pad_on_exit(last))

    def compared_padding(self, argument: Argument) -> list[int]:
        last = self.problem.sides[-1]
        if argument.pad_on_exit(last) is None:
            return []
        return [int(address) for address in np.flatnonzero(self.logical_positions(argument, last) < 0)]

    def elements(self, argument: Argument, addresses: Mapping[str, Collection[int]]) -> list[Element]:
        """The compared elements at these addresses of either side, and all compared padding."""
        positions: set[int] = set()
        for side in self.problem.sides:
            chosen = list(addresses[side.name])
            positions.update(
                self.logical_positions(argument, side)[chosen].tolist() if argument.layout(side) else chosen
            )
        found = [self.element(argument, position) for position in sorted(positions - {-1})]
        return found + [self.padding_element(argument, address) for address in self.compared_padding(argument)]
