"""The strategies that look for a counterexample first. At fixed sizes, a run on terms may give a proof instead."""

from __future__ import annotations

import math

from refimpl.ir import walk
from verify.checker.arithmetic.forms import TRUE
from verify.refute.hidden_nans import is_in_doubt
from verify.refute.limits import BOUNDED_WORK, QUICK_WORK
from verify.result import Result
from verify.search.arithmetic.examples import allowing
from verify.strategies.inquiry import Inquiry, Outcome

# In IR nodes evaluated, in a run at sizes that nothing suggested.
_LONGEST_GUESS = 200_000_000
_SHORT_GUESS = 1_000_000  # while a proof may still come
_FEW_RUNS = 3
_EASY_QUERIES = 600  # in the solver's units of effort: too few for a long attempt on bits or floats
_NODES_IN_QUICK_RUNS = 5_000  # of the text, times the runs: each has to be prepared


def quick_runs(inquiry: Inquiry) -> Outcome:
    """Cheap inputs, before a search that has proved costly goes on."""
    return (inquiry.is_unfinished and inquiry.method == "auto" and cheap_inputs(inquiry)) or []


def one_quick_run(inquiry: Inquiry) -> Result | None:
    """For a short text, it costs little beside a search that has used up its head start."""
    if not inquiry.problem.free_sizes or _quick_run_count(inquiry) <= _FEW_RUNS:
        return None
    return inquiry.refuter.by_running_shrunk([*inquiry.refuter.growing(TRUE, (20,))][1:], QUICK_WORK)


def _quick_run_count(inquiry: Inquiry) -> int:
    return _NODES_IN_QUICK_RUNS // sum(1 for side in inquiry.problem.sides for _ in walk(side.program))


def cheap_inputs(inquiry: Inquiry) -> Result | None:
    refuter, most = inquiry.refuter, _LONGEST_GUESS if inquiry.problem.free_sizes else math.inf
    runs = _quick_run_count(inquiry)
    found = refuter.by_running_each(refuter.growing(TRUE, (3, 20) if runs > _FEW_RUNS else (20,)), most)
    return found or refuter.at_assorted_sizes(_SHORT_GUESS, runs)


def suspected_sizes(inquiry: Inquiry) -> Outcome:
    """Those that the failed steps suggest, or the only ones that there are. Runs come before any costly query."""
    if inquiry.problem.free_sizes:
        with allowing(inquiry.problem.solver, _EASY_QUERIES):
            return _at_suspects(inquiry)
        if found := inquiry.refuter.at_assorted_sizes(_SHORT_GUESS, _quick_run_count(inquiry)):
            return found
    return _at_suspects(inquiry)


def _at_suspects(inquiry: Inquiry) -> Outcome:
    refuter, free, suspects = inquiry.refuter, inquiry.problem.free_sizes, inquiry.suspects
    for formula in dict.fromkeys((*suspects[:3], *suspects[-3:])) if free else (TRUE,):
        for instance in refuter.growing(formula, (1, 3, 9)):
            if found := inquiry.settled(refuter.thoroughly(instance, 4 * QUICK_WORK if free else BOUNDED_WORK)):
                return found
            # Larger sizes will be no easier to decide.
            if not refuter.holds_at(instance) and (found := refuter.at_assorted_sizes(_SHORT_GUESS)):
                return found
            inquiry.on_progress()
    return []


def small_sizes(inquiry: Inquiry) -> Outcome:
    """Each in turn, for as long as the claim is seen to hold. A few long runs cost less than that."""
    refuter, runs = inquiry.refuter, _quick_run_count(inquiry) if inquiry.problem.free_sizes else 0
    if runs > _FEW_RUNS and (found := refuter.at_assorted_sizes(_SHORT_GUESS, runs) or refuter.on_long_inputs):
        return found
    for instance in inquiry.refuter.growing(TRUE, range(1, 17)) if inquiry.problem.free_sizes else ():
        if settled := inquiry.settled(inquiry.refuter.thoroughly(instance, QUICK_WORK)):
            return settled
        if not inquiry.refuter.holds_at(instance):
            break
        inquiry.on_progress()
    return []


def large_sizes(inquiry: Inquiry) -> Outcome:
    refuter, free = inquiry.refuter, inquiry.problem.free_sizes
    instances = refuter.growing(TRUE, (33, 130) if len(free) < 4 else (9,)) if free else ()
    found = refuter.at_assorted_sizes(_LONGEST_GUESS) or refuter.by_running_each(instances, _LONGEST_GUESS)
    return found or refuter.on_long_inputs or []


def masked_inputs(inquiry: Inquiry) -> Outcome:
    """A proof that drops a product with 0 gives way to a NaN that a mask of -inf makes."""
    return (inquiry.accepted and inquiry.equalities.met_zero_product and inquiry.refuter.by_masking()) or []


def hidden_nans(inquiry: Inquiry) -> Outcome:
    """A proof that reorders or drops a clamp gives way to a NaN or an infinity that only BEFORE's clamp hides."""
    sides = inquiry.problem.sides
    if not (inquiry.accepted and is_in_doubt(sides[0].program, sides[-1].program)):
        return []
    return inquiry.refuter.by_ordinary_inputs or []
