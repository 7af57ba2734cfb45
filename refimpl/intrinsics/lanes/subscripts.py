"""The simplest expression of the lane number for a list of places, or for a set of lanes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import reduce
from itertools import groupby
from operator import or_
from typing import TypeAlias

from refimpl.intrinsics.lanes.scalars import Lane, as_lane, choose
from refimpl.ir import DType

Points: TypeAlias = dict[int, int]  # by ascending lane; a lane that is left out may give anything
Formula: TypeAlias = Callable[[Lane], Lane]


def subscript(points: Points, lane: Lane) -> Lane:
    """It is affine in `lane`, but for division by constants and a choice between ranges of lanes."""
    if formula := _closed_form(points):
        return formula(lane)
    lanes = list(points)
    middle = lanes[len(lanes) // 2]
    low, high = ({n: points[n] for n in lanes if (n < middle) is below} for below in (True, False))
    return choose(lane < middle, subscript(low, lane), subscript(high, lane))


def is_among(lanes: Collection[int], others: Collection[int], lane: Lane) -> Lane:
    """True for `lanes` and false for `others`."""
    if not lanes or not others:
        return as_lane(bool(lanes), DType.bool)
    every = sorted([*lanes, *others])
    runs = [list(run) for inside, run in groupby(every, lanes.__contains__) if inside]
    for period in _periods(every[-1]) if len(runs) > 1 else ():
        rests, other_rests = {n % period for n in lanes}, {n % period for n in others}
        if rests.isdisjoint(other_rests):
            return is_among(rests, other_rests, lane % period)

    def is_in(first: int, last: int) -> Lane:
        if first == last:
            return lane.eq(first)
        return (
            lane < last + 1
            if first == every[0]
            else lane >= first
            if last == every[-1]
            else (lane >= first) & (lane < last + 1)
        )

    return reduce(or_, (is_in(run[0], run[-1]) for run in runs))


def _periods(last: int) -> list[int]:
    return [period for power in range(last.bit_length()) for period in (2 << power, 3 << power) if period <= last]


def _closed_form(points: Points) -> Formula | None:
    if formula := _affine(points) or (_rotation(points) if len(points) > 2 else None):  # any two fit some rotation
        return formula
    splits = [(period, *parts) for period in _periods(max(points)) if (parts := _separated(points, period))]
    for period, low, high in [split for split in reversed(splits) if _affine(split[1])][:1] + splits[:1]:
        if (within := _closed_form(low)) and (across := _closed_form(high)):
            return _sum(period, within if any(low.values()) else None, across)
    return None


def _sum(period: int, within: Formula | None, across: Formula) -> Formula:
    return lambda lane: across(lane // period) + (within(lane % period) if within else 0)


def _affine(points: Points) -> Formula | None:
    (first, start), (last, end) = next(iter(points.items())), next(reversed(points.items()))
    stride = (end - start) // max(last - first, 1)
    offset = start - stride * first
    if any(value != stride * n + offset for n, value in points.items()):
        return None
    if not stride:
        return lambda _: as_lane(offset)
    return lambda lane: lane * stride - -offset if offset < 0 else lane * stride + offset


def _rotation(points: Points) -> Formula | None:
    modulus = 1 << max(points.values()).bit_length()
    offsets = {(value - n) % modulus for n, value in points.items()}
    if len(offsets) > 1 or min(points.values()) < 0:
        return None
    return lambda lane: (lane + min(offsets)) % modulus


def _separated(points: Points, period: int) -> tuple[Points, Points] | None:
    """As a function of `lane % period` plus one of `lane // period`."""
    low: Points = {}
    high: Points = {}
    for n, value in points.items():
        quotient, rest = divmod(n, period)
        high.setdefault(quotient, value - low[rest] if rest in low else 0)
        if low.setdefault(rest, value - high[quotient]) + high[quotient] != value:
            return None
    return dict(sorted(low.items())), high
