"""What every rule works with."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import Any

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Symbol, symbols_of
from verify.checker.arithmetic.parsing import Parser
from verify.checker.arithmetic.products import sign_law
from verify.checker.problem import Problem
from verify.checker.proof import Proof
from verify.checker.solver import Solver
from verify.checker.terms.normal import ExactForm
from verify.checker.terms.term import Term, Terms


@immutable(eq=False)
class Checker:
    problem: Problem
    proof: Proof
    runs: dict[Any, Any] = field(default_factory=dict)  # those that the rule *run* has made
    equal: set[tuple[Term, Term, bool]] = field(default_factory=set)  # the pairs that the rule *equal* has shown

    @property
    def solver(self) -> Solver:
        return self.problem.solver

    @property
    def terms(self) -> Terms:
        return self.problem.terms

    @property
    def exact(self) -> ExactForm:
        return self.problem.exact

    def parser(self, *symbols: Iterable[Symbol]) -> Parser:
        """For proposals that may speak of the sizes, and of these symbols."""
        return Parser(self.problem.sizes.values(), *symbols, tables=self.problem.tables.values())

    def with_sign_laws(self, formula: Formula, name: str, *about: Any) -> Formula:
        """The same condition, with the laws of products that the proof picks for it. Any pick is true."""
        if formula.is_affine:
            return formula
        parser = self.parser(symbols_of(formula))
        pairs = self.proof.optional("signs", name, [[str]], formula, *about) or ()
        return logic.both(formula, *(sign_law(*parser.point(pair, 2)) for pair in pairs))
