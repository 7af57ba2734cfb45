"""The strategies that look for a proof first."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from verify.checker.obstacle import Obstacle
from verify.checker.rules.equal import Likeness
from verify.refute import sizes
from verify.refute.limits import BOUNDED_WORK, QUICK_WORK
from verify.refute.ordinary_sizes import ordinary_overflows
from verify.result import Result
from verify.search.arithmetic.examples import allowing
from verify.search.polyhedral import Statements, ValueSearch
from verify.search.values.relation import Failure
from verify.strategies.inquiry import Inquiry, Outcome, Proposal
from verify.strategies.refuting import cheap_inputs, one_quick_run

if TYPE_CHECKING:
    from verify.refute.instance import Instance

_OPEN_BEFORE_A_RUN = 3  # conditions of safety, each of which may cost the solver's whole budget
_MOST_LOOKS = 20
_LOOKS_BEFORE_A_RUN = 5
_SHORT_RUN = 2_000_000  # in IR nodes evaluated

# In the solver's units of effort.
_HEAD_START = 150
_HEAD_START_FOR_ALL_SIZES = 400  # where no run can stand in for the proof
_WORK_PER_QUERY = 500
_FIRST_TURN = 1_000


def safety(inquiry: Inquiry) -> Outcome:
    """Only the faults that indices decide. It gives no proof by itself, but the strategies for values need it."""
    statements = inquiry.statements = Statements(inquiry.equalities)
    overflows = (found for model in statements.written for found in ordinary_overflows(model, inquiry.problem))
    obstacles = []
    for model, condition in itertools.chain(statements.open_conditions(), overflows):
        if result := inquiry.refuter.fault(model, condition):
            return result
        reason = f"in {model.side.name.upper()}, it was not shown that {condition.claim}"
        obstacles.append(Obstacle(reason, condition.position, condition.formula))
        if len(obstacles) == _OPEN_BEFORE_A_RUN and inquiry.method == "auto" and (result := cheap_inputs(inquiry)):
            return result
    inquiry.is_safe = not obstacles
    return obstacles


def _small_instance(inquiry: Inquiry) -> Instance | None:
    fixed = None if inquiry.problem.free_sizes else inquiry.refuter.instance_at({})
    return fixed if fixed and fixed.can_run and fixed.work <= BOUNDED_WORK else None


def values_briefly(inquiry: Inquiry) -> Outcome:
    """For about as long as the bounded method would take, if that can be used."""
    if not inquiry.is_safe or inquiry.method != "auto" or inquiry.needs_algebra:
        inquiry.is_unfinished = inquiry.is_safe
        return []
    assert inquiry.statements
    head_start = _HEAD_START_FOR_ALL_SIZES if inquiry.problem.free_sizes else _HEAD_START
    with allowing(inquiry.problem.solver, head_start):
        return _values(inquiry, inquiry.statements.values)
    small = _small_instance(inquiry)
    if small and small.work > QUICK_WORK and (found := inquiry.refuter.by_running(small)):
        return found
    if found := one_quick_run(inquiry):
        return found
    with allowing(inquiry.problem.solver, small.work // _WORK_PER_QUERY if small else _FIRST_TURN - head_start):
        return _values(inquiry, inquiry.statements.values)
    inquiry.is_unfinished = True
    return []


def values(inquiry: Inquiry) -> Outcome:
    statements = inquiry.statements
    return (
        _values(inquiry, statements.values)
        if statements and inquiry.is_unfinished and not inquiry.needs_algebra
        else []
    )


def unrolled_values(inquiry: Inquiry) -> Outcome:
    """A few statements that were rolled into a loop may be needed one by one, in an identity."""
    statements = inquiry.statements
    search = statements and inquiry.is_safe and not statements.attempt.obstacle and statements.unrolled_values
    return _values(inquiry, search) if search and not inquiry.needs_algebra else []


def on_terms(inquiry: Inquiry) -> Outcome:
    """It also knows more ways for a sum to keep its bits, so it may improve on `reassociated`."""
    proved = inquiry.accepted and inquiry.accepted.method == "polyhedral" and not inquiry.refuter.saw_reordering
    small = _small_instance(inquiry) if inquiry.method == "auto" and (proved or inquiry.is_unfinished) else None
    return (small and inquiry.settled(inquiry.refuter.on_terms(small, BOUNDED_WORK))) or []


def _values(inquiry: Inquiry, search: ValueSearch) -> Outcome:
    search.prove_no_faults()
    causes = []
    while failure := search.attempt():
        causes.append(failure.cause)
        if isinstance(seen := _look_into(inquiry, search, failure), Proposal | Result):
            return seen
        if inquiry.needs_algebra:
            return []
        if not search.revise(failure, reordered=seen is Likeness.REORDERED):
            return causes[:1]
    return Proposal(search.proposals())


def _look_into(inquiry: Inquiry, search: ValueSearch, failure: Failure) -> Proposal | Result | Likeness | None:
    """Looks briefly for a real difference, before the plan is revised. Failing that, it says how alike a cell is."""
    inquiry.suspect(failure.cause)
    if failure.cause.formula is None or len(inquiry.suspects) > _MOST_LOOKS or inquiry.method == "polyhedral":
        return None
    refuter, seen = inquiry.refuter, None
    if len(inquiry.suspects) == 1 and refuter.takes_powers:  # on which the solver is slow, and never of use
        instances = refuter.growing(failure.cause.formula, (2, 9))
        if result := next(filter(None, (refuter.on_samples(each, QUICK_WORK) for each in instances)), None):
            return result
    for at in sizes.growing(inquiry.problem, failure.cause.formula, (2,)):
        if search.has_untried_sum(failure) and refuter.is_long(search, failure.output, at):
            if result := refuter.by_running(refuter.instance_at(at), _SHORT_RUN):
                return result
            refuter.saw_reordering = True
            return Likeness.REORDERED
        seen, instance = refuter.at_cell(search, failure.output, at), refuter.instance_at(at)
        if isinstance(seen, Result) or (
            seen is None and (found := inquiry.settled(refuter.on_terms(instance, QUICK_WORK)))
        ):
            return seen or found
        if len(inquiry.suspects) == _LOOKS_BEFORE_A_RUN and (result := refuter.by_running(instance)):
            return result
    return seen
