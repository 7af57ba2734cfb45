"""Running a few statements on unknown memory of a fixed size."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from typing import Any

from refimpl.errors import Fault, InputError
from refimpl.ir import Buffer, Const, Program, Stmt
from refimpl.recursion import deep_recursion
from verify.checker.obstacle import Obstacle, insist
from verify.checker.terms.term import Term, Terms


def value_left(
    terms: Terms, body: Stmt, inputs: Sequence[Buffer], result: Buffer, only: Container[Term] | None = None
) -> Term:
    """What `body` leaves in the scalar `result`. If `only` some input cells are given, the others are poison."""
    from verify.checker.rules.run.engine import Cells, SymbolicEngine  # The interpreter takes a while to load.

    def cell(number: int, address: int) -> Term | None:
        term = terms.unknown((f"register {number}", address), inputs[number].dtype)
        return term if only is None or term in only else None

    engine = SymbolicEngine(Program("stretch", (*inputs, result), body), {}, terms, lambda *_: False)
    memories: dict[Buffer, Any] = engine.memories
    memories[result] = engine.scratch(result, ())
    for number, buffer in enumerate(inputs):
        shape = tuple(int(extent.value) for extent in buffer.extents if isinstance(extent, Const))
        memories[buffer] = Cells(engine, buffer.dtype, shape, partial(cell, number))
    try:
        with deep_recursion():
            engine.run(body)
    except (Fault, InputError) as error:
        raise Obstacle("some statements on registers could not be run", error.position) from None
    insist(not engine.hazards, "some statements on registers may fault")
    return engine.term(memories[result].read(0), result.dtype)
