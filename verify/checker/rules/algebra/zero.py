"""Rule *zero*: two real values are equal throughout a context, wherever both are defined.

Proposed: other spellings for their indices; for each sum, a key, and its bound symbols as a function of the key; keys
at which to split terms off; and which instances of the two sides are one value. Shown:

    each spelling is right; the key gives back the bound symbols, so the sum is one over keys;
    the regions of all sums fall into cells, and on each cell two sums are one unknown only if their operands are equal;
    two leaves are one unknown only if their points are equal, and two functions only if their operands are;
    then the difference, times its denominators, is the polynomial 0. That two instances are one value is a premise.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Symbol, point_of, symbols_of
from verify.checker.arithmetic.moves import Move
from verify.checker.checker import Checker
from verify.checker.dataflow.targets import Instance
from verify.checker.obstacle import insist
from verify.checker.reals import functions as fn
from verify.checker.reals.polynomial import ZERO, Factor, Real, factors_below, total
from verify.checker.statements.model import Operation

_KEY = {"key": [str], "inverse": [str]}
_MOST_CELLS = 80
_MOST_PEELED = 9

Premise: TypeAlias = tuple[Formula, Instance, Instance]  # AFTER's and BEFORE's are equal wherever the formula holds


def name_of(*parts: Formula | Real | Factor) -> str:
    return f"{hash(tuple(part.rank for part in parts)) % (1 << 48):012x}"


def key_symbols(depth: int, count: int) -> tuple[Symbol, ...]:
    return tuple(Symbol.of(f"key{depth}x{n}") for n in range(count))


@immutable
class Keyed:
    """A sum of `body` over the values of `key` that meet `region`."""

    key: tuple[Symbol, ...]
    region: Formula
    body: Real


Cell: TypeAlias = tuple[Formula, tuple[Factor, ...]]  # and the sums that cover it


@dataclass
class Zero:
    """`depth` counts the sums within which the comparison is made. Premises are taken only if it `may_assume`."""

    checker: Checker
    context: Formula
    may_assume: bool = False
    depth: int = 0
    premises: list[Premise] = field(default_factory=list)

    def equal(self, a: Real, b: Real, peeled: int = 0) -> bool:
        if not (fn.is_defined(a) and fn.is_defined(b)) or a is b:
            return a is b and fn.is_defined(a)
        gap = self._respelled(a - b)
        sums = {factor: self._keyed(factor) for factor in factors_below(gap) if factor.kind == "sum"}
        cells, known = self._cells(sums), len(self.premises)
        plain = self._classified(fn.substituted(gap, self._on_cells(sums, cells)))
        if fn.is_defined(plain) and (fn.is_zero(plain) or self._is_zero_with_partners(plain)):
            return True
        del self.premises[known:]
        return peeled < _MOST_PEELED and bool(cells) and self._after_peeling(gap, sums, cells, peeled)

    def _within(self, formula: Formula, depth: int = 0) -> Zero:
        return Zero(self.checker, logic.both(self.context, formula), self.may_assume, self.depth + depth, self.premises)

    def _always(self, formula: Formula, claim: str) -> bool:
        return self.checker.solver.never(logic.both(self.context, logic.negate(formula)), claim)

    def _respelled(self, real: Real) -> Real:
        indices, values = [factor for factor in factors_below(real) if factor.kind == "index"], {}
        points = [factor.point[0] for factor in indices]
        texts = indices and self.checker.proof.optional("indices", name_of(self.context, *indices), [str], self, points)
        spellings = self.checker.parser(symbols_of(*points)).point(texts, len(points)) if texts else points
        for factor, index in zip(indices, spellings, strict=True):
            insist(
                self._always(logic.equal(factor.point[0], index), "an index has another spelling"), "an index differs"
            )
            values[factor] = fn.of_index(index)
        return fn.substituted(real, values)

    def _keyed(self, factor: Factor) -> Keyed:
        checker, free = self.checker, sorted(factor.symbols | self.context.symbols, key=lambda symbol: symbol.name)
        proposal = checker.proof.needed("key", name_of(self.context, factor), _KEY, self, factor)
        key = checker.parser(free, factor.bound).point(proposal["key"])
        symbols = key_symbols(self.depth, len(key))
        point = checker.parser(free, symbols).point(proposal["inverse"], len(factor.bound))
        returns = logic.all_equal(Move(symbols, key).all(point), point_of(factor.bound))
        lost = logic.both(self.context, factor.guard, logic.negate(returns))
        checker.solver.rule_out(lost, "the key of a sum's term tells which term it is")
        back = Move(factor.bound, point)
        region = logic.both(back.meets(factor.guard), logic.all_equal(back.all(key), point_of(symbols)))
        return Keyed(symbols, region, fn.moved(factor.operands[0], back))

    def _cells(self, sums: dict[Factor, Keyed]) -> list[Cell]:
        """Only sums of the same inputs, with keys of one length, are laid over each other."""
        groups: dict[Hashable, list[Factor]] = {}
        for factor, keyed in sums.items():
            leaves = (f for f in factors_below(keyed.body, into_sums=True) if f.kind == "leaf")
            names = frozenset(f.label for f in leaves if not isinstance(f.source, Operation))
            groups.setdefault((keyed.key, names), []).append(factor)
        found = []
        for group in groups.values():
            cells: list[Cell] = [(logic.both(), ())]
            for factor in group:
                inside, outside = sums[factor].region, logic.negate(sums[factor].region)
                split = [(logic.both(cell, inside), (*members, factor)) for cell, members in cells]
                split += [(logic.both(cell, outside), members) for cell, members in cells]
                cells = [cell for cell in split if not cell[1] or not self._always(logic.negate(cell[0]), "")]
                insist(len(cells) <= _MOST_CELLS, "sums overlap in too many ways")
            found += [cell for cell in cells if cell[1]]
        return found

    def _on_cells(self, sums: dict[Factor, Keyed], cells: Sequence[Cell]) -> dict[Factor, Real]:
        parts: dict[Factor, list[Real]] = {factor: [] for factor in sums}
        for cell, members in cells:
            firsts: list[Factor] = []
            for factor in members:
                inner = self._within(cell, 1)
                first = next((f for f in firsts if inner.equal(sums[f].body, sums[factor].body)), factor)
                firsts += [factor] * (first is factor)
                unknown = Factor.of("leaf", f"sum {name_of(cell, first)}", source=(cell, first), may_be_infinite=True)
                parts[factor].append(unknown.real)
        return {factor: total(found) for factor, found in parts.items()}

    def _after_peeling(self, gap: Real, sums: dict[Factor, Keyed], cells: Sequence[Cell], peeled: int) -> bool:
        """One side may have a term on its own that the other has in a sum."""
        proposal = self.checker.proof.optional("peel", name_of(self.context, gap), [[str]], self, sums, cells)
        if proposal is None:
            return False
        free = symbols_of(self.context, *(symbol for factor in sums for symbol in factor.symbols))
        points, values = [*map(self.checker.parser(free).point, proposal)], dict[Factor, Real]()
        for factor, keyed in sums.items():
            rest, terms = keyed.region, []
            for point in (point for point in points if len(point) == len(keyed.key)):
                has_it = (there := Move(keyed.key, point))(rest)
                if self._always(has_it, "a sum has a term"):
                    rest = logic.both(rest, logic.negate(logic.all_equal(point_of(keyed.key), point)))
                    terms.append(fn.moved(keyed.body, there))
                elif not self._always(logic.negate(has_it), "a sum lacks a term"):
                    return all(self._within(f).equal(gap, ZERO, peeled + 1) for f in (has_it, logic.negate(has_it)))
            values |= {factor: total((summed(keyed.key, rest, keyed.body), *terms))} if terms else {}
        return bool(values) and self.equal(fn.substituted(gap, values), ZERO, peeled + 1)

    def _classified(self, real: Real) -> Real:
        """With the first of each class of equal factors in place of the others."""
        classes: dict[Hashable, list[Factor]] = {}
        known: dict[Factor, Real] = {}

        def first(factor: Factor) -> Real:
            if factor not in known:
                rivals = classes.setdefault((factor.kind, factor.label, factor.source, len(factor.operands)), [])
                same = next((other for other in rivals if self._are_one(factor, other)), factor)
                rivals += [factor] * (same is factor)
                known[factor] = same.real
            return known[factor]

        return fn.rewritten(real, first)

    def _are_one(self, a: Factor, b: Factor) -> bool:
        if a.kind in ("leaf", "index"):
            return a.kind == "leaf" and self._always(logic.all_equal(a.point, b.point), "two leaves are one")
        if not any(f.kind == "inverse" or f.label == "sqrt" for x in (*a.operands, *b.operands) for f in x.factors):
            return False  # such operands have only one spelling
        if a.label != "max":
            return all(fn.is_zero(x - y) for x, y in zip(a.operands, b.operands, strict=True))
        return all(any(fn.is_zero(x - y) for y in q.operands) for p, q in ((a, b), (b, a)) for x in p.operands)

    def _is_zero_with_partners(self, real: Real) -> bool:
        leaves = [f for f in factors_below(real) if isinstance(f.source, Operation) and self.may_assume]
        ours, theirs = ([leaf for leaf in leaves if leaf.label[0] == side] for side in "ab")
        values = {}
        for a, b in itertools.product(ours, theirs):
            pair = instance_of(a), instance_of(b)
            if a not in values and self.checker.proof.optional(
                "partners", name_of(self.context, a, b), bool, self, pair
            ):
                exist = logic.all_of(instance.move.meets(instance.operation.needed) for instance in pair)
                insist(self._always(exist, "two partners are computed"), "a partner is no instance")
                self.premises.append((self.context, *pair))
                values[a] = b.real
        return bool(values) and fn.is_zero(self._classified(fn.substituted(real, values)))


def instance_of(leaf: Factor) -> Instance:
    assert isinstance(leaf.source, Operation)
    return Instance(leaf.source, leaf.point)


def summed(own: Sequence[Symbol], guard: Formula, body: Real) -> Real:
    """Its bound symbols are named by how deeply sums nest in it, so that no sum around it has the same."""
    height = max((factor.height for factor in body.factors), default=0)
    bound = tuple(Symbol.of(f"term{height}x{n}") for n in range(len(own)))
    move = Move(own, point_of(bound))
    return Factor.of("sum", operands=[fn.moved(body, move)], bound=bound, guard=move.meets(guard)).real
