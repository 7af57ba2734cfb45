"""Rule *run*: at one choice of sizes, both programs run in the plain interpreter with terms in place of data.

Proposed: a limit on the iterations of while loops, and what the rule *equal* takes. Shown:

    no input breaks a claim of the reader, or else the source runs as it is written;
    no input meets the condition of a fault, or makes a compared element poison;
    the two terms of each compared element are equal.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from refimpl.errors import Fault, InputError, Position
from refimpl.interpreter.oversized import front_of_scratch
from refimpl.ir import DType, For, Program, Var, find
from refimpl.ir.claims import as_written
from refimpl.recursion import deep_recursion
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument, Side
from verify.checker.rules.equal import Likeness, is_impossible, likeness
from verify.checker.rules.run.elements import Element, Sized
from verify.checker.rules.run.engine import Cells, SymbolicEngine
from verify.checker.terms.finite import is_finite, ordinary
from verify.checker.terms.normal import ReorderedForm
from verify.checker.terms.term import Term, is_input


class Run:
    """Making one runs both programs, and raises the `Fault` if one of them has it on every input."""

    def __init__(self, checker: Checker, sized: Sized) -> None:
        self.checker, self.sized, self.terms = checker, sized, checker.terms
        self.iterations = checker.proof.needed("run", "iterations", int, sized)
        self.ran_as_written = False
        self.doubt: Obstacle | None = None
        self.engines = [self._execute(side, side.twins.program) for side in sized.problem.sides]

    def _execute(self, side: Side, whole: Program) -> SymbolicEngine:
        engine, failure = self.checker.runs.get(key := (side, whole, *self.sized.sizes.values())), None
        if engine is None:
            try:
                with deep_recursion(), front_of_scratch(whole) as program, np.errstate(all="ignore"):
                    (engine := self._engine(side, program)).run(program.body)
            except (Fault, InputError, Obstacle) as error:
                failure = Obstacle(error.cause, error.position) if isinstance(error, InputError) else error
        for fails, claim in engine.claims if engine else ():
            if not is_impossible(self.checker, fails, claim.message):
                doubt = Obstacle(f"in {side.name.upper()}, it was not shown that {claim.message}", claim.position)
                if whole.as_written is None:
                    raise doubt
                self.ran_as_written = True
                if whole.reorders or whole.is_open or any(loop.kind.can_race for loop in find(For, whole)):
                    self.doubt = doubt  # other runs of the source are legal too, so this one can only refute
                return self._execute(side, as_written(whole))
        if failure or engine is None:
            raise failure or AssertionError
        if not engine.took_proposals:
            self.checker.runs[key] = engine
        return engine

    def _engine(self, side: Side, program: Program) -> SymbolicEngine:
        engine = SymbolicEngine(program, self.sized.sizes_of(side), self.terms, partial(is_impossible, self.checker))
        engine.most_iterations = self.iterations
        for argument in self.sized.problem.arguments:
            for holder in argument.views(side):
                if isinstance(holder, Var):
                    engine.values[holder] = self.terms.input(argument.name, 0, holder.dtype)
                else:
                    initial = self._initial(argument, side, holder.dtype)
                    cells: Any = Cells(engine, holder.dtype, self.sized.held_shape(argument, side), initial)
                    engine.memories[holder] = cells
        return engine

    def _initial(self, argument: Argument, side: Side, dtype: DType) -> Callable[[int], Any]:
        element = partial(self.sized.on_entry, argument, dtype=dtype)
        if argument.layout(side) is None:
            return element
        logical, pad = self.sized.logical_positions(argument, side), argument.pad_on_entry(side, dtype)

        def initial(address: int) -> Any:
            if logical[address] >= 0:
                return element(int(logical[address]))
            return self.terms.input(argument.padding_name(side), address, dtype) if pad is None else pad

        return initial

    @cached_property
    def finals(self) -> list[tuple[Element, Term, Term]]:
        """The compared elements that either side writes, and all padding that must hold its pad value."""
        found, sides = [], list(zip(self.sized.problem.sides, self.engines, strict=True))
        for argument in self.sized.problem.outputs:
            cells: dict[str, Any] = {s.name: engine.memories[argument.holders[s.name]] for s, engine in sides}  # type: ignore[index]
            for element in self.sized.elements(argument, {name: held.written for name, held in cells.items()}):
                held = (element.pad if at is None else cells[name].read(at) for name, at in element.addresses.items())
                terms = [self.engines[0].term(value, argument.dtype) for value in held]
                found.append((element, terms[0], terms[-1]))
        return found

    def faults(self) -> Iterator[tuple[Term, str, Position | None]]:
        """Each condition that must be impossible, with that claim."""
        found = [hazard for engine in self.engines for hazard in engine.hazards]
        found += [(self.terms.is_poison(term), "poison", None) for _, a, b in self.finals for term in (a, b)]
        return ((term, f"no input causes a {kind} fault", position) for term, kind, position in dict.fromkeys(found))

    @cached_property
    def form(self) -> ReorderedForm:
        """An input is ordinary if BEFORE reads it."""
        before = self.engines[0]
        passed = {before.values[var] for var in self.sized.problem.scalars_that_before_reads}

        def known(term: Term) -> float:
            choices = term.operands[1:] if term.kind == "pick" else (term,)
            is_read = all(map(is_input, choices)) and (term in before.loaded or term in passed)
            return ordinary(term.dtype) if is_read else math.inf

        return ReorderedForm(self.terms, lambda term: is_finite(term, known))

    def prove(self) -> Likeness:
        for condition, claim, position in self.faults():
            if not is_impossible(self.checker, condition, claim):
                raise Obstacle(f"it was not shown that {claim}", position)
        worst = Likeness.EXACT
        for element, a, b in self.finals:
            if (found := likeness(self.checker, a, b, self.form, worst)) is None:
                raise Obstacle(f"the two values of {element} were neither shown equal nor told apart")
            worst = max(worst, found)
        if self.doubt:
            raise self.doubt
        return worst
