"""Deciding a problem at one choice of sizes, with the terms that the rule *run* gives."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from refimpl.errors import Fault
from refimpl.immutable import immutable
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.proof import Proposals
from verify.checker.rules.equal import Likeness, likeness
from verify.checker.rules.run.elements import Element
from verify.checker.rules.run.run import Run
from verify.checker.terms.term import Term, bottom_up
from verify.refute.instance import Instance
from verify.refute.not_finite import not_finite
from verify.refute.replay import replay
from verify.refute.witnesses import Witnesses
from verify.result import Result
from verify.search.proposer import Proposer, merged
from verify.search.terms.samples import Sample

_MOST_UNDECIDED = 3
_FEW_ELEMENTS = 5
_SPARE_ITERATIONS = 2_000


@immutable
class Holds:
    """The claim holds at these sizes, by these proposals. `runs` spares the checker running the programs again."""

    likeness: Likeness
    proposals: Proposals
    runs: dict[Any, Any]


class Bounded:
    """`patience` is in the solver's units of effort."""

    def __init__(self, instance: Instance, witnesses: Witnesses, patience: int) -> None:
        self.instance, self.witnesses, self.equalities, self.patience = (
            instance,
            witnesses,
            witnesses.equalities,
            patience,
        )
        handlers: dict[str, Any] = {
            "equal": self.equalities.propose_equal,
            "impossible": self.equalities.propose_impossible,
            "real terms": lambda: witnesses.algebra or None,
        }
        self.checker = Checker(
            instance.problem, Proposer(handlers | {"run": lambda _: instance.work + _SPARE_ITERATIONS})
        )

    def decide(self) -> Result | Holds:
        """A replayed refutation, or what the rule accepts. Otherwise it raises `Obstacle`."""
        try:
            run = Run(self.checker, self.instance)
        except Fault as fault:
            return self._refuted(Sample(), Obstacle(f"a fault did not replay: {fault.message}", fault.position))
        for condition, claim, position in run.faults():
            if sample := self.equalities.example(condition):
                below = bottom_up([condition, *self.equalities.facts.unknowns])
                needed = Sample(given={term: sample.value(term) for term in below if term.kind == "unknown"})
                return self._refuted(needed, Obstacle(f"it was not shown that {claim}", position))
        if result := self._difference(run):
            return result
        if self.instance.known:
            raise Obstacle(f"runs on terms tried only one choice of {', '.join(sorted(self.instance.known))}")
        return Holds(run.prove(), merged({"method": {"values": "bounded"}}, self.checker.proof.used), self.checker.runs)

    def by_samples(self) -> Result | None:
        """Only the cheap part of `decide`."""
        with suppress(Fault, Obstacle):
            finals = Run(self.checker, self.instance).finals
            some = [*finals[:: max(len(finals) // _FEW_ELEMENTS, 1)], *finals[-1:]]
            return next(filter(None, (self._refute(*final) for final in some)), None)
        return None

    def _difference(self, run: Run) -> Result | None:
        for final in run.finals:  # cheap inputs on every element, before the solver on any
            if result := self._refute(*final):
                return result
        worst, solver, undecided = Likeness.EXACT, self.checker.solver, list[Element]()
        limit = solver.effort + self.patience
        for element, a, b in run.finals:
            found = likeness(self.checker, a, b, run.form, worst) if solver.effort <= limit else None
            if found is None:
                if result := self._refute(element, a, b) or not_finite(self.instance, self.equalities, element, a, b):
                    return result
                if len(undecided := [*undecided, element]) > _MOST_UNDECIDED:
                    break
            elif found > worst:
                worst = found
                self.witnesses.look_at_specials(a, b, element, self.instance.named_sizes)
        if undecided:
            raise Obstacle(f"the two values of {undecided[0]} were neither shown equal nor told apart")
        return None

    def _refute(self, element: Element, a: Term, b: Term) -> Result | None:
        sample = self.witnesses.find(a, b)
        return self._refuted(sample, Obstacle(f"a difference in {element} did not replay"), element) if sample else None

    def _refuted(self, sample: Sample, failure: Obstacle, element: Element | None = None) -> Result:
        result = replay(self.instance, self.instance.tensors_from(sample), element)
        if result is None and element is None:  # a race needs the other iteration to take its branch too
            result = replay(self.instance, self.instance.tensors_from(sample, everywhere=True))
        if result is None:
            raise failure
        return result
