"""Rule *pair*: two groups of terms correspond one to one.

Proposed: for each batch of terms a key, such as the input cells that a term reads, and functions that give a term from
its key. Shown:

    each term's key is that of a term of the other group, which one of those functions gives;
    no two terms of a group have one key, unless the operator is idempotent.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Point, Symbol, point_of, symbols_of
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.checker import Checker
from verify.checker.dataflow.expansion import Tree, tips
from verify.checker.dataflow.targets import Instance, indices_of, moved
from verify.checker.obstacle import insist
from verify.checker.rules.sums.flatten import Family
from verify.checker.statements.model import Operation

_KEY = {"key": [str], "inverses": [[str]]}


@immutable(eq=False)
class Batch:
    """The terms of a family that meet `guard`, which all have the shape of `tree`. Side 0 is AFTER."""

    side: int
    family: Family
    guard: Formula
    tree: Tree

    @property
    def symbols(self) -> list[Symbol]:
        indices = (index for tip in (self.family.target, *tips(self.tree)) for index in indices_of(tip))
        return symbols_of(self.guard, *indices, *self.family.own)

    def renamed(self, tag: str) -> Batch:
        """The same terms under other symbols, as two batches in one formula must be."""
        old, move = self.family, renaming(self.family.own, tag)
        user = old.user and Instance(old.user.operation, move.all(old.user.point))
        own = tuple(symbol.copy(tag) for symbol in old.own)
        family = replace(old, own=own, guard=move(old.guard), target=moved(old.target, move), user=user)
        tree = tuple(item if isinstance(item, Operation) else moved(item, move) for item in self.tree)
        return Batch(self.side, family, move(self.guard), tree)


def key_symbols(count: int) -> list[Symbol]:
    return [Symbol.of(f"key{n}") for n in range(count)]


def pair_terms(
    checker: Checker, name: str, context: Formula, groups: Sequence[Sequence[Batch]], distinct: bool
) -> dict[tuple[Batch, ...], Formula]:
    """For each two batches, one of each group, where their terms are partners. Their own symbols must differ."""
    keys: dict[Batch, Point] = {}
    inverses: dict[Batch, list[Point]] = {}
    for n, batch in enumerate((*groups[0], *groups[1])):
        proposal, own = checker.proof.needed("pair", f"{name}/{n}", _KEY, context, batch), batch.family.own
        keys[batch] = checker.parser(batch.symbols).point(proposal["key"])
        parser = checker.parser(key_symbols(len(keys[batch])), (s for s in batch.symbols if s not in own))
        inverses[batch] = [parser.point(point, len(own)) for point in proposal["inverses"]]
    insist(len({len(key) for key in keys.values()}) == 1, "the keys of two groups of terms differ in length")

    def rule_out(batch: Batch, formula: Formula, claim: str) -> None:
        checker.solver.rule_out(logic.both(context, batch.guard, formula), claim, batch.family.position)

    for group, others in (groups, groups[::-1]):
        for batch in group:
            found, given = [], Move(key_symbols(len(key := keys[batch])), key)
            for other in others:
                for move in (Move(other.family.own, given.all(point)) for point in inverses[other]):
                    found.append(logic.both(logic.all_equal(move.all(keys[other]), key), move.meets(other.guard)))
            rule_out(batch, logic.negate(logic.any_of(found)), "each term of a sum has a partner on the other side")
    for group in groups if distinct else ():
        for first, second in itertools.combinations_with_replacement(group, 2):
            twin, point = renaming(second.family.own, "twin"), point_of(second.family.own)
            same = logic.all_equal(point, twin.all(point)) if first is second else FALSE
            meet = logic.both(logic.all_equal(keys[first], twin.all(keys[second])), twin(second.guard))
            rule_out(first, logic.both(meet, logic.negate(same)), "no two terms of a sum read the same cells")
    pairs = itertools.product(*groups)
    return {(a, b): logic.both(a.guard, b.guard, logic.all_equal(keys[a], keys[b])) for a, b in pairs}
