"""What is to be proved: two programs, their shared arguments and sizes, and the outputs to compare."""

from __future__ import annotations

from dataclasses import field
from functools import cached_property

from refimpl.immutable import immutable
from refimpl.ir import Buffer, DType, Expr, Number, Program, Var, find
from refimpl.layout import Layout
from refimpl.semantics.bits import to_bits
from refimpl.semantics.payloads import Twins
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Index, Size, Table, variable
from verify.checker.solver import Solver
from verify.checker.terms.normal import ExactForm
from verify.checker.terms.term import Terms


@immutable(eq=False)
class Side:
    """`sizes` spells each size of `program` with those of BEFORE."""

    name: str
    program: Program
    sizes: dict[Var, Expr]

    @cached_property
    def twins(self) -> Twins:
        """Its `program` is the one that the rules follow, which may take all NaNs for one value."""
        return Twins(self.program)


@immutable(eq=False)
class Argument:
    """One tensor or data scalar, and the parameter that holds it on each side. `shape` is its logical shape."""

    name: str
    dtype: DType
    shape: tuple[Expr, ...]
    holders: dict[str, Buffer | Var]
    compared: bool = False
    loaded: bool = True
    is_input: bool = True  # BEFORE loads it, and does not fill it first

    def views(self, side: Side) -> list[Buffer | Var]:
        """The holder, and its twin if the side reads its bits."""
        holder = self.holders[side.name]
        return [holder, *([side.twins.parameters[holder]] if holder in side.twins.parameters else [])]

    def layout(self, side: Side) -> Layout | None:
        holder = self.holders[side.name]
        return holder.layout if isinstance(holder, Buffer) else None

    @property
    def has_one_layout(self) -> bool:
        return len({holder.layout if isinstance(holder, Buffer) else None for holder in self.holders.values()}) == 1

    def pad_on_exit(self, side: Side) -> Number | None:
        layout = self.layout(side)
        return layout.pad_as(self.dtype) if layout else None

    def pad_on_entry(self, side: Side, dtype: DType | None = None) -> Number | None:
        """A pure output that only AFTER packs starts with arbitrary contents, in its padding too."""
        pad = self.pad_on_exit(side) if self.is_input or not self.compared or self.has_one_layout else None
        as_bits = self.dtype.is_float and dtype and dtype.is_integer
        return to_bits(pad, self.dtype) if pad is not None and as_bits else pad

    def padding_name(self, side: Side) -> str:
        """Arbitrary padding is the same on two sides only if their layouts are."""
        return f"padding of {self.name}" + ("" if self.has_one_layout else f" {side.name}")


@immutable(eq=False)
class ElementFact:
    """`condition` holds wherever `inside` all do. Such values of the `variables` lie between the ends in `ranges`."""

    wording: str
    condition: Expr
    variables: tuple[Var, ...]
    ranges: tuple[tuple[Expr, Expr], ...]
    inside: tuple[Expr, ...]


@immutable(eq=False)
class Problem:
    """`sides` is BEFORE, then AFTER if there is one. `solver` has the facts on sizes, and `terms` those on data.

    Both have what they can use of the facts `on_elements`. Arrays are `tied` if `terms` lacks some fact on them.
    """

    sides: tuple[Side, ...]
    arguments: tuple[Argument, ...]
    sizes: dict[Var, Size]
    solver: Solver
    terms: Terms
    on_elements: tuple[ElementFact, ...] = field(default=(), kw_only=True)
    tied: set[str] = field(default_factory=set, kw_only=True)
    tables: dict[str, Table] = field(default_factory=dict, kw_only=True)

    def table(self, name: str) -> Table:
        """The integers that an argument holds on entry."""
        if name not in self.tables:
            number, dtype = next((n, given.dtype) for n, given in enumerate(self.arguments) if given.name == name)
            self.tables[name] = Table(f"input{number}", name, int(dtype.min), int(dtype.max))
        return self.tables[name]

    @cached_property
    def exact(self) -> ExactForm:
        return ExactForm(self.terms)

    @cached_property
    def scalars_that_before_reads(self) -> set[Var]:
        before = self.sides[0].program
        return set(find(Var, before.body)).intersection(before.parameters)

    @property
    def reorders(self) -> bool:
        """Whether a side of a pair has no one order of its own."""
        return len(self.sides) > 1 and any(side.program.reorders for side in self.sides)

    @property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.compared]

    @property
    def size_values(self) -> dict[Var, Index]:
        return {var: variable(size) for var, size in self.sizes.items()}

    @property
    def representable(self) -> Formula:
        """That each size fits its type, and leaves the arrays that facts speak of a first element."""
        values = self.size_values.items()
        fits = (logic.within(value - var.dtype.min, 1 << var.dtype.bits) for var, value in values)
        return logic.both(*fits, *(law.first for law in self.solver.laws))

    @property
    def free_sizes(self) -> list[Size]:
        return [size for size in self.sizes.values() if size.low < size.high]
