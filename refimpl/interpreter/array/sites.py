"""An access, with the loops and conditions around it."""

from __future__ import annotations

from refimpl.immutable import immutable
from refimpl.interpreter.array.linear import Atom, Counter, Linear, is_pure
from refimpl.interpreter.array.lowered import Span, depths
from refimpl.ir import Buffer, Expr


@immutable
class Domain:
    """The loops around a statement, outermost first, and the pure conditions under which it runs."""

    spans: tuple[Span, ...] = ()
    conditions: tuple[Expr, ...] = ()

    @property
    def is_box(self) -> bool:
        return not self.conditions and all(not s.start.atoms and not s.stop.atoms and s.step == 1 for s in self.spans)


@immutable(eq=False)
class Site:
    """An access. Those of one `family` differ by a constant address at most, as unrolled code does."""

    buffer: Buffer
    writes: bool
    address: Linear
    domain: Domain
    bare: Linear
    family: int


def is_shared(atom: Atom, same: int) -> bool:
    """Whether the outermost `same` loops decide its value."""
    if isinstance(atom.expr, Counter):
        return atom.expr.depth < same
    return is_pure(atom.expr) and all(depth < same for depth in depths(atom))
