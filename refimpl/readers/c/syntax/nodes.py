"""The tree. Names are resolved, and every conversion between numbers is a `Cast`. Nodes compare by identity."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from typing import Literal as OneOf

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import Const, DType
from refimpl.readers.c.options import Target
from refimpl.readers.c.syntax.types import Computed, CType, Path, PointerType, VectorType


@dataclass(eq=False)
class Statement:
    position: Position


@dataclass(eq=False)
class Expression(Statement):
    pass


@dataclass(eq=False)
class Variable:
    """`problem` says why it cannot be used. It matters only if the kernel does use it."""

    position: Position
    name: str
    type: CType
    is_static: bool = False
    is_const: bool = False
    is_restrict: bool = False
    is_parameter: bool = False
    is_thread_local: bool = False
    is_lent: bool = False  # code outside the kernel can have it written
    initialiser: Expression | None = None
    problem: str | None = None
    alignment: int | None = 1  # what its address is a multiple of; None if that cannot be read


@dataclass(eq=False)
class Function:
    """`promises` holds the attributes `const` and `pure`, and `non_null` the parameters that `nonnull` names."""

    position: Position
    name: str
    result: CType
    parameters: list[Variable] = field(default_factory=list)
    body: Statement | None = None
    promises: frozenset[str] = frozenset()
    non_null: tuple[Variable, ...] = ()


@immutable
class Unit:
    """The kernel, and the variables outside functions that it reaches."""

    entry: Function
    variables: list[Variable]
    target: Target
    assumptions: tuple[str, ...]
    has_intrinsics: bool  # whether it includes a header of the target's vendor
    digest: str | None  # that of the parse which it came from
    in_place: tuple[tuple[str, str], ...] = ()  # parameters that are one buffer


@immutable(eq=False)
class VariableArray(Computed):
    element: CType
    extent: Expression


@immutable(eq=False)
class TypeOf(Computed):
    operand: Expression


@immutable(eq=False)
class TypeName(Computed):
    """A typedef of a computed type, which keeps the extents that it had where it was declared."""

    type: CType


@dataclass(eq=False)
class Refused(Expression):
    """A construct that is not modelled. It is an error only if a run reaches it."""

    cause: str


@dataclass(eq=False)
class Literal(Expression):
    value: Const


@dataclass(eq=False)
class Text(Expression):
    """A string literal, with its closing 0."""

    content: bytes
    dtype: DType


@dataclass(eq=False)
class Name(Expression):
    variable: Variable


@dataclass(eq=False)
class FunctionName(Expression):
    """`function` is None if the file does not define it."""

    name: str
    function: Function | None
    never_returns: bool = False


@dataclass(eq=False)
class Unary(Expression):
    symbol: str  # + - ~ !
    operand: Expression


@dataclass(eq=False)
class Binary(Expression):
    """`dtype` is that of the result, if it is a number."""

    symbol: str
    left: Expression
    right: Expression
    dtype: DType | None


@dataclass(eq=False)
class Logical(Binary):
    pass


@dataclass(eq=False)
class Comma(Binary):
    pass


@dataclass(eq=False)
class Assignment(Expression):
    """`symbol` is empty for `=`. Otherwise the old value first becomes a `computed_in`, if that is given."""

    symbol: str
    target: Expression
    value: Expression
    computed_in: DType | PointerType | None = None
    yields_old: bool = False  # as `i++` does


@dataclass(eq=False)
class Conditional(Expression):
    """`then` is None in GNU C's `a ?: b`."""

    condition: Expression
    then: Expression | None
    otherwise: Expression
    dtype: DType | None


@dataclass(eq=False)
class Cast(Expression):
    type: CType
    operand: Expression


@dataclass(eq=False)
class Subscript(Expression):
    """Also `*base`. `alignment` is what the type asks of the address, in bytes."""

    base: Expression
    index: Expression
    alignment: int


@dataclass(eq=False)
class Member(Expression):
    owner: Expression
    path: Path


@dataclass(eq=False)
class AddressOf(Expression):
    operand: Expression


@dataclass(eq=False)
class Call(Expression):
    callee: Expression
    arguments: list[Expression]
    type: CType

    @property
    def dtype(self) -> DType | None:
        return self.type if isinstance(self.type, DType) else None


@dataclass(eq=False)
class SizeOf(Expression):
    """Of a computed type. Other sizes are literals."""

    type: CType
    dtype: DType


@dataclass(eq=False)
class Initialiser(Expression):
    """Values for the members at some paths. The rest is zero. A large table has all its `numbers` instead."""

    entries: dict[Path, Expression]
    numbers: Any = None


@dataclass(eq=False)
class VectorLiteral(Expression):
    type: VectorType
    items: list[Expression]


@dataclass(eq=False)
class CompoundLiteral(Expression):
    variable: Variable


@dataclass(eq=False)
class BlockValue(Expression):
    """GNU C's `({ ...; value; })`."""

    items: list[Statement]


@dataclass(eq=False)
class Compound(Statement):
    items: list[Statement]


@dataclass(eq=False)
class Declaration(Statement):
    declared: Variable | TypeName


@dataclass(eq=False)
class Branch(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None


@dataclass(eq=False)
class Loop(Statement):
    """`before` must hold for an iteration to start, and `after`, as in a do loop, for another to follow."""

    start: list[Statement]
    before: Expression | None
    body: Statement
    step: Expression | None
    after: Expression | None


@dataclass(eq=False)
class Switch(Statement):
    value: Expression
    items: list[Statement]


@dataclass(eq=False)
class Case(Statement):
    """It marks a place among the items of a block, as a `Label` does. `values` is None for `default`."""

    values: tuple[int, int] | None  # the least and the greatest


@dataclass(eq=False)
class Label(Statement):
    name: str


@dataclass(eq=False)
class Jump(Statement):
    kind: OneOf["break", "continue", "return", "goto"]
    value: Expression | None = None
    label: str = ""


@immutable
class Clause:
    """`modifier` is what stands before a colon, such as a reduction's operator."""

    name: str
    modifier: str
    arguments: list[Expression]


@dataclass(eq=False)
class Directive(Statement):
    """A pragma about the statement after it. `words` are such as `("omp", "parallel", "for")` or `("ivdep",)`."""

    words: tuple[str, ...]
    clauses: list[Clause]
    body: Statement
