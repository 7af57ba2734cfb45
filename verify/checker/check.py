"""Checking a whole proof, from the two programs alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from refimpl.errors import Fault, Position
from refimpl.immutable import immutable
from verify.checker.checker import Checker
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.outputs import outputs
from verify.checker.obstacle import Obstacle, insist
from verify.checker.problem import Side
from verify.checker.rules import fold, table
from verify.checker.rules.agree import is_overlap, prove_agreement
from verify.checker.rules.defined import prove_no_faults, prove_written
from verify.checker.rules.equal import Likeness
from verify.checker.rules.last_writer import last_writers
from verify.checker.rules.members import Recurrences
from verify.checker.rules.reindex.steps import reindexed
from verify.checker.rules.safe import Condition, open_conditions
from verify.checker.rules.step import Steps
from verify.checker.statements.extraction import extract
from verify.checker.statements.model import Model


@immutable
class Accepted:
    """Both programs are safe, and this alike. `unwritten` are the reads of unwritten memory, which reach nothing.

    `overlaps` are the writes that two threads make to one cell, with one value.
    """

    likeness: Likeness
    method: str
    unwritten: list[tuple[Position | None, str]]
    overlaps: list[tuple[Position | None, str]]
    ran_as_written: bool = False


def check(checker: Checker) -> Accepted:
    """Raises `Obstacle` at the first step that does not go through."""
    checker.solver.is_patient = bool(checker.proof.optional("method", "patient", bool))
    if checker.proof.needed("method", "values", ("polyhedral", "bounded")) == "bounded":
        return _by_running(checker)
    safe = {side: _safe_statements(checker, side) for side in checker.problem.sides}
    flows = [Dataflow(checker, model, last_writers) for model, _ in safe.values()]
    likeness = prove_values(flows)
    unwritten = [
        (read.access.position, flow.model.side.name)
        for flow in flows
        for read, sources in flow.sources.items()
        if read.access.memory.argument is None and any(source.writer is None for source in sources)
    ]
    overlaps = [(overlap.position, side.name) for side, (_, found) in safe.items() for overlap in found]
    return Accepted(likeness, "polyhedral", unwritten, overlaps)


def _by_running(checker: Checker) -> Accepted:
    from verify.checker.rules.run.elements import Sized  # The interpreter takes a while to load.
    from verify.checker.rules.run.run import Run

    problem = checker.problem
    sized = Sized(problem, {var: int(size.low) for var, size in problem.sizes.items() if size.low == size.high})
    insist(not problem.free_sizes and sized.sizes_fit, "the bounded method needs fixed sizes that fit their types")
    try:
        run = Run(checker, sized)
    except Fault as fault:
        raise Obstacle(fault.message, fault.position) from None
    engines = list(zip(problem.sides, run.engines, strict=True))
    reads = [(at, side.name) for side, engine in engines for at in sorted(engine.poison_reads, key=str)]
    overlaps = [(at, side.name) for side, engine in engines for at in engine.overlaps]
    return Accepted(run.prove(), "bounded", list(reads), overlaps, run.ran_as_written)


def statements_of(checker: Checker, side: Side) -> Model:
    body = side.twins.program.body
    for entry in checker.proof.optional("table", side.name, table.PROPOSAL, side) or ():
        body = table.with_formula(body, entry["block"], entry["statement"])
    reorders = False
    for entry in checker.proof.optional("fold", side.name, fold.PROPOSAL, checker, side, body) or ():
        body, of_floats = fold.folded(checker, body, entry)
        reorders |= of_floats
    return replace(extract(checker.problem, side, body), reorders=reorders)


def _safe_statements(checker: Checker, side: Side) -> tuple[Model, list[Condition]]:
    model, overlaps = reindexed(checker, statements_of(checker, side)), []
    for condition in open_conditions(checker, model):
        if not is_overlap(condition):
            reason = f"in {side.name.upper()}, it was not shown that {condition.claim}"
            raise Obstacle(reason, condition.position, condition.formula)
        overlaps.append(condition)
    if overlaps:
        prove_agreement(checker, model, overlaps)
    return reindexed(checker, model.taken_as_safe()), overlaps


def prove_values(flows: Sequence[Dataflow]) -> Likeness:
    """For statements whose indices are safe: no fault depends on data, and two programs have outputs this alike."""
    compared = list(outputs([flow.model for flow in flows], flows[0].checker.problem))
    sides = [Recurrences(flow) for flow in flows]
    for n, side in enumerate(sides):
        prove_no_faults(side, [output.values[n] for output in compared])
    if len(sides) == 2:  # unwritten memory equals nothing, so this shows by itself that none reaches an output
        return Steps(sides[::-1]).prove(compared)
    prove_written(sides[0], [(output.values[0], output.domain) for output in compared])
    return Likeness.EXACT
