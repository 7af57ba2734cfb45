"""The corpus under this checkout and under an earlier release, taking turns."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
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
    cases = sorted(path.parent for path in setting.corpus.rglob("case.json"))
    times = [[_time(case, program) for program in (NESTPROOF, setting.release)] for case in cases]
    ours, theirs = zip(*times, strict=True)
    yield Row("Corpus: median, whole process", median(ours), "s", "the release", median(theirs), 1)
    yield Row("Corpus: slowest, whole process", max(ours), "s", "the release", max(theirs), 1 / 2)


def _time(case: Path, program: Sequence[str]) -> float:
    pair, labels = Pair.of_case(case), json.loads((case / "case.json").read_text())
    statuses = {int(verdict in _REFUTED) for verdict in (pair.verdict, *labels.get("also", ()))}

    def decide() -> None:
        # In the pair's folder, so that `python -m` does not find this checkout first.
        done = subprocess.run(pair.command(program), cwd=case, capture_output=True)
        if done.returncode not in statuses:
            raise Failed(f"{program[0]} exited with {done.returncode} on {case}, which is {pair.verdict}")

    return seconds(decide)
