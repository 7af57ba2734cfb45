"""Z3, behind one small module. Queries are SMT-LIB text, so that another solver can be asked the same."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from refimpl.errors import Position
from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.cases import by_alternatives, by_lane, by_tile_phase
from verify.checker.arithmetic.digits import in_digits, sizes_in_digits
from verify.checker.arithmetic.forms import (
    FALSE,
    TRUE,
    Atom,
    Datum,
    Formula,
    Symbol,
    constant,
    data_in,
    numeral,
    point_of,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.laws import Law, with_laws
from verify.checker.arithmetic.moves import Move
from verify.checker.arithmetic.products import linearised
from verify.checker.obstacle import Obstacle, insist

Values = dict[Any, int]  # of symbols, and of each `Datum` at a constant position


@immutable
class Attempt:
    """A tactic and its limit in Z3's resource units, which do not depend on the machine or its load."""

    tactic: str
    limit: int


def _integer_tactic(arithmetic: int, seed: int = 0, first: str = "") -> str:
    return f"(then simplify {first} propagate-values solve-eqs (! smt :arith.solver {arithmetic} :random_seed {seed}))"


# Each way of solving stalls on some queries that another finds easy, so many short attempts beat one long one.
_QUICK = (Attempt(_integer_tactic(2), 100_000), Attempt(_integer_tactic(6), 100_000))
_LINEAR = (
    *_QUICK,
    Attempt(_integer_tactic(2, 1, "purify-arith"), 1_000_000),
    Attempt(_integer_tactic(6, 1), 1_000_000),
)
_PATIENT = (
    *(Attempt(tactic, 4_000_000) for tactic in (_integer_tactic(2, 2), "qflia", _integer_tactic(6, 2, "purify-arith"))),
    *(Attempt(_integer_tactic(arithmetic, 3), 20_000_000) for arithmetic in (2, 6)),
)
_NONLINEAR = (Attempt(_integer_tactic(6), 300_000), Attempt("qfnia", 3_000_000))
_LONG, _PATIENCE = 10_000_000, 8
_MOST_CASES = 200
_UNITS_PER_QUERY = 30_000
_UNITS_PER_GLANCE = 10_000


class OutOfEffort(Exception):
    """The solver's allowance is spent. Like a timeout, it ends whatever was being tried."""


