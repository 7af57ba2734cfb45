"""Proposals for the rules on sums: what to open, which terms belong together, and by what key."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import DType, Op
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Choice, Formula, Index, Point, Symbol, constant, point_of
from verify.checker.arithmetic.moves import renaming
from verify.checker.dataflow.expansion import Depth, Variant, expand, tips
from verify.checker.dataflow.targets import Case, Instance, Target, indices_of, operation_of
from verify.checker.obstacle import Obstacle
from verify.checker.rules.points import not_an_interval
from verify.checker.rules.sums.flatten import weights
from verify.checker.rules.sums.pair import Batch, key_symbols
from verify.checker.solver import Solver
from verify.checker.statements.model import Counted, Entry, Input, Operation
from verify.search.arithmetic.examples import with_context
from verify.search.arithmetic.wording import text_of, texts_of
from verify.search.values.recurrences import Reductions, is_part_of_sum

_ALL, _BACKWARDS, _FIRST = slice(None), slice(None, None, -1), slice(1)

_Names: TypeAlias = tuple[tuple[str, int], ...]


@immutable(eq=False)
class Style:
    """One guess at what a term is, and at what tells it from the others."""

    fine: bool = False  # whether a sum that holds no recurrence is opened too
    deep_keys: bool = False  # whether a recurrence in a term is opened by one step, to find the cells that it reads
    reads: tuple[slice, slice] = (_ALL, _ALL)  # of those of each tensor, the ones in AFTER's key and in BEFORE's
    counts: bool = False
    chosen_rows: bool = False  # whether a cell whose row is chosen among several is in the key, though others are
    stored: bool = False  # whether the result of an earlier recurrence goes by the cell that it was stored in


PAIRINGS = (
    Style(),
    Style(fine=True),
    Style(deep_keys=True),
    Style(stored=True),
    Style(stored=True, fine=True),
    Style(reads=(_BACKWARDS, _ALL)),
    Style(reads=(_FIRST, _FIRST)),
    Style(chosen_rows=True, fine=True),
)
COUNTING = Style(counts=True)


@immutable(eq=False)
class _Part:
    """The terms of batch `number` that meet `where`, with the cells that they read, by tensor and order."""

    number: int
    batch: Batch
    where: Formula
    cells: dict[tuple[str, int], Point]

    @property
    def names(self) -> _Names:
        return tuple(sorted(self.cells))


class Sums:
    """It makes the proposals for one sum at a time, in the given `style`. `sides` is AFTER's, then BEFORE's."""

    def __init__(self, sides: Sequence[Reductions]) -> None:
        self.sides, self.solver, self.style = sides, sides[0].flow.solver, PAIRINGS[0]
        self.tried: set[object] = set()
        self.failed_to_pair = False  # the terms of some addition
        self._keys: Iterator[Point] = iter(())

    def one_side_widens(self, cases: Sequence[Sequence[Case]]) -> bool:
        """Whether only one of two integer sums takes in a narrower sum. Their terms cannot pair then."""
        found = []
        for side, roots in zip(self.sides, cases, strict=True):
            operations = [op for case in roots if (op := operation_of(case.target)) and op.dtype.is_integer]
            found.append(any(side.graph(Op.ADD).reaches(operation, side.widens_a_sum) for operation in operations))
        return sum(found) == 1

    def opening(self, cases: Sequence[Sequence[Case]], op: Op) -> dict[str, Any]:
        opened: dict[str, int] = {}
        for side, roots in zip(self.sides, cases, strict=True):
            stack, seen = [(case.target, True, self.style.counts) for case in roots], set()
            while stack:
                target, is_root, distributes = stack.pop()
                if (operation := operation_of(target)) and (operation, is_root) not in seen:
                    seen.add((operation, is_root))
                    stack += self._open(
                        side, operation, op, is_root, distributes and operation.dtype.is_integer, opened
                    )
        return {"opened": opened, "by": "counting" if self.style.counts else "pairing"}

    def _open(
        self, side: Reductions, operation: Operation, op: Op, is_root: bool, distributes: bool, opened: dict[str, int]
    ) -> list[tuple[Target, bool, bool]]:
        """Marks the operation if it is to be opened, and gives what comes next."""
        flow, holds = (
            side.flow,
            is_part_of_sum(operation, op, distributes) and side.holds_reduction(operation, op, distributes),
        )
        operands, narrow = operation.operands, False
        if weights(operation, op):
            plain = operation.operator in (op, Op.SUB, Op.NEG, Op.FMA, "copy")
            plain |= (
                self.style.fine and operation.operator is Op.CAST and operands[0].dtype.bits == operation.dtype.bits
            )
            operands = operands[2:] if operation.operator is Op.FMA else operands
            widens = self.style.counts and side.depends_on_recurrence(operation)
            opens, slot = holds or widens or (plain and (self.style.fine or is_root)), 0
        elif holds:  # a product, of which the operand that holds the reduction is opened
            below = (operation_of(case.target) for case in flow.cases(operands[0]))
            slot = int(not any(other and side.holds_reduction(other, op, True) for other in below))
            opens, operands = not side.is_recurrent(operation), operands[slot : slot + 1]
        else:
            narrow = distributes and operation.operator is Op.CAST and operands[0].dtype.is_integer
            opens, slot = narrow and side.depends_on_recurrence(operation), 0
        if not opens:
            return []
        opened[operation.name] = slot
        return [(case.target, narrow, distributes and not narrow) for value in operands for case in flow.cases(value)]

    def groups(self, context: Formula, batches: Sequence[Batch], op: Op, dtype: DType) -> list[Any]:
        sides: list[dict[tuple[_Names, int], list[_Part]]] = [{}, {}]
        for number, batch in enumerate(batches):
            for where, leaves in self._leaves(batch, context):
                part = _Part(number, batch, where, _cells(leaves, self.style.reads[batch.side]))
                weight = batch.family.weight if dtype.is_float else dtype.wrap(batch.family.weight)
                sides[batch.side].setdefault((part.names, weight), []).append(part)
        parts = [part for side in sides for group in side.values() for part in group]
        chosen = {name for part in parts for name, cell in part.cells.items() if any(map(_is_chosen, cell))}
        spare = set() if self.style.chosen_rows else chosen
        guess = (*spare, *((p.batch.guard, p.batch.family.weight, p.where, *p.cells.items()) for p in parts))
        if guess in self.tried:
            raise Obstacle("these terms were tried already")
        self.tried.add(guess)
        sets = _sets(sides, context, may_split=op is Op.ADD and dtype.is_integer)
        self._keys = (  # in the order in which the rule *pair* asks for them
            renaming(part.batch.family.own, tag).all(
                index for name in _keyed(group[0], spare) for index in part.cells[name]
            )
            for first, *others in sets
            for n, group in enumerate(others, 1)
            for tag, members in (("g0", first), (f"g{n}", group))
            for part in members
        )
        return [
            [[{"batch": p.number, "where": text_of(p.where)} for p in group] for group in groups] for groups in sets
        ]

    def _leaves(self, batch: Batch, context: Formula) -> Iterator[tuple[Formula, list[Target]]]:
        flow, within, style = self.sides[batch.side].flow, logic.both(context, batch.guard), self.style

        def variants(tip: Target) -> list[Variant]:
            is_stored = isinstance(tip, Instance) and tip.operation is tip.operation.statement.value
            if style.deep_keys or (style.stored and not is_stored):
                return expand(flow, tip, within, Depth.ACYCLIC if style.deep_keys else Depth.STATEMENT)
            return [Variant(TRUE, (tip,))]

        for chosen in itertools.product(*map(variants, tips(batch.tree))):
            where = logic.all_of(variant.guard for variant in chosen)
            if where is TRUE or not self.solver.never(logic.both(within, where)):
                found = tips(*(variant.tree for variant in chosen))
                yield where, [_as_stored(tip, batch) for tip in found] if style.stored else found

    def key(self, context: Formula, batch: Batch) -> dict[str, Any]:
        """isl gives a term as a function of its key, so that Z3 meets no quantifier."""
        key, points = next(self._keys), list[Point]([()])
        if batch.family.own:
            from verify.search.arithmetic.isl_bridge import solve_for

            formula = logic.both(batch.guard, logic.all_equal(key, point_of(key_symbols(len(key)))))
            known = with_context(formula, context, self.solver.facts)
            points = solve_for(batch.family.own, known, "the partners of a sum's terms")
        return {"key": texts_of(key), "inverses": [texts_of(point) for point in points]}


def propose_interval(
    solver: Solver, context: Formula, left: Sequence[Symbol], guard: Formula, weight: Index
) -> dict[str, Any]:
    """A symbol that is free of the others between two ends, or else the one with the fewest values."""
    from verify.search.arithmetic.isl_bridge import extremes

    for symbol in left:
        others = [other for other in left if other is not symbol]
        ends = extremes(symbol, others, with_context(guard, context, solver.facts))
        if ends is None or (symbol in weight.symbols and ends[0] is not ends[1]):
            continue
        if all(solver.never(logic.both(context, wrong)) for wrong in not_an_interval(symbol, guard, *ends)):
            return {"symbol": symbol.name, "ends": texts_of(ends)}
    return {"symbol": min(left, key=lambda symbol: symbol.high - symbol.low).name, "ends": []}


def _is_chosen(index: Index) -> bool:
    return any(isinstance(atom, Choice) and atom.high - atom.low == math.inf for atom in index.parts)


def _keyed(part: _Part, spare: set[tuple[str, int]]) -> Sequence[tuple[str, int]]:
    """Z3 is slow to take apart a position whose stride is one of several."""
    return [name for name in part.names if name not in spare] or part.names


def _as_stored(tip: Target, batch: Batch) -> Target:
    """As a read of an argument. Scratch may have any name and shape, so only what tells the terms apart is kept."""
    write = next((a for a in tip.operation.statement.accesses if a.writes), None) if isinstance(tip, Instance) else None
    if write is None or not isinstance(tip, Instance):
        return tip
    if write.memory.argument:
        return Input(tip.dtype, write.memory.argument.name, tip.move.all(write.cell))
    varying = [index for index in tip.move.all(write.address) if not index.symbols.isdisjoint(batch.family.own)]
    return Input(tip.dtype, "", (sum(varying, constant(0)),) if len(varying) < 2 else tuple(varying))


def _cells(leaves: Sequence[Target], reads: slice) -> dict[tuple[str, int], Point]:
    cells: dict[str, list[Point]] = {}
    for leaf in (leaf for leaf in leaves if isinstance(leaf, Input | Counted | Entry)):
        cells.setdefault(leaf.name if isinstance(leaf, Input) else type(leaf).__name__, []).append(indices_of(leaf))
    return {(name, n): cell for name, read in cells.items() for n, cell in enumerate(read[reads])}


def _sets(sides: Sequence[dict[Any, list[_Part]]], context: Formula, may_split: bool) -> list[list[list[_Part]]]:
    """Groups whose terms correspond. The first of a set reads the most cells."""
    ours, theirs = sides
    sets = [[ours[key], theirs[key]] for key in ours if key in theirs]
    spare = [group for n, side in enumerate(sides) for key, group in side.items() if key not in (theirs, ours)[n]]
    for group in sorted(spare, key=lambda group: -len(group[0].names)):
        hosts = [groups for groups in sets if may_split and set(group[0].names) <= set(groups[0][0].names)]
        if hosts:
            hosts[-1].append(group)
        else:
            sets.append([group])
    for groups in sets:
        if len({group[0].batch.side for group in groups}) < 2:
            batch = groups[0][0].batch
            formula = logic.both(context, batch.guard, groups[0][0].where)
            raise Obstacle("a sum has terms that the other side lacks", batch.family.position, formula)
    return sets
