"""The value of an expression, and of operands whose order C leaves open."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Allocate, Buffer, Expr, For, Free, Load, Store, While, walk
from refimpl.ir.build import FALSE
from refimpl.readers.c.memory import places
from refimpl.readers.c.model.dispatch import locate
from refimpl.readers.c.model.effects import is_stable
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import Aggregate, Cell, Element, Value, map_expressions, regions_of
from refimpl.readers.c.syntax import survey
from refimpl.readers.c.syntax.nodes import Expression

T = TypeVar("T")


def evaluate(state: State, node: Expression) -> Value:
    found = locate(state, node)
    return places.read(state, found) if isinstance(found, Cell | Element) else found


def test(state: State, node: Expression) -> Expr:
    return places.condition(state, evaluate(state, node))


def in_any_order(
    state: State, owner: Expression, operands: Sequence[Expression], how: Callable[[State, Expression], T]
) -> list[T]:
    """Evaluates from left to right, which stands for every order unless one operand changes what another uses.

    If one does, no proof is possible, and the run as written takes the other order, as gcc does for arguments.
    """
    is_reversed = state.as_written and owner in state.decisions.unordered
    marks, results = [(len(state.uses), len(state.statements))], []
    for operand in reversed(operands) if is_reversed else operands:
        result = how(state, operand)
        results.append(_settled(state, result) if is_reversed else result)
        marks.append((len(state.uses), len(state.statements)))
    state.position = owner.position
    if len(operands) > 1 and marks[0][1] != marks[-1][1] and (name := _conflict(state, marks, results)):
        if variable := survey.unsequenced(operands):
            state.require(FALSE, f"'{variable.name}' is not both changed and used with no sequence point between")
        elif not state.as_written:
            state.decisions.unordered.add(owner)
            state.is_open = True
            state.claim(FALSE, f"the order of these operands, which C leaves open, does not matter to '{name}'")
    return results[::-1] if is_reversed else results


def in_order_of_members(
    state: State, items: Sequence[Expression], how: Callable[[State, Expression], Value]
) -> list[Value]:
    """The items of an initialiser list. C leaves their order open too, but compilers agree on it."""
    marks, results = [(len(state.uses), len(state.statements))], []
    for item in items:
        results.append(how(state, item))
        marks.append((len(state.uses), len(state.statements)))
    if marks[0][1] != marks[-1][1] and _conflict(state, marks, results):
        if any(_structs_in(result) for result in results):  # it would be copied only after them all
            raise InputError("a struct in an initialiser list whose items affect each other is not supported")
        state.assume("the items of an initialiser list are evaluated in the order of the members")
    return results


def _settled(state: State, result: Any) -> Any:
    return (
        tuple(_settled(state, part) for part in result)
        if isinstance(result, tuple)
        else state.settle("operand", result)
    )


@immutable
class _Use:
    """`indices` are given where they mean the same element throughout the expression."""

    subject: Cell | Buffer
    writes: bool
    indices: tuple[Expr, ...] = ()


def _conflict(state: State, marks: list[tuple[int, int]], results: Sequence[object]) -> str | None:
    """The name of something that one operand writes and another uses."""
    earlier: dict[Cell | Buffer, set[_Use]] = defaultdict(set)
    for (first_use, first), (last_use, last), result in zip(marks, marks[1:], results, strict=False):
        uses = {_Use(*use) for use in (*state.uses[first_use:last_use], *_structs_in(result))}
        nodes = list(walk(*state.statements[first:last], *_expressions_in(result)))
        own = {node.buffer for node in nodes if isinstance(node, Allocate)}
        has_loops = any(isinstance(node, For | While) for node in nodes)
        for node in nodes:
            if isinstance(node, Load | Store | Free) and node.buffer not in own and node.buffer not in state.homes:
                indices = () if has_loops or isinstance(node, Free) else node.indices
                uses.add(_Use(node.buffer, not isinstance(node, Load), indices if all(map(is_stable, indices)) else ()))
        for use in uses:
            if any(
                (use.writes or other.writes) and not _are_apart(state, use, other) for other in earlier[use.subject]
            ):
                return use.subject.name
        for use in uses:
            earlier[use.subject].add(use)
    return None


def _are_apart(state: State, a: _Use, b: _Use) -> bool:
    gaps = (state.algebra.exact(i) - state.algebra.exact(j) for i, j in zip(a.indices, b.indices, strict=False))
    return len(a.indices) == len(b.indices) and any(gap.constant and not gap.terms for gap in gaps)


def _expressions_in(result: Any) -> list[Expr]:
    found: list[Expr] = []

    def note(expr: Expr) -> Expr:
        found.append(expr)
        return expr

    for part in result if isinstance(result, tuple) else [result]:
        map_expressions(part, note)
    return found


def _structs_in(result: object) -> list[tuple[Cell | Buffer, bool]]:
    """A struct that is passed by value is read only when the call begins."""
    if isinstance(result, Aggregate):
        cells = [member for member in result.members.values() if isinstance(member, Cell)]
        below = (use for member in result.members.values() for use in _structs_in(member))
        return [*((cell, False) for cell in cells), *below]
    return [(region.buffer, False) for region in regions_of(result.region)] if isinstance(result, Element) else []
