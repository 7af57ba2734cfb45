"""`for`, `while` and `do` as a `For` with claims that tie it to the source, or else as a `While`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from refimpl.errors import InputError, exceeded
from refimpl.ir import (
    Assert,
    AssertKind,
    Block,
    DType,
    Expr,
    For,
    If,
    Let,
    LoopKind,
    Op,
    Stmt,
    Store,
    Var,
    While,
    build,
    substitute,
)
from refimpl.ir.analysis import may_fault, mentions
from refimpl.ir.build import FALSE, TRUE
from refimpl.limits import MAX_LOOP_DEPTH
from refimpl.readers.c.loops import induction
from refimpl.readers.c.loops.form import LoopForm
from refimpl.readers.c.loops.induction import Solution
from refimpl.readers.c.loops.iteration import Iteration, Plan, cell_keys
from refimpl.readers.c.loops.trip_count import TripCount, all_in_turn
from refimpl.readers.c.loops.widening import fits, is_narrow, widen
from refimpl.readers.c.memory import places
from refimpl.readers.c.memory.evaluation import test
from refimpl.readers.c.memory.restrictions import restrict_pointer_set_by, restricting
from refimpl.readers.c.model.algebra import as_expr, constant, exact_quotient, floor_quotient, term, times
from refimpl.readers.c.model.arithmetic import folded, negation, select, wrapped
from refimpl.readers.c.model.branching import Arm, branch, run_aside, unless_jumped
from refimpl.readers.c.model.conditions import conjuncts
from refimpl.readers.c.model.dispatch import run, statement
from refimpl.readers.c.model.effects import Inliner, OutOfScope, is_stable
from refimpl.readers.c.model.state import EMPTY, NeedsUnrolling, State, is_stored
from refimpl.readers.c.model.values import ZERO, Cell, with_number
from refimpl.readers.c.syntax import nodes, survey

_ENDS = "the loop ends"
_FOLLOWS = "the loop's test ends it where exact arithmetic says, with nothing wrapping round"


class Promise:
    """What a pragma makes of a loop. This one is no pragma at all."""

    kind = LoopKind.SERIAL
    needs_count = False

    def run_body(self, state: State, form: LoopForm, iteration: Iteration, count: Var) -> None:
        form.run_body(state)

    def before(self, state: State, count: Var) -> None:
        pass

    def after(self, state: State, loop: Stmt, count: Var) -> None:
        pass


@statement.register(nodes.Loop)
def run_loop(node: nodes.Loop, state: State, promise: Promise | None = None) -> None:
    if state.loop_depth >= MAX_LOOP_DEPTH:
        raise exceeded("the nesting of loops", MAX_LOOP_DEPTH, node.position)
    with state.lifetime():
        for item in node.start:
            run(state, item)
        state.position = node.position
        form = LoopForm.of(node)
        if form.runs_once and not promise:
            form.unroll(state)
            return
        with restricting(state, filter(None, map(restrict_pointer_set_by, node.start))):
            state.loop_depth += 1
            try:
                _lower(state, node, form, promise)
            finally:
                state.loop_depth -= 1


def _lower(state: State, node: nodes.Loop, form: LoopForm, promise: Promise | None) -> None:
    """With a count if there is one, or else unrolled if constants alone control it, or else as written."""
    key, mark, values = (node, *state.calls), len(state.statements), dict(state.values)
    if key not in state.loop_plans:
        guess, keys = (
            map(state.place_of, survey.assigned(form.before, form.body, form.step, form.after)),
            cell_keys(state),
        )
        state.loop_plans[key] = Plan({keys[cell] for cell in guess if isinstance(cell, Cell) and cell in keys})
    plan: Plan = state.loop_plans[key]
    plan.moved.clear()  # a repeat of an outer loop may have made the arrays anew

    def start_again() -> None:
        state.values, state.position = dict(values), node.position
        del state.statements[mark:]

    obstacle = None
    try:
        if _Loop(state, form, plan, promise or Promise()).lower():
            return
    except NeedsUnrolling as error:
        obstacle = error
    if promise and promise.kind is not LoopKind.SERIAL:
        raise obstacle or InputError("a loop under this pragma must have a counter and a bound", node.position)
    start_again()
    if form.unroll(state):
        return
    if obstacle:
        raise obstacle
    start_again()
    plan.has_no_count = True
    _Loop(state, form, plan, promise or Promise()).lower()


class _Loop:
    def __init__(self, state: State, form: LoopForm, plan: Plan, promise: Promise) -> None:
        self.state, self.form, self.plan, self.promise, self.position = state, form, plan, promise, state.position
        self.own_cells = set(state.lifetimes[-1].cells)
        tested = [state.place_of(variable) for variable in survey.named(form.before, form.after)]
        self.tested = set(tested) if tested else None
        self.broke = state.new_flag("broke")
        gotos = (flag for name, flag in state.jumps.labels.items() if name in survey.labels_jumped_to(form.body))
        self.exits = (self.broke, *filter(None, [state.jumps.returned]), *gotos)
        self.count = Var("iterations")

    def lower(self) -> bool:
        """False if no count is found. The state is then of no further use."""
        state = self.state
        iteration, solution = self._solve()
        state.position = self.position
        if self.plan.has_no_count:
            self._emit_uncounted(iteration)
            return True
        changing = iteration.written | {self.broke.home, *iteration.allocated}
        carried = list(iteration.carried.values())
        outlive = (cell for cell in (*iteration.carried, *iteration.rotating) if cell not in self.own_cells)
        is_used = self.promise.needs_count or any(outlive)
        trips = TripCount(state.algebra, carried, solution, changing, self.before, self.after, is_count_used=is_used)
        if self.promise.needs_count and (trips.left or self.after):
            raise InputError("an OpenMP loop must be a plain counted one, without break or return")
        if trips.has_count and state.as_written and trips.needs_claims and not self.promise.needs_count:
            self.plan.has_no_count = True
            return self.lower()
        if trips.has_count:
            self._emit_counted(iteration, solution, trips)
        elif self.plan.geometric and not (state.as_written or self.form.starts_with_constants(state)):
            if solution.clamped:  # with no count, no claim could say which iteration is the last
                self.plan.may_clamp = False
                return self.lower()
            self._emit_geometric(iteration, solution, self.plan.geometric)
        else:
            return False
        return True

    def _solve(self) -> tuple[Iteration, Solution]:
        state = self.state
        while True:
            state.position = self.position
            iteration = Iteration(state, self.plan, lambda cell: self.tested is None or cell in self.tested, self.exits)
            if iteration.examine(run_aside(state, partial(self._run_once, iteration))):
                self._gather_tests(iteration.arm)
                carried = list(iteration.carried.values())
                before, after = (self.before, self.after) if self.plan.may_clamp else ([], [])
                solution = induction.solve(state.algebra, carried, before, after, iteration.number)
                unsolved = [each for each in carried if each.var not in solution.closed]
                tests = build.all_of([*self.before, *self.after])
                for each in unsolved:
                    if mentions(tests, {each.var}) and induction.is_geometric(state.algebra, each):
                        self.plan.geometric = each.var.dtype.bits + 1
                        self.plan.is_decided_by_then = induction.comes_to_rest(each, tests, carried)
                if not iteration.needs_memory({each.var for each in unsolved}, self.condition):
                    return iteration, solution

    def _run_once(self, iteration: Iteration) -> None:
        state, form = self.state, self.form
        state.values.update(iteration.entry)
        self.condition = form.test_before(state)
        self.head = len(state.statements)
        jumps = replace(state.jumps, broke=self.broke, pending=self.exits, exit=self.broke, far=self.exits[1:])
        with state.jumping(jumps):
            self.promise.run_body(state, form, iteration, self.count)
            self.jumps_out = any(state.values[flag] != FALSE for flag in self.exits)
            state.position = self.position
            unless_jumped(state, self.exits, self._run_step)

    def _run_step(self) -> None:
        self.form.run_step(self.state)
        if self.form.after is not None:
            self.state.write(self.broke, negation(test(self.state, self.form.after)))

    def _gather_tests(self, arm: Arm) -> None:
        """The tests in terms of the values at the start of an iteration."""
        inline = Inliner(arm.lets, loads=True)

        def tests(condition: Expr, holds: bool) -> list[Expr]:
            with suppress(OutOfScope):
                return list(conjuncts(inline(condition), holds))
            return [self.broke.stored]  # which no count can be found from

        self.before = tests(self.condition, True)
        self.after = tests(places.number(arm.values[self.broke]), False)

    def _one_iteration(
        self, iteration: Iteration, solution: Solution | None, claims: Sequence[Stmt] = (), *, tests: bool
    ) -> list[Stmt]:
        """With `tests` it runs the loop's condition, and sets `broke` where that fails."""
        position, statements = self.position, iteration.arm.statements
        head, body = statements[: self.head], statements[self.head :]
        if tests:
            stop = Store(self.broke.home, (), TRUE, position=position)
            body = [If(self.condition, Block(tuple(body)), stop, position=position)]
        unsolved = {
            cell: each for cell, each in iteration.carried.items() if solution and each.var not in solution.closed
        }
        return [
            *(Let(each.var, cell.stored, EMPTY, position=position) for cell, each in unsolved.items()),
            *claims,
            *head,
            *body,
        ]

    def _emit_uncounted(self, iteration: Iteration) -> None:
        state, body = self.state, self._one_iteration(iteration, None, tests=self.form.before is not None)
        if iteration.needs_number:
            done = state.new_cell("iterations", DType.index)
            state.write(done, ZERO)
            following = Store(done.home, (), build.add(iteration.number, 1))
            body = [Let(iteration.number, done.stored, EMPTY), following, *body]
        loop = While(negation(self.broke.stored), Block(tuple(body)), position=self.position)
        state.emit(loop)
        self._leave(iteration, {})
        self.promise.after(state, loop, self.count)

    def _emit_geometric(self, iteration: Iteration, solution: Solution, most: int) -> None:
        """A variable that doubles or halves has run out after as many steps as it has bits."""
        state, body = self.state, Block(tuple(self._one_iteration(iteration, solution, tests=True)))
        nest = substitute(If(negation(self.broke.stored), body, position=self.position), solution.closed)
        loop = For(iteration.number, ZERO, build.as_expr(most), nest, position=self.position)
        state.emit(loop)
        self._leave(iteration, {})
        state.require(
            self.broke.stored, _ENDS, AssertKind.IMPLIED if self.plan.is_decided_by_then else AssertKind.CLAIM
        )
        self.promise.after(state, loop, self.count)

    def _emit_counted(self, iteration: Iteration, solution: Solution, trips: TripCount) -> None:
        state, position = self.state, self.position
        state.require(negation(trips.endless), _ENDS)
        if trips.applies != negation(trips.endless):
            state.claim(trips.applies, _FOLLOWS)
        if not trips.is_plain:
            state.claim(trips.runs_that_often(), _FOLLOWS)
        elif trips.may_be_negative:
            state.claim(folded(Op.GE, as_expr(trips.count), ZERO), _FOLLOWS)
        count = as_expr(trips.count)
        claims = [] if trips.is_plain else self._claims_within(iteration, solution, trips)
        checks = [Assert(claim, _FOLLOWS, kind=AssertKind.CLAIM, position=position) for claim in claims]
        nest: Stmt = Block(tuple(self._one_iteration(iteration, solution, checks, tests=trips.has_left_before)))
        nest = self._without_wrapping(nest, iteration, solution, trips)
        if trips.left:
            nest = If(negation(self.broke.stored), nest, position=position)
        state.has_clamped_strides |= any(amount.terms for amount in trips.steps.values())
        if self.promise.needs_count:
            state.emit(Let(self.count, count, EMPTY, position=position))
        self.promise.before(state, self.count)
        loop = self._loop_round(nest, iteration, solution, trips)
        state.emit(loop)
        finals = {each.var: self._final(each, solution, trips) for each in iteration.carried.values()}
        is_exact = not (trips.left or self.jumps_out)
        self._leave(iteration, finals if is_exact else {}, count if is_exact else None)
        ends = TRUE if trips.is_plain else self._claim_at_the_end(solution, trips, finals)
        if not trips.left:
            state.claim(ends, _FOLLOWS)
        running = TRUE if is_exact else negation(self.broke.stored)
        branch(state, running, partial(self._finish, trips, ends if trips.left else TRUE), lambda: None)
        self.promise.after(state, loop, self.count)

    def _without_wrapping(self, nest: Stmt, iteration: Iteration, solution: Solution, trips: TripCount) -> Stmt:
        """The count already rests on the narrow variables that it tests not wrapping. This claims it outright."""
        algebra, tests, wide = self.state.algebra, all_in_turn([*trips.before, *trips.after]), dict[Expr, Expr]()
        for each in iteration.carried.values():
            if is_narrow(each.var.dtype) and each.var in trips.steps and mentions(tests, {each.var}):
                step = trips.steps[each.var]
                value = algebra.start(each.initial) + times(term(iteration.number), step)
                wide[each.var] = as_expr(value)
                if (
                    self.form.has_effects
                    and each.end
                    and each.var not in solution.clamped
                    and not trips.has_left_before
                ):
                    wide[each.end] = as_expr(value + step)  # as the body of `while (i--)` sees it
        if not wide:
            return nest
        claim = all_in_turn([fits(value, narrow.dtype) for narrow, value in wide.items()])
        return Block(
            (Assert(claim, _FOLLOWS, kind=AssertKind.CLAIM, position=self.position), widen(algebra, nest, wide))
        )

    def _claims_within(self, iteration: Iteration, solution: Solution, trips: TripCount) -> list[Expr]:
        """In each iteration the tests pass, and each step is the proposed one, unless it is the last iteration."""
        following = build.add(iteration.number, 1)
        goes_on = [] if trips.left else list(trips.after)
        for each in iteration.carried.values():
            if each.var in solution.clamped and each.var in solution.closed and each.end:
                proposed = substitute(solution.closed[each.var], {iteration.number: following})
                goes_on.append(folded(Op.EQ, each.end, proposed))
        passes = TRUE if trips.has_left_before else all_in_turn(trips.before)
        unless_last = (
            select(folded(Op.LT, following, as_expr(trips.count)), all_in_turn(goes_on), TRUE) if goes_on else TRUE
        )
        return [claim for claim in (passes, unless_last) if claim != TRUE]

    def _claim_at_the_end(self, solution: Solution, trips: TripCount, finals: dict[Var, Expr | None]) -> Expr:
        """A test at the end of the last iteration has failed, or else one before the next does."""
        count, known = as_expr(trips.count), {var: value for var, value in finals.items() if value is not None}
        tests = all_in_turn(trips.before)
        fails = FALSE if mentions(tests, finals.keys() - known.keys()) else negation(substitute(tests, known))
        if not trips.after:
            return fails
        failed = negation(solution.at(all_in_turn(trips.after), build.sub(count, 1)))
        return select(select(folded(Op.GT, count, ZERO), failed, FALSE), TRUE, fails)

    def _loop_round(self, nest: Stmt, iteration: Iteration, solution: Solution, trips: TripCount) -> For:
        algebra, kind, position = self.state.algebra, self.promise.kind, self.position
        if not (counter := trips.counter):
            nest = substitute(nest, solution.closed)
            return For(iteration.number, ZERO, as_expr(trips.count), nest, kind, position=position)
        start, stop, step = trips.range()
        var = counter if trips.is_plain else Var(counter.name, position=counter.position)
        moved = term(var) - algebra.around(start)
        number = as_expr(floor_quotient(moved * (1 if step > 0 else -1), abs(step)))
        values = {each: solution.at(each, number) for each in solution.closed} | {iteration.number: number}
        for each in iteration.carried.values():
            if each.var in trips.steps and (ratio := exact_quotient(trips.steps[each.var], step)):
                values[each.var] = induction.linear_value(algebra, each, times(moved, ratio))
        values[counter] = wrapped(var, counter.dtype)
        return For(var, start, stop, substitute(nest, values), kind, step, position=position)

    def _leave(self, iteration: Iteration, finals: dict[Var, Expr | None], count: Expr | None = None) -> None:
        """Gives the cells the values that they have after the loop."""
        state, values = self.state, {}
        for cell in iteration.cells:
            each = iteration.carried.get(cell)
            if cell in self.own_cells:
                continue
            if cell in iteration.rotating and count is not None:
                values[cell] = iteration.rotated(cell, count)
            elif each and (final := finals.get(each.var)) is not None and not is_stored(cell, iteration.ends[cell]):
                values[cell] = with_number(iteration.moved(cell, count or ZERO), final)
        for cell in iteration.cells:
            state.values[cell] = (
                state.settle(cell.name, values[cell]) if cell in values else iteration.from_memory(cell)
            )
        for flag in self.exits:
            if flag.home in iteration.written:
                state.forget(flag)

    def _finish(self, trips: TripCount, ends: Expr) -> None:
        """When the count runs out: the test that fails is still evaluated."""
        state = self.state
        state.claim(ends, _FOLLOWS)
        if self.form.has_effects or self.head or (trips.has_left_before and may_fault(self.condition, state.homes)):
            state.discard(self.form.test_before(state))

    def _final(self, each: induction.Carried, solution: Solution, trips: TripCount) -> Expr | None:
        if each.var not in solution.closed:
            return None
        if each.var in solution.steps and each.var not in solution.clamped:
            step = solution.steps[each.var]
            if step == constant(0):
                return each.initial
            if not may_fault(as_expr(step)):
                return induction.linear_value(self.state.algebra, each, times(trips.count, step))
        assert each.end is not None
        if mentions(each.end, trips.varying - solution.closed.keys() - {solution.iteration}) or not is_stable(each.end):
            return None
        count = as_expr(trips.count)
        return select(folded(Op.GT, count, ZERO), solution.at(each.end, build.sub(count, 1)), each.initial)
