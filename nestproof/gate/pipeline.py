"""One claim through every stage."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import hexagon_backend
import verify
from nestproof.gate.backend_stages import emit_stage, lacking, run_stages
from nestproof.gate.emitted_c import BUDGET, prove_emitted
from nestproof.gate.sizes import sizes_to_try
from nestproof.oracle.cache import prover_version
from nestproof.oracle.claims import Claim
from nestproof.oracle.indirect_sampling import RealPair
from nestproof.outcomes import C_STAGE, Item, Stage, State
from nestproof.reports import verdict as words
from refimpl.errors import Fault, InputError, Position
from refimpl.interpreter.indirect.traffic import padding_traffic
from refimpl.ir.analysis import sizes as sizes_of
from refimpl.processes import Deadline, Limits, Stopped, follow
from refimpl.recursion import recurses_deeply
from verify.result import Result, Verdict

_ORDER = ("read", "interpret", "prove", "emit", "compile", "run", "compare", "pad", C_STAGE)
_INTERPRET_SECONDS = 300

_Record: TypeAlias = Callable[[Sequence[Stage]], None]


@dataclass(frozen=True)
class Settings:
    """`sizes` are those to run at, for each program that has a size of that name. `deadline` is the whole call's."""

    strict: bool = False
    require_vectors: bool = False
    prove_only: bool = False
    seed: int = 0
    sizes: Mapping[str, int] = field(default_factory=dict)
    deadline: Deadline | None = None
    c_budget: float = BUDGET


@dataclass(frozen=True)
class Job:
    claim: Claim
    settings: Settings
    known: Result | None = None  # from the cache
    version: str = field(default_factory=prover_version)
    known_c: Stage | None = None  # from the cache


@recurses_deeply
def perform(job: Job) -> Item:
    """Never raises for the claim's sake. The item lacks its claim, which the caller has and need not be sent again."""
    start, claim, proof = time.monotonic(), job.claim, job.known
    try:
        proof = _prove(job)
        stages = [_proof_stage(job, proof)]
    except Exception as error:
        stages = [_not_posed(claim, error)]
    if proof and claim.run and not job.settings.prove_only:
        stages += _execute(job, proof.verdict)
    stages.sort(key=lambda stage: _ORDER.index(stage.name))
    return Item(claim.file, claim.name, tuple(stages), None, proof, job.known is not None, time.monotonic() - start)


def _prove(job: Job) -> Result:
    if job.version != prover_version():  # Its verdict would be cached under the client's version.
        raise InputError("this worker runs another version of nestproof, Z3, isl or numpy than the client does")
    claim = job.claim
    return job.known or verify.prove(claim.before, claim.after, claim.options, None, job.settings.deadline)


def _not_posed(claim: Claim, error: Exception) -> Stage:
    """The prover speaks of flags, and knows nothing of the manifest that gave them."""
    if not (claim.line and isinstance(error, InputError)):
        return Stage.stopped_by("prove", error)
    pair = Position(claim.file, claim.line)
    stage = Stage.stopped_by("prove", InputError(error.cause, error.position or pair))
    return replace(stage, details=(f"the flags are the keys of the pair at {pair}",)) if error.position else stage


def _proof_stage(job: Job, proof: Result) -> Stage:
    claim, verdict, details, deadline = job.claim, proof.verdict, words.details(proof), job.settings.deadline
    # An expected `unknown` says that the prover, given the pair's own time, finds no fault.
    was_stopped = proof.died or (proof.cut_short and deadline is not None and not deadline.left)
    if verdict is Verdict.UNKNOWN and was_stopped:
        state = State.UNKNOWN
        details += ["the proof was stopped, which is not the expected 'unknown'"] if verdict is claim.expect else []
    elif claim.accepts(verdict):
        state = State.PASSED
        details += ["the manifest expects this verdict"] if verdict is claim.expect else []
    else:
        state = State.UNKNOWN if verdict is Verdict.UNKNOWN and not claim.expect else State.FAILED
        if verdict is Verdict.REASSOCIATED and not claim.allow_reassociation:
            details.append("not accepted; set allow_reassociation for this kernel or pair to accept it")
    if claim.expect and verdict is not claim.expect:
        details.append(f"the manifest expects '{claim.expect}'")
    message = f"{verdict}{' (cached)' if job.known else ''}: {words.claim(proof, alone=claim.after is None)}"
    return Stage("prove", state, message, tuple(details))


