"""isl as a search engine: formulas go in, piecewise functions come out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import islpy as isl

from refimpl import isl_text
from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    TRUE,
    Atom,
    Choice,
    Comparison,
    Datum,
    Floor,
    Form,
    Formula,
    Index,
    Junction,
    Least,
    Lookup,
    Mod,
    Point,
    Symbol,
    constant,
    data_in,
    point_of,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.index import choose, floor_divide, modulo
from verify.checker.obstacle import Obstacle
from verify.search.arithmetic.examples import affine_part, linear_part, size_products

_MOST_OPERATIONS = 30_000_000
_DIM = isl.dim_type

Image = Sequence[Index | None]  # None stands for every value


@immutable
class Piece:
    guard: Formula
    point: Point


@contextmanager
def searching(goal: str, briefly: bool = False) -> Iterator[None]:
    try:
        with isl_text.budget(_MOST_OPERATIONS // 10 if briefly else _MOST_OPERATIONS):
            yield
    except isl.Error:
        raise Obstacle(f"isl could not find {goal} within its budget") from None


class Speller(isl_text.Speller):
    """An extreme or a choice becomes an existential variable that a side condition defines."""

    def __init__(self, parameters: Sequence[Atom] = ()) -> None:
        super().__init__(parameters)
        self.in_range("", parameters)

    def in_range(self, label: str, symbols: Sequence[Atom]) -> str:
        for symbol in symbols:
            self.bound(self.name(symbol), symbol.low, symbol.high)
        return self.point(label, symbols)

    def image(self, name: str, point: Image) -> str:
        outputs = []
        for n, value in enumerate(point):
            plain = value is not None and all(isinstance(atom, Symbol) for atom, _ in value.terms)
            outputs.append(self.text(value) if value is not None and plain else f"o{n}")
            if value is not None and not plain:
                self.conditions.append(f"o{n} = {self.text(value)}")
        return f"{name}[{', '.join(outputs)}]"

    def text(self, form: Form) -> str:
        if form in self.names:
            return self.names[form]
        match form:
            case Index():
                return " + ".join([*(f"{k}*{self.text(atom)}" for atom, k in form.terms), str(form.constant)])
            case Comparison():
                return f"{self.text(form.index)} {'!=' if form.relation == 'distinct' else form.relation} 0"
            case Junction():
                return isl_text.junction(form.every, map(self.text, form.members))
            case Floor() | Mod() if not form.divisor.terms:
                divide = isl_text.floor if isinstance(form, Floor) else isl_text.modulo
                return divide(self.text(form.dividend), form.divisor.constant)
            case Least():
                return self.hidden(form, self._arms(TRUE, Comparison.of(">=", form.b - form.a), form.a, form.b))
            case Datum():  # isl knows no functions, so it may be any number
                return self.hidden(form)
            case Lookup():
                return f"({self.text(form.cases)})"
            case Choice():
                return self.hidden(form, self._arms(TRUE, form.condition, form.then, form.otherwise))
        raise Obstacle("a product of sizes and counters is not affine")

    def _arms(self, outer: Formula, condition: Formula, then: Index, otherwise: Index) -> Iterator[tuple[str, str]]:
        for holds, value in ((condition, then), (logic.negate(condition), otherwise)):
            guard, inner = logic.both(outer, holds), value.terms[0][0] if len(value.terms) == 1 else None
            if isinstance(inner, Choice) and value is variable(inner):
                yield from self._arms(guard, inner.condition, inner.then, inner.otherwise)
            else:
                yield self.text(guard), self.text(value)


def _relation(given: Sequence[Atom], wanted: Sequence[Atom], formula: Formula) -> Any:
    speller = Speller()
    return speller.as_map(speller.in_range("", given), speller.in_range("", wanted), speller.text(formula))


def to_schedule(name: str, symbols: Sequence[Symbol], time: Point) -> Any:
    """Each entry of `time` is a constant or one of `symbols`. This plain form is far quicker for isl to read."""
    names = {variable(symbol): f"v{n}" for n, symbol in enumerate(symbols)}
    inputs = ", ".join(f"v{n}" for n in range(len(symbols)))
    outputs = ", ".join(names[entry] if entry.terms else str(entry.constant) for entry in time)
    return isl.Map.from_multi_aff(isl.MultiAff(f"{{ {name}[{inputs}] -> [{outputs}] }}"))


def to_set(parameters: Sequence[Atom], name: str, symbols: Sequence[Symbol], formula: Formula) -> Any:
    speller = Speller(parameters)
    return speller.as_set(speller.in_range(name, symbols), speller.text(formula))


def to_map(
    parameters: Sequence[Atom], name: str, symbols: Sequence[Symbol], formula: Formula, to: str, point: Image
) -> Any:
    speller = Speller(parameters)
    return speller.as_map(speller.in_range(name, symbols), speller.image(to, point), speller.text(formula))


class Reader:
    """Reads isl's objects back, given the symbols that its parameters and its input or set dimensions stand for."""

    def __init__(self, parameters: Sequence[Atom], symbols: Sequence[Atom]) -> None:
        self.coordinates = ((_DIM.param, point_of(parameters)), (_DIM.in_, point_of(symbols)))

    def _fraction(self, aff: Any) -> tuple[Index, int]:
        denominator = aff.get_denominator_val()
        aff = aff.scale_val(denominator)
        total = constant(aff.get_constant_val().to_python())
        for kind, values in self.coordinates:
            for n, value in enumerate(values):
                if not (coefficient := aff.get_coefficient_val(kind, n)).is_zero():
                    total += value * coefficient.to_python()
        for n in range(aff.dim(_DIM.div)):
            if k := aff.get_coefficient_val(_DIM.div, n).to_python():
                dividend, divisor = self._fraction(aff.get_div(n))
                floor = floor_divide(dividend, divisor) * k
                if k % divisor == 0:  # often what is left of a modulo, whose range is worth knowing
                    spelled = total + (dividend - modulo(dividend, divisor)) * (k // divisor)
                    total = spelled if len(spelled.terms) <= len(total.terms) else total + floor
                else:
                    total += floor
        return total, denominator.to_python()

    def index(self, aff: Any) -> Index:
        return floor_divide(*self._fraction(aff))

    def formula(self, region: Any) -> Formula:
        return logic.any_of(
            logic.all_of(
                logic.compare("=" if constraint.is_equality() else ">=", self._fraction(constraint.get_aff())[0])
                for constraint in basic.get_constraints()
            )
            for basic in region.compute_divs().get_basic_sets()
        )

    def pieces(self, function: Any, context: Any) -> list[Piece]:
        """The pieces of a single-valued map, each in the simplest form that is right within `context`."""
        found: list[tuple[Any, Any]] = []
        function.lexmax_pw_multi_aff().coalesce().foreach_piece(lambda region, value: found.append((region, value)))
        pieces: dict[Point, list[Formula]] = {}
        for region, value in found:
            value = value.gist(region.intersect(context))
            point = tuple(self.index(value.get_at(n)) for n in range(value.dim(_DIM.out)))
            pieces.setdefault(point, []).append(self.formula(region.coalesce().gist(context)))
        return [Piece(logic.any_of(guards), point) for point, guards in pieces.items()]


def solve_for(wanted: Sequence[Symbol], formula: Formula, goal: str) -> list[Point]:
    """Functions of the other symbols. Wherever some `wanted` satisfy `formula`, one of them should give such."""
    formula = linear_part(formula)
    given = [*(symbol for symbol in symbols_of(formula) if symbol not in wanted), *size_products(formula)]
    given += [datum for datum in data_in(formula) if datum.symbols.isdisjoint(wanted)]
    with searching(goal):
        relation = _relation(given, wanted, formula)
        found: list[Any] = []
        relation.lexmin_pw_multi_aff().foreach_piece(lambda region, value: found.append(value.gist(region)))
        reader = Reader((), given)
        points = [tuple(reader.index(value.get_at(n)) for n in range(len(wanted))) for value in found]
    return list(dict.fromkeys(points))


def extremes(symbol: Symbol, hidden: Sequence[Symbol], formula: Formula) -> tuple[Index, Index] | None:
    """The least and greatest `symbol` with which some `hidden` satisfy `formula`, as functions of the other symbols."""
    formula = linear_part(formula)
    given = [*(other for other in symbols_of(formula) if other not in (symbol, *hidden)), *size_products(formula)]
    with searching("the bounds of a sum's terms"):
        relation = _relation(given, (symbol, *hidden), formula).project_out(_DIM.out, 1, len(hidden))
        reader, domain = Reader((), given), relation.domain()
        least, greatest = (reader.pieces(end, domain) for end in (relation.lexmin(), relation.lexmax()))
    return (_as_one(least), _as_one(greatest)) if least and greatest else None


def _as_one(pieces: Sequence[Piece]) -> Index:
    value = pieces[-1].point[0]
    for piece in reversed(pieces[:-1]):
        value = choose(piece.guard, piece.point[0], value)
    return value


def project(kept: Sequence[Symbol], formula: Formula, context: Formula) -> Formula:
    """The values of `kept` for which `formula` can hold, simplified within `context`."""
    with searching("the sizes that fail", briefly=True):
        others = [symbol for symbol in symbols_of(formula) if symbol not in kept]
        shadow = to_set(kept, "", others, formula).project_out(_DIM.set, 0, len(others))
        return Reader(kept, ()).formula(shadow.coalesce().gist(to_set(kept, "", (), affine_part(context))))
