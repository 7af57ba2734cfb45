"""The search for a proof that follows the text, at any or all sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

from verify.checker.check import statements_of
from verify.checker.checker import Checker
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.outputs import Output, input_dimensions, outputs
from verify.checker.obstacle import Obstacle
from verify.checker.proof import Proposals
from verify.checker.rules.agree import comparison, is_overlap
from verify.checker.rules.defined import prove_no_faults, prove_written
from verify.checker.rules.equal import Likeness
from verify.checker.rules.members import Recurrences
from verify.checker.rules.safe import Condition, open_conditions
from verify.checker.rules.step import Steps
from verify.checker.statements.model import Memory, Model
from verify.search.arithmetic.examples import allowing
from verify.search.proposer import Proposer, merged
from verify.search.reindex import signs
from verify.search.reindex.attempts import best_attempt
from verify.search.reindex.draft import Draft
from verify.search.reindex.folds import folds_in
from verify.search.reindex.rolling import rolled
from verify.search.reindex.skewed_tiles import without_skewed_tiles
from verify.search.reindex.tables import tables_in
from verify.search.terms.equalities import Equalities
from verify.search.values.contests import Contests, propose_rivals
from verify.search.values.coordinates import Coordinates
from verify.search.values.flags import Flags
from verify.search.values.identities import propose_identity
from verify.search.values.last_writers import LastWriters
from verify.search.values.plan import Plan
from verify.search.values.reads import propose_reads
from verify.search.values.recurrences import Reductions, propose_users
from verify.search.values.relation import Failure, Relation
from verify.search.values.sharing import Sharing
from verify.search.values.sums import Sums, propose_interval

_MOST_REVISIONS = 150
_EFFORT_ON_OVERLAPS = 10_000  # of the solver

Algebra: TypeAlias = Literal["rolled", "unrolled", "stepwise"]


class Statements:
    """Both programs as statements: `written` as they stand, and `attempt` as they are best spelled."""

    def __init__(self, equalities: Equalities) -> None:
        self.equalities, self.problem = equalities, equalities.checker.problem
        self.checker = Checker(
            self.problem, Proposer({"table": tables_in, "fold": folds_in, "signs": signs.for_a_fault})
        )
        self.agreements: dict[str, Proposals] = {}
        self.written = [statements_of(self.checker, side) for side in self.problem.sides]
        self.attempt = best_attempt([Draft(self.checker, model) for model in self.written])

    def open_conditions(self) -> Iterator[tuple[Model, Condition]]:
        """The ways to be unsafe that Z3 does not rule out."""
        for model in (draft.model for draft in self.attempt.for_safety):
            overlaps = []
            for condition in open_conditions(self.checker, model):
                if is_overlap(condition):
                    overlaps.append(condition)
                else:
                    yield model, condition
            if overlaps and not self._agree(model, overlaps):
                yield from ((model, condition) for condition in overlaps)

    def _agree(self, model: Model, overlaps: Sequence[Condition]) -> bool:
        """Whether the writes that meet were shown to store one value."""
        with suppress(Obstacle), allowing(self.problem.solver, _EFFORT_ON_OVERLAPS):
            models, compared = comparison(model, overlaps)
            search = ValueSearch(self, [Draft(self.checker, each) for each in models], compared=compared)
            while failure := search.attempt():
                if not search.revise(failure, reordered=False):
                    return False
            if search.accepted() is Likeness.EXACT:
                self.agreements[model.side.name] = search.own_proposals()
                return True
        return False

    @cached_property
    def values(self) -> ValueSearch:
        """Without skewed tiles, and with unrolled statements rolled up again."""
        drafts = [without_skewed_tiles(draft) for draft in self.attempt.for_values]
        for n, draft in enumerate(drafts):
            with suppress(Obstacle):
                drafts[n] = rolled(draft)
        return ValueSearch(self, drafts)

    @cached_property
    def unrolled_values(self) -> ValueSearch | None:
        """The statements as they were before that, or None if they are the same."""
        same = self.values.drafts == list(self.attempt.for_values)
        return None if same else ValueSearch(self, self.attempt.for_values)


class ValueSearch:
    """Each call of `attempt` tries the current plan, and `revise` makes the next.

    It compares the outputs, unless other values are to be `compared`.
    With `algebra`, terms may be equal as real numbers. Unless it is "stepwise", outputs take closed forms.
    """

    def __init__(
        self,
        statements: Statements,
        drafts: Sequence[Draft],
        flow_of: Callable[..., Dataflow] = Dataflow,
        compared: Sequence[Output] = (),
        algebra: Algebra | None = None,
    ) -> None:
        if statements.attempt.obstacle:
            raise statements.attempt.obstacle
        self.statements, self.drafts, self._proposer = statements, drafts, Proposer()
        problem, models, equalities = statements.problem, [draft.model for draft in drafts], statements.equalities
        self.checker = Checker(problem, self._proposer)
        self.flows = [flow_of(self.checker, model, LastWriters(self._proposer)) for model in models]
        self.outputs, self.dimensions = list(compared or outputs(models, problem)), input_dimensions(models, problem)
        self._recurrences, sides = (
            [*map(Recurrences, self.flows)],
            {flow: Reductions(flow) for flow in self.flows[::-1]},
        )
        self._sums, self._plan = Sums([*sides.values()]), Plan([*sides.values()])
        self._contests, self._flags = Contests(self._recurrences[::-1]), Flags(self._recurrences[::-1], self._sums)
        self._relation: Relation | None = None
        self._coordinates = Coordinates(models[::-1])
        self._revisions, self._counts = 0, False
        self._sharing = Sharing(self._plan.sides[0], self.outputs)
        self._proposer.handlers = {
            "members": lambda flow, root, kind: (sides.get(flow) or Reductions(flow)).members(root, kind),
            "users": propose_users,
            "signs": signs.for_positions,
            "reads": self._reads,
            "equal": equalities.propose_equal,
            "alike": equalities.propose_alike,
            "impossible": equalities.propose_impossible,
            "identity": partial(propose_identity, self.dimensions, equalities.reordered),
            "expanded": lambda a, b: self._plan.expanded(a, b),
            "related": self._sharing.propose,
            "crossed": lambda a, b: self._plan.crossed(a, b),
            "summed": lambda operation: self._plan.summed(operation),
            "sum": self._sums.opening,
            "contest": self._contests.propose,
            "flag": self._flags.propose,
            "rivals": propose_rivals,
            "groups": self._sums.groups,
            "pair": self._sums.key,
            "points": partial(propose_interval, problem.solver),
            "real terms": lambda: bool(algebra) or None,
            "real outputs": lambda _: None if algebra == "stepwise" else algebra,
        }
        self._proposer.handlers |= self._for_algebra() if algebra else {}

    def _for_algebra(self) -> dict[str, Callable[..., Any]]:
        """Most proofs never load these."""
        from verify.search.algebra.forms import propose_heads, propose_potentials
        from verify.search.algebra.keys import propose_indices, propose_key, propose_peel
        from verify.search.algebra.partners import propose_partners

        return {
            "heads": propose_heads,
            "closed form": propose_potentials,
            "indices": propose_indices,
            "key": propose_key,
            "peel": propose_peel,
            "partners": partial(propose_partners, self.flows[::-1], self.dimensions),
        }

    def _reads(self, flow: Dataflow, memory: Memory) -> list[dict[str, Any]]:
        self.statements.equalities.met_zero_product = True  # nothing else asks which elements are read
        return propose_reads(flow, memory)

    def prove_no_faults(self) -> None:
        """Those that depend on data. Raises `Obstacle` otherwise."""
        for n, side in enumerate(self._recurrences):
            prove_no_faults(side, [output.values[n] for output in self.outputs])
        if len(self.flows) == 1:
            self.prove_outputs_written()

    def prove_outputs_written(self) -> None:
        for n, side in enumerate(self._recurrences):
            prove_written(side, [(output.values[n], output.domain) for output in self.outputs])

    def attempt(self) -> Failure | None:
        if len(self.flows) == 1:
            return None
        steps = Steps(self._recurrences[::-1])
        self._relation = Relation(steps, self._sums, self._coordinates, self.outputs, self._counts)
        return self._relation.grow()

    def revise(self, failure: Failure, reordered: bool) -> bool:
        """Whether there is another plan. When none pairs the terms of some sum, it starts again, and counts them."""
        if (
            self._sharing.is_on(failure.path)
            and self._relation
            and (self._plan.passes_a_sum(failure.path) or self._relation.is_loose(failure))
        ):
            self._sharing.give_up_first(failure.path)
            return True
        self._revisions += 1
        self._sharing.renew()
        if self._contests.begin(failure.path, reordered) or self._flags.begin(failure.path):
            return True
        if self._revisions < _MOST_REVISIONS and self._plan.revise(failure.path, reordered):
            return True
        if self._sharing.give_up_all() or self._contests.begin(failure.path, at_any_rate=True) or self._contests.end():
            self.forget_plan()
            return True
        if self._counts or not self._sums.failed_to_pair:
            return False
        self.forget_plan()
        self._counts = True
        return True

    def has_untried_sum(self, failure: Failure) -> bool:
        """Whether a reduction on the way to the failure may yet turn out to be reordered."""
        return self._plan.has_untried_sum(failure.path)

    def accepted(self) -> Likeness:
        """Once an attempt has not failed: what the rule *step* makes of it, on the dataflow that is checked already."""
        if self._relation is None:
            return Likeness.EXACT
        proposer, handlers = self._proposer, self._proposer.handlers
        proposer.proposals, proposer.handlers = self.proposals(), {}
        try:
            return Steps(self._recurrences[::-1]).prove(self.outputs)
        finally:
            proposer.proposals, proposer.handlers = {}, handlers

    def forget_plan(self) -> None:
        self._plan, self._revisions, self._counts = Plan(self._plan.sides), 0, False

    def proposals(self) -> Proposals:
        """Once an attempt has not failed. They include some that the proof does not need."""
        whole: Proposals = {"method": {"values": "polyhedral"}, "agree": self.statements.agreements}
        earlier = (self.statements.checker.proof.used, *(draft.proposals for draft in self.drafts))
        return merged(whole, *earlier, self.own_proposals())

    def own_proposals(self) -> Proposals:
        """Those for the rules on values."""
        return merged({"step": self._relation.formulas if self._relation else {}}, self._proposer.used)
