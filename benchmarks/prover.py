"""Proofs beside the tests and checks that they replace, and beside themselves at a larger size."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks import peers
from benchmarks.rows import Failed, Row
from benchmarks.setting import NESTPROOF, NO_CORPUS, Setting
from benchmarks.timing import Command, Trial, best, in_new_process, output_of, peak_megabytes, seconds
from verify.options import Options

PEERS = Path(peers.__file__).parent

PLAIN_MATMUL = """
void matmul(const float a[N][N], const float b[N][N], float c[N][N]) {
  for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) for (int k = 0; k < N; k++)
    c[i][j] += a[i][k] * b[k][j];
}
"""

TILED_MATMUL = """
void matmul(const float a[N][N], const float b[N][N], float c[N][N]) {
  for (int jj = 0; jj < N; jj += 32) for (int kk = 0; kk < N; kk += 16) {
    float panel[16][32];
    for (int k = 0; k < 16; k++) for (int j = 0; j < 32; j++) panel[k][j] = b[kk + k][jj + j];
    for (int ii = 0; ii < N; ii += 8)
      for (int k = 0; k < 16; k++) for (int i = ii; i < ii + 8; i++) for (int j = 0; j < 32; j++)
        c[i][jj + j] += a[i][kk + k] * panel[k][j];
  }
}
"""


@dataclass(frozen=True)
class Pair:
    """Two programs and the verdict that a timed proof must reach."""

    before: Path
    after: Path
    verdict: str = "equivalent"
    options: Options = field(default_factory=Options)

    @classmethod
    def of_case(cls, folder: Path) -> Pair:
        folder = folder.resolve()
        case = json.loads((folder / "case.json").read_text())
        before, after = (next(p for p in folder.glob(f"{side}.*") if p.suffix != ".h") for side in ("before", "after"))
        shapes = {name: ",".join(extents) for name, extents in case.get("shapes", {}).items()}
        options = Options(tuple(case.get("assume", ())), shapes, case.get("layouts", {}), tuple(case["outputs"]))
        return cls(before, after, case["expect"], options)

    def command(self, program: Sequence[str] = NESTPROOF) -> Command:
        flags = [f"--assume={text}" for text in self.options.assume]
        flags += [f"--shape={name}={extents}" for name, extents in self.options.shapes.items()]
        flags += [f"--layout={name}={layout}" for name, layout in self.options.layouts.items()]
        flags += [f"--output={name}" for name in self.options.outputs]
        return [*program, "prove", self.before, self.after, *flags, "--allow-reassociation", "--json"]

    def whole_process(self) -> float:
        return seconds(lambda: self._expect(json.loads(output_of(self.command()))["verdict"]))

    def in_process(self) -> float:
        return in_new_process(self._after_imports)

    def _after_imports(self) -> float:
        from refimpl.readers import CompilerOptions, load_together
        from verify.prover import prove

        for loaded_on_first_use in ("refimpl.readers.c.reading", "z3"):
            import_module(loaded_on_first_use)

        def read_and_prove() -> None:
            (before, after), _ = load_together([self.before, self.after], CompilerOptions())
            self._expect(prove(before, after, self.options).verdict)

        return seconds(read_and_prove)

    def _expect(self, verdict: str) -> None:
        if verdict != self.verdict:
            raise Failed(f"{self.after} is {verdict}; expected {self.verdict}")


def rows(setting: Setting) -> Iterator[Row]:
    yield _beside_tvm(setting)
    yield _beside_exo(setting, "fixed", "c/gemm_f895")
    yield _beside_exo(setting, "symbolic", "c/gemm_7bf9")
    for case, order in (("conv2d/conv2d_04", "another"), ("conv2d/conv2d_05", "the same")):
        pair = _case(setting, case)
        (ours,) = best(pair and pair.whole_process)
        yield Row(f"Prove the 3x3 listing, sums in {order} order, whole process", ours, at_most=5, note=NO_CORPUS)
    small, large = _tiled_matmul(setting, 64), _tiled_matmul(setting, 4096)
    ours, theirs = best(large.in_process, small.in_process)
    yield Row("Prove a tiled 4096³ matmul, in process", ours, "s", "itself at 64³", theirs, 1.5)
    yield Row("Prove a tiled 4096³ matmul, peak memory", peak_megabytes(large.command()), "MB", at_most=500)


def _case(setting: Setting, name: str) -> Pair | None:
    return setting.corpus and Pair.of_case(setting.corpus / name)


def _beside_tvm(setting: Setting) -> Row:
    pair = _case(setting, "tvm/matmul_48")
    test: Trial | None = None
    if pair and find_spec("tvm"):
        test = partial(seconds, output_of, [sys.executable, PEERS / "tvm_comparison.py", pair.before, pair.after])
    ours, theirs = best(pair and pair.whole_process, test)
    work, beside = "Prove a packed 1024³ matmul, whole process", "TVM compiling and running both"
    return Row(work, ours, "s", beside, theirs, 1 / 4, peers.missing("TVM") if pair else NO_CORPUS)


def _beside_exo(setting: Setting, sizes: str, case: str) -> Row:
    pair = _case(setting, case)

    def schedule() -> float:
        return float(output_of([sys.executable, PEERS / "exo_blis.py", sizes]))

    ours, theirs = best(pair and pair.in_process, schedule if pair and find_spec("exo") else None)
    work = f"Prove BLIS GEMM, {sizes} sizes, in process"
    return Row(work, ours, "s", "Exo scheduling it", theirs, 1 / 2, peers.missing("Exo") if pair else NO_CORPUS)


def _tiled_matmul(setting: Setting, size: int) -> Pair:
    return Pair(
        setting.written(f"plain{size}.c", f"#define N {size}{PLAIN_MATMUL}"),
        setting.written(f"tiled{size}.c", f"#define N {size}{TILED_MATMUL}"),
    )