class Solver:
    """Answers under `facts` and `laws`, and asks nothing twice. `shown` has each unsatisfiable script's claim.

    `effort` is a clock that is the same on every run, counted in easy queries. Where it `gave_up` after a long
    attempt, it tries for longer if it `is_patient`.
    """

    def __init__(self, facts: Formula = TRUE) -> None:
        import z3

        self.facts = facts
        self.laws: Sequence[Law] = ()
        self.effort, self.allowance = 0, math.inf
        self.gave_up = self.is_patient = False
        self.shown: dict[str, str] = {}
        self._z3, self._context = z3, z3.Context()
        self._standing: Any = None
        self._scripts: dict[Formula, str] = {}
        self._glanced: dict[str, str] = {}
        self._answers: dict[str, str | None] = {}
        self._undecided: set[tuple[str, Attempt]] = set()

    def _run(self, commands: str) -> str:
        return str(self._z3.Z3_eval_smtlib2_string(self._context.ref(), commands))

    def _attempt(self, script: str, names: Sequence[str], attempt: Attempt) -> tuple[str, str]:
        try:
            start = self._run(f"(get-info :rlimit)(push)\n{script}\n(set-option :rlimit {attempt.limit})")
            status = self._run(f"(check-sat-using {attempt.tactic})").strip()
        except self._z3.Z3Exception as error:
            if "out of memory" in str(error):
                raise MemoryError from None
            # A tactic that runs out of resources may throw instead of answering, and leaves the context marked.
            self._context, self._standing = self._z3.Context(), None
            self.effort += attempt.limit // _UNITS_PER_QUERY
            return "unknown", ""
        wanted = f"(get-value ({' '.join(names)}))" if status == "sat" and names else ""
        units, _, values = self._run(f"(set-option :rlimit 0)(get-info :rlimit){wanted}(pop)").partition(")")
        spent = int(units.split()[-1]) - int(start.partition(")")[0].split()[-1])
        self.effort += max(spent // _UNITS_PER_QUERY, 1)
        return status, values

    def _glance(self, script: str) -> str:
        """A short try by a solver that stays set up, since setting one up costs more than most queries do.

        It is kept only once it is empty again: after any mishap, what it still held could make a later query `unsat`.
        """
        solver, self._standing = self._standing, None
        with suppress(self._z3.Z3Exception):
            if solver is None:
                solver = self._z3.SimpleSolver(ctx=self._context)
                solver.set("arith.solver", 6, "rlimit", _UNITS_PER_GLANCE, "ctrl_c", False)
                solver.from_string("(push)")
            solver.push()
            solver.from_string(f"(pop)(push)\n{script}")  # The parser has scopes of its own, for the declarations.
            if (status := repr(solver.check())) != "unknown":
                solver.pop()
                self._standing = solver
            return status
        return "unknown"

    def _afford(self, attempt: Attempt) -> None:
        if self.effort + 2 * (attempt.limit // _UNITS_PER_QUERY) > self.allowance:
            raise OutOfEffort

    def ask(self, script: str, names: Sequence[str], claim: str, attempts: Sequence[Attempt]) -> str | None:
        """None if `script` is unsatisfiable, which shows `claim`; otherwise the values of `names`, as text."""
        if script not in self._answers:
            if self.is_patient and attempts[-1].limit >= _LONG:
                attempts = (*attempts, Attempt(attempts[-1].tactic, attempts[-1].limit * _PATIENCE))
            for attempt in (attempt for attempt in attempts if (script, attempt) not in self._undecided):
                self._afford(attempt)
                status, values = self._attempt(script, names, attempt)
                if status in ("sat", "unsat"):
                    self._answers[script] = values if status == "sat" else None
                    break
                self._undecided.add((script, attempt))
            else:
                self.gave_up |= attempts[-1].limit >= _LONG
                raise Obstacle(f"Z3 could not decide, within its resource limit, that {claim or 'a case is possible'}")
        if self._answers[script] is None:
            self.shown.setdefault(script, claim or "a case cannot occur")
        return self._answers[script]

    def example(self, formula: Formula, claim: str = "", complete: bool = False, bare: bool = False) -> Values | None:
        """Values that satisfy `formula`, or None if there are none, which shows `claim`.

        A formula that is `complete` holds all the instances of the laws that it needs.
        A `bare` example may lack the values.
        """
        formula = logic.both(self.facts, with_laws(formula, () if complete else self.laws))
        if not formula.is_affine:
            with suppress(Obstacle):
                if self._example(linearised(formula), claim, _LINEAR, bare=True) is None:
                    return None
            spelled = sizes_in_digits(self.facts, formula).meets(formula)
            for each in dict.fromkeys((spelled, in_digits(spelled).meets(spelled))):
                with suppress(Obstacle):
                    if each is not formula and self._example(linearised(each), claim, _QUICK, bare=True) is None:
                        return None
            return self._example(formula, claim, _NONLINEAR)
        with suppress(Obstacle):
            return self._example(formula, claim, _QUICK[:1], bare)
        if not formula.has_data and (digits := in_digits(formula)).values:
            with suppress(Obstacle):
                return self._in_digits(formula, digits, claim)
        with suppress(Obstacle):
            return self._example(formula, claim, _LINEAR)
        for split in (by_tile_phase, by_alternatives, by_lane):
            with suppress(Obstacle):
                return self._by_cases(split(formula), claim)
        return self._example(formula, claim, _PATIENT)

    def _in_digits(self, formula: Formula, digits: Move, claim: str) -> Values | None:
        if (found := self._example(digits.meets(formula), claim, _LINEAR)) is None:
            return None

        chosen = symbols_of(*digits.all(point_of(symbols_of(formula))))
        at = Move(chosen, [constant(found.get(s, int(min(max(0, s.low), s.high)))) for s in chosen])
        return {symbol: at(digits(variable(symbol))).constant for symbol in symbols_of(formula)}

    def _by_cases(self, pending: list[Formula], claim: str) -> Values | None:
        """Branching on unbounded integers need not end, and mostly does once the remainders are fixed."""
        insist(pending, "there are no cases")
        for _ in range(_MOST_CASES):
            if not pending:
                return None
            case = pending.pop()
            try:
                if (values := self._example(case, claim and f"in one of several cases, {claim}", _QUICK)) is not None:
                    return values
            except Obstacle:
                insist(cases := by_alternatives(case), "there are no cases")
                pending += cases
        raise Obstacle("there are too many cases")

    def _example(self, formula: Formula, claim: str, attempts: Sequence[Attempt], bare: bool = False) -> Values | None:
        if formula is FALSE:
            return None
        script = self._scripts.get(formula) or self._scripts.setdefault(formula, _script(formula))
        if formula.is_affine and script not in self._glanced:
            self._afford(attempts[0])
            status = self._glanced[script] = self._glance(script)
            self.effort += status == "unsat" or (status == "sat" and bare)
            if status == "unsat":
                self._answers[script] = None
        if bare and self._glanced.get(script) == "sat":
            return {}
        symbols, data = symbols_of(formula), data_in(formula)
        names = [*(symbol.name for symbol in symbols), *(f"{k}!{n}" for n in range(len(data)) for k in ("at", "held"))]
        answer = self.ask(script, names, claim, attempts)
        if answer is None:
            return None
        values = [-int(digits) if minus else int(digits) for minus, digits in re.findall(r"\s(\(- )?(\d+)\)", answer)]
        positions, held = values[len(symbols) :: 2], values[len(symbols) + 1 :: 2]
        cells = (Datum.of(datum.table, constant(at)) for datum, at in zip(data, positions, strict=True))
        return dict(zip((*symbols, *cells), (*values[: len(symbols)], *held), strict=True))

    def never(self, formula: Formula, claim: str = "") -> bool:
        """Whether `formula` was shown impossible. An undecided query gives False."""
        with suppress(Obstacle):
            return self.example(formula, claim, bare=True) is None
        return False

    def rule_out(self, formula: Formula, claim: str, position: Position | None = None) -> None:
        """An obligation: `claim` holds because `formula` is impossible."""
        if self.example(formula, claim, bare=True) is not None:
            raise Obstacle(f"it was not shown that {claim}", position, formula)


def _script(formula: Formula) -> str:
    symbols, data = symbols_of(formula), data_in(formula)
    insist(len({symbol.name for symbol in symbols}) == len(symbols), "two symbols share a name")
    lines = [*map(_declaration, symbols), *dict.fromkeys(f"(declare-fun {d.operator} (Int) Int)" for d in data)]
    for n, datum in enumerate(data):
        lines.append(f"(define-fun at!{n} () Int {datum.position.smt})")
        lines.append(f"(define-fun held!{n} () Int {datum.smt}){_bounds(datum)}")
    return "\n".join([*lines, *(f"(assert {part.smt})" for part in logic.conjuncts(formula))])


@lru_cache(maxsize=4096)
def _declaration(symbol: Symbol) -> str:
    return f"(declare-const {symbol.name} Int){_bounds(symbol)}"


def _bounds(atom: Atom) -> str:
    ends = ((">=", atom.low), ("<=", atom.high))
    return "".join(
        f" (assert ({relation} {atom.smt} {numeral(end)}))" for relation, end in ends if isinstance(end, int)
    )
