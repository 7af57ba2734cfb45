"""What the strategies share, and what each may return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from refimpl.immutable import immutable
from verify.checker.arithmetic.forms import Formula
from verify.checker.check import Accepted
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem
from verify.checker.proof import Proof, Proposals
from verify.checker.rules.equal import Likeness
from verify.result import Result
from verify.search.polyhedral import Statements
from verify.search.terms.equalities import Equalities

if TYPE_CHECKING:
    from verify.refute.bounded import Holds
    from verify.refute.instance import Instance
    from verify.refute.refuter import Refuter


@immutable
class Proposal:
    """A whole proof, for the checker to judge. `runs` are runs on terms that the checker has made already."""

    proposals: Proposals
    runs: dict[Any, Any] = field(default_factory=dict)


# A `Result` is a replayed counterexample. A list says why the strategy is stuck, and is empty if it only found nothing.
Outcome: TypeAlias = Proposal | Result | list[Obstacle]


class Inquiry:
    """`suspects` describe the instances at which steps have failed. `on_progress` is called when more is known."""

    def __init__(
        self,
        problem: Problem,
        method: str = "auto",
        on_progress: Callable[[], None] = lambda: None,
        algebra: bool = False,
    ) -> None:
        self.algebra, self.algebras_tried = algebra, set[str]()
        self.problem, self.method, self.on_progress = problem, method, on_progress
        self.equalities = Equalities(Checker(problem, Proof({})))
        self.statements: Statements | None = None
        self.decided: dict[Instance, Likeness | Obstacle] = {}  # by runs on terms
        self.obstacles: list[Obstacle] = []
        self.suspects: list[Formula] = []
        self.accepted: Accepted | None = None
        self.is_safe = False  # as far as the indices go
        self.is_unfinished = False  # whether the search for values ran out of its first allowance

    @cached_property
    def refuter(self) -> Refuter:
        """It loads the interpreter, which most proofs never need."""
        from verify.refute.refuter import Refuter

        return Refuter(self.equalities, self.statements, self.decided, self.algebra)

    @property
    def needs_algebra(self) -> bool:
        """Whether algebra is allowed, and a sample has shown that nothing less will do."""
        return self.algebra and self.refuter.witnesses.saw_rounding

    def suspect(self, obstacle: Obstacle) -> None:
        if obstacle.formula is not None and obstacle.formula not in self.suspects:
            self.suspects.append(obstacle.formula)

    def settled(self, answer: Result | Holds | None) -> Proposal | Result | None:
        """What holds at one choice of sizes is a proof if there is no other choice."""
        if answer is None or isinstance(answer, Result):
            return answer
        is_whole = not self.problem.free_sizes and self.method != "polyhedral"
        return Proposal(answer.proposals, answer.runs) if is_whole else None
