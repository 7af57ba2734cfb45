"""Running both programs on a suspected witness. Only what the interpreter shows is reported."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refimpl.arrays import same_bits
from refimpl.errors import Fault, FaultKind, InputError
from refimpl.immutable import immutable
from refimpl.interpreter import Run, execute
from refimpl.ir import Buffer, For, find
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument, Side
from verify.checker.rules.run.elements import Element
from verify.refute.instance import Instance, Tensors
from verify.refute.work import estimate_work
from verify.result import Counterexample, Finding, Result, Verdict

_MOST_WORK_WITH_RACES = 2_000_000
_MOST_WORK_STEP_BY_STEP = 500_000
_MOST_ITERATIONS = 300_000


@immutable
class Outcome:
    side: Side
    arrays: dict[Any, Any]
    run: Run

    def held(self, argument: Argument) -> NDArray[Any]:
        flat: NDArray[Any] = self.arrays[argument.holders[self.side.name]].reshape(-1)
        return flat


def saved_inputs(instance: Instance, tensors: Tensors) -> dict[str, dict[str, NDArray[Any]]]:
    return {
        side.name: {p.name: np.asarray(value, p.dtype.numpy) for p, value in instance.arguments(side, tensors).items()}
        for side in instance.problem.sides
    }


def unsafe(instance: Instance, tensors: Tensors | None, *findings: Finding) -> Result:
    inputs = {} if tensors is None else saved_inputs(instance, tensors)
    return Result(Verdict.UNSAFE, findings, counterexample=Counterexample(instance.named_sizes, True, inputs))


def run_side(instance: Instance, side: Side, tensors: Tensors, element: Element | None = None) -> Outcome:
    arrays = instance.arguments(side, tensors)
    watch = None
    if element and (address := element.addresses[side.name]) is not None:
        holder = element.argument.holders[side.name]
        assert isinstance(holder, Buffer)
        watch = holder, address
    check_races = instance.work < _MOST_WORK_WITH_RACES and any(loop.kind.can_race for loop in find(For, side.program))
    most = min(instance.work, _MOST_ITERATIONS) + instance.spare_iterations
    try:
        run = execute(
            side.program, arrays, engine=instance.engine, check_races=check_races, watch=watch, most_iterations=most
        )
    except InputError as error:
        raise Obstacle(f"a witness could not be replayed: {error.cause}", error.position) from None
    return Outcome(side, arrays, run)


def _poisoned(instance: Instance, outcome: Outcome) -> Element | None:
    for argument in instance.problem.outputs:
        mask = outcome.run.poison.get(argument.holders[outcome.side.name])  # type: ignore[arg-type]
        if mask is None:
            continue
        addresses, positions = np.flatnonzero(mask), instance.logical_positions(argument, outcome.side)
        if len(logical := positions[addresses][positions[addresses] >= 0]):
            return instance.element(argument, int(logical.min()))
        compared = outcome.side is instance.problem.sides[-1] or argument.has_one_layout
        if compared and instance.compared_padding(argument):
            return instance.padding_element(argument, int(addresses[0]))
    return None


def _poison_result(instance: Instance, tensors: Tensors, side: Side, element: Element) -> Result:
    run = run_side(instance, side, tensors, element).run
    message = f"poison (memory that was never written, or an undefined result) reaches {element}"
    findings = [Finding(FaultKind.POISON, message, run.last_writer, side.name)]
    findings += [Finding(FaultKind.POISON, "reads poison", position, side.name) for position in run.poison_reads[:3]]
    if estimate_work(side.program, instance.sizes_of(side)) < _MOST_WORK_STEP_BY_STEP:
        shifts = execute(side.program, instance.arguments(side, tensors), engine="plain").bad_shifts
        findings += [Finding(FaultKind.POISON, told, position, side.name) for position, told in shifts[:3]]
    return unsafe(instance, tensors, *findings)


def run_both(instance: Instance, tensors: Tensors, element: Element | None = None) -> Result | list[Outcome]:
    """The two outcomes, or the verdict `unsafe`."""
    if broken := instance.obeying.broken(tensors):
        raise Obstacle(f"an input that was tried is no witness, since it breaks '{broken}'")
    outcomes = []
    for side in instance.problem.sides:
        try:
            outcomes.append(run_side(instance, side, tensors, element))
        except Fault as fault:
            return unsafe(instance, tensors, Finding(fault.kind, fault.message, fault.position, side.name))
        if poisoned := _poisoned(instance, outcomes[-1]):
            return _poison_result(instance, tensors, side, poisoned)
    return outcomes


def differences(instance: Instance, outcomes: list[Outcome], argument: Argument) -> NDArray[np.bool_]:
    """Which elements of an output differ, in its logical shape."""
    logical = [instance.logical(argument, outcome.side, outcome.held(argument)) for outcome in outcomes]
    return ~np.asarray(same_bits(logical[0], logical[-1]))


def replay(instance: Instance, tensors: Tensors, element: Element | None = None) -> Result | None:
    """`unsafe` if a run faults. `different` if `element` differs; the caller has ruled out order as the reason."""
    outcomes = run_both(instance, tensors, element)
    if isinstance(outcomes, Result) or element is None:
        return outcomes if isinstance(outcomes, Result) else None
    argument = element.argument
    before, after = (
        np.asarray(element.pad, argument.dtype.numpy)[()] if address is None else outcome.held(argument)[address]
        for outcome, address in zip(outcomes, element.addresses.values(), strict=True)
    )
    if same_bits(np.asarray(before), np.asarray(after)):
        return None
    findings = []
    for outcome, value, other in zip(outcomes[::-1], (after, before), (before, after), strict=True):
        writer = outcome.run.last_writer
        message = f"{element} is {value!s}, {'written here' if writer else 'left as it was'}"
        findings.append(Finding("difference", message, writer or outcome.side.program.position, outcome.side.name))
        if len(findings) == 1:
            findings[0] = replace(findings[0], message=f"{message}; it should be {other!s}")
    counterexample = Counterexample(
        instance.named_sizes,
        True,
        saved_inputs(instance, tensors),
        argument.name,
        element.subscripts,
        (str(before), str(after)),
        differences(instance, outcomes, argument),
    )
    return Result(Verdict.DIFFERENT, tuple(findings), counterexample=counterexample)
