"""What a run of the benchmarks has to work with."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

NESTPROOF = (sys.executable, "-m", "nestproof")
NO_CORPUS = "needs `--corpus`"


@dataclass(frozen=True)
class Setting:
    scratch: Path
    corpus: Path | None
    seed: str = "0"
    release: Sequence[str] = ()  # the command of an earlier nestproof

    def written(self, name: str, text: str) -> Path:
        (self.scratch / name).write_text(text)
        return self.scratch / name
