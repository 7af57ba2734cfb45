"""What a proof may take for granted: the user's facts, and the assertions that BEFORE starts with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

from refimpl.conditions import parse_condition, scalar_names, speaks_of_floats
from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Apply,
    Assert,
    AssertKind,
    Attribute,
    Block,
    Checked,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Program,
    Select,
    Var,
    build,
    find,
    substitute,
    walk,
)
from refimpl.ir.analysis import is_index_expression
from refimpl.ir.operators import LIBRARY_FUNCTIONS
from refimpl.ir.printer import format_expr


class Contradiction(InputError):
    """No arguments meet the facts, so that any claim would hold."""


@immutable
class Fact:
    """An assumed fact is exact integer arithmetic. An asserted one has the types of its program."""

    condition: Expr
    wording: str
    asserted: bool = False

    @property
    def is_on_elements(self) -> bool:
        return bool(find(Load, self.condition))

    @property
    def variables(self) -> set[Var]:
        return set(find(Var, self.condition))


def leading_assertions(program: Program, values: Mapping[Var, Expr] | None = None) -> list[Expr]:
    """What the user asserts of the parameters before anything is done. `values` overrides definitions."""
    found, names = list[Expr](), dict(values or {})

    stack = [program.body] if any(check.kind is AssertKind.WRITTEN for check in find(Assert, program.body)) else []
    while stack and isinstance(stmt := stack.pop(), Block | Assert | Let | Allocate | Attribute):
        stack += reversed(stmt.statements) if isinstance(stmt, Block) else [stmt.body]
        if isinstance(stmt, Assert) and stmt.kind is AssertKind.WRITTEN:
            found.append(substitute(stmt.condition, names))
        elif isinstance(stmt, Let):
            names.setdefault(stmt.var, substitute(stmt.value, names))
    return [condition for condition in found if not find(Load, condition)]


def facts_on(program: Program, texts: Sequence[str], is_null: Mapping[str, Expr]) -> list[Fact]:
    """One for each part of a conjunction. Parts on elements stay together if they share a subscript's range."""
    names = scalar_names(program) if texts else {}
    facts, parameters = [], {*program.parameters, *program.implicit_sizes}
    for text in texts:
        parts = build.conjuncts(parse_condition(text, names, is_null, program.buffers))
        on_elements = [part for part in parts if find(Load, part) or not parameters.issuperset(find(Var, part))]
        together = [] if parameters.issuperset(find(Var, *on_elements)) else on_elements
        facts += [Fact(part, text) for part in parts if part not in together]
        facts += [Fact(build.all_of(together), text)] if together else []
    for fact in (fact for fact in facts if _reads_bits(fact.condition)):
        raise InputError(f"in '{fact.wording}': a fact cannot speak of a float's bits")
    asserted = (whole for whole in leading_assertions(program) if whole != build.TRUE and _is_decidable(whole))
    return facts + [Fact(part, format_expr(whole), True) for whole in asserted for part in build.conjuncts(whole)]


def _is_decidable(condition: Expr) -> bool:
    """Whether a solver finds just the values that meet it."""
    calls = any(node.op in LIBRARY_FUNCTIONS for node in find(Apply, condition))
    return not (calls or _reads_bits(condition) or find(Checked, condition))


def _reads_bits(condition: Expr) -> bool:
    return any(
        node.op in (Op.BITCAST, Op.COPYSIGN) and node.operands[-1].dtype.is_float for node in find(Apply, condition)
    )


def like_sizes(facts: Sequence[Fact], sizes: Set[Var], steering: Set[Var]) -> set[Var]:
    """The integers in `facts` that are best reasoned about as sizes are; the others stay data.

    Those are the ones that steer a branch, that equal another or a constant, that are too wide for arithmetic on them
    to be exact in 64 bits, or that share a fact with one such, or with an array of integers.
    """
    on_integers = [fact for fact in facts if not speaks_of_floats(fact.condition) and not fact.is_on_elements]
    found = set(sizes)
    for fact in (fact for fact in facts if fact.is_on_elements):
        parts = [part for part in build.conjuncts(fact.condition) if not speaks_of_floats(part)]
        found.update(find(Var, *parts, *(index for load in find(Load, fact.condition) for index in load.indices)))
    for fact in on_integers:
        kinds = {node.op for node in find(Apply, fact.condition)} - {Op.CAST}
        found.update(var for var in fact.variables if var in steering or var.dtype.bits == 64 or kinds == {Op.EQ})
    while linked := [f.variables for f in on_integers if not f.variables <= found and f.variables & found]:
        found.update(*linked)
    return found


def steering_scalars(program: Program) -> set[Var]:
    """The scalar parameters in conditions that no data has a part in."""
    origins = {
        p: {p} for p in (*program.parameters, *program.implicit_sizes) if isinstance(p, Var) and p.dtype.is_integer
    }
    found: set[Var] = set()
    for node in walk(program.body):
        if isinstance(node, For):
            origins[node.var] = set()
        elif isinstance(node, Let) and is_index_expression(node.value, origins):
            origins[node.var] = set().union(*(origins[var] for var in find(Var, node.value)))
        elif isinstance(node, If | Select):
            for part in build.conjuncts(node.condition):
                found.update(*(origins[var] for var in find(Var, part) if is_index_expression(part, origins)))
    return found


def divided(facts: Sequence[Fact], sizes: Set[Var]) -> tuple[list[Fact], list[Fact]]:
    """The facts on sizes, and those on data. An assertion on both is no precondition."""
    on_sizes = [fact for fact in facts if is_index_expression(fact.condition, sizes)]
    rest = [fact for fact in facts if fact not in on_sizes]
    for fact in (fact for fact in rest if fact.variables & sizes and not fact.asserted):
        raise InputError(f"in '{fact.wording}': a fact cannot compare a float with a size")
    return on_sizes, [fact for fact in rest if not fact.variables & sizes]
