"""`nestproof recheck`."""

from __future__ import annotations

import argparse

from nestproof.cli import flags
from nestproof.cli.deadline import OutOfTime, time_limit
from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.terminal import progress
from nestproof.reports.verdict import details
from refimpl.processes import Deadline
from verify.options import Options
from verify.recheck import SOLVERS, recheck
from verify.result import Finding, Result, Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=flags.folder, metavar="DIR", help="what 'prove --certificate DIR' saved")
    parser.add_argument("--solver", choices=SOLVERS, default="z3", help="the one to believe (default: z3)")
    flags.add_timeout(parser, Options.timeout)


def _within_time(arguments: argparse.Namespace) -> Result:
    """`recheck` itself starts its clock only once it has read the certificate."""
    deadline, activities = Deadline(arguments.timeout), ["reading"]
    with progress("reading") as update:

        def on_progress(activity: str) -> None:
            activities.append(activity)
            update(activity)

        try:
            with time_limit(deadline):
                return recheck(arguments.folder, arguments.solver, arguments.timeout, on_progress)
        except OutOfTime:
            return Result(Verdict.UNKNOWN, (Finding("obstacle", deadline.ran_out(activities[-1])),), cut_short=True)


def execute(arguments: argparse.Namespace) -> Outcome:
    result = _within_time(arguments)
    if accepted := result.method is not None:
        status, headline = Status.OK, f"accepted{'' if result.checked else ' in part'}: {result.verdict}"
    elif result.cut_short:
        status, headline = Status.UNKNOWN, "unknown: the certificate was neither accepted nor rejected"
    else:
        status, headline = Status.FAILED, "rejected: the certificate does not prove its claim"
    report = result.to_json() | {"accepted": accepted, "solver": arguments.solver}
    return Outcome(status, report, "\n".join([headline, *(f"  {line}" for line in details(result))]))
