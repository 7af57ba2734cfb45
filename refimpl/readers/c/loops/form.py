"""The parts of a loop, and running one whose condition is a constant each time, as with `for (s = 8; s; s /= 2)`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from refimpl.immutable import immutable
from refimpl.ir import Const, Expr
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.c.memory.evaluation import test
from refimpl.readers.c.model.arithmetic import negation
from refimpl.readers.c.model.branching import evaluate_aside
from refimpl.readers.c.model.dispatch import run
from refimpl.readers.c.model.state import State
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.nodes import Expression, Statement

MAX_UNROLLED = 1_024


@immutable
class LoopForm:
    before: Expression | None  # must hold for an iteration to start
    body: Statement
    step: Expression | None
    after: Expression | None  # the condition of a do loop

    @staticmethod
    def of(node: nodes.Loop) -> LoopForm:
        """The `if (...) break;` statements that the body begins or ends with become conditions."""
        before, items = node.before, list(node.body.items) if isinstance(node.body, nodes.Compound) else [node.body]
        count = len(items)
        while node.after is None and items and (leaves := _leaving_condition(items[0])) and not _has_effects(before):
            stays = nodes.Unary(leaves.position, "!", leaves)
            before = nodes.Logical(leaves.position, "&&", before, stays, None) if before else stays
            del items[0]
        after = node.after
        if (
            not (after or node.step or _has_effects(before))
            and items
            and (leaves := _leaving_condition(items[-1]))
            and _may_move(leaves, items)
        ):
            after = nodes.Unary(leaves.position, "!", leaves)
            del items[-1]
        body = nodes.Compound(node.body.position, items) if len(items) < count else node.body
        return LoopForm(before, body, node.step, after)

    @property
    def has_effects(self) -> bool:
        return _has_effects(self.before)

    @property
    def runs_once(self) -> bool:
        """As `do { ... } while (0)` in a macro."""
        return isinstance(self.after, nodes.Literal) and not self.after.value.value

    def test_before(self, state: State) -> Expr:
        return TRUE if self.before is None else test(state, self.before)

    def run_body(self, state: State) -> None:
        with state.lifetime():
            continued = state.new_flag("continued")
            with state.jumping(replace(state.jumps, continued=continued, pending=(*state.jumps.pending, continued))):
                run(state, self.body)

    def run_step(self, state: State) -> None:
        if self.step is not None:
            run(state, self.step)

    def starts_with_constants(self, state: State) -> bool:
        if self.after is not None or self.before is None:
            return False
        return isinstance(evaluate_aside(state, partial(self.test_before, state))[1], Const)

    def unroll(self, state: State) -> bool:
        """False if the loop's course depends on more than constants. The state is then of no further use."""
        broke = state.new_flag("broke")
        flags = (*state.jumps.pending, broke)
        with state.jumping(replace(state.jumps, broke=broke, pending=flags)):
            for _ in range(MAX_UNROLLED):
                if (condition := self.test_before(state)) != TRUE:
                    return condition == FALSE
                self.run_body(state)
                if self.runs_once or any(state.values[flag] == TRUE for flag in flags):
                    return True
                if any(state.values[flag] != FALSE for flag in flags):
                    return False
                self.run_step(state)
                if self.after is not None and (ends := negation(test(state, self.after))) != FALSE:
                    return ends == TRUE
        return False


def _may_move(condition: Expression, items: list[Statement]) -> bool:
    """Whether it means the same after the body as at its end."""
    parts = list(survey.walk(*items))
    is_skipped = any(isinstance(part, nodes.Jump) and part.kind in ("continue", "goto") for part in parts)
    declared = {part.declared for part in parts if isinstance(part, nodes.Declaration)}
    is_direct = not any(isinstance(part, nodes.Subscript | nodes.Member) for part in survey.walk(condition))
    return is_direct and not is_skipped and declared.isdisjoint(survey.named(condition))


def _leaving_condition(node: Statement) -> Expression | None:
    if not isinstance(node, nodes.Branch) or node.otherwise is not None or _has_effects(node.condition):
        return None
    then = node.then
    while isinstance(then, nodes.Compound) and len(then.items) == 1:
        then = then.items[0]
    return node.condition if isinstance(then, nodes.Jump) and then.kind == "break" else None


def _has_effects(node: Expression | None) -> bool:
    """`__builtin_expect` wraps many conditions, and has none."""
    for part in survey.walk(node):
        is_hint = isinstance(part, nodes.Call) and getattr(part.callee, "name", "").startswith("__builtin_expect")
        if isinstance(part, nodes.Assignment | nodes.Call | nodes.BlockValue) and not is_hint:
            return True
    return False
