"""`nestproof fuzz`."""

from __future__ import annotations

import argparse
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from nestproof.cli import flags, fuzz_language
from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.terminal import print_now, progress
from nestproof.fuzz.campaign import Campaign, Failure, Report
from nestproof.fuzz.checks import CHECKS
from nestproof.fuzz.compilers.languages import LANGUAGES
from nestproof.fuzz.reproducer import script
from refimpl.errors import InputError
from refimpl.files import write_whole

_EXAMPLES = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, natural = parser.add_argument, flags.whole_number(0)
    add("--seed", type=natural, default=0, metavar="S", help="the same seed gives the same examples (default: 0)")
    add(
        "--examples", type=flags.whole_number(1), metavar="N", help=f"how many (default: {_EXAMPLES}, unless --seconds)"
    )
    add("--seconds", type=flags.seconds, metavar="S", help="stop after this long")
    add("--first", type=natural, default=0, metavar="N", help="the number of the first example (default: 0)")
    add("--check", dest="checks", action="append", choices=CHECKS, help="run only these checks, each on every example")
    add("--language", choices=LANGUAGES, help="instead, compare verdicts on this language with its real compilers")
    add("--generator", dest="generators", action="append", metavar="NAME", help="only these generators of the language")
    add("--timeout", type=flags.seconds, default=10, metavar="S", help="CPU seconds for one check (default: 10)")
    add("--fail-fast", action="store_true", help="stop at the first failure")
    add("--shrink", type=natural, default=60, metavar="S", help="seconds to shrink each failure (default: 60)")
    summary = "the folder for failures (default: %(default)s)"
    add("--save", type=flags.folder, default="fuzz-failures", metavar="DIR", help=summary)


def _saved(failure: Failure, arguments: argparse.Namespace) -> dict[str, Any]:
    """Writes the failure's file, unless the pair could not even be made."""
    again = f"nestproof fuzz --seed {arguments.seed} --first {failure.number} --examples 1 --check {failure.check}"
    told = {"check": failure.check, "kind": failure.kind, "message": failure.detail, "example": failure.number}
    if (pair := failure.pair) is None:
        return {**told, "command": again, "file": None}
    name = re.sub(r"\W+", "_", f"{failure.check} {failure.kind} {arguments.seed} {failure.number}".lower())
    summary = f"{failure.kind}: {failure.detail}\nSteps: {', '.join(pair.steps) or 'none'}\nShrunk from: {again}"
    ending = f'acc.fuzzing.recheck("{failure.check}", before, after, "{pair.promise.name.lower()}", {failure.number})'
    path = Path(arguments.save, f"{name}.py")
    write_whole(path, script(summary, {"before": pair.before, "after": pair.after}, pair.spec, ending))
    return {**told, "command": again, "file": str(path)}


def _tally(report: Report) -> Iterator[str]:
    for check in CHECKS:
        if counts := report.tallies.get(check):
            yield f"{check}: {counts.total()}"
            yield from (f"  {count:7}  {outcome}" for outcome, count in counts.most_common())


def _run(campaign: Campaign, arguments: argparse.Namespace, update: Callable[[str], None]) -> Report:
    examples = arguments.examples
    deadline, report, announced = time.monotonic() + (arguments.seconds or math.inf), Report(), 0
    with closing(campaign.run(examples, arguments.first)) as reports:
        for report in reports:
            update(f"example {report.examples}{f' of {examples}' * bool(examples)}, {len(report.failures)} failure(s)")
            for failure in () if arguments.json else report.failures[announced:]:
                print_now(f"example {failure.number} fails the {failure.check} check: {failure.kind}")
            announced = len(report.failures)
            if time.monotonic() > deadline or (announced and arguments.fail_fast):
                break
    return report


def execute(arguments: argparse.Namespace) -> Outcome:
    arguments.examples = arguments.examples or (None if arguments.seconds else _EXAMPLES)
    if arguments.language:
        return fuzz_language.execute(arguments)
    if arguments.generators:
        raise InputError("--generator needs --language")
    chosen = [replace(CHECKS[name], every=1) for name in dict.fromkeys(arguments.checks or ())]
    campaign = Campaign(chosen or [*CHECKS.values()], arguments.seed, arguments.timeout)
    with progress("fuzzing") as update:
        report = _run(campaign, arguments, update)
        failures = []
        for failure in report.failures:
            update(f"shrinking example {failure.number}")
            failures.append(_saved(campaign.shrunk(failure, arguments.shrink), arguments))
    lines = [*_tally(report)]
    for told in failures:
        where = f"saved as {told['file']}" if told["file"] else f"repeat it with: {told['command']}"
        lines += ["", f"{told['kind']}: {told['message']}", where]
    ending = f"{len(failures)} kind(s) of failure" if failures else "no failure"
    lines += ["", f"{report.examples} examples from seed {arguments.seed}, {report.mutants} of them mutants: {ending}"]
    summary = {"seed": arguments.seed, "examples": report.examples, "mutants": report.mutants}
    status = Status.FAILED if failures else Status.OK
    return Outcome(status, {**summary, "tallies": report.tallies, "failures": failures}, "\n".join(lines))
