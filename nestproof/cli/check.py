"""`nestproof check`."""

from __future__ import annotations

import argparse
import os
import re
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from nestproof.cli import flags
from nestproof.cli.deadline import OutOfTime, time_limit
from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.replay import save_counterexample
from nestproof.cli.terminal import print_now, progress
from nestproof.gate.emitted_c import BUDGET
from nestproof.gate.pipeline import Settings
from nestproof.gate.runner import check_all
from nestproof.oracle.cache import ProofCache
from nestproof.oracle.claims import Claim, Unreadable
from nestproof.oracle.discovery import find_sources, read_claims
from nestproof.outcomes import Item, to_json, worst
from nestproof.reports.gate import family_table, item_text, summary_lines
from refimpl.errors import InputError
from refimpl.files import write_whole
from refimpl.ir.analysis import sizes
from refimpl.processes import Deadline
from verify.options import Options

_DEFAULT_PATHS = ("specs", "nestproof.toml")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    summary = "specs, manifests, FILE:NAME or folders (default: specs and nestproof.toml, or else .)"
    add("paths", metavar="SPEC_OR_FOLDER", nargs="*", help=summary)
    flags.add_runner_flags(parser)
    flags.add_require_vectors(parser)
    flags.add_size(parser, "run at this size; proofs are still for every size")
    add("--prove-only", action="store_true", help="leave out every other stage")
    add("-q", "--quiet", action="store_true", help="print only the items that do not pass, and the summary")
    flags.add_timeout(parser, None)
    summary = "seconds of the processor for the proof of each kernel's emitted C (default: %(default)g)"
    add("--c-budget", type=flags.seconds, default=BUDGET, metavar="S", help=summary)
    add("-j", "--jobs", type=flags.whole_number(1), metavar="N", help="items at a time (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run the items on this Dask cluster")
    summary = "where verdicts are kept (default: %(default)s)"
    add("--cache", type=flags.folder, metavar="DIR", default=".nestproof-cache", help=summary)
    add("--no-cache", action="store_true", help="neither use nor keep verdicts")
    summary = "save the inputs of each counterexample, for 'nestproof run'"
    add("--counterexample", type=flags.folder, metavar="DIR", help=summary)
    add("--junit", type=flags.output_file, metavar="FILE.xml", help="write a JUnit report")
    add("--html", type=flags.output_file, metavar="FILE.html", help="write a report as one page")


def _find(paths: list[str], deadline: Deadline | None) -> tuple[list[str], list[str]]:
    with suppress(OutOfTime), time_limit(deadline):
        return find_sources(paths)
    return paths, []  # There is no time left to read any of them, which each then says.


def _read(source: str, deadline: Deadline | None, jobs: int, cache: ProofCache | None) -> list[Claim | Unreadable]:
    if deadline is None:
        return read_claims(source, Options.timeout, jobs, cache)
    if deadline.left:
        with suppress(OutOfTime), time_limit(deadline):
            return read_claims(source, None, jobs, cache)
    return [Unreadable(source, "", TimeoutError(deadline.ran_out("reading")))]


def _with_replay(item: Item, place: int, folder: Path) -> Item:
    if not (item.claim and item.proof and item.proof.counterexample):
        return item
    own = folder / re.sub(r"[^\w.-]+", "_", f"{place + 1}-{item.name[-80:]}")
    commands, lines = save_counterexample(
        item.proof,
        item.claim.sources,
        (item.claim.before, item.claim.after),
        own,
        item.claim.compiler,
        item.claim.options,
    )
    stages = [
        replace(stage, details=(*stage.details, *lines), data={"replay": commands}) if stage.name == "prove" else stage
        for stage in item.stages
    ]
    return replace(item, stages=tuple(stages))


def _write_reports(arguments: argparse.Namespace, items: list[Item], ignored: list[str]) -> None:
    """One that cannot be written does not cost the other."""
    try:
        if arguments.junit is not None:
            from nestproof.reports.junit import junit_xml

            write_whole(arguments.junit, junit_xml(items))
    finally:
        if arguments.html is not None:
            from nestproof.reports.html import html_report

            write_whole(arguments.html, html_report(items, ignored))


def execute(arguments: argparse.Namespace) -> Outcome:
    if arguments.jobs and arguments.scheduler is not None:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster; give only one")
    if arguments.prove_only and arguments.require_vectors:
        raise InputError("--require-vectors needs the emit stage, which --prove-only leaves out")
    if arguments.junit and arguments.html and os.path.abspath(arguments.junit) == os.path.abspath(arguments.html):
        raise InputError("--junit and --html name the same file")
    deadline = arguments.timeout and Deadline(arguments.timeout)
    settings = Settings(
        arguments.strict,
        arguments.require_vectors,
        arguments.prove_only,
        arguments.seed,
        arguments.sizes,
        deadline,
        arguments.c_budget,
    )
    cache = None if arguments.no_cache else ProofCache(Path(arguments.cache))
    workers = (arguments.jobs or 1) if arguments.scheduler is None else arguments.scheduler
    done: dict[int, Item] = {}
    with progress("looking for specs") as update:
        sources, ignored = _find(arguments.paths or [*filter(os.path.exists, _DEFAULT_PATHS)] or ["."], deadline)
        entries: list[Claim | Unreadable] = []
        for source in sources:
            update(f"reading {source}")
            entries += _read(source, deadline, arguments.jobs or 1, cache)
        known = {size.name for entry in entries if isinstance(entry, Claim) for size in sizes(entry.before)}
        for name in () if deadline and not deadline.left else settings.sizes.keys() - known:
            raise InputError(f"no kernel has a size '{name}'; they have {', '.join(sorted(known)) or 'none'}")
        update(f"0 of {len(entries)} checked; at {entries[0].name}")
        shown = 0
        with closing(check_all(entries, settings, cache, workers)) as finished:
            for place, item in finished:
                saving = arguments.counterexample is not None
                done[place] = _with_replay(item, place, Path(arguments.counterexample)) if saving else item
                while shown in done:  # In order, so that the output does not depend on --jobs.
                    if not (arguments.json or (arguments.quiet and done[shown].state.passes)):
                        print_now(item_text(done[shown]) + "\n")
                    shown += 1
                update(f"{len(done)} of {len(entries)} checked; at {entries[min(shown, len(entries) - 1)].name}")
        items = [done[place] for place in range(len(entries))]
        _write_reports(arguments, items, ignored)
    status = Status.of_state(worst([item.state for item in items]))
    table = family_table(items)
    lines = [*table, *[""] * bool(table), *summary_lines(items, ignored)]
    return Outcome(status, to_json(items, ignored), "\n".join(lines))
