"""Inputs that obey the facts on data, and BEFORE's preconditions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refimpl.errors import Fault, InputError
from refimpl.interpreter import evaluate_index, shape_of
from refimpl.interpreter.plain import PlainEngine
from refimpl.ir import Apply, Const, DType, Expr, Load, Select, Var, find
from refimpl.ir.printer import format_expr
from refimpl.semantics import compute
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import constant
from verify.checker.obstacle import Obstacle, insist
from verify.checker.problem import ElementFact, Problem
from verify.posing.pose import Posed
from verify.posing.preconditions import leading_assertions
from verify.refute.sizes import pinned
from verify.search.arithmetic.examples import evaluate

Tensors: TypeAlias = dict[str, NDArray[Any]]  # flat, by the names that terms give their unknowns
Cell: TypeAlias = tuple[str, int]

_MOST_POINTS = 1 << 26
_MOST_ROUNDS = 80
_MOST_SOLVED = 2_000  # instances of the facts in one query
_NONE_FOUND = "no input was found that meets the facts on arrays at these sizes"


class Obeying:
    """At one choice of sizes."""

    def __init__(self, problem: Problem, sizes: Mapping[Var, int]) -> None:
        self.problem, self.sizes = problem, dict(sizes)

    def holds(self, tensors: Tensors) -> bool:
        return self.broken(tensors) is None

    def broken(self, tensors: Tensors) -> str | None:
        """The wording of a fact or a precondition that an input does not meet."""
        failing = (f for f in self.problem.on_elements if any(len(cells) for _, cells in self._blamed(f, tensors)))
        return self.broken_by_scalars(tensors) or next((fact.wording for fact in failing), None)

    def broken_by_scalars(self, tensors: Tensors) -> str | None:
        """One that faults is left to the run, and so is one on a scalar that `tensors` lacks."""
        for condition in self._on_scalars:
            known = (var for var in find(Var, condition) if var in self.sizes or var.name in tensors)
            with suppress(Fault, InputError):
                if not PlainEngine({var: self._scalar(var, tensors) for var in known}, ()).control(condition, "a fact"):
                    return format_expr(condition)
        return None

    @cached_property
    def _on_scalars(self) -> list[Expr]:
        """With the preconditions that no proof can use, such as those that call the maths library."""
        facts = self.problem.on_data if isinstance(self.problem, Posed) else ()
        return [*(fact.condition for fact in facts), *leading_assertions(self.problem.sides[0].program)]

    def mend(self, tensors: Tensors, kept: Sequence[Cell], rng: np.random.Generator) -> None:
        """Changes any elements but those `kept` until the facts hold, or raises `Obstacle`."""
        facts = self.problem.on_elements
        free = {name: np.ones(len(tensor), bool) for name, tensor in tensors.items()} if facts else {}
        for name, position in kept if facts else ():
            free[name][position] = False
        self._redraw(
            [fact for fact in facts if len({x.indices for x in find(Load, fact.condition)}) == 1], tensors, free, rng
        )
        for fact in facts:
            self._rearrange(fact, tensors, free, rng)
        if not self._redraw(facts, tensors, free, rng):
            self._solve(tensors, free)
            insist(self._redraw(facts, tensors, free, rng), _NONE_FOUND)

    def _redraw(self, facts: Sequence[ElementFact], tensors: Tensors, free: Tensors, rng: np.random.Generator) -> bool:
        for _ in range(_MOST_ROUNDS):
            wrong = [(fact, *found) for fact in facts for found in self._blamed(fact, tensors) if len(found[1])]
            if not wrong:
                return True
            for fact, load, cells in wrong:
                cells, tensor = cells[free[load.buffer.name][cells]], tensors[load.buffer.name]
                copies = tensor[rng.integers(0, len(tensor), len(cells))]  # which spreads what is right already
                drawn = self._drawn(fact, load.dtype, tensors, len(cells), rng)
                tensor[cells] = np.where(rng.random(len(cells)) < (0.5 if len(tensor) > 99 else 0), copies, drawn)
        return False

    def _drawn(self, fact: ElementFact, dtype: DType, tensors: Tensors, count: int, rng: np.random.Generator) -> Any:
        """Numbers at, beside and between those that the fact names."""
        named = [node.value for node in find(Const, fact.condition)]
        named += [self._scalar(var, tensors) for var in find(Var, fact.condition) if var not in fact.variables]
        marks = np.array([0, 1, *(sign * x for x in named if math.isfinite(x) for sign in (1, 1, 1, -1))], float)
        a, b = rng.choice(marks, count), rng.choice(marks, count)
        found = np.where(rng.random(count) < 0.5, a + rng.integers(-1, 2, count), a + (b - a) * rng.random(count))
        if dtype.is_float:
            found = np.where(rng.random(count) < 0.5, np.rint(found), found)
        with np.errstate(all="ignore"):
            return (found if dtype.is_float else np.clip(np.rint(found), dtype.min, dtype.max)).astype(dtype.numpy)

    def _rearrange(self, fact: ElementFact, tensors: Tensors, free: Tensors, rng: np.random.Generator) -> None:
        """Tries the orders that facts between elements mostly ask for."""
        name = find(Load, fact.condition)[0].buffer.name
        if free[name].all() and any(len(cells) for _, cells in self._blamed(fact, tensors)):
            rising, counted = np.sort(tensors[name]), np.arange(len(tensors[name])).astype(tensors[name].dtype)
            between = np.clip(rising, *sorted(tensors[name][[0, -1]]))  # which keeps ends that other facts have set
            between[[0, -1]] = sorted(tensors[name][[0, -1]])
            for order in (between, between[::-1].copy(), rng.permutation(counted), counted):
                if not any(len(cells) for _, cells in self._blamed(fact, tensors | {name: order})):
                    tensors[name] = order
                    return

    def _solve(self, tensors: Tensors, free: Tensors) -> None:
        problem, laws = self.problem, self.problem.solver.laws
        names = [name for name in sorted(problem.tied) if tensors[name].dtype.kind in "iub"]
        span = range(-1, max((len(tensors[name]) for name in names), default=0) + 1)
        insist(sum(len(span) ** len(law.variables) for law in laws) <= _MOST_SOLVED, _NONE_FOUND)
        points = ((law, point) for law in laws for point in itertools.product(span, repeat=len(law.variables)))
        cells = {(name, n): problem.table(name)(constant(n)) for name in names for n in range(len(tensors[name]))}
        given = (logic.equal(x, int(tensors[name][n])) for (name, n), x in cells.items() if not free[name][n])
        instances = (law.at([*map(constant, point)]) for law, point in points)
        values = problem.solver.example(logic.both(pinned(problem, self.sizes), *given, *instances), complete=True)
        if values is None:
            raise Obstacle(_NONE_FOUND)
        for (name, n), element in cells.items():
            tensors[name][n] = np.array(evaluate(element, values)).astype(tensors[name].dtype)

    def _scalar(self, var: Var, tensors: Tensors) -> Any:
        return self.sizes[var] if var in self.sizes else tensors[var.name][0].item()

    def _blamed(self, fact: ElementFact, tensors: Tensors) -> Iterator[tuple[Load, NDArray[np.int64]]]:
        """For each element that the fact names, its positions where the fact fails."""
        ranges = [range(*(evaluate_index(end, self.sizes) for end in ends)) for ends in fact.ranges]
        insist(math.prod(map(len, ranges)) <= _MOST_POINTS, "a fact on arrays has too many instances to test")
        grids = np.meshgrid(*(np.arange(each.start, each.stop) for each in ranges), indexing="ij")
        at = {var: grid.reshape(-1) for var, grid in zip(fact.variables, grids, strict=True)}
        inside = np.ones(math.prod(map(len, ranges)), bool)
        for bound in fact.inside:
            inside &= self._value(bound, at, tensors)
        if inside.any():
            at = {var: values[inside] for var, values in at.items()}
            fails = np.broadcast_to(~self._value(fact.condition, at, tensors), int(inside.sum()))
            loads = find(Load, fact.condition)
            for load in (load for load in loads if load.dtype.bits == 64 and load.dtype.is_integer):
                if load.buffer.name in self.problem.tied:  # the fact is exact, but this arithmetic would wrap
                    fails = fails | (np.abs(self._value(load, at, tensors).astype(float)) > 2**32)
            for load in loads:
                yield load, np.broadcast_to(self._position(load, at, tensors), fails.shape)[fails]

    def _position(self, load: Load, at: Mapping[Var, Any], tensors: Tensors) -> Any:
        indices = tuple(self._value(index, at, tensors) for index in load.indices)
        return indices[0] if len(indices) == 1 else np.ravel_multi_index(indices, shape_of(load.buffer, self.sizes))

    def _value(self, expr: Expr, at: Mapping[Var, Any], tensors: Tensors) -> Any:
        match expr:
            case Const():
                return np.asarray(expr.value, expr.dtype.numpy)
            case Var():
                return np.asarray(at[expr] if expr in at else self._scalar(expr, tensors), expr.dtype.numpy)
            case Load():
                return np.asarray(tensors[expr.buffer.name][self._position(expr, at, tensors)])
            case Select():
                return np.where(*(self._value(x, at, tensors) for x in (expr.condition, expr.then, expr.otherwise)))
        assert isinstance(expr, Apply)
        operands = [self._value(operand, at, tensors) for operand in expr.operands]
        try:
            return np.asarray(compute(expr.op, operands, expr.operands[0].dtype, expr.to)[0])
        except ZeroDivisionError:
            raise Obstacle("a fact on arrays divides by zero") from None
