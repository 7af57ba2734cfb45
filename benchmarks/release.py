"""The corpus under this checkout and under an earlier release, taking turns."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.prover import Pair
from benchmarks.rows import Failed, Row
from benchmarks.setting import NESTPROOF, Setting
from benchmarks.timing import seconds

_REFUTED = ("different", "unsafe")


def rows(setting: Setting) -> Iterator[Row]:
    if setting.corpus is None or not setting.release:
        yield Row("Corpus beside a release", None, note="needs `--corpus` and `--release`")
        return
    pairs = [Pair.of_case(case.parent) for case in sorted(setting.corpus.rglob("case.json"))]
    times = [[seconds(_decide, pair, program) for program in (NESTPROOF, setting.release)] for pair in pairs]
    ours, theirs = zip(*times, strict=True)
    yield Row("Corpus: median, whole process", median(ours), "s", "the release", median(theirs), 1)
    yield Row("Corpus: slowest, whole process", max(ours), "s", "the release", max(theirs), 1 / 2)


def _decide(pair: Pair, program: Sequence[str]) -> None:
    # In the pair's folder, so that `python -m` does not find this checkout first.
    done = subprocess.run(pair.command(program), cwd=pair.after.parent, capture_output=True, text=True)
    if done.returncode != (pair.verdict in _REFUTED):
        raise Failed(f"{program[0]} exited with {done.returncode} on {pair.after}, which is {pair.verdict}")
