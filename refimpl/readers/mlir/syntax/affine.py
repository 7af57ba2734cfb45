"""Affine expressions, maps and sets."""

from __future__ import annotations

from collections.abc import Callable

from refimpl.errors import Position
from refimpl.ir import Const, DType, Expr, Var, build
from refimpl.limits import check_limits
from refimpl.readers.mlir.syntax.cursor import WORD, Cursor
from refimpl.readers.mlir.syntax.nodes import AffineMap

_PRODUCTS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "*": build.mul,
    "floordiv": build.floordiv,
    "ceildiv": lambda a, b: build.floordiv(build.add(a, build.sub(b, 1)), b),
    "mod": build.floormod,
}


def expression(cursor: Cursor, variable: Callable[[], Var]) -> Expr:
    position, found = Position(cursor.file, cursor.line), _sum(cursor, variable)
    check_limits(found, position)  # before anything recurses on it
    return found


def _sum(cursor: Cursor, variable: Callable[[], Var]) -> Expr:
    def factor() -> Expr:
        if cursor.accept("("):
            inner = _sum(cursor, variable)
            cursor.expect(")")
            return inner
        if cursor.accept("-"):
            return build.sub(0, factor())
        if not cursor.sees(*"0123456789"):
            return variable()
        if (value := cursor.integer()) > DType.index.max:
            raise cursor.error(f"{value} does not fit an index")
        return Const(value)

    def term() -> Expr:
        result = factor()
        while word := next(filter(cursor.accept, _PRODUCTS), None):
            result = _PRODUCTS[word](result, factor())
        return result

    result = term()
    while sign := next(filter(cursor.accept, "+-"), None):
        result = (build.add if sign == "+" else build.sub)(result, term())
    return result


def map_or_set(cursor: Cursor, is_set: bool) -> AffineMap:
    """From the dimensions to the results."""
    names = cursor.listed("(", lambda: cursor.take(WORD, "a dimension"))
    names += cursor.listed("[", lambda: cursor.take(WORD, "a symbol")) if cursor.sees("[") else []
    inputs, equalities = {name: Var(name) for name in names}, []

    def variable() -> Var:
        if not cursor.sees(*inputs):
            raise cursor.expected("a dimension or a symbol of this map")
        return inputs[cursor.take(WORD, "a name")]

    def constraint() -> Expr:
        left = expression(cursor, variable)
        if not (relation := next(filter(cursor.accept, (">=", "<=", "==")), None)):
            raise cursor.expected("'>=', '<=' or '=='")
        right = expression(cursor, variable)
        equalities.append(relation == "==")
        return build.sub(right, left) if relation == "<=" else build.sub(left, right)

    cursor.expect(":" if is_set else "->")
    results = cursor.listed("(", constraint if is_set else lambda: expression(cursor, variable))
    return AffineMap(tuple(inputs.values()), tuple(results), tuple(equalities))
