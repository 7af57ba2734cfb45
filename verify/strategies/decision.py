"""Trying each strategy in turn, until the checker accepts a proof or a counterexample is replayed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from refimpl.errors import FaultKind
from refimpl.immutable import immutable
from verify.checker.check import check
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.proof import Proof
from verify.checker.rules.equal import Likeness
from verify.claim import Case
from verify.posing.assumptions import assumptions
from verify.posing.verdict import proved
from verify.result import Finding, Obligation, Result, Verdict
from verify.search.polyhedral import Algebra
from verify.search.proposer import merged
from verify.strategies import algebra, proving, refuting
from verify.strategies.demands import facts_to_add
from verify.strategies.established import hidden_poison, sizes_checked, what_still_holds
from verify.strategies.inquiry import Inquiry, Outcome, Proposal
from verify.strategies.missing_facts import missing_facts

_MOST_OBSTACLES = 5
_ALGEBRAS: tuple[Algebra, ...] = ("rolled", "stepwise", "unrolled")


@immutable
class Strategy:
    """`activity` is what a timeout reports. Once `reassociated` is proved, only those that can `improve` on it run."""

    activity: str
    run: Callable[[Inquiry], Outcome]
    improves: bool = False


def _as_reals(if_needed: bool) -> list[Strategy]:
    return [
        Strategy("comparing real numbers", partial(algebra.real_values, how=h, if_needed=if_needed)) for h in _ALGEBRAS
    ]


STRATEGIES = (
    Strategy("proving safety", proving.safety),
    Strategy("looking for a counterexample", algebra.first_samples),
    *_as_reals(if_needed=True),
    Strategy("following the dataflow", proving.values_briefly),
    Strategy("running both programs on terms", proving.on_terms, improves=True),
    Strategy("looking for a counterexample", refuting.quick_runs),
    Strategy("following the dataflow", proving.values),
    *_as_reals(if_needed=True),
    Strategy("looking for a counterexample", algebra.ordinary_inputs),
    Strategy("looking for a counterexample", refuting.suspected_sizes),
    Strategy("following the dataflow", proving.unrolled_values),
    *_as_reals(if_needed=False),
    Strategy("looking for a counterexample", refuting.small_sizes),
    Strategy("looking for a counterexample", refuting.large_sizes),
    Strategy("looking for a counterexample", refuting.masked_inputs, improves=True),
    Strategy("looking for a counterexample", refuting.hidden_nans, improves=True),
)

_PROVING = (proving.safety, proving.values_briefly, proving.on_terms, proving.values)


class Decision:
    def __init__(self, case: Case) -> None:
        self.name, self.problem, self.options = case.name, case.problem, case.options
        self.on_activity, self.on_result = case.on_activity, case.on_result
        self.assumptions = assumptions(case.problem, case.options)
        self.inquiry = Inquiry(
            case.problem, case.options.method, lambda: case.on_result(self._unknown()), case.options.algebra
        )
        self._shown_in_posing = dict(case.problem.solver.shown)

    def run(self) -> Result:
        self.inquiry.on_progress()
        strategies = STRATEGIES[self.options.method == "bounded" :]
        if result := self._tried(strategies):
            return result
        unknown = self._advised(self._unknown())
        if self.options.timeout is None or not self.problem.solver.gave_up:
            return unknown
        # Only the timeout bounds this round, and what was found so far stands if that ends it.
        self.on_result(unknown)
        self.problem.solver.is_patient = True
        self.inquiry = Inquiry(self.problem, self.options.method, algebra=self.options.algebra)
        return self._tried([strategy for strategy in strategies if strategy.run in _PROVING]) or unknown

    def _tried(self, strategies: Sequence[Strategy]) -> Result | None:
        inquiry, best = self.inquiry, None
        for strategy in strategies:
            if inquiry.accepted and not (strategy.improves and inquiry.accepted.likeness is Likeness.REORDERED):
                continue
            self.on_activity(strategy.activity)
            try:
                if isinstance(outcome := strategy.run(inquiry), Proposal):
                    best, outcome = self._surviving(self._checked(outcome))
            except Obstacle as obstacle:
                outcome = [obstacle]
            except RecursionError:
                outcome = [Obstacle("an expression is nested too deeply to follow")]
            if isinstance(outcome, Result):
                return self._refuted(outcome)
            for obstacle_met in outcome:
                inquiry.obstacles.append(obstacle_met)
                inquiry.suspect(obstacle_met)
            if best or (outcome and not self.problem.solver.is_patient):
                self.on_result(best or self._unknown())
        return best

    def _advised(self, unknown: Result) -> Result:
        self.on_activity("finding what still holds")
        advice = missing_facts(self.problem, self.options)
        advice = advice or ([] if self.inquiry.is_safe else what_still_holds(self.inquiry))
        return replace(unknown, findings=(*unknown.findings, *advice))

    def _checked(self, proposal: Proposal) -> Result:
        """The checker starts from the programs again. Only the solver's answers are remembered."""
        self.on_activity("checking the proof")
        solver = self.problem.solver
        proof = Proof(merged(proposal.proposals, {"method": {"patient": True}} if solver.is_patient else {}))
        solver.shown = dict(self._shown_in_posing)
        accepted = self.inquiry.accepted = check(Checker(self.problem, proof, runs=proposal.runs))
        result = proved(self.problem, accepted, self.assumptions)
        if accepted.likeness is Likeness.REORDERED and (seen := self.inquiry.refuter.special_input()):
            warning = Finding("warning", f"the two are seen to differ on NaN, infinity or the sign of zero: {seen}")
            result = replace(result, findings=(*result.findings, warning))
        if self.options.certificate:
            obligations = tuple(Obligation(claim, script) for script, claim in solver.shown.items())
            result = replace(result, obligations=obligations, proofs={self.name: proof.used})
        return result

    def _surviving(self, result: Result) -> tuple[Result, Result | list[Obstacle]]:
        """The proof, and any counterexample that it gives way to."""
        if result.verdict is not Verdict.ALGEBRAIC:
            return result, []
        found: Result | list[Obstacle] = self.inquiry.refuter.by_ordinary_inputs or []
        if (gap := self.inquiry.refuter.ordinary.gap) is None:
            return result, found
        seen = Finding("established", f"the largest gap seen on samples is {gap:.2g} of 1 + |BEFORE's value|")
        return replace(result, findings=(*result.findings, seen)), found

    def _refuted(self, found: Result) -> Result:
        """`unsafe` outranks `different`, and poison may reach an output at other sizes or cells than were tried."""
        self.on_result(result := replace(found, assumptions=self.assumptions))
        if result.verdict is Verdict.DIFFERENT and (better := algebra.more_convincing(self.inquiry, result)):
            self.on_result(result := replace(better, assumptions=self.assumptions))
        if result.verdict is Verdict.DIFFERENT and (worse := hidden_poison(self.inquiry)):
            self.on_result(result := replace(worse, assumptions=self.assumptions))
        self.on_result(result := replace(result, findings=(*result.findings, *facts_to_add(self.problem, result))))
        self.on_activity("finding what still holds")
        stray = result.verdict is Verdict.UNSAFE and result.findings[0].kind == FaultKind.OUT_OF_BOUNDS
        advice = missing_facts(self.problem, self.options) if stray else []
        return replace(result, findings=(*result.findings, *(advice or what_still_holds(self.inquiry))))

    def _unknown(self) -> Result:
        decided = self.inquiry.decided
        obstacles = [*self.inquiry.obstacles, *(found for found in decided.values() if isinstance(found, Obstacle))]
        if not obstacles and self.options.method == "bounded":
            obstacles = [Obstacle("the bounded method needs fixed, small sizes")]
        findings = list(dict.fromkeys(Finding("obstacle", found.reason, found.position) for found in obstacles))
        return Result(Verdict.UNKNOWN, (*findings[:_MOST_OBSTACLES], *sizes_checked(decided)), self.assumptions)
