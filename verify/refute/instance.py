"""A problem at one choice of sizes: inputs for it, and each side's arguments for a run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from refimpl.errors import Fault, InputError
from refimpl.interpreter.inputs import Style, draw
from refimpl.ir import Buffer, DType, Var, While, find
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument, Problem, Side
from verify.checker.rules.run.elements import Sized
from verify.refute.obeying import Cell, Obeying, Tensors
from verify.refute.work import estimate_work
from verify.search.terms.facts import Facts
from verify.search.terms.samples import EDGE_DRAWS, FINITE_DRAWS, Sample

__all__ = ["Instance", "Tensors"]

_MOST_WORK = 400_000_000_000  # IR nodes evaluated
_SHORT_WORK = 3_000
_MOST_ELEMENTS = 1 << 27
_MOST_BYTES = 1 << 60
_DRAWS = {"small": FINITE_DRAWS[0], "random": FINITE_DRAWS[3], "edges": EDGE_DRAWS[0]}


class Instance(Sized):
    """`wishes` are values that a failed step suggests for elements of integer inputs."""

    def __init__(
        self,
        problem: Problem,
        sizes: Mapping[Var, int],
        facts: Facts | None = None,
        wishes: Mapping[Cell, int] | None = None,
    ) -> None:
        super().__init__(problem, sizes)
        self.facts, self.obeying, self.wishes = facts or Facts(problem), Obeying(problem, sizes), wishes or {}
        self.spare_iterations = 70_000  # of while loops, beyond `work`: enough for a 16-bit counter to wrap

    @property
    def named_sizes(self) -> dict[str, int]:
        return {var.name: value for var, value in self.sizes.items()}

    @cached_property
    def can_run(self) -> bool:
        try:
            elements = sum(math.prod(self.shape(argument)) for argument in self.problem.arguments)
            return self.sizes_fit and elements <= _MOST_ELEMENTS and self.work <= _MOST_WORK
        except (Fault, InputError):
            return False

    @property
    def fits_in_memory(self) -> bool:
        """Whether each buffer has an address for each of its bytes, with room to spare."""
        try:
            return all(math.prod(self.shape(a)) * a.dtype.bytes < _MOST_BYTES for a in self.problem.arguments)
        except (Fault, InputError):
            return False

    @cached_property
    def work(self) -> int:
        return sum(estimate_work(side.program, self.sizes_of(side)) for side in self.problem.sides)

    @cached_property
    def engine(self) -> Literal["array", "plain"]:
        """Planning a loop costs more than running a short one. A bound that is data may hide a long one."""
        programs = [side.program for side in self.problem.sides]
        has_data = any(a.dtype.is_integer for a in self.problem.arguments) or find(While, *programs)
        return "plain" if self.work <= _SHORT_WORK and not has_data else "array"

    def logical(self, argument: Argument, side: Side, held: NDArray[Any]) -> NDArray[Any]:
        """The tensor in a side's buffer."""
        layout, shape = argument.layout(side), self.shape(argument)
        return layout.unpack(held.reshape(layout.packed_shape(shape)), shape) if layout else held.reshape(shape)

    @cached_property
    def known(self) -> Tensors:
        """Terms cannot obey the facts on `tied` arrays, so a run on terms gets one choice of their contents."""
        tensors = self.tensors("small") if self.problem.tied else {}
        return {name: tensors[name] for name in self.problem.tied}

    def on_entry(self, argument: Argument, position: int, dtype: DType) -> Any:
        if (known := self.known.get(argument.name)) is not None:
            return known.view(dtype.numpy)[position].item()
        return super().on_entry(argument, position, dtype)

    def tensors(self, style: Style, seed: int = 0, fills: Mapping[str, int] | None = None) -> Tensors:
        """`fills` gives some arrays one value. Raises `Obstacle` if none are found that obey the facts."""
        for wishes in [self.wishes, {}] if self.wishes else []:
            with suppress(Obstacle):
                return self._drawn(style, seed, wishes, fills or {})
        return self._drawn(style, seed, {}, fills or {})

    def _drawn(self, style: Style, seed: int, wishes: Mapping[Cell, int], fills: Mapping[str, int]) -> Tensors:
        rng, found = np.random.default_rng(seed), {}
        for argument in self.problem.arguments:
            found[argument.name] = draw(rng, argument.dtype, math.prod(self.shape(argument)), style)
            for side in self.problem.sides:
                if argument.layout(side):
                    found[argument.padding_name(side)] = draw(
                        rng, argument.dtype, math.prod(self.held_shape(argument, side)), style
                    )
        for name, value in fills.items():
            found[name].fill(value)
        _set_values(found, self.facts.sample(_DRAWS[style], seed))
        wished = [(name, position) for name, position in wishes if 0 <= position < len(found[name])]
        for name, position in wished:
            found[name][position] = np.array(wishes[name, position]).astype(found[name].dtype)
        self.obeying.mend(found, wished, rng)
        return found

    def tensors_from(self, sample: Sample, everywhere: bool = False) -> Tensors:
        """The sample's values, with small numbers wherever it has none; or one of them `everywhere` in its tensor."""
        tensors = self.tensors("small")
        kept = _set_values(tensors, sample, everywhere)
        tensors |= {name: tensor.copy() for name, tensor in self.known.items()}
        kept += [(name, position) for name, tensor in self.known.items() for position in range(len(tensor))]
        self.obeying.mend(tensors, kept, np.random.default_rng(0))
        return tensors

    def arguments(self, side: Side, tensors: Tensors) -> dict[Var | Buffer, Any]:
        """Fresh arrays for one run."""
        found: dict[Var | Buffer, Any] = {var: 0 for var in side.program.parameters if isinstance(var, Var)}
        found.update(self.sizes_of(side).items())
        for argument in self.problem.arguments:
            array = tensors[argument.name].copy()
            if argument.layout(side):
                positions, pad = self.logical_positions(argument, side), argument.pad_on_entry(side)
                packed = (
                    tensors[argument.padding_name(side)].copy()
                    if pad is None
                    else np.full(len(positions), pad, array.dtype)
                )
                packed[positions >= 0] = array[positions[positions >= 0]]
                array = packed
            found[argument.holders[side.name]] = array.reshape(self.held_shape(argument, side))
        return found


def _set_values(tensors: Tensors, sample: Sample, everywhere: bool = False) -> list[Cell]:
    cells = []
    for term, value in sample.unknowns.items():
        if term.kind == "unknown":
            name, position = term.data[0]
            if 0 <= position < len(tensors.get(name, ())):
                tensors[name].view(term.dtype.numpy)[slice(None) if everywhere else position] = value
                cells.append((name, position))
    return cells
