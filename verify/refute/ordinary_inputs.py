"""Ordinary inputs on which a rewrite that holds for real numbers may still give NaN, and the gaps that others show."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from refimpl.errors import Fault
from refimpl.ir import Apply, Op, find
from verify.checker.checker import Checker
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Side
from verify.checker.rules.run.run import Run
from verify.checker.terms.finite import ORDINARY_MAGNITUDE
from verify.checker.terms.term import bottom_up
from verify.refute.instance import Instance, Tensors
from verify.refute.limits import QUICK_WORK
from verify.refute.not_finite import before_ignores, not_finite_element
from verify.refute.replay import Outcome, replay, run_both, run_side
from verify.result import Result
from verify.search.proposer import Proposer

# Each takes floats from -1 to 1.
_SHAPINGS: tuple[Callable[[Any], Any], ...] = (
    lambda x: np.rint(x * 200),  # beyond what exp holds
    lambda x: np.rint(x * 8) / 64 + 4000,  # a large mean
    lambda x: np.rint(x * 8) / 64 - 4000,
    lambda x: x * 0 + 1000.1,
    lambda x: x * 0,
    lambda x: np.rint(x * ORDINARY_MAGNITUDE),
)
_MASKS = (slice(None, -1), slice(1), slice(1, None), slice(1, None, 2), slice(None))  # of each row


class OrdinaryInputs:
    """`gap` is the largest seen on plain inputs, as a share of 1 + |BEFORE's value|."""

    def __init__(self) -> None:
        self.gap: float | None = None

    def not_finite(self, instance: Instance) -> Result | None:
        for attempt in (self._on_plain, self._on_shaped, self._on_masked, self._on_unread):
            with suppress(Obstacle):
                if found := next(filter(None, attempt(instance)), None):
                    return found
        return None

    def _on_plain(self, instance: Instance) -> Iterator[Result | None]:
        for tensors in (instance.tensors("small"), instance.tensors("random")):
            yield _judged(instance, tensors, outcomes := run_both(instance, tensors))
            for argument in instance.problem.outputs if isinstance(outcomes, list) else ():
                assert isinstance(outcomes, list)
                a, b = (instance.logical(argument, o.side, o.held(argument)).astype(float) for o in outcomes)
                both = np.isfinite(a) & np.isfinite(b)
                gaps = np.abs(a[both] - b[both]) / (1 + np.abs(a[both]))
                self.gap = max(self.gap or 0.0, float(gaps.max(initial=0.0)))

    def _on_shaped(self, instance: Instance) -> Iterator[Result | None]:
        plain = instance.tensors("random")
        for shaping in _SHAPINGS:
            tensors = dict(plain)
            for argument in (each for each in instance.problem.arguments if each.dtype.is_float and each.shape):
                values, limit = shaping(plain[argument.name].astype(float)), argument.dtype.largest_finite
                tensors[argument.name] = np.clip(values, -limit, limit).astype(argument.dtype.numpy)
            yield _tried(instance, tensors)
        flags = [each.name for each in instance.problem.arguments if each.shape and not each.dtype.is_float]
        for fill in (0, 1) if flags else ():  # one of the two masks everything
            yield _tried(instance, plain | {name: np.full_like(plain[name], fill) for name in flags})

    def _on_masked(self, instance: Instance) -> Iterator[Result | None]:
        """An input is a mask if BEFORE stays finite with -inf in it, whichever signs the other arrays have."""
        problem, plain = instance.problem, instance.tensors("small")
        floats = [each for each in problem.arguments if each.dtype.is_float and each.loaded]
        takes_powers = any(node.op in (Op.EXP, Op.EXP2) for node in find(Apply, problem.sides[0].program.body))
        plain = _as_far_as_allowed(instance, plain, {a.name: np.abs(plain[a.name]) + 1 for a in floats if not a.shape})
        for argument in (each for each in floats if each.shape and takes_powers and plain[each.name].size):
            for part in _MASKS:
                masked = plain[argument.name].copy()
                masked.reshape(instance.shape(argument))[..., part] = -math.inf
                negated = {each.name: -plain[each.name] for each in floats if each.shape}
                if found := _tried(instance, plain | {argument.name: masked}):
                    is_mask = _is_finite(instance, problem.sides[0], plain | negated | {argument.name: masked})
                    yield found if is_mask else None

    def _on_unread(self, instance: Instance) -> Iterator[Result | None]:
        """NaN in all of an array, or in the elements that BEFORE never reads."""
        plain = instance.tensors("small")
        floats = [each for each in instance.problem.arguments if each.dtype.is_float and each.shape]
        zeros = {a.name: plain[a.name] * 0 for a in instance.problem.arguments if plain[a.name].size == 1}
        bases = [plain, _as_far_as_allowed(instance, plain, zeros)] if zeros else [plain]
        unread = _unread(instance, plain) if instance.work <= 4 * QUICK_WORK else {}
        for base, name in ((base, argument.name) for base in bases for argument in floats):
            for where in (unread.get(name, False), True):
                tensors = base | {name: np.where(where, math.nan, base[name]).astype(base[name].dtype)}
                if np.any(where) and (found := _tried(instance, tensors)):
                    yield found if before_ignores(instance, base, tensors) else None


def _as_far_as_allowed(instance: Instance, tensors: Tensors, changes: Tensors) -> Tensors:
    for name, tensor in changes.items():
        if instance.obeying.holds(changed := tensors | {name: tensor}):
            tensors = changed
    return tensors


def _unread(instance: Instance, tensors: Tensors) -> Tensors:
    found = {name: np.ones(len(tensor), bool) for name, tensor in tensors.items()}
    handlers: dict[str, Any] = {"run": lambda _: instance.work, "impossible": lambda _: None}
    try:
        loaded = Run(Checker(instance.problem, Proposer(handlers)), instance).engines[0].loaded
    except (Fault, Obstacle):
        return {}
    for term in bottom_up(value for value in loaded if hasattr(value, "operands")):
        if term.kind == "unknown" and term.data[0][0] in found:
            found[term.data[0][0]][term.data[0][1]] = False
    return found


def _tried(instance: Instance, tensors: Tensors) -> Result | None:
    """One run mostly settles it: AFTER is finite, or BEFORE is not, as is likely on inputs that are not."""
    before, after = instance.problem.sides[0], instance.problem.sides[-1]
    is_special = not all(np.isfinite(tensor).all() for tensor in tensors.values())
    if not instance.obeying.holds(tensors):
        return None
    with suppress(Fault):
        if (is_special and not _is_finite(instance, before, tensors)) or _is_finite(instance, after, tensors):
            return None
    return _judged(instance, tensors, run_both(instance, tensors))


def _judged(instance: Instance, tensors: Tensors, outcomes: Result | list[Outcome]) -> Result | None:
    if isinstance(outcomes, Result):
        return outcomes
    element = not_finite_element(instance, outcomes)
    return replay(instance, tensors, element) if element else None


def _is_finite(instance: Instance, side: Side, tensors: Tensors) -> bool:
    outcome = run_side(instance, side, tensors)
    return all(np.isfinite(instance.logical(each, side, outcome.held(each))).all() for each in instance.problem.outputs)
