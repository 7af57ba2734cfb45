"""The ways of spelling a problem's statements. The first that is affine is used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from refimpl.immutable import immutable
from verify.checker.arithmetic.forms import Atom, Form, Mod, Product, forms_below
from verify.checker.obstacle import Obstacle
from verify.search.arithmetic.examples import is_linear, of_sizes_alone, size_products
from verify.search.reindex.clamped_strides import has_clamped_rows, without_clamped_strides
from verify.search.reindex.delinearise import Delinearising
from verify.search.reindex.draft import Draft
from verify.search.reindex.fixed_digits import in_fixed_digits
from verify.search.reindex.fusing import flattened, products_in
from verify.search.reindex.restating import is_compound_size, restated, with_plain_strides
from verify.search.reindex.rings import rings_in, without_rings
from verify.search.reindex.unfusing import unfusings
from verify.search.reindex.untiling import tiles_of, untiled, with_tiles_fused


@immutable
class Attempt:
    """Each side's draft `for_safety`, and the one that goes on from there `for_values`.

    With no `obstacle`, the last writers can be looked for; unless `all_affine`, some reads of inputs are not affine.
    """

    for_safety: Sequence[Draft]
    for_values: Sequence[Draft]
    obstacle: Obstacle | None
    affine_domains: bool
    all_affine: bool
    may_have_panels: bool

    @property
    def is_usable(self) -> bool:
        return self.obstacle is None and self.affine_domains


def _but_for_rings(form: Form) -> bool:
    """Whether it is affine once each remainder of sizes, such as where a ring starts, is one more size."""
    return form.is_affine or (is_linear(form) and all(isinstance(atom, Mod) for atom in size_products(form)))


def _attempt(
    drafts: Iterable[Draft],
    safety: Attempt | None = None,
    affine: Callable[[Form], bool] = _but_for_rings,
    panels: bool = False,
) -> Attempt:
    shapes = Delinearising(list(drafts), affine, panels)
    shaped = shapes.run()
    return Attempt(
        safety.for_safety if safety else shaped,
        shaped if safety else [draft.once_safe() for draft in shaped],
        shapes.obstacle,
        all(affine(domain) for draft in shaped for domain in draft.domains),
        shapes.all_affine,
        shapes.failed_on_scratch,
    )


def _with_panels(attempt: Attempt) -> Iterator[Attempt]:
    yield attempt
    if attempt.obstacle and attempt.may_have_panels:
        with suppress(Obstacle):
            yield _attempt(attempt.for_values, attempt, panels=True)


def _without_tiles(written: Attempt) -> Attempt:
    attempt = _attempt(map(with_tiles_fused, written.for_values), written, is_linear)
    return replace(attempt, for_values=[*map(untiled, attempt.for_values)]) if attempt.is_usable else attempt


def _left_in_products(attempt: Attempt) -> set[Atom]:
    """The sizes that still multiply something in a subscript."""
    accesses = (access for draft in attempt.for_safety for found in draft.model.accesses.values() for access in found)
    below = forms_below(*(index for access in accesses for index in access.cell if not index.is_affine))
    return {atom for form in below if isinstance(form, Product) for atom in form.atoms if of_sizes_alone(atom)}


def _attempts(plain: Sequence[Draft]) -> Iterator[Attempt]:
    yield from _with_panels(written := _attempt(plain))
    for drafts in unfusings(plain):
        with suppress(Obstacle):
            yield from _with_panels(_attempt(drafts))
    makers: list[Callable[[], Attempt]] = [partial(_without_tiles, written)] * any(map(tiles_of, plain))
    makers += [partial(_attempt, map(without_rings, written.for_values), written)] * any(map(rings_in, plain))
    # A plain size is more often a stride than a part's length, above all where it has become a dimension.
    for is_length in (is_compound_size, _left_in_products(written).__contains__, of_sizes_alone):
        makers.append(partial(_attempt, map(partial(restated, is_length=is_length), plain)))
    if wanted := products_in(*(domain for draft in plain for domain in draft.domains)):
        makers.append(partial(_attempt, (flattened(draft, wanted) for draft in written.for_values), written, is_linear))
    for make in makers:
        with suppress(Obstacle):
            yield make()


def _candidates(as_written: Sequence[Draft]) -> Iterator[Attempt]:
    if any(map(has_clamped_rows, as_written)):
        with suppress(Obstacle):
            if (attempt := _attempt(map(without_clamped_strides, as_written))).is_usable:
                yield attempt
    yield from _attempts([in_fixed_digits(restated(with_plain_strides(draft))) for draft in as_written])


def best_attempt(as_written: Sequence[Draft]) -> Attempt:
    """Failing all others, the statements as they are written."""
    tried = []
    for attempt in _candidates(as_written):
        if attempt.is_usable and attempt.all_affine:
            return attempt
        tried.append(attempt)
    return next((attempt for attempt in tried if attempt.is_usable), tried[0])
