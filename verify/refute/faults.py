"""Turning a fault condition that has a solution into a replayed fault."""

from __future__ import annotations

from collections.abc import Callable

from refimpl.errors import FaultKind
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import data_in
from verify.checker.rules.safe import Condition, Race
from verify.checker.statements.model import Model
from verify.checker.statements.places import Hazard
from verify.refute.instance import Instance
from verify.refute.probe import probe_hazard, probe_race
from verify.refute.replay import unsafe
from verify.refute.sizes import pinned
from verify.result import Finding, Result
from verify.search.arithmetic.examples import Values, evaluate, least


def _has_elements(instance: Instance) -> bool:
    """Whether arrays too large to draw can meet the facts, as they can if each speaks of one position alone."""
    laws = instance.problem.solver.laws
    return all(len(law.variables) == len({d.position for d in data_in(law.formula)}) == 1 for law in laws)


def replayed_fault(instance: Instance, model: Model, condition: Condition, values: Values) -> Result | None:
    """Takes the interpreter to the faulty step alone. `values` solves the condition at the instance's sizes."""
    side, cause, solver = model.side, condition.cause, instance.problem.solver
    fault, note = None, ""
    is_overflow = isinstance(cause, Hazard) and cause.kind is FaultKind.INDEX_OVERFLOW
    if instance.problem.free_sizes and not is_overflow and not instance.fits_in_memory:
        return None  # no caller has such buffers, and positions in them wrap
    as_written: Callable[[Values], Values] = lambda at: {  # noqa: E731
        **{old: evaluate(new, at) for old, new in model.replaced.items()},
        **at,
    }
    if isinstance(cause, Race):
        other = {**values, **{symbol: evaluate(value, values) for symbol, value in cause.move.values.items()}}
        fault = probe_race(side.program, instance.sizes_of(side), cause, as_written(values), as_written(other))
    elif isinstance(cause, Hazard):
        if (reach := cause.reach) is not None:
            sign = 1 if evaluate(reach, values) < 0 else -1
            way = logic.less(reach, 0) if sign > 0 else logic.at_least(reach, 0)
            this_way = logic.both(condition.formula, pinned(instance.problem, instance.sizes), way)
            furthest = evaluate(reach, least(solver, this_way, reach * sign, values))
            values = least(solver, this_way, reach * -sign, values)
            if furthest != evaluate(reach, values):
                note = f"; the subscript goes {'down' if sign > 0 else 'up'} to {furthest}"
        fault = probe_hazard(side.program, instance.sizes_of(side), cause, as_written(values))
    if fault is None or (instance.problem.on_elements and not instance.can_run and not _has_elements(instance)):
        return None
    if fault.kind is FaultKind.INDEX_OVERFLOW and not is_overflow and not instance.can_run:
        return None  # that has its own condition, unless it is assumed away
    message = fault.message + (note if fault.kind is FaultKind.OUT_OF_BOUNDS else "")
    finding = Finding(fault.kind, message, fault.position or condition.position, side.name)
    tensors = instance.tensors("small") if instance.can_run else None
    return None if instance.obeying.broken_by_scalars(tensors or {}) else unsafe(instance, tensors, finding)
