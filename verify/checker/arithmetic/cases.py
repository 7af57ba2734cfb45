"""Splitting a formula that Z3 stalls on. One of the cases holds wherever the formula does, unless none are found."""

from __future__ import annotations

import math
from collections import Counter

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    TRUE,
    Division,
    Formula,
    Index,
    Junction,
    Symbol,
    constant,
    forms_below,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.index import modulo
from verify.checker.arithmetic.moves import Move

_MOST_RESIDUES = 8
_LARGEST_TILE = 64
_MOST_LANES = 128


def by_tile_phase(formula: Formula) -> list[Formula]:
    """By where a size ends within a tile. The tile is the commonest coefficient, and the size what most meets it."""
    indices = [form for form in forms_below(formula) if isinstance(form, Index)]
    tiles = Counter(abs(k) for index in indices for _, k in index.terms if 2 < abs(k) <= _LARGEST_TILE)
    for tile, _ in tiles.most_common(1):
        tiled = (index for index in indices if any(k % tile == 0 for _, k in index.terms))
        sizes = Counter(
            a for i in tiled for a, k in i.terms if k % tile and isinstance(a, Symbol) and a.high == math.inf
        )
        for size, _ in sizes.most_common(1):
            whole = variable(Symbol.of("tiles")) * tile
            return [logic.both(formula, logic.equal(variable(size), whole + phase)) for phase in range(tile)]
    return []


def by_lane(formula: Formula) -> list[Formula]:
    """By each value of the symbol that is most often divided, of those with few values, as a shuffled lane is."""
    divided = (symbol for form in forms_below(formula) if isinstance(form, Division) for symbol in symbols_of(form))
    for lane, _ in Counter(symbol for symbol in divided if symbol.high - symbol.low < _MOST_LANES).most_common(1):
        return [
            logic.both(logic.equal(variable(lane), value), Move([lane], [constant(value)])(formula))
            for value in range(int(lane.low), int(lane.high) + 1)
        ]
    return []


def by_alternatives(formula: Formula) -> list[Formula]:
    """By a disjunction in it, or else by a small remainder."""
    parts = logic.conjuncts(formula)
    for part in reversed(parts):
        if isinstance(part, Junction):
            return [logic.both(*(other for other in parts if other is not part), member) for member in part.members]
    divisions = [form for form in forms_below(formula) if isinstance(form, Division)]
    for division in sorted(divisions, key=lambda division: division.divisor.constant):
        remainder = modulo(division.dividend, division.divisor)
        options = [logic.equal(remainder, value) for value in range(min(division.divisor.constant, _MOST_RESIDUES + 1))]
        if len(options) <= _MOST_RESIDUES and not any(option is TRUE or option in parts for option in options):
            return [logic.both(formula, option) for option in options]
    return []
