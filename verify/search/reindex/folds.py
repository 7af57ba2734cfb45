"""Finding the trees that combine the lanes of registers into one number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from refimpl.ir import Apply, Buffer, Expr, Load, Node, Op, Select, Stmt, Store, Var, children, find, walk
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Side
from verify.checker.rules.fold import folded, parts_of
from verify.checker.rules.run.registers import value_left
from verify.checker.statements.stretches import Stretch, bodies, feeding, in_turn, own_part, size_of
from verify.checker.terms.normal import ASSOCIATIVE, ReorderedForm
from verify.checker.terms.term import Term

_FEWEST_LANES = 8
_FEWEST_FLOATS = 17  # a smaller tree is followed as it is, which can show that the other side has the same order
_MOST_CELLS = 4_096
_MOST_STARTS = 6


def folds_in(checker: Checker, side: Side, root: Stmt) -> list[dict[str, Any]] | None:
    found = []
    while proposal := next(_folds(checker, side, root), None):
        try:
            root = folded(checker, root, proposal)[0]
        except Obstacle:
            break
        found.append(proposal)
    return found or None


def _folds(checker: Checker, side: Side, root: Stmt) -> Iterator[dict[str, Any]]:
    parameters = set(side.twins.program.parameters)
    for number, body in enumerate(bodies(root)):
        for last, stmt in reversed(list(enumerate(sequence := in_turn(body)))):
            for tree in _trees(parts_of(stmt)[:1], parameters):
                for first in _starts(sequence[:last], tree, parameters):
                    with suppress(Obstacle):
                        if found := _runs(checker, Stretch(body, first, last, tree), tree):
                            part = next(n for n, part in enumerate(parts_of(stmt)) if part is tree)
                            yield {"body": number, "first": first, "last": last, "part": part, **found}


def _is_register(memory: Node, parameters: set[Any]) -> bool:
    return memory not in parameters and 0 < (size_of(memory) or 0) <= _MOST_CELLS


def _trees(roots: Sequence[Expr], parameters: set[Any]) -> Iterator[Expr]:
    """The largest parts that are made of single lanes."""
    stack = list(roots)
    while stack:
        expr = stack.pop()
        loads, is_cast = find(Load, expr), isinstance(expr, Apply) and expr.op is Op.CAST
        if not any(load.indices and _is_register(load.buffer, parameters) for load in loads):
            continue
        if (
            not (is_cast or find(Var, expr))
            and _only_combines(expr)
            and all(_is_register(load.buffer, parameters) for load in loads)
        ):
            yield expr
        elif not isinstance(expr, Load):
            if isinstance(expr, Apply) and is_cast and _keeps_bits(expr) and not find(Var, expr):
                yield expr  # the lanes may lie in memory of the other sign
            stack += [part for part in children(expr) if isinstance(part, Expr)]


def _keeps_bits(cast: Apply) -> bool:
    source = cast.operands[0]
    return isinstance(source, Load) and cast.dtype.is_integer and source.dtype.bits == cast.dtype.bits


def _only_combines(node: Node) -> bool:
    """Whether all that it does to data is to move it, widen it, compare it, or apply one associative operator."""
    used = {part.op for part in find(Apply, node) if find(Load, part)} - {Op.CAST, Op.LT, Op.GT, Op.LE, Op.GE}
    return len(used) <= 1 and used <= set(ASSOCIATIVE)


def _starts(sequence: Sequence[Stmt], tree: Expr, parameters: set[Any]) -> list[int]:
    """Where the tree may begin, from the earliest. It does not take in a loop that already runs over the lanes."""

    def is_part(found: tuple[int, set[Node]]) -> bool:
        own = own_part(sequence[found[0]])
        is_fold = own is not sequence[found[0]] or any(not find(Var, *store.indices) for store in find(Store, own))
        is_loop = any(isinstance(node, Var) for node in walk(own))
        return (
            all(_is_register(needed, parameters) for needed in found[1])
            and _only_combines(own)
            and not (is_fold and is_loop)
        )

    places = [place for place, _ in takewhile(is_part, feeding(sequence, tree))]
    writing = [place for place in reversed(places) if find(Store, own_part(sequence[place]))]
    combines = any(isinstance(node, Apply | Select) for node in walk(tree)) or places
    return [*writing, len(sequence)][:_MOST_STARTS] if combines else []


def _runs(checker: Checker, stretch: Stretch, tree: Expr) -> dict[str, Any] | None:
    result = Buffer("tree", tree.dtype, ())
    term = value_left(checker.terms, stretch.followed_by(Store(result, (), tree)), stretch.inputs, result)
    normal = (ReorderedForm(checker.terms) if tree.dtype.is_float else checker.exact)(term)
    leaves = [leaf.operands[0] if leaf.kind is Op.CAST else leaf for leaf in normal.operands]
    enough = len(leaves) >= (_FEWEST_FLOATS if tree.dtype.is_float else _FEWEST_LANES)
    if not (normal.kind in ASSOCIATIVE and enough and all(leaf.kind == "unknown" for leaf in leaves)):
        return None
    assert isinstance(normal.kind, Op)
    return {"op": normal.kind.label, "runs": sorted(_progressions(leaves), key=lambda run: run["count"] > 1)}


def _progressions(leaves: Sequence[Term]) -> Iterator[dict[str, int]]:
    cells = defaultdict(list)
    for name, address in sorted(leaf.data[0] for leaf in leaves):
        cells[int(name.split()[-1])].append(address)
    for number, left in cells.items():
        while left:
            start, step = left[0], left[1] - left[0] if len(left) > 1 else 1
            count = sum(1 for _ in takewhile(lambda pair: pair[1] == start + pair[0] * step, enumerate(left)))  # noqa: B023
            yield {"input": number, "start": start, "step": step, "count": count}
            del left[:count]
