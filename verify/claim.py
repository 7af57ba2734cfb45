"""A claim as the user makes it, taken apart into problems for the prover or the checker to judge."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import Buffer, Program, find
from refimpl.processes import Deadline
from verify.checker.obstacle import Obstacle
from verify.isolation import run_bounded_in_time
from verify.options import Options
from verify.posing.addresses import Addresses
from verify.posing.conventions import align_conventions
from verify.posing.descriptors import align_descriptors
from verify.posing.in_place import with_shared_buffers, with_shared_inputs
from verify.posing.members import align_members, with_members
from verify.posing.null_cases import NullCases, case_name
from verify.posing.pointer_tables import with_tables
from verify.posing.pose import Posed, pose, require_written_output
from verify.result import Finding, Result, Verdict


@immutable
class Case:
    """One combination of null pointers. `on_result` takes each better result, which stands if time runs out."""

    name: str
    problem: Posed
    options: Options
    on_activity: Callable[[str], None]
    on_result: Callable[[Result], None]


Judge: TypeAlias = Callable[[Case], Result]


@immutable
class Claim:
    """Both programs are safe and compute the same; or, with one program, it is safe."""

    before: Program
    after: Program | None
    options: Options

    def judged(
        self, judge: Judge, on_activity: Callable[[str], None] | None = None, deadline: Deadline | None = None
    ) -> Result:
        """With any limit on time, `judge` runs in another process, and so must pickle."""
        own = None if self.options.timeout is None else Deadline(self.options.timeout)
        claim = Claim(*align_descriptors(self.before, self.after, self.options.assume), self.options)
        work, deadline = partial(claim._each_case, judge), Deadline.earliest(deadline, own)
        on_activity = on_activity or _ignore
        result = run_bounded_in_time(work, deadline, on_activity) if deadline else work(on_activity, _ignore)
        return _with_assumptions_of(result, claim.before, claim.after)

    def _each_case(
        self, judge: Judge, on_activity: Callable[[str], None], on_result: Callable[[Result], None]
    ) -> Result:
        before, after = (self.before, None) if self.after is None else align_members(self.before, self.after)
        options = replace(self.options, outputs=with_members(self.options.outputs, before))
        if after is not None:
            before, after, options = align_conventions(before, after, options)
        before, after, options = with_shared_buffers(before, after, options)
        before, after, options = with_tables(before, after, options)
        require_written_output(before, after, options)
        placed = Addresses(before, after, options.aligned)
        cases, each = NullCases(placed.before, placed.after, options), partial(_case, judge, on_activity)

        def restore(result: Result) -> Result:
            return _with_assumptions_of(with_shared_inputs(placed.restore(result), before, after), before, after)

        return restore(cases.decide(each, lambda result: on_result(restore(result))))


def _with_assumptions_of(result: Result, *programs: Program | None) -> Result:
    """What their readers took for granted, and what posing has added to that."""
    own = [text for program in programs if program for text in program.assumptions]
    return replace(result, assumptions=tuple(dict.fromkeys([*result.assumptions, *own])))


def _case(
    judge: Judge,
    on_activity: Callable[[str], None],
    before: Program,
    after: Program | None,
    options: Options,
    is_null: Mapping[str, bool],
    on_result: Callable[[Result], None],
) -> Result:
    restore: Callable[[Result], Result] = replace
    try:
        if any(buffer.indirect for buffer in find(Buffer, *filter(None, (before, after)))):
            from verify.posing.indirect.reduction import Reduction
            from verify.real_tables import Restorer

            plain = Reduction(before, after, options)
            options, restore = plain.options, Restorer(plain)
            plain.confirm(problem := pose(plain.before, plain.after, options, is_null))
        else:
            problem = pose(before, after, options, is_null)
    except Obstacle as obstacle:
        return _stuck(obstacle)
    name = case_name([pointer for pointer, null in is_null.items() if null])
    return restore(judge(Case(name, problem, options, on_activity, lambda result: on_result(restore(result)))))


def _stuck(obstacle: Obstacle) -> Result:
    return Result(Verdict.UNKNOWN, (Finding("obstacle", obstacle.reason, obstacle.position),))


def _ignore(_: object) -> None:
    pass
