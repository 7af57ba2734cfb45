"""Facts on all the elements of integer inputs, taken at the elements that a formula speaks of."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Datum, Formula, Index, Symbol, constant, data_in, variable
from verify.checker.arithmetic.index import floor_divide
from verify.checker.arithmetic.moves import Move

_MOST_INSTANCES = 200  # of one law, in one query


@immutable
class Law:
    """`formula` holds for all whole numbers in place of `variables`."""

    variables: tuple[Symbol, ...]
    formula: Formula

    def at(self, point: Sequence[Index]) -> Formula:
        return Move(self.variables, point)(self.formula)

    @property
    def first(self) -> Formula:
        """Which says, for one, that `0 <= idx[i] < n` leaves `idx` no element unless `n` is positive."""
        return self.at([constant(0)] * len(self.variables))

    def about(self, data: Sequence[Datum]) -> Iterator[Formula]:
        points = itertools.product(*(dict.fromkeys(self._values(symbol, data)) for symbol in self.variables))
        return map(self.at, itertools.islice(points, _MOST_INSTANCES))

    def _values(self, symbol: Symbol, data: Sequence[Datum]) -> Iterator[Index]:
        """Those that make one of the law's elements one of `data`."""
        for own, datum in itertools.product(data_in(self.formula), data):
            k = dict(own.position.terms).get(symbol, 0)
            rest = own.position - variable(symbol) * k
            if k and own.table == datum.table and rest.symbols.isdisjoint(self.variables):
                yield floor_divide((datum.position - rest) * (1 if k > 0 else -1), abs(k))


def with_laws(formula: Formula, laws: Sequence[Law]) -> Formula:
    """The same condition, wherever the laws hold."""
    if not laws or not data_in(formula):
        return formula
    formula = logic.both(formula, *(law.formula for law in laws if not law.variables))
    data = data_in(formula)
    return logic.both(formula, *(instance for law in laws for instance in law.about(data)))
