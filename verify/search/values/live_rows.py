"""A guess for last writers: a tile's rows past the edge fall back on live ones, which are then written again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Atom, Choice, Index, Least, Size, Symbol, combination, symbols_of
from verify.checker.statements.model import Access
from verify.search.arithmetic.examples import evaluate
from verify.search.reindex.templates import MOST_ROWS

_LARGE = 1 << 20


def to_live_rows(writes: Sequence[Access]) -> list[Access] | None:
    """Each write only where it has the row that it has in a full tile. None if no row depends on that."""
    found = []
    for write in writes:
        rows = [*map(_in_a_full_tile, write.cell[:-1]), *write.cell[-1:]]
        place = replace(write.place, domain=logic.both(write.place.domain, logic.all_equal(rows, write.cell)))
        found.append(write if rows == [*write.cell] else replace(write, cell=tuple(rows), place=place))
    return None if found == list(writes) else found


def _in_a_full_tile(row: Index) -> Index:
    """With its clamps and choices as the linear function that they start as, at large sizes."""
    part = combination((atom, k) for atom, k in row.terms if _depends_on_the_tile(atom))
    large: dict[Symbol, int] = {symbol: _LARGE for symbol in part.symbols if isinstance(symbol, Size)}
    first, counters = evaluate(part, large), [symbol for symbol in symbols_of(part) if symbol not in large]
    slopes = ((counter, evaluate(part, large | {counter: 1}) - first) for counter in counters)
    return row - part + combination(slopes, first)


def _depends_on_the_tile(atom: Atom) -> bool:
    counters = (symbol for symbol in atom.symbols if not isinstance(symbol, Size))
    return isinstance(atom, Least | Choice) and any(counter.high - counter.low >= MOST_ROWS for counter in counters)
