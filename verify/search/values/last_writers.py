"""Proposals for the rule *last writer*."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE
from verify.checker.arithmetic.moves import renaming
from verify.checker.checker import Checker
from verify.checker.dataflow.flow import Source
from verify.checker.obstacle import Obstacle
from verify.checker.rules.last_writer import last_writers, supplies
from verify.checker.solver import OutOfEffort
from verify.checker.statements.model import Memory, Model, Read
from verify.search.arithmetic.examples import allowing, spend
from verify.search.arithmetic.wording import text_of, texts_of
from verify.search.proposer import Proposer
from verify.search.values.live_rows import to_live_rows
from verify.search.values.nearest_writes import by_nearness
from verify.search.values.writes_by_example import by_examples, has_many_extremes

_RIVALS_PER_QUERY = 8
_WRITES_PER_QUERY = 60
_BOUNDS_PER_QUERY = 6  # isl does not say what it spends, but that grows with the loops and their bounds
_EFFORT_ON_A_GUESS = 60


class LastWriters:
    """Gives what the rule accepts: a quick guess, or else isl's answer. `proposer` is the checker's proof."""

    def __init__(self, proposer: Proposer) -> None:
        self.proposer = proposer
        self._beyond_guessing: set[Memory] = set()

    def __call__(self, checker: Checker, model: Model, read: Read) -> list[Source]:
        memory, handlers = read.access.memory, self.proposer.handlers
        spend(checker.solver, len(model.writes[memory]) // _WRITES_PER_QUERY)
        if memory not in self._beyond_guessing:
            handlers["last writer"] = lambda *_: as_proposal(by_nearness(read, model.writes[memory], checker.solver))
            count = len(model.writes[memory])
            effort = _EFFORT_ON_A_GUESS + count + 3 * min(count, 12) ** 2 + min(count, 40) ** 2
            with suppress(Obstacle), allowing(checker.solver, effort):
                return last_writers(checker, model, read)
            self._beyond_guessing.add(memory)
        if memory.argument and (live := to_live_rows(model.writes[memory])):
            handlers["last writer"] = lambda *_: as_proposal(by_nearness(read, live, checker.solver))
            with suppress(Obstacle):
                return last_writers(checker, model, read)
        handlers["last writer"] = lambda *_: as_proposal(_by_analysis(checker, model, read))
        return last_writers(checker, model, read)


def as_proposal(sources: list[Source]) -> list[dict[str, Any]]:
    return [
        {"where": text_of(s.guard)} | ({"writer": s.writer.name, "at": texts_of(s.point)} if s.writer else {})
        for s in sources
    ]


def _by_analysis(checker: Checker, model: Model, read: Read) -> list[Source]:
    from verify.search.values.flow_analysis import by_isl

    solver, writes = checker.solver, model.writes[read.access.memory]
    clashes = ((w, supplies(w, renaming(w.statement.counters, "rival"), read.access)) for w in writes)
    rivals = {write: clash for write, clash in clashes if clash is not FALSE}
    solver.effort += len(rivals) // _RIVALS_PER_QUERY
    if len(rivals) > 1:
        rivals = {w: clash for w, clash in rivals.items() if not solver.never(logic.both(read.needed, clash))}
    if has_many_extremes(rivals) and all(clash.is_affine for clash in rivals.values()):
        with suppress(Obstacle):
            return by_examples(read, rivals, solver)
    bounds = (len(write.statement.counters) * len(logic.conjuncts(write.place.domain)) for write in rivals)
    solver.effort += sum(bounds) // _BOUNDS_PER_QUERY
    try:
        return by_isl(read, list(rivals), checker.problem) if rivals else [Source(TRUE)]
    except Obstacle:
        if solver.allowance < math.inf:  # isl was given only a part of its budget
            raise OutOfEffort from None
        raise
