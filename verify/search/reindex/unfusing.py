"""Loops over a product of sizes, such as `range(n * m)`, and the ways to count them in several digits instead."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Division, Floor, Index, constant, forms_below, point_of
from verify.checker.arithmetic.index import flatten, floor_divide
from verify.checker.statements.places import Loop
from verify.search.arithmetic.digits import affine_factors
from verify.search.arithmetic.examples import of_sizes_alone
from verify.search.arithmetic.wording import texts_of
from verify.search.reindex.draft import Draft
from verify.search.reindex.fusing import extent_of, fused, inner_loop
from verify.search.reindex.restating import forms_of, restated

_MOST_ATTEMPTS = 40
_MOST_FACTORS = 4


@immutable
class _Digits:
    """The nest `loops` runs `product(extents)` times, rounded up. Nothing rests on the first extent."""

    loops: tuple[Loop, ...]
    extents: tuple[Index, ...]


def _ways(draft: Draft, loop: Loop) -> list[_Digits | None]:
    """None leaves the loop as it is."""
    if (stop := extent_of(loop)) is None or not stop.terms:
        return []
    loops, count, atom = [loop], stop, stop.parts[0]
    if isinstance(atom, Floor) and not atom.is_affine and not atom.divisor.terms:  # a fused loop that was then split
        size, covered = atom.divisor.constant, 1
        count = atom.dividend + (stop.constant * size - (size - 1))
        while covered < size and (inner := inner_loop(draft, loops[-1])) and (trips := extent_of(inner)):
            loops, covered = [*loops, inner], math.inf if trips.terms else covered * trips.constant  # type: ignore[assignment]
        if covered != size or floor_divide(count + (size - 1), size) is not stop:
            return []
    factors = affine_factors(count)
    if not factors or not 1 < len(factors) <= _MOST_FACTORS:
        return []
    domain = next(s.place.domain for s in draft.model.statements if loop.counter in s.counters)
    if not draft.checker.solver.never(logic.both(domain, logic.any_of(logic.less(factor, 0) for factor in factors))):
        return []
    orders = dict.fromkeys(itertools.permutations(sorted(factors, key=lambda factor: (not factor.terms, factor.smt))))
    return [*[None] * stop.is_affine, *(_Digits(tuple(loops), order) for order in orders)]


def _as_divided(draft: Draft) -> list[_Digits]:
    """The nests whose count is divided by a size, as in `(block * 1024 + thread) // (n * 64)`, in those two digits."""
    found: dict[Loop, _Digits] = {}
    below = forms_below(*(form for form in forms_of(draft.model) if not form.is_affine))
    for division in (f for f in below if isinstance(f, Division) and f.divisor.terms and of_sizes_alone(f.divisor)):
        loops = tuple(loop for loop in draft.loops if loop.counter in division.dividend.symbols)
        extents = [extent for loop in loops if (extent := extent_of(loop))]
        is_nest = len(extents) == len(loops) and not any(extent.terms for extent in extents[1:])
        if loops and is_nest and flatten(point_of(loop.counter for loop in loops), extents) is division.dividend:
            found.setdefault(loops[0], _Digits(loops, (constant(1), division.divisor)))
    return list(found.values())


def _split(draft: Draft, chosen: Sequence[_Digits]) -> Draft:
    radices: list[Index] = []
    for digits in chosen:
        draft, name = fused(draft, digits.loops, [extent_of(loop) or constant(1) for loop in digits.loops])
        draft = (restated(draft) if digits.loops[1:] else draft).then(
            "split", {"loop": name, "radices": texts_of(digits.extents[1:])}
        )
        radices += digits.extents[:0:-1]
    return restated(draft, list(dict.fromkeys(radices))) if chosen else draft


def unfusings(drafts: Sequence[Draft]) -> Iterator[Iterator[Draft]]:
    """Guesses at how to count each such loop. Any guess is right; some make the subscripts affine."""
    options = [(draft, ways) for draft in drafts for loop in draft.loops if (ways := _ways(draft, loop))]
    numbers = (range(ways[0] is not None, len(ways) + (ways[0] is not None)) for _, ways in options)
    # Loops over one product tend to count alike, so the choices that differ least from each other go first.
    combinations = filter(any, itertools.islice(itertools.product(*numbers), 100 * _MOST_ATTEMPTS))
    for chosen in sorted(combinations, key=lambda chosen: len(set(chosen) - {0}))[:_MOST_ATTEMPTS]:
        picked = [(draft, ways[n - (ways[0] is not None)]) for (draft, ways), n in zip(options, chosen, strict=True)]
        yield (_split(draft, [way for owner, way in picked if owner is draft and way]) for draft in drafts)
    if any(divided := [*map(_as_divided, drafts)]):
        yield map(_split, drafts, divided)
