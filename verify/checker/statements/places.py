"""Where something is evaluated, and what can go wrong there."""

from __future__ import annotations

from refimpl.errors import FaultKind
from refimpl.immutable import immutable
from refimpl.ir import Assert, AssertKind, DType, Expr, For, Let, LoopKind, Node
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula, Index, Symbol


@immutable(eq=False)
class Loop:
    """`ends` are the first and the last value of the counter, as written."""

    counter: Symbol
    kind: LoopKind = LoopKind.SERIAL
    source: For | None = None
    ends: tuple[Index, ...] = ()


@immutable(eq=False)
class Step:
    """Into a loop, with its variable's value; into an arm, with its condition's; or past a definition."""

    node: For | Expr | Let
    value: Index | bool | None
    previous: Step | None


@immutable(eq=False)
class Place:
    """`domain` covers the values of the counters at which it is reached. `trail` only serves to replay a fault."""

    domain: Formula = TRUE
    loops: tuple[Loop, ...] = ()
    trail: Step | None = None

    def inside(self, node: For | Expr | Let, value: Index | bool | None = None, condition: Formula = TRUE) -> Place:
        return Place(logic.both(self.domain, condition), self.loops, Step(node, value, self.trail))


@immutable(eq=False)
class Hazard:
    """Evaluating `subject` at `place` faults if `condition` holds. `access` names it, if it is one, and `reach` is the
    subscript that may be out of bounds.

    With `unbounded`, the subject leaves that type only if unbounded sizes are large enough, which a verdict assumes
    away. If it `wraps`, that is no fault, but the model takes it not to.
    """

    kind: FaultKind
    condition: Formula
    place: Place
    subject: Node
    reach: Index | None = None
    access: str | None = None
    unbounded: DType | None = None
    wraps: bool = False

    @property
    def formula(self) -> Formula:
        return logic.both(self.place.domain, self.condition)

    @property
    def is_assumed_away(self) -> bool:
        return self.unbounded is not None and self.unbounded.bits >= 32 and not self.formula.has_data


def claim_of(subject: Node) -> str | None:
    """What a reader claims of its own reading, if `subject` is such a claim. Where that fails, nothing is known."""
    return subject.message if isinstance(subject, Assert) and subject.kind is AssertKind.CLAIM else None
