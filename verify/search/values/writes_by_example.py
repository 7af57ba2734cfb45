"""Last writers from examples, for loops whose bounds and subscripts have so many extremes that isl is slow.

Z3 finds a read whose last writer is not known yet. Around that writer all is linear, which gives a guess for others.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    FALSE,
    TRUE,
    Atom,
    Choice,
    Comparison,
    Formula,
    Index,
    Junction,
    Least,
    Mod,
    Point,
    Symbol,
    combination,
    constant,
    forms_below,
    point_of,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.dataflow.flow import Source
from verify.checker.obstacle import Obstacle, insist
from verify.checker.rules.last_writer import supplies
from verify.checker.solver import Solver
from verify.checker.statements.model import Access, Read
from verify.search.arithmetic.examples import Values, evaluate
from verify.search.arithmetic.greatest import greatest_point
from verify.search.values.nearest_writes import needed_part

_MOST_GUESSES = 40
_MOST_STEPS = 20  # towards the last writer of one example
_MANY_EXTREMES = 3


@immutable
class _Guess:
    """Under `guard`, this instance of `write` supplies the read."""

    write: Access
    point: Point
    guard: Formula

    @cached_property
    def time(self) -> Point:
        return self.write.statement.at(self.point).all(self.write.statement.time)


def has_many_extremes(writes: Mapping[Access, Formula]) -> bool:
    forms = forms_below(*(form for write in writes for form in (write.place.domain, *write.address)))
    alternatives = (
        isinstance(form, Least | Choice) or (isinstance(form, Junction) and not form.every) for form in forms
    )
    addresses = forms_below(*(index for write in writes for index in write.address))
    rings = (isinstance(form, Mod) and form.high > 1 for form in addresses)  # isl makes a case of each slot
    return sum(alternatives) + sum(rings) >= _MANY_EXTREMES


def by_examples(read: Read, rivals: Mapping[Access, Formula], solver: Solver) -> list[Source]:
    """`rivals` says where each write, at counters renamed as `rival`, supplies the read. Raises `Obstacle` if stuck."""
    guesses: list[_Guess] = []
    for write in rivals:
        while (example := solver.example(logic.both(read.needed, _later(write, rivals[write], guesses)))) is not None:
            insist(len(guesses) < _MOST_GUESSES, "a read has many last writers")
            last = _last_at(example, read, rivals, solver)
            guesses.append(_Guess(last.write, last.point, needed_part(last.guard, read.needed, solver)))
    cases = []
    for n, ours in enumerate(guesses):
        guard = logic.both(ours.guard, *(logic.negate(lost) for lost in _defeats(n, guesses, read.needed, solver)))
        cases.append(Source(guard, ours.write, ours.point))
    unwritten = logic.negate(logic.any_of(guess.guard for guess in guesses))
    return [*cases, *([] if solver.never(logic.both(read.needed, unwritten)) else [Source(unwritten)])]


def _later(write: Access, clash: Formula, guesses: list[_Guess]) -> Formula:
    """Some instance of `write` supplies the read after all the guesses that do."""
    time = renaming(write.statement.counters, "rival").all(write.statement.time)
    after = (logic.either(logic.negate(guess.guard), logic.lexically_before(guess.time, time)) for guess in guesses)
    return logic.both(clash, *after)


def _defeats(place: int, guesses: list[_Guess], context: Formula, solver: Solver) -> list[Formula]:
    """Where another guess is later than the one at `place`, or the same instance and earlier in the list."""
    ours, found = guesses[place], []
    for n, other in enumerate(guesses):
        is_later = logic.lexically_before(ours.time, other.time)
        if n < place and other.write is ours.write:
            is_later = logic.negate(logic.lexically_before(other.time, ours.time))
        meet = logic.both(context, ours.guard, other.guard)
        if n != place and not solver.never(logic.both(meet, is_later)):
            always = solver.never(logic.both(meet, logic.negate(is_later)))
            found.append(other.guard if always else logic.both(other.guard, is_later))
    return found


def _last_at(example: Values, read: Read, rivals: Mapping[Access, Formula], solver: Solver) -> _Guess:
    """A guess that is right for the instance of the read in `example`."""
    theirs = {counter.copy("rival") for write in rivals for counter in write.statement.counters}
    own = [symbol for symbol in symbols_of(read.needed, solver.facts, *rivals.values()) if symbol not in theirs]
    at = {symbol: evaluate(symbol, example) for symbol in own}
    pinned, found = Move(own, [constant(value) for value in at.values()]), list[_Guess]()
    for _ in range(_MOST_STEPS):
        later = {write: pinned(_later(write, clash, found[-1:])) for write, clash in rivals.items()}
        if (rival := solver.example(logic.any_of(later.values()))) is None:
            insist(found, "a read has no writer after all")
            return found[-1]
        write = next(write for write in reversed(later) if evaluate(later[write], rival))
        found.append(_around({**rival, **at}, read.access, write))
        insist(evaluate(found[-1].guard, at), "a guess at a last writer misses its own example")
    raise Obstacle("the last writer of an example was not reached")


def _around(example: Values, read: Access, write: Access) -> _Guess:
    """The last instance of `write` that is as far from the read, and in the same piece of each extreme, as this one."""
    statement, time = write.statement, read.statement.time
    move = renaming(statement.counters, "rival")
    ours = move.all(statement.time)
    depth = next(n for n, pair in enumerate(zip(ours, time, strict=False)) if evaluate(pair[0] - pair[1], example))
    shared = [s for s in statement.counters if variable(s) in statement.time[:depth] and variable(s) in time[:depth]]
    ordered = [s for s in statement.counters if s not in shared and variable(s).terms]
    insist(all(variable(s) in statement.time for s in ordered), "a counter is no entry of the time")
    ordered.sort(key=lambda counter: statement.time.index(variable(counter)))
    move, unknowns = renaming(ordered, "rival"), [counter.copy("rival") for counter in ordered]
    ours = move.all(statement.time)
    earlier = logic.both(logic.all_equal(ours[:depth], time[:depth]), logic.less(ours[depth], time[depth]))
    meets = logic.all_equal(move.all(write.address), read.address)
    piece = _Piece(unknowns, example, read, move(write.place.domain))
    there = piece.formula(logic.both(meets, earlier, move(write.place.domain), move(write.changes)))
    values = greatest_point(unknowns, logic.both(there, *piece.bounds), lambda part: bool(evaluate(part, example)))
    if values is None:
        raise Obstacle("a last writer has no plain form")
    point = Move(ordered, values).all(point_of(statement.counters))
    return _Guess(write, point, supplies(write, statement.at(point), read))


class _Piece:
    """Forms that are linear in the unknowns, and agree with the given ones at `example` and within `bounds`."""

    def __init__(self, unknowns: list[Symbol], example: Values, read: Access, domain: Formula) -> None:
        self.domain = domain
        self.unknowns, self.example, self.bounds = dict.fromkeys(unknowns).keys(), example, list[Formula]()
        self.rings = {form.divisor: form for form in forms_below(*read.address) if isinstance(form, Mod)}

    def formula(self, formula: Formula) -> Formula:
        if self.unknowns.isdisjoint(formula.symbols):
            return TRUE
        if isinstance(formula, Junction):
            members = [member for member in formula.members if evaluate(member, self.example)]
            return logic.all_of(map(self.formula, members if formula.every else members[:1]))
        if not isinstance(formula, Comparison):
            return FALSE
        index = self.index(formula.index)
        if formula.relation == "distinct":
            return logic.less(0, index if evaluate(index, self.example) > 0 else -index)
        return logic.compare(formula.relation, index)

    def index(self, index: Index) -> Index:
        return sum((self._atom(atom) * k for atom, k in index.terms), constant(index.constant))

    def _atom(self, atom: Atom) -> Index:
        whole = variable(atom)
        if isinstance(atom, Symbol) or self.unknowns.isdisjoint(atom.symbols):
            return whole
        if isinstance(atom, Least | Choice):
            test = atom.condition if isinstance(atom, Choice) else logic.at_least(atom.b, atom.a)
            holds = evaluate(test, self.example)
            self.bounds.append(self.formula(test if holds else logic.negate(test)))
            arm = atom.parts[-2 if holds else -1]
            assert isinstance(arm, Index)
            return self.index(arm)
        if not isinstance(atom, Mod):
            raise Obstacle("a condition on counters is not linear")
        # In a ring, the write is as many turns from the read as it is in the example.
        ring, moving = self.rings.get(atom.divisor), self.index(atom.dividend)
        moving += variable(ring) - ring.dividend if ring else 0
        moving -= self._whole_turns(moving, atom.divisor.constant)
        return moving + evaluate(whole - moving, self.example)

    def _whole_turns(self, moving: Index, length: int) -> Index:
        """A remainder drops multiples of its divisor, as of a tile's start. A counter's first value still has them."""
        factors = dict(moving.terms)
        for inner in [unknown for unknown in self.unknowns if unknown in factors][-1:]:
            for form in forms_below(self.domain):
                if isinstance(form, Comparison) and (inner, 1) in form.index.terms:
                    turns = [(a, k) for a, k in form.index.terms if k % length == 0 and a not in self.unknowns]
                    if turns:
                        return combination(turns) * -factors[inner]
        return constant(0)
