"""`nestproof prove`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import verify
from nestproof.cli import flags
from nestproof.cli.deadline import OutOfTime, time_limit
from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.replay import save_counterexample
from nestproof.cli.terminal import progress
from nestproof.oracle.claims import is_accepted
from nestproof.reports.verdict import describe
from refimpl.ir import Program
from refimpl.processes import Deadline
from verify.options import Options
from verify.result import Finding, Result, Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="the plain program; names in the flags are its names")
    parser.add_argument("after", metavar="AFTER", nargs="?", help="the optimised one; parameters pair by position")
    flags.add_proof_flags(parser)
    summary = "save the proof, for 'nestproof recheck'"
    parser.add_argument("--certificate", type=flags.folder, metavar="DIR", help=summary)
    flags.add_timeout(parser, Options.timeout)


def outcome_of(
    result: Result, sources: Sequence[str], programs: Sequence[Program], arguments: argparse.Namespace
) -> Outcome:
    """A verdict on one or two programs, under the flags of `add_proof_flags`."""
    accepted = is_accepted(result.verdict, arguments.allow_reassociation or arguments.allow_algebra)
    report: dict[str, Any] = result.to_json() | {"accepted": accepted}
    lines = describe(result, alone=len(programs) == 1)
    if result.verdict == "reassociated" and not accepted:
        report["hint"] = "not accepted; pass --allow-reassociation to accept it"
        lines.append(report["hint"])
    if arguments.counterexample is not None and result.counterexample:
        folder = Path(arguments.counterexample)
        contract = flags.compiler_options(arguments), flags.proof_options(arguments, None)
        report["counterexample"]["replay"], told = save_counterexample(result, sources, programs, folder, *contract)
        lines += told
    return Outcome(Status.of_verdict(result.verdict, accepted), report, "\n".join(lines))


def out_of_time_while_reading(deadline: Deadline, sources: Sequence[str], arguments: argparse.Namespace) -> Outcome:
    obstacle = Finding("obstacle", deadline.ran_out("reading the programs"))
    return outcome_of(Result(Verdict.UNKNOWN, (obstacle,)), sources, (), arguments)


def execute(arguments: argparse.Namespace) -> Outcome:
    deadline = Deadline(arguments.timeout)
    sources = [source for source in (arguments.before, arguments.after) if source is not None]
    if arguments.certificate is not None:
        from verify import certificate

        certificate.discard(arguments.certificate, keep=sources)
    with progress("reading") as update:
        try:
            with time_limit(deadline):
                programs = flags.load_all(sources, arguments)
        except OutOfTime:
            return out_of_time_while_reading(deadline, sources, arguments)
        options = flags.proof_options(arguments, arguments.timeout, certificate=arguments.certificate is not None)
        update("proving")
        before, after = programs[0], programs[1] if len(programs) > 1 else None
        result = verify.prove(before, after, options, update, deadline)
    outcome = outcome_of(result, sources, programs, arguments)
    if arguments.certificate is None or not is_accepted(result.verdict, allow_reassociation=True):
        return outcome
    certificate.save(result, arguments.certificate, before, after, options)
    return replace(outcome, text=f"{outcome.text}\ncertificate: saved in {arguments.certificate}")
