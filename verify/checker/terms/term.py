"""Terms over unknown inputs. Equal terms are one object."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import DType, Number, Op
from refimpl.ir.operators import CASTS, COMPARISONS, INTEGER_DIVISIONS
from refimpl.semantics import compute_scalar, smt
from refimpl.semantics.bits import unsigned_type
from verify.checker.obstacle import insist
from verify.checker.terms.bounds import Ends, float_ends, integer_bounds

# "pick" is `operands[1 + operands[0]]`. "undefined" says whether its operand's own operator makes poison.
Kind: TypeAlias = Op | Literal["constant", "unknown", "poison", "select", "pick", "undefined"]


class Term:
    """An operator with more than two operands folds from the left. Terms are numbered by `serial` as they are made.

    `low` and `high` bound an integer, and `ends` a float or an integer that is cast from one. `rank` follows from the
    structure alone, and orders the operands of a normal form in the same way for any elements of the same inputs.
    """

    __slots__ = ("data", "dtype", "ends", "high", "kind", "low", "may_be_poison", "operands", "rank", "serial")

    def __init__(self, kind: Kind, dtype: DType, operands: tuple[Term, ...], data: Any, serial: int) -> None:
        self.kind, self.dtype, self.operands, self.data, self.serial = kind, dtype, operands, data, serial
        truncates = kind is Op.CAST and dtype.is_integer and operands[0].dtype.is_float
        self.ends: Ends = float_ends(self) if dtype.is_float or truncates else None
        self.low, self.high = (0, 0) if dtype.is_float else integer_bounds(self)
        self.may_be_poison: bool = kind == "poison" or any(o.may_be_poison for o in operands) or may_make_poison(self)
        label, position = ((data[0][0], data[1]), data[0][1]) if kind == "unknown" else (repr(data), 0)
        shapes, positions, digests = (
            zip(*[o.rank for o in operands], strict=True) if operands else ((), (position,), ())
        )
        shape = hash((_code(kind, dtype, label), shapes))
        self.rank: tuple[int, int, int] = shape, sum(positions) % (1 << 62), hash((shape, position, digests))

    @property
    def name(self) -> str:
        """What a proposal calls it."""
        return f"{self.rank[2] % (1 << 48):012x}"

    @property
    def is_constant(self) -> bool:
        return self.kind == "constant"


@lru_cache(maxsize=4096)
def _code(*labels: object) -> int:
    return zlib.crc32(repr(labels).encode())


def is_input(term: Term) -> bool:
    """Whether this is an unknown, or a float whose bits are one."""
    if term.kind is Op.BITCAST:
        return term.operands[0].kind == "unknown" and term.operands[0].data[2] is term.dtype
    return term.kind == "unknown"


def cast_target(term: Term) -> DType | None:
    return term.dtype if term.kind in CASTS else None


@cache
def has_poison_case(op: Op, dtype: DType, to: DType | None) -> bool:
    return smt.poison(op, "abc"[: op.arity], dtype, to) is not None


def may_make_poison(term: Term) -> bool:
    """Whether the operator itself might make poison."""
    if not isinstance(term.kind, Op) or not has_poison_case(term.kind, term.operands[0].dtype, cast_target(term)):
        return False
    last = term.operands[-1]
    if term.kind is Op.CAST:
        return term.ends is None
    if term.kind in (Op.SHL, Op.SHR, Op.LSHR):
        return not 0 <= last.low <= last.high < last.dtype.bits
    return last.low <= -1 <= last.high if term.kind in INTEGER_DIVISIONS else True


@immutable
class TermLaw:
    """A fact on the elements that the arrays called `names` have `at` any one position."""

    names: tuple[str, ...]
    at: Callable[[int], Term]


class Terms:
    """Makes terms. It folds constants and certain poison, and rewrites nothing else that could change poison.

    `as_bits` has the float inputs whose bits are read, with their types. The unknowns of those are unsigned integers.
    """

    def __init__(self, as_bits: Mapping[str, DType] | None = None) -> None:
        self.as_bits = as_bits or {}
        self.ranges: dict[str, tuple[Number, Number]] = {}  # that facts give to inputs
        self.facts: list[Term] = []  # on scalars and single elements
        self.laws: list[TermLaw] = []
        self.constrained: set[str] = set()  # the arrays that either speaks of
        self.has_sums = True  # whether either program adds floats
        self._looked_up: dict[Term, str] = {}
        self._made: dict[Hashable, Term] = {}
        self._poison_of: dict[Term, Term] = {}
        self.true, self.false = self.constant(True, DType.bool), self.constant(False, DType.bool)

    def facts_on(self, unknowns: Iterable[Term]) -> list[Term]:
        """What a query on these may rely on."""
        below = (term for term in (*unknowns, *bottom_up(self.facts)) if term.kind == "unknown")
        cells = list(dict.fromkeys(term.data[0] for term in below)) if self.laws else []
        found = {law.at(position): None for name, position in cells for law in self.laws_of(name)}
        return [*self.facts, *found]

    def laws_of(self, name: str) -> list[TermLaw]:
        """Those on one array, on the arrays that they speak of too, and so on."""
        names = {name}
        while more := [law for law in self.laws if names & {*law.names} and {*law.names} - names]:
            names.update(*(law.names for law in more))
        return [law for law in self.laws if law.names[0] in names]

    def make(self, kind: Kind, dtype: DType, operands: Sequence[Term] = (), data: Any = None) -> Term:
        dtype = DType.int64 if dtype is DType.index else dtype
        key = (kind, dtype, repr(data) if isinstance(data, float) else data, *operands)
        term = self._made.get(key)
        if term is None:
            term = self._made[key] = Term(kind, dtype, tuple(operands), data, len(self._made))
        return term

    def constant(self, value: Number, dtype: DType) -> Term:
        number = dtype.convert(value) if not dtype.is_float else float(value) if value == value else math.nan
        return self.make("constant", dtype, (), number)

    def unknown(self, name: tuple[str, int], dtype: DType, bounds: Ends = None) -> Term:
        return self.make("unknown", dtype, (), (name, bounds, None))

    def input(self, name: str, position: int, dtype: DType) -> Term:
        """One element of an argument, or with an integer `dtype` the bits of a float one."""
        if name not in self.as_bits:
            return self.unknown((name, position), dtype, self.ranges.get(name))
        data = ((name, position), None, self.as_bits[name], self.ranges.get(name))
        bits = self.make("unknown", unsigned_type(dtype), (), data)
        return self.make(Op.BITCAST, dtype, (bits,)) if dtype.is_float else bits

    def look_up(self, name: str, position: Term, dtype: DType) -> Term:
        """An integer of an argument, about which nothing is known but that one position gives one value."""
        number = self.constant(-1 - _code(name), position.dtype)  # those of instructions are not negative
        insist(self._looked_up.setdefault(number, name) == name, "two arrays have one checksum")
        return self.apply(Op.CAST, self.make(Op.OPAQUE, position.dtype, (number, position, number)), to=dtype)

    def poison(self, dtype: DType) -> Term:
        return self.make("poison", dtype)

    def apply(self, op: Op, *operands: Term, to: DType | None = None) -> Term:
        source = operands[0].dtype
        dtype = to or (DType.bool if op in COMPARISONS else source)
        if any(operand.kind == "poison" for operand in operands):
            return self.poison(dtype)
        has_value = op is not Op.OPAQUE and not (op in INTEGER_DIVISIONS and operands[1].data == 0)
        if has_value and all(operand.is_constant for operand in operands):
            value = compute_scalar(op, [operand.data for operand in operands], source, to)
            return self.poison(dtype) if value is None else self.constant(value, dtype)
        if op in COMPARISONS and source.is_integer and not (operands[0].may_be_poison or operands[1].may_be_poison):
            a, b = operands
            corners = {compute_scalar(op, pair, source) for pair in ((a.low, b.high), (a.high, b.low))}
            if len(corners) == 1 and (op not in (Op.EQ, Op.NE) or a.high < b.low or b.high < a.low):
                return self.true if corners.pop() else self.false
        return self.make(op, dtype, operands)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        if condition.is_constant:
            return then if condition.data else otherwise
        if condition.kind == "poison":
            return self.poison(then.dtype)
        if then is otherwise and not condition.may_be_poison:
            return then
        for adding, kept in ((then, otherwise), (otherwise, then)):
            # A conditional step of a sum is a step with a conditional term. Adding -0 changes nothing.
            if adding.kind is Op.ADD and len(adding.operands) == 2 and kept in adding.operands:
                arms = (adding.operands[adding.operands[0] is kept], self.constant(-0.0, kept.dtype))
                return self.apply(Op.ADD, kept, self.select(condition, *(arms if adding is then else arms[::-1])))
        return self.make("select", then.dtype, (condition, then, otherwise))

    def pick(self, position: Term, choices: Sequence[Term]) -> Term:
        """Where `position` is out of range, the result is the last choice."""
        return self.make("pick", choices[0].dtype, (position, *choices))

    def negate(self, condition: Term) -> Term:
        return self.apply(Op.NOT, condition)

    def both(self, a: Term, b: Term) -> Term:
        """Lazily, so that poison in `b` does not count where `a` is false."""
        return a if b is self.true else self.select(a, b, self.false)

    def any_of(self, conditions: Iterable[Term]) -> Term:
        kept = list(dict.fromkeys(condition for condition in conditions if condition is not self.false))
        if self.true in kept or not kept:
            return self.true if kept else self.false
        return kept[0] if len(kept) == 1 else self.make(Op.OR, DType.bool, kept)

    def is_poison(self, root: Term) -> Term:
        """The condition under which `root` is poison. Poison within it stands for an arbitrary value."""
        for term in bottom_up([root], lambda term: term in self._poison_of or not term.may_be_poison):
            below = [self._poison_of.get(operand, self.false) for operand in term.operands]
            if term.kind == "poison":
                below = [self.true]
            elif term.kind == "select":
                below = [
                    below[0],
                    below[1]
                    if below[1] is below[2]
                    else self.make("select", DType.bool, (term.operands[0], *below[1:])),
                ]
            elif term.kind == "pick" and set(below[1:]) != {self.false}:
                below = [below[0], self.pick(term.operands[0], below[1:])]
            elif may_make_poison(term):
                below.append(self.make("undefined", DType.bool, (term,)))
            self._poison_of[term] = self.any_of(below)
        return self._poison_of.get(root, self.false)


def bottom_up(roots: Iterable[Term], known: Callable[[Term], bool] = lambda _: False) -> list[Term]:
    """The terms at and below `roots`, operands first, without entering those that are `known`."""
    found: dict[Term, None] = {}
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term not in found and not known(term):
            found[term] = None
            stack += term.operands
    return sorted(found, key=lambda term: term.serial)


def unknowns_in(term: Term) -> set[Term]:
    return {part for part in bottom_up([term]) if part.kind == "unknown"}


def ranked(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: term.rank)
