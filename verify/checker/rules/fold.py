"""Rule *fold*: a tree over the lanes of registers, such as a sum by rotations, is a loop over those lanes.

Proposed: an expression, an earlier statement of its block, an operator, and runs of cells. Shown, by running the
statements between the two on unknown memory:

    the expression is those cells, as they were at the start, combined by that operator in some order;
    it has no fault, and is not poison even if all other cells are;
    a fold of floats ends in a loop, whose result the rule *defined* takes as unknown: the tree's may differ from it.

The loop is added and the expression is replaced. The statements stay, unused, so their faults are still looked for.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from refimpl.ir import Block, Buffer, Const, DType, Expr, For, Let, Load, Op, Stmt, Store, Var, build, find
from verify.checker.checker import Checker
from verify.checker.obstacle import insist
from verify.checker.proof import numbered
from verify.checker.rules.run.registers import value_left
from verify.checker.statements.stretches import Stretch, bodies, in_turn
from verify.checker.terms.normal import ASSOCIATIVE, ReorderedForm
from verify.checker.terms.term import unknowns_in

_OPS = {op.label: op for op in ASSOCIATIVE}
_RUN = {"input": int, "start": int, "step": int, "count": int}
PROPOSAL = [{"body": int, "first": int, "last": int, "part": int, "op": tuple(_OPS), "runs": [_RUN]}]


def parts_of(stmt: Stmt) -> list[Expr]:
    return find(Expr, stmt.value) if isinstance(stmt, Store | Let) else []


def folded(checker: Checker, root: Stmt, proposal: dict[str, Any]) -> tuple[Stmt, bool]:
    """Also whether floats have been put in another order."""
    body, last = numbered(bodies(root), proposal["body"]), proposal["last"]
    tree = numbered(parts_of(numbered(in_turn(body), last)), proposal["part"])
    stretch, dtype, op = Stretch(body, proposal["first"], last, tree), tree.dtype, _OPS[proposal["op"]]
    insist(op.accepts(dtype) and dtype is not DType.bool, "a fold's operator does not take that type")
    total, result = (Buffer(name, dtype, (), position=tree.position) for name in ("lanes", "tree"))
    loops = _loops(total, op, [(numbered(stretch.inputs, run["input"]), run) for run in proposal["runs"]])
    recurs = proposal["runs"] and proposal["runs"][-1]["count"] > 1
    insist(recurs or not dtype.is_float, "a fold of floats does not end in a loop")
    ours = value_left(checker.terms, loops, stretch.inputs, total)
    run = stretch.followed_by(Store(result, (), tree))
    theirs = value_left(checker.terms, run, stretch.inputs, result, only=unknowns_in(ours))
    form = ReorderedForm(checker.terms) if dtype.is_float else checker.exact
    insist(not theirs.may_be_poison, "a tree has parts that a fold lacks")
    insist(form(ours) is form(theirs), "a tree is not the proposed fold of its lanes")
    return stretch.rewritten(root, total, loops, tree, Load(total, ())), dtype.is_float


def _loops(total: Buffer, op: Op, runs: Sequence[tuple[Buffer, dict[str, int]]]) -> Stmt:
    at = total.position
    statements: list[Stmt] = [Store(total, (), build.identity(op, total.dtype), position=at)]
    for buffer, run in runs:
        lane = Var("lane")
        cell = Load(
            buffer, (build.add(build.mul(lane, run["step"]), run["start"]),) * bool(buffer.extents), position=at
        )
        step = Store(total, (), build.apply(op, Load(total, ()), build.cast(cell, total.dtype)), position=at)
        statements.append(For(lane, Const(0), Const(run["count"]), step, position=at))
    return Block(tuple(statements))
