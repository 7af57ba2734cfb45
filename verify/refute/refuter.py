"""Turning what a proof attempt could not show into a replayed counterexample, where there is one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, product, takewhile
from typing import TypeVar

import numpy as np

from refimpl.interpreter.inputs import Style
from refimpl.ir import Apply, Const, Load, Op, Var, find
from refimpl.ir.operators import COMPARISONS
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Datum, Formula, Symbol, point_of
from verify.checker.dataflow.outputs import Output
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument, Side
from verify.checker.rules.equal import Likeness
from verify.checker.rules.run.elements import Element
from verify.checker.rules.safe import Condition
from verify.checker.statements.model import Model
from verify.checker.statements.places import claim_of
from verify.checker.terms.term import Term
from verify.refute import sizes
from verify.refute.bounded import Bounded, Holds
from verify.refute.exact_sums import sums_are_exact
from verify.refute.faults import replayed_fault
from verify.refute.gap import beyond_rounding
from verify.refute.instance import Instance, Tensors
from verify.refute.limits import BOUNDED_WORK, QUICK_WORK
from verify.refute.not_finite import not_finite, not_finite_element, with_last_nan, with_masks
from verify.refute.obeying import Cell
from verify.refute.ordinary_inputs import OrdinaryInputs
from verify.refute.replay import Outcome, differences, replay, run_both
from verify.refute.special_inputs import special_input
from verify.refute.witnesses import Witnesses
from verify.result import Result, Verdict
from verify.search.arithmetic.examples import Values, allowing, evaluate
from verify.search.polyhedral import Statements, ValueSearch
from verify.search.terms.equalities import Equalities
from verify.search.values.cones import Cones

T = TypeVar("T")

# In IR nodes evaluated.
_WORK_PER_VALUE_QUERY = 2_000
_MOST_WORK_TO_BOUND = 3_000_000_000
_MOST_WORK_PER_ELEMENT = 1_000_000
_MOST_ORDINARY_WORK = 150_000
_MOST_WORK_FOR_A_WARNING = 5_000_000
_MOST_MASKED_WORK = 100_000_000

_EFFORT_ON_A_CELL = 1_200  # of the solver
_MOST_CELLS = 24
_CONE_BUDGET = 60_000
_SHORT_CONE = 1_000
_FEW_ITERATIONS = 500
_MOST_LONG_WORK = 1_000_000
_MOST_UNIFORM_WORK = 50_000_000
_STYLES: tuple[Style, ...] = ("small", "random", "edges")


def first(options: Iterable[T | None]) -> T | None:
    return next(filter(None, options), None)


class Refuter:
    """Each method returns a counterexample, if it finds one. `decided` has what each run on terms came to."""

    def __init__(
        self,
        equalities: Equalities,
        statements: Statements | None,
        decided: dict[Instance, Likeness | Obstacle],
        algebra: bool = False,
    ) -> None:
        self.problem, self.equalities, self.witnesses = (
            equalities.checker.problem,
            equalities,
            Witnesses(equalities, algebra),
        )
        self.ordinary = OrdinaryInputs()
        self.statements, self.decided = statements, decided
        self.saw_reordering = False
        self._instances: dict[tuple[object, ...], Instance] = {}
        self._cells: dict[tuple[object, ...], Result | Likeness | None] = {}
        self._long: dict[tuple[object, ...], bool] = {}
        self._allowed: dict[Instance, int] = {}
        self._ran: set[Instance] = set()
        self._gave_up_a_run = False

    def instance(self, chosen: Mapping[Var, int], wishes: Mapping[Cell, int] | None = None) -> Instance:
        key = (*chosen.values(), *(wishes or {}).items())
        return self._instances.setdefault(key, Instance(self.problem, chosen, self.equalities.facts, wishes))

    def instance_at(self, values: Values) -> Instance:
        wishes = {(at.table.label, at.position.constant): n for at, n in values.items() if isinstance(at, Datum)}
        return self.instance(sizes.sizes_at(self.problem, values), wishes)

    def growing(self, formula: Formula, margins: Sequence[int]) -> Iterator[Instance]:
        return map(self.instance_at, sizes.growing(self.problem, formula, margins))

    def _is_modelled(self, instance: Instance, *sides: Side) -> bool:
        """Where a claim of the reader may fail, only a whole run says what the source does."""
        assert self.statements
        here = sizes.pinned(self.problem, instance.sizes)
        for model in (model for model in self.statements.written if model.side in sides):
            if any(claim_of(fault.subject) for statement in model.statements for fault in statement.faults):
                return False
            claims = (hazard.formula for hazard in model.hazards if claim_of(hazard.subject))
            if not all(self.problem.solver.never(f) or self.problem.solver.never(logic.both(f, here)) for f in claims):
                return False
        return True

    def fault(self, model: Model, condition: Condition) -> Result | None:
        if (values := sizes.smallest(self.problem, condition.formula)) is None:
            return None
        instance = self.instance_at(values)
        return replayed_fault(instance, model, condition, values) if self._is_modelled(instance, model.side) else None

    def poison(self, formula: Formula) -> Result | None:
        """The verdict `unsafe`, if a run at the smallest sizes that `formula` allows gives it."""
        for instance in (instance for instance in self.growing(formula, ()) if instance.can_run):
            with suppress(Obstacle):
                return replay(instance, instance.tensors("small"))
        return None

    def on_terms(self, instance: Instance, most_work: int) -> Result | Holds | None:
        """The bounded method's answer at these sizes, the first time that it has one."""
        is_open = not isinstance(self.decided.get(instance), Likeness) and self._allowed.get(instance, 0) < most_work
        if not (is_open and instance.can_run and instance.work <= most_work):
            return None
        try:
            answer = Bounded(instance, self.witnesses, patience=most_work // _WORK_PER_VALUE_QUERY).decide()
        except Obstacle as obstacle:
            self.decided[instance], self._allowed[instance] = obstacle, most_work
            return None
        if isinstance(answer, Holds):
            self.decided[instance] = answer.likeness
        return answer

    @cached_property
    def takes_powers(self) -> bool:
        return all(
            any(node.op in (Op.EXP, Op.EXP2) for node in find(Apply, side.program)) for side in self.problem.sides
        )

    def on_samples(self, instance: Instance, most_work: int) -> Result | None:
        can_run = instance.can_run and instance.work <= most_work
        return Bounded(instance, self.witnesses, 0).by_samples() if can_run else None

    def holds_at(self, instance: Instance) -> bool:
        return isinstance(self.decided.get(instance), Likeness)

    def thoroughly(self, instance: Instance, most_work: int) -> Result | Holds | None:
        if (answer := self.on_terms(instance, QUICK_WORK)) or self.holds_at(instance):
            return answer
        return self.by_running(instance) or self.on_terms(instance, most_work) or self._on_uniform_inputs(instance)

    def _on_uniform_inputs(self, instance: Instance) -> Result | None:
        if self.holds_at(instance) or not (self._fills and instance.can_run and instance.work <= _MOST_UNIFORM_WORK):
            return None
        return first(self._run(instance, "edges", fills) for fills in self._fills)

    @cached_property
    def _fills(self) -> list[dict[str, int]]:
        """One value throughout each array of integers: an end of its type, which is what fills a narrow accumulator
        first, or one that BEFORE tests for."""
        inputs = [a for a in self.problem.arguments if a.dtype.is_integer and not a.compared]
        if not (arrays := [a for a in inputs if a.shape]):
            return []
        ends = islice(product(*((a.dtype.max, a.dtype.min) for a in arrays)), 4)
        tests = [x for x in find(Apply, self.problem.sides[0].program) if x.op in (Op.EQ, Op.NE) and find(Load, x)]
        sought = (
            next((int(x.value) for x in test.operands if isinstance(x, Const)), 1)
            for test in tests
            if test.operands[0].dtype.is_integer
        )
        return [
            *(dict(zip((a.name for a in arrays), each, strict=True)) for each in ends),
            *({a.name: a.dtype.wrap(value) for a in inputs} for value in islice(dict.fromkeys(sought), 2)),
        ]

    def is_long(self, search: ValueSearch, output: Output, values: Values) -> bool:
        """Whether that cell depends on so many operations that a look at it costs more than an attempt at a proof."""
        at = {symbol: evaluate(symbol, values) for symbol in (*self.problem.free_sizes, *output.cell)}
        if (key := (output, *at.values())) not in self._long:
            cones = Cones(search.flows[0], search.dimensions, at, _SHORT_CONE)
            with suppress(Obstacle):
                cones.of_value(output.values[0], at)
            self._long[key] = cones.budget < 0
        return self._long[key]

    def at_cell(self, search: ValueSearch, output: Output, values: Values) -> Result | Likeness | None:
        """Looks for inputs on which the one cell that `values` gives comes out differently.

        Failing that, it says whether the cell's two terms were seen to be the same or reordered.
        """
        instance = self.instance_at(values)
        at = {symbol: evaluate(symbol, values) for symbol in (*self.problem.free_sizes, *output.cell)}
        is_new = (key := (output, *at.values())) not in self._cells and len(self._cells) < _MOST_CELLS
        if (
            is_new
            and not self.problem.tied
            and not any(s.place.domain.has_data for flow in search.flows for s in flow.model.statements)
            and evaluate(output.domain, at)
            and instance.can_run
            and self._is_modelled(instance, *self.problem.sides)
        ):
            try:
                self._cells[key] = self._compare_cell(search, instance, output, at)
            except Obstacle:
                self._cells[key] = None
        return self._cells.get(key)

    def _compare_cell(
        self, search: ValueSearch, instance: Instance, output: Output, at: Values
    ) -> Result | Likeness | None:
        cones = (Cones(flow, search.dimensions, at, _CONE_BUDGET) for flow in search.flows)
        found = [side.of_value(value, at) for side, value in zip(cones, output.values, strict=True)]
        (a, b), terms, exact = (found[0], found[-1]), self.problem.terms, self.problem.exact
        assert output.argument
        flat = evaluate(ix.flatten(point_of(output.cell), output.dimensions), at)
        element = (instance.padding_element if output.is_padding else instance.element)(output.argument, flat)
        sample = self.equalities.example(terms.any_of(map(terms.is_poison, found))) or self.witnesses.find(a, b)
        rounds_apart = self.witnesses.algebra and self.witnesses.saw_rounding
        if sample is None and not rounds_apart and self._seem_alike(a, b):
            self.witnesses.look_at_specials(a, b, element, instance.named_sizes)
            # Wrapping sums have one normal form in any order, so only their spelling shows the difference.
            same = exact(a) is exact(b) if a.dtype.is_float else a is b
            self.saw_reordering |= not same
            return not_finite(instance, self.equalities, element, a, b) or Likeness(not same)
        sample = sample or self.witnesses.find(a, b)
        return replay(instance, instance.tensors_from(sample), element) if sample else None

    def _seem_alike(self, a: Term, b: Term) -> bool:
        """Where only the longest queries could tell, the samples stand. A proof asks those of its own terms."""
        with allowing(self.problem.solver, _EFFORT_ON_A_CELL):
            return self.equalities.seem_alike(a, b)
        return True

    def by_running(self, instance: Instance, most_work: float = math.inf) -> Result | None:
        """Cheap inputs in the interpreter. A float that differs counts only once order is ruled out as the reason."""
        if instance in self._ran or not instance.can_run or instance.work > most_work:
            return None
        self._ran.add(instance)
        if found := first(self._run(instance, style) for style in _STYLES):
            return found
        with suppress(Obstacle):
            return with_last_nan(instance) if self.equalities.met_zero_product else None
        return None

    def by_running_each(self, instances: Iterable[Instance], most_work: float) -> Result | None:
        return first(self.by_running(instance, most_work) for instance in instances)

    def _run(
        self, instance: Instance, style: Style, fills: Mapping[str, int] | None = None, seed: int = 0
    ) -> Result | None:
        if self._gave_up_a_run:
            instance.spare_iterations = _FEW_ITERATIONS
        try:
            outcomes = run_both(instance, tensors := instance.tensors(style, seed, fills))
        except Obstacle as obstacle:
            self._gave_up_a_run = True
            self.decided.setdefault(instance, obstacle)
            return None
        with suppress(Obstacle):
            return (
                outcomes if isinstance(outcomes, Result) else first(self._explain(instance, style, tensors, outcomes))
            )
        return None

    def _explain(
        self, instance: Instance, style: Style, tensors: Tensors, outcomes: list[Outcome]
    ) -> Iterator[Result | None]:
        """Each way of showing that the differences between two runs are not those of order."""
        if style != "edges" and (element := not_finite_element(instance, outcomes)):
            yield replay(instance, tensors, element)
        for argument in self.problem.outputs:
            if len(wrong := np.flatnonzero(differences(instance, outcomes, argument))):
                for position in dict.fromkeys(wrong[[0, len(wrong) // 2, -1]].tolist()):
                    if not self.witnesses.may_reassociate:
                        yield replay(instance, tensors, instance.element(argument, position))
                    yield self._at_position(instance, argument, position)
                if style == "small" or (style == "random" and instance.work <= BOUNDED_WORK):
                    yield self._beyond_rounding(instance, tensors, outcomes, instance.element(argument, int(wrong[0])))

    def _beyond_rounding(
        self, instance: Instance, tensors: Tensors, outcomes: list[Outcome], element: Element
    ) -> Result | None:
        before, after = (outcome.held(element.argument)[element.addresses[outcome.side.name]] for outcome in outcomes)
        if before != after and sums_are_exact(instance, tensors, element):  # and not merely as +0 and -0
            return replay(instance, tensors, element)
        # Bounding errors is slow where it cannot work on many elements at once.
        affordable = min(_MOST_WORK_TO_BOUND, _MOST_WORK_PER_ELEMENT * len(tensors[element.argument.name]))
        return beyond_rounding(instance, tensors, element.argument) if instance.work <= affordable else None

    def _at_position(self, instance: Instance, argument: Argument, position: int) -> Result | None:
        if self.statements is None or self.statements.attempt.obstacle:
            return None
        search = self.statements.values
        output = next(output for output in search.outputs if output.argument is argument)
        values: dict[Symbol, int] = {self.problem.sizes[var]: value for var, value in instance.sizes.items()}
        for symbol, extent in reversed(list(zip(output.cell[1:], output.dimensions[1:], strict=True))):
            position, values[symbol] = divmod(position, evaluate(extent, values))
        found = self.at_cell(search, output, values | dict.fromkeys(output.cell[:1], position))
        return found if isinstance(found, Result) else None

    def by_masking(self) -> Result | None:
        """A proof takes the elements that BEFORE reads to be finite, which a mask is not."""
        for instance in self.growing(TRUE, (3,)):
            with suppress(Obstacle):
                if instance.can_run and instance.work <= _MOST_MASKED_WORK and (found := with_masks(instance)):
                    return found
        return None

    @cached_property
    def by_ordinary_inputs(self) -> Result | None:
        """Equality as real numbers gives way to a NaN that only AFTER makes."""
        instances = (each for each in self.growing(TRUE, (3, 20, 140)) if each.can_run)
        most = _MOST_ORDINARY_WORK if self.problem.free_sizes else _MOST_MASKED_WORK
        return first(map(self.ordinary.not_finite, takewhile(lambda each: each.work <= most, instances)))

    def special_input(self) -> str:
        """For a warning. Runs stand in where a cell was too long to look at, or was decided by comparisons."""
        nodes = (node for side in self.problem.sides for node in find(Apply, side.program))
        compares = any(node.op in COMPARISONS and node.operands[0].dtype.is_float for node in nodes)
        if self.witnesses.special_input or not (compares or any(self._long.values())):
            return self.witnesses.special_input
        with suppress(Obstacle):
            for instance in self.growing(TRUE, (9,)):
                is_short = instance.can_run and instance.work <= _MOST_WORK_FOR_A_WARNING
                if is_short and (seen := special_input(instance)):
                    return seen
        return ""

    def at_assorted_sizes(self, most_work: int, most_runs: int | None = None) -> Result | None:
        chosen = islice(sizes.assorted_sizes(self.problem), most_runs)
        return self.by_running_shrunk(map(self.instance, chosen), most_work)

    def by_running_shrunk(self, instances: Iterable[Instance], most_work: int) -> Result | None:
        return self._shrunk(instances, lambda instance: self.by_running(instance, most_work))

    @cached_property
    def on_long_inputs(self) -> Result | None:
        """A narrow counter overflows only if nearly every element adds to it, and a narrow position only late."""

        def attempt(instance: Instance) -> Result | None:
            if not instance.can_run or instance.work > _MOST_LONG_WORK:
                return None
            # With one seed, each long input would start as the shorter ones do.
            return self._on_uniform_inputs(instance) or self._run(instance, "random", seed=instance.work)

        return self._shrunk(map(self.instance, sizes.long_sizes(self.problem) if self._fills else ()), attempt)

    def _shrunk(self, instances: Iterable[Instance], attempt: Callable[[Instance], Result | None]) -> Result | None:
        """The first counterexample, at smaller sizes if it shows there too."""
        for instance in instances:
            if found := attempt(instance):
                smaller = map(attempt, map(self.instance, sizes.smaller_sizes(self.problem, instance.sizes)))
                return first(r for r in smaller if r and r.verdict in (found.verdict, Verdict.UNSAFE)) or found
        return None
