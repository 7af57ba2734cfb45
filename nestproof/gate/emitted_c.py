"""The stage that reads the emitted C back, and proves it against the program that it was emitted from."""

from __future__ import annotations

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

import hexagon_backend
import verify
from hexagon_backend import Emitted
from nestproof.oracle.claims import Claim
from nestproof.oracle.indirect_sampling import RealPair
from nestproof.outcomes import C_STAGE, Stage, State
from nestproof.reports import verdict as words
from refimpl.errors import InputError
from refimpl.in_place import noted_in_place
from refimpl.indirect.pointers import with_tables_of_pointers
from refimpl.ir import Apply, DType, Expr, Load, Mutator, Op, Program
from refimpl.ir.analysis import sizes, written_buffers
from refimpl.pointer_tables import ROWS
from refimpl.processes import Deadline, Limits, Stopped, call
from refimpl.readers.c import CompilerOptions, read_c
from refimpl.recursion import recurses_deeply
from verify.options import Options
from verify.result import Result, Verdict

BUDGET = 20.0  # seconds of the processor, for each kernel


def prove_emitted(claim: Claim, budget: float, known: Stage | None, deadline: Deadline | None) -> Stage:
    """`known` is the stage of an earlier run, which stands if the C and the budget are the same."""
    with tempfile.TemporaryDirectory(prefix="nestproof-") as folder:
        limits = Limits(cpu_seconds=budget)
        answer = call(_stage, claim, budget, known, Path(folder), deadline=deadline, limits=limits)
    if not isinstance(answer, Stopped):
        return answer
    if deadline and not deadline.left:
        return Stage(C_STAGE, State.UNPROVED, deadline.ran_out("proving the C"))
    if answer.cause != "time":
        return Stage(C_STAGE, State.UNPROVED, f"its process {answer.detail}")
    reason = f"the budget of {budget:g} s of the processor ran out; --c-budget gives more"
    return Stage(C_STAGE, State.UNPROVED, reason, data=_about(hexagon_backend.emit(RealPair(claim).after), budget))


def _about(emitted: Emitted, budget: float) -> dict[str, object]:
    digest = hashlib.sha256((emitted.header + emitted.source).encode()).hexdigest()
    return {"sha256": digest, "budget": budget, "verdict": Verdict.UNKNOWN.value, "cached": False}


@recurses_deeply
def _stage(claim: Claim, budget: float, known: Stage | None, folder: Path) -> Stage:
    pair = RealPair(claim)
    emitted = hexagon_backend.emit(pair.after)
    about = _about(emitted, budget)
    if known and all(known.data.get(key) == about[key] for key in ("sha256", "budget")):
        return replace(known, message=f"{known.message} (cached)", data=known.data | {"cached": True})

    def stage(state: State, *lines: str) -> Stage:
        first, *rest = (line.replace(f"{folder}/", "") for line in lines)
        return Stage(C_STAGE, state, first, tuple(rest), about)

    try:
        result = _proof(claim, pair, emitted, emitted.write(folder)[0])
    except InputError as error:
        del about["cached"]  # So it is not kept: it may say only that this machine was short of memory.
        return stage(State.UNPROVED, str(error))
    if result.cut_short:
        del about["cached"]
    if _refutes_the_c(result):
        about["verdict"] = result.verdict.value
        return stage(State.FAILED, f"{result.verdict}: BEFORE is the kernel, AFTER its C", *words.details(result))
    if result.verdict is Verdict.EQUIVALENT:
        about |= {"verdict": result.verdict.value, "checked": result.checked, "assumptions": list(result.assumptions)}
        return stage(State.PASSED, "equivalent: the emitted C is safe, and gives the kernel's bits for every input")
    reasons = [finding.message for finding in result.findings if finding.kind != "established"]
    return stage(State.UNPROVED, *reasons or [f"it is only shown to be {result.verdict}"])


def _proof(claim: Claim, pair: RealPair, emitted: Emitted, source: Path) -> Result:
    kernel = _halves_as_bits(_as_called(pair, emitted))
    names = {parameter.node.name: parameter.name for parameter in emitted.interface.parameters}
    shared = tuple((names[y], names[x]) for y, x in noted_in_place(kernel).items())
    version = (f"__HVX_ARCH__={emitted.version}",) * (emitted.version > 68)
    compiler = CompilerOptions(define=version, target="hexagon", in_place=shared)
    code = read_c(source.read_text("utf-8"), source, emitted.name, compiler)
    # The facts are in BEFORE's names. Where AFTER has others, only those on sizes come along, as its own.
    same_names = [p.name for p in pair.before.parameters] == [p.name for p in pair.after.parameters]
    aligned = {ROWS * bool(buffer.indirect) + buffer.name: 128 for buffer in emitted.aligned}
    options = Options(claim.options.assume * same_names, timeout=None, aligned=aligned)
    if sizes(kernel):  # then only this method can prove it, and it need not stop to look for a fault at each revision
        options = replace(options, method="polyhedral")
    return verify.prove(with_tables_of_pointers(kernel), code, options)


def _as_called(pair: RealPair, emitted: Emitted) -> Program:
    """The C takes every size as a parameter, and stops at those for which its scratch would not fit."""
    kernel, conditions = pair.after, [*pair.for_after({})[1], *emitted.limits]
    parameters = (*kernel.parameters, *kernel.implicit_sizes)
    return replace(
        kernel, parameters=parameters, implicit_sizes=(), facts=(*dict.fromkeys([*kernel.facts, *conditions]),)
    )


class _HalvesAsBits(Mutator):
    def mutate_Load(self, load: Load) -> Expr:
        bits = self.mutate_children(load)
        return bits if bits.dtype is load.dtype else Apply(Op.BITCAST, (bits,), load.dtype, position=load.position)


def _halves_as_bits(kernel: Program) -> Program:
    """The C has an input of 16-bit floats as `uint16_t`."""
    reading, written = _HalvesAsBits(), written_buffers(kernel.body)
    for buffer in kernel.buffers:
        is_half = buffer.dtype.is_float and buffer.dtype.bits == 16 and buffer not in written and not buffer.indirect
        reading.buffers[buffer] = replace(buffer, dtype=DType.uint16) if is_half else buffer
    result: Program = reading.mutate(kernel)
    return result


def _refutes_the_c(result: Result) -> bool:
    """A witness that is too large to run may be too large for the target too."""
    blames_the_kernel = result.verdict is Verdict.UNSAFE and any(f.side == "before" for f in result.findings[:1])
    return bool(result.counterexample and result.counterexample.inputs) and not blames_the_kernel
