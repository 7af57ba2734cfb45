"""Prints the benchmarks as a Markdown table. Exits with 1 if some work failed; a missed reach is only shown."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.rows import HEADER, Failed
from benchmarks.setting import Setting
from benchmarks.timing import compile_bytecode

GROUPS = ("prover", "growth", "interpreter", "startup", "hvx", "schedules", "corpus", "release")


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--corpus", type=Path, metavar="FOLDER", help="labelled pairs, with their `score` script")
    parser.add_argument("--only", action="append", choices=GROUPS, help="run this group; may be repeated")
    parser.add_argument("--seed", default="0", help="for the samples of the group 'schedules'")
    parser.add_argument("--release", type=shlex.split, default=(), metavar="COMMAND", help="an earlier nestproof")
    arguments = parser.parse_args(words)
    if arguments.corpus and not (arguments.corpus / "score").is_file():
        parser.error(f"{arguments.corpus} is not a corpus: it has no `score`")

    compile_bytecode()
    status = 0
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(Path(scratch), arguments.corpus, arguments.seed, arguments.release)
        for group in arguments.only or GROUPS:
            try:
                for row in import_module(f"benchmarks.{group}").rows(setting):
                    print(row.markdown(), flush=True)
            except (Failed, FileNotFoundError) as failure:
                print(f"the rest of the group '{group}' was not measured: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
