"""One side's model, with the steps that have led to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import field, replace
from typing import Any

from refimpl.immutable import immutable
from verify.checker.arithmetic.forms import Form
from verify.checker.checker import Checker
from verify.checker.proof import Proposals
from verify.checker.rules.reindex.steps import apply_step, stage_of
from verify.checker.statements.model import Model
from verify.checker.statements.places import Loop
from verify.search.proposer import Proposer, merged


@immutable
class Draft:
    checker: Checker
    model: Model
    proposals: Proposals = field(default_factory=dict)

    def then(self, rule: str, proposal: Any, **handlers: Callable[..., Any]) -> Draft:
        """With one more step, which its rule has checked. `handlers` make the further proposals that it asks for."""
        stage, proposer = stage_of(self.model), Proposer(handlers)
        steps = [*self.proposals.get("reindex", {}).get(stage, ()), {rule: proposal}]
        model = apply_step(replace(self.checker, proof=proposer), self.model, len(steps) - 1, steps[-1])
        return Draft(self.checker, model, merged(self.proposals, proposer.used, {"reindex": {stage: steps}}))

    def once_safe(self) -> Draft:
        return replace(self, model=self.model.taken_as_safe())

    @property
    def loops(self) -> list[Loop]:
        """Those with statements in them, outermost first."""
        loops = (loop for statement in self.model.statements for loop in statement.place.loops)
        return list({loop.counter: loop for loop in loops if loop.counter.low < loop.counter.high}.values())

    @property
    def domains(self) -> Iterator[Form]:
        return (access.place.domain for accesses in self.model.accesses.values() for access in accesses)
