"""Exact integer expressions, and formulas over them without quantifiers.

Forms are interned, so `is` compares them. Their spelling follows from their structure alone, so every run asks the same
queries. Each symbol has a range that all queries assert and all simplification may use.
"""

from __future__ import annotations

import math
import zlib
from collections import deque
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self
from weakref import ref

from refimpl.immutable import immutable
from verify.checker.arithmetic import ranges
from verify.checker.arithmetic.ranges import Bound, quotient
from verify.checker.obstacle import Obstacle

_DEEPEST = 160  # which keeps walks over forms far from Python's recursion limit
_INTERNED: dict[tuple[Any, ...], _Entry] = {}  # A WeakValueDictionary took a tenth of a proof.
_RECENT: deque[Form] = deque(maxlen=20_000)  # kept alive, since many are wanted again soon after their last use


class _Entry(ref[Any]):
    __slots__ = ("key",)
    key: tuple[Any, ...]


def _forget(entry: _Entry, interned: dict[tuple[Any, ...], _Entry] = _INTERNED) -> None:
    if interned.get(entry.key) is entry:  # and not that of a form which has been made again since
        del interned[entry.key]


def numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Form:
    parts: tuple[Form, ...] = ()
    depth = 0
    is_affine = True  # whether it stays within Presburger arithmetic
    has_data = False  # whether a `Datum` is part of it
    operator = ""  # in SMT-LIB

    @classmethod
    def of(cls, *fields: Any) -> Self:
        """The one form with these fields. It is not simplified; `index` and `logic` do that."""
        entry = _INTERNED.get(key := (cls, *fields))
        form: Self | None = entry() if entry else None
        if form is None:
            try:
                form = cls(*fields)
            except OverflowError:  # its range would mix an infinity with an integer that no float holds
                raise Obstacle("an index expression has too large a number") from None
            for part in form.parts:
                if part.depth >= form.depth:
                    form.depth = part.depth + 1
                if not part.is_affine:
                    form.is_affine = False
                if part.has_data:
                    form.has_data = True
            if form.depth > _DEEPEST:
                raise Obstacle("an index expression is nested too deeply")
            entry = _INTERNED[key] = _Entry(form, _forget)
            entry.key = key
            _RECENT.append(form)
        return form

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*[part.symbols for part in self.parts])

    @cached_property
    def smt(self) -> str:
        return self.spell([part.smt for part in self.parts])

    @cached_property
    def rank(self) -> int:
        """Puts forms in an order that is the same on every run."""
        labels = self.spell([""] * len(self.parts))
        return hash((zlib.crc32(labels.encode()), *[part.rank for part in self.parts]))

    def spell(self, parts: list[str]) -> str:
        return f"({self.operator} {' '.join(parts)})"

    def __repr__(self) -> str:
        return self.smt


class Atom(Form):
    low: Bound
    high: Bound


class Symbol(Atom):
    """An integer variable. `name` is an identifier; `label` is what the user called it."""

    def __init__(self, name: str, low: Bound = -math.inf, high: Bound = math.inf, label: str = "") -> None:
        if low > high:  # every query would hold
            raise Obstacle(f"the range of {name} is empty")
        self.name, self.low, self.high, self.label = name, low, high, label or name

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset((self,))

    def spell(self, parts: list[str]) -> str:
        return self.name

    def copy(self, tag: str) -> Symbol:
        """Another variable with the same range; the same one for the same tag."""
        return Symbol.of(f"{self.name}_{tag}", self.low, self.high, self.label)


class Size(Symbol):
    """A symbol that has one value throughout a run."""


class Index(Form):
    """`constant + sum(coefficient * atom)`."""

    def __init__(self, terms: tuple[tuple[Atom, int], ...], constant: int) -> None:
        self.terms, self.constant = terms, constant
        self.parts = tuple([atom for atom, _ in terms])
        self.low: Bound
        self.high: Bound
        self.low, self.high = ranges.of_sum(terms, constant)

    def spell(self, parts: list[str]) -> str:
        items = [text if k == 1 else f"(* {numeral(k)} {text})" for text, (_, k) in zip(parts, self.terms, strict=True)]
        if self.constant or not items:
            items.append(numeral(self.constant))
        return items[0] if len(items) == 1 else f"(+ {' '.join(items)})"

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index.of(self.terms, self.constant + other)
        return combination((*self.terms, *other.terms), self.constant + other.constant)

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return self + -other
        return combination((*self.terms, *[(atom, -k) for atom, k in other.terms]), self.constant - other.constant)

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index.of(tuple([(atom, k * other) for atom, k in self.terms if other]), self.constant * other)
        if not other.terms or not self.terms:
            return self * other.constant if self.terms else other * self.constant
        products = [(monomial((*factors(a), *factors(b))), j * k) for a, j in self.terms for b, k in other.terms]
        return combination(products) + self * other.constant + (other - other.constant) * self.constant


class Product(Atom):
    is_affine, operator = False, "*"

    def __init__(self, atoms: tuple[Atom, ...]) -> None:
        self.parts = self.atoms = atoms
        self.low, self.high = ranges.of_product(atoms)


