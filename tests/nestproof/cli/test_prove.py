import shlex
import time
from pathlib import Path

import numpy as np
import pytest

from tests.nestproof.cli.files import BACKWARDS, OVERRUN, SCALE, SHAPES, SHORT, SUM, UNROLLED, write
from verify.checker.solver import Solver


def replay(cli, commands):
    return [cli(*shlex.split(command)[1:]) for command in commands]


def test_a_proof_lists_its_assumptions(cli):
    write(a_c=SCALE, b_c=UNROLLED)
    done = cli("prove", "a.c", *SHAPES, "b.c", "--assume", "n % 2 == 0")
    assert done.status == 0 and done.out.startswith("equivalent: ") and "% 2 == 0" in done.out


def test_a_difference_is_replayed_from_the_saved_inputs(cli):
    write(a_c=SCALE, b_c=UNROLLED)
    done = cli("prove", "a.c", "b.c", *SHAPES, "--counterexample", "the witness", "--json")
    witness = done.json["counterexample"]
    assert (done.status, done.json["verdict"], witness["sizes"]) == (1, "different", {"n": 1})
    assert [run.status for run in replay(cli, witness["replay"])] == [0, 0]
    assert str(np.load("the witness/before.outputs.npz")["y"][0]) == witness["before"]
    assert str(np.load("the witness/after.outputs.npz")["out"][0]) == witness["after"] != witness["before"]


@pytest.mark.parametrize(
    ("faulty", "kind"),
    [
        (OVERRUN, "out-of-bounds"),
        (SCALE.replace("    for", "#pragma omp parallel for\nfor").replace("y[i]", "y[0]"), "race"),
        (SCALE.replace("y[i] = 2 * x[i];", "{ int t[1]; y[i] = t[0]; }"), "poison"),
    ],
)
def test_a_fault_is_replayed_from_the_saved_inputs(cli, faulty, kind):
    write(a_c=SCALE, b_c=faulty)
    done = cli("prove", "a.c", "b.c", *SHAPES, "--counterexample", "cx")
    assert done.status == 1 and "AFTER is at fault" in done.out and f": {kind}: " in done.out and "b.c:" in done.out
    last = replay(cli, [line for line in done.out.splitlines() if line.startswith("  nestproof run")])[-1]
    assert last.status == 1 and f": {kind}: " in last.out


def test_reassociation_needs_its_flag(cli):
    write(a_c=SUM, b_c=BACKWARDS)
    done = cli("prove", "a.c", "b.c")
    assert done.status == 1 and done.out.startswith("reassociated: ") and "--allow-reassociation" in done.out
    assert cli("prove", "a.c", "b.c", "--allow-reassociation").status == 0


@pytest.mark.parametrize("program", ["a.c", "endless.py"])
def test_the_timeout_bounds_proving_and_reading(cli, monkeypatch, program):
    write(a_c=SUM, endless_py="import time\ntime.sleep(600)\n")
    monkeypatch.setattr(Solver, "__init__", lambda *_: time.sleep(600))
    done = cli("prove", program, "--timeout", "0.3", "--json")
    assert (done.status, done.json["verdict"], done.json["counterexample"]) == (3, "unknown", None)


def test_one_program_is_proved_safe_with_a_certificate(cli):
    write(a_c=SCALE)
    done = cli("prove", "a.c", *SHAPES, "--certificate", "proof")
    assert done.status == 0 and "the program is safe" in done.out and any(Path("proof").iterdir())


@pytest.mark.parametrize(
    ("steps", "flags", "status", "broken"),
    [
        ("aaa", [], 0, None),
        ("aacb", [], 1, 2),
        ("abac", [], 1, 1),
        ("abac", ["--allow-reassociation"], 1, 3),
    ],
)
def test_bisect_names_the_first_step_that_breaks(cli, steps, flags, status, broken):
    write(a_c=SUM, b_c=BACKWARDS, c_c=SHORT)
    done = cli("bisect", *(f"{step}.c" for step in steps), *flags, "--json")
    assert (done.status, done.json["step"]) == (status, broken)
    assert done.json["program"] == (broken and f"{steps[broken]}.c")


STRIDED = """\
@T.prim_func(s_tir=True)
def main(a: T.handle, B: T.Buffer((4,), "float32")):
    n, row, step, start = T.int32(), T.int32(), T.int32(), T.int32()
    A = T.match_buffer(a, (4, n + 1), strides=(row, step), elem_offset=start)
    for i in range(4):
        B[i] = A[i, 0]
"""


@pytest.mark.parametrize(
    "files", [["strided.py"], ["dense.py", "strided.py"], ["strided.py", "dense.py"], ["saved.json"]]
)
def test_a_verdict_says_that_symbolic_strides_were_taken_as_dense(cli, files):
    write(strided_py=STRIDED, dense_py=STRIDED.replace(", strides=(row, step), elem_offset=start", ""))
    assert cli("show", "strided.py", "--save", "saved.json").status == 0
    told = cli("prove", *files, "--json").json
    (stated,) = (text for text in told["assumptions"] if "strides" in text)
    assert told["verdict"] == "equivalent" and stated.endswith("start = 0, row = index(n) + 1, step = 1")
    assert "strides" not in cli("prove", "dense.py").out


def write_kernels_with_a_header():
    Path("far").mkdir()
    Path("far/limit.h").write_text("#define LIMIT (100 * SCALE)\n")
    kernel = "#include <limit.h>\nvoid f(const int x[1], int y[1]) { *y = (%s)LIMIT * *x; }"
    write(a_c=kernel % "int", b_c=kernel % "char")


def test_the_flags_for_c_apply_to_both_sides_and_to_the_replay(cli):
    write_kernels_with_a_header()
    words = ("prove", "a.c", "b.c", "-Ifar", "-D", "SCALE=2", "--json")
    assert "aarch64" in cli(*words, "--target", "aarch64").json["assumptions"][-1]
    assert cli(*words, "--target", "aarch64").status == 0
    refuted = cli(*words, "--counterexample", "witness")
    assert [done.status for done in (refuted, *replay(cli, refuted.json["counterexample"]["replay"]))] == [1, 0, 0]


@pytest.mark.parametrize(("target", "status"), [("hexagon", 0), ("x86_64", 1), ("vax", 2)])
def test_a_manifest_has_those_flags_too(cli, target, status):
    write_kernels_with_a_header()
    keys = f'include = ["../far"]\ndefine = ["SCALE=2"]\ntarget = "{target}"'
    Path("gate").mkdir()
    Path("gate/nestproof.toml").write_text(f'version = 2\n[[pair]]\nbefore = "../a.c"\nafter = "../b.c"\n{keys}\n')
    assert cli("check", "gate").status == status


def test_a_kernel_that_takes_a_union_is_saved_and_rechecked(cli):
    write(a_c="union u { int i; unsigned k; };\nvoid f(const union u *p, int y[4]) { y[p->k] = 1; }")
    assert cli("show", "a.c", "--save", "a.json").status == 0
    assert cli("prove", "a.json", "a.c", "--assume", "p->k < 4", "--certificate", "proof").status == 0
    assert cli("recheck", "proof").status == 0