def _execute(job: Job, verdict: Verdict) -> list[Stage]:
    if verdict in (Verdict.DIFFERENT, Verdict.UNSAFE):
        return [Stage("run", State.SKIPPED, "a refuted kernel is not compiled or run")]
    deadline, execution = job.settings.deadline, _Execution(job.claim, job.settings, verdict)
    # Each compilation and each run has a time limit of its own.
    stages = _in_child(execution.interpret, "interpret", "interpreting", deadline or Deadline(_INTERPRET_SECONDS))
    if stages[-1].state is State.UNKNOWN:
        return stages
    stages += _in_child(execution.compile_and_run, "run", "compiling and running", deadline)
    if not any(stage.name == "emit" and stage.state in (State.PASSED, State.FAILED) for stage in stages):
        return stages
    try:
        return [*stages, prove_emitted(job.claim, job.settings.c_budget, job.known_c, deadline)]
    except Exception as error:
        return [*stages, Stage.stopped_by(C_STAGE, error)]


@recurses_deeply
def _attempt(step: Callable[[_Record], None], name: str, record: _Record) -> None:
    try:
        step(record)
    except Exception as error:
        record([Stage.stopped_by(name, error)])


def _in_child(step: Callable[[_Record], None], name: str, activity: str, deadline: Deadline | None) -> list[Stage]:
    """The stages that `step` records, and a last one if it is stopped."""
    stages: list[Stage] = []
    ending = follow(partial(_attempt, step, name), stages.extend, deadline, Limits(cleans_up=True))
    if not isinstance(ending, Stopped):
        return stages
    if ending.cause == "time" and deadline:
        return [*stages, Stage(name, State.UNKNOWN, deadline.ran_out(activity))]
    return [*stages, Stage(name, State.INTERNAL_ERROR, f"its process {ending.detail}")]


def _pad_stages(pair: RealPair, sizes: Mapping[str, int]) -> list[Stage]:
    """What padding each over-padded parameter costs, if there is one."""
    named = pair.for_after(sizes)[0]
    if not (found := padding_traffic(pair.after, named)):
        return []
    at = ", ".join(f"{name}={value}" for name, value in named.items())
    first, *rest = (f"{traffic}{f' (at {at})' if at else ''}" for traffic in found)
    return [Stage("pad", State.PASSED, first, tuple(rest), {"padding": [traffic.to_json() for traffic in found]})]


@dataclass(frozen=True)
class _Execution:
    """The stages that run a claim's programs."""

    claim: Claim
    settings: Settings
    verdict: Verdict

    def interpret(self, record: _Record) -> None:
        """One input through both programs: a check on the prover, and all there is to go by after `unknown`."""
        pair = RealPair(self.claim)
        try:
            sizes = sizes_to_try(pair.before, self._fixed_sizes(pair), pair.conditions)[-1]
        except InputError as error:
            record([lacking("interpret", State.SKIPPED, error.cause, self.settings.strict)])
            return
        record(_pad_stages(pair, {var.name: value for var, value in sizes.items()}))
        at = "".join(f", {var.name}={value}" for var, value in sizes.items())
        try:
            agree, told = pair.sample(sizes, self.settings.seed, in_any_order=self.verdict is not Verdict.EQUIVALENT)
        except Fault as fault:
            agree, told = False, str(fault)
        stage = Stage("interpret", State.PASSED if agree else State.FAILED, f"{told} (seed {self.settings.seed}{at})")
        if not agree and self.verdict is not Verdict.UNKNOWN:
            stage = replace(stage, details=("this contradicts the proof, so nestproof has a bug; please report it",))
        record([stage])

    def compile_and_run(self, record: _Record) -> None:
        try:
            pair = RealPair(self.claim)
            emitted = hexagon_backend.emit(pair.after)
        except Exception as error:
            record([Stage.stopped_by("emit", error)])
            return
        record([emit_stage(emitted, self.settings.require_vectors)])
        sizes, conditions = pair.for_after(self._fixed_sizes(pair))
        report = hexagon_backend.check(pair.after, sizes, self.settings.seed, conditions=conditions, emitted=emitted)
        record(run_stages(report, self.settings.strict))

    def _fixed_sizes(self, pair: RealPair) -> dict[str, int]:
        names = {size.name for size in sizes_of(pair.before)}
        return {name: value for name, value in self.settings.sizes.items() if name in names}