class Division(Atom):
    """Floor division by `max(divisor, 1)`, which keeps it total."""

    def __init__(self, dividend: Index, divisor: Index) -> None:
        self.parts = self.dividend, self.divisor = dividend, divisor
        self.is_affine = not divisor.terms
        if isinstance(self, Mod):
            self.low, self.high = 0, max(divisor.high - 1, 0)
        elif divisor.terms:
            self.low, self.high = min(dividend.low, 0), max(dividend.high, 0)
        else:
            self.low, self.high = quotient(dividend.low, divisor.constant), quotient(dividend.high, divisor.constant)

    def spell(self, parts: list[str]) -> str:
        return super().spell(parts if self.divisor.low >= 1 else [parts[0], f"(ite (< {parts[1]} 1) 1 {parts[1]})"])


class Floor(Division):
    operator = "div"


class Mod(Division):
    operator = "mod"


class Least(Atom):
    def __init__(self, a: Index, b: Index) -> None:
        self.parts = self.a, self.b = a, b
        self.low, self.high = min(a.low, b.low), min(a.high, b.high)

    def spell(self, parts: list[str]) -> str:
        return f"(let ((l! {parts[0]}) (r! {parts[1]})) (ite (< l! r!) l! r!))"


class Choice(Atom):
    operator = "ite"

    def __init__(self, condition: Formula, then: Index, otherwise: Index) -> None:
        self.parts = self.condition, self.then, self.otherwise = condition, then, otherwise
        self.low, self.high = min(then.low, otherwise.low), max(then.high, otherwise.high)


class Lookup(Atom):
    """An entry of a constant table, or its nearest end. `cases` is the same value, spelled with choices."""

    def __init__(self, table: tuple[int, ...], position: Index, cases: Index) -> None:
        self.table, self.position, self.cases, self.parts = table, position, cases, (position,)
        self.low, self.high = min(table), max(table)

    def spell(self, parts: list[str]) -> str:
        return self.cases.smt


@immutable
class Table:
    """The integers that the argument `label` holds on entry, as an unknown function of the flat position."""

    name: str
    label: str
    low: Bound
    high: Bound

    def __call__(self, position: Index) -> Index:
        return variable(Datum.of(self, position))


class Datum(Atom):
    """An element of such a table."""

    has_data = True

    def __init__(self, table: Table, position: Index) -> None:
        self.table, self.position, self.parts, self.operator = table, position, (position,), table.name
        self.low, self.high = table.low, table.high


class Formula(Form):
    pass


class Comparison(Formula):
    """`index RELATION 0`, where the relation is `>=`, `=` or `distinct`."""

    def __init__(self, relation: str, index: Index) -> None:
        self.relation, self.index, self.parts = relation, index, (index,)

    def spell(self, parts: list[str]) -> str:
        return f"({self.relation} {parts[0]} 0)"


class Junction(Formula):
    """A conjunction if `every`, else a disjunction."""

    def __init__(self, every: bool, members: tuple[Formula, ...]) -> None:
        self.every, self.members, self.parts, self.operator = every, members, members, "and" if every else "or"

    def spell(self, parts: list[str]) -> str:
        return super().spell(parts) if parts else str(self.every).lower()


TRUE: Formula = Junction.of(True, ())
FALSE: Formula = Junction.of(False, ())

Point = tuple[Index, ...]


def factors(atom: Atom) -> tuple[Atom, ...]:
    return atom.atoms if isinstance(atom, Product) else (atom,)


def monomial(atoms: Iterable[Atom]) -> Atom:
    ordered = tuple(sorted(atoms, key=lambda atom: atom.rank))
    return ordered[0] if len(ordered) == 1 else Product.of(ordered)


def combination(terms: Iterable[tuple[Atom, int]], constant: int = 0) -> Index:
    summed: dict[Atom, int] = {}
    for atom, k in terms:
        if atom.low == atom.high:
            constant += k * int(atom.low)
        else:
            summed[atom] = summed.get(atom, 0) + k
    return Index.of(tuple(sorted([term for term in summed.items() if term[1]], key=lambda t: t[0].rank)), constant)


def constant(value: int) -> Index:
    return Index.of((), value)


def variable(atom: Atom) -> Index:
    return constant(int(atom.low)) if atom.low == atom.high else Index.of(((atom, 1),), 0)


def point_of(atoms: Iterable[Atom]) -> Point:
    return tuple(map(variable, atoms))


def forms_below(*forms: Form) -> list[Form]:
    """Each of `forms` and all their parts, once."""
    found: dict[Form, None] = {}
    stack = list(reversed(forms))
    while stack:
        if (form := stack.pop()) not in found:
            found[form] = None
            stack += reversed(form.parts)
    return list(found)


def data_in(*forms: Form) -> list[Datum]:
    return [form for form in forms_below(*(form for form in forms if form.has_data)) if isinstance(form, Datum)]


def symbols_of(*forms: Form) -> list[Symbol]:
    return sorted(frozenset().union(*(form.symbols for form in forms)), key=lambda symbol: symbol.name)
