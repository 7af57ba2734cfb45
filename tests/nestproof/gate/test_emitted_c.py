from dataclasses import replace

import pytest

import hexagon_backend
import nestproof as acc
from hexagon_backend.c.congruence import Congruence
from hexagon_backend.hvx.memory import Memory
from hexagon_backend.hvx.selection.registers import Vectors
from nestproof.gate import emitted_c
from nestproof.oracle.claims import Claim
from nestproof.outcomes import State
from refimpl.ir import Allocate, DType, If, Op, Program, Var
from refimpl.ir import build as ir
from tests.hexagon_backend.test_check import widening_sum
from tests.hexagon_backend.tools import at, buffer, loop, passes, put, vector
from tests.nestproof.cli.files import SPEC, write
from tests.refimpl.language.programs import array, kernel, nest_of
from tests.refimpl.language.test_register_tiles import dense, tiled
from verify.result import Finding, Result, Verdict


def stage_of(program, budget=60):
    return emitted_c.prove_emitted(Claim("spec.py", "kernel", (), program), budget, None, None)


def is_refuted(program):
    stage = stage_of(program)
    return stage.state is State.FAILED and stage.data["verdict"]


def miswriting(monkeypatch, old, new):
    emit = hexagon_backend.emit
    monkeypatch.setattr(hexagon_backend, "emit", lambda p: replace(e := emit(p), source=e.source.replace(old, new)))


def test_the_c_of_a_sound_emitter_is_proved():
    assert stage_of(widening_sum(256)).state is State.PASSED


@pytest.mark.parametrize(("old", "new", "verdict"), [("", "", "equivalent"), ("wide[i] = ", "wide[0] = ", "different")])
def test_scratch_of_two_types_is_followed(monkeypatch, old, new, verdict):
    a, b, i = buffer("a", DType.int8, 256), buffer("b", DType.float32, 256), Var("i")
    narrow, wide = buffer("narrow", DType.int8, 256), buffer("wide", DType.float32, 256)
    steps = [(narrow, at(a, i)), (wide, ir.cast(at(narrow, i), DType.float32)), (b, at(wide, i))]
    body = Allocate(narrow, Allocate(wide, ir.block(loop(i, 256, put(to, [i], value)) for to, value in steps)))
    miswriting(monkeypatch, old, new)
    assert stage_of(Program("staged", (a, b), body)).data["verdict"] == verdict


@pytest.mark.parametrize(("old", "new", "verdict"), [("", "", "equivalent"), ("Q6_V_hi_W(", "Q6_V_lo_W(", "different")])
def test_a_register_tile_with_raised_weights_is_followed(monkeypatch, old, new, verdict):
    schedule, (a, w, c) = dense(32, 64, 64)
    plan = tiled(schedule, c)
    plan.raise_weights(w)
    miswriting(monkeypatch, old, new)
    assert stage_of(kernel(plan, (a, w, c)).program).data["verdict"] == verdict


def running_largest():
    """Two arrays of scratch, of different types, whose length is a size."""
    n, i = Var("n"), Var("i")
    a, b = buffer("a", DType.int8, n), buffer("b", DType.float32, n)
    narrow, wide = buffer("narrow", DType.int8, n), buffer("wide", DType.float32, n)
    largest = ir.apply(Op.NANMAX, at(wide, i), at(b, 0))
    steps = [(narrow, at(a, i)), (wide, ir.cast(at(narrow, i), DType.float32)), (b, largest)]
    body = Allocate(narrow, Allocate(wide, ir.block(loop(i, n, put(to, [i], value)) for to, value in steps)))
    return Program("staged", (n, a, b), body)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("", "", "equivalent"), ("* each + 128", "* each / 2", "unsafe"), ("a != a", "b != b", "different")],
)
def test_scratch_that_depends_on_the_sizes_is_followed(monkeypatch, old, new, verdict):
    miswriting(monkeypatch, old, new)
    assert stage_of(running_largest()).data["verdict"] == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("", "", "equivalent"), ("&a[(i0 + 1) / 2", "&a[i0 / 2", "different"), ("np_n < 2", "np_n < 3", "unsafe")],
)
def test_a_table_of_pointers_is_followed(monkeypatch, old, new, verdict):
    a = array("INPUT", (2, 32), name="a", layout=acc.Indirect((2, 32), capacity=3))
    padded, b = acc.over_pad(a, ((1, 0), (0, 0)), 7), array("OUTPUT", (3, 32), name="b")
    nest = nest_of(b.shape, lambda i, j: b.__setitem__((i, j), padded[i, j]))
    plan = nest.create_plan()
    plan.vectorize(nest.get_indices()[1])
    miswriting(monkeypatch, old, new)
    assert stage_of(kernel(plan, (padded, b)).program).data["verdict"] == verdict


def kept_with_its_place():
    x, best, where = buffer("x", DType.int16, 3, 64), buffer("best", DType.int16, 64), buffer("where", DType.int32, 64)
    top, row, i = buffer("top", DType.int16, 64), Var("row"), Var("i")
    place = ir.cast(ir.add(ir.mul(row, 64), i), DType.int32)
    kept = If(
        ir.apply(Op.GT, at(x, row, i), at(top, i)), ir.block([put(top, [i], at(x, row, i)), put(where, [i], place)])
    )
    steps = vector(i, 64, put(top, [i], at(best, i))), loop(row, 3, vector(i, 64, kept))
    return Program(
        "kept", (x, best, where), Allocate(top, ir.block([*steps, vector(i, 64, put(best, [i], at(top, i)))]))
    )


def scaled_by_halves():
    x, scale, y = buffer("x", DType.int32, 64), buffer("scale", DType.float16, 64), buffer("y", DType.float32, 64)
    i = Var("i")
    product = ir.apply(Op.MUL, *(ir.cast(at(source, i), DType.float32) for source in (x, scale)))
    return Program("scaled", (x, scale, y), vector(i, 64, put(y, [i], product)))


@pytest.mark.parametrize(
    ("program", "old", "new"),
    [(kept_with_its_place(), "= Q6_Q_vcmp_gt_VhVh(", "= Q6_Q_vcmp_eq_VhVh("), (scaled_by_halves(), ", -4)", ", -8)")],
)
def test_selects_on_data_and_conversions_are_followed(monkeypatch, program, old, new):
    assert stage_of(program).state is State.PASSED
    emit = hexagon_backend.emit
    monkeypatch.setattr(hexagon_backend, "emit", lambda p: replace(e := emit(p), source=e.source.replace(old, new)))
    assert is_refuted(program) == "different"


def test_the_tails_of_long_rows_are_proved_and_run():
    rows, n, row, i = Var("rows"), Var("n"), Var("row"), Var("i")
    x, y = buffer("x", DType.int32, rows, n), buffer("y", DType.int32, rows, n)
    body = loop(row, rows, vector(i, n, put(y, [row, i], ir.add(at(x, row, i), 1))))
    program = Program("rows", (rows, n, x, y), body, facts=(ir.apply(Op.GE, rows, 1), ir.apply(Op.GE, n, 32)))
    assert stage_of(program).state is State.PASSED
    passes(program, "qemu")


def test_a_wrong_lane_order_is_refuted(monkeypatch):
    def halves_swapped(self, pairs, bits):
        result = widened(self, pairs, bits)
        return replace(result, parts=result.parts[::-1])

    widened = Vectors.from_low_and_high
    monkeypatch.setattr(Vectors, "from_low_and_high", halves_swapped)
    assert is_refuted(widening_sum(256)) == "different"


def test_a_tail_that_loads_a_whole_vector_is_refuted(monkeypatch):
    monkeypatch.setattr(Memory, "_is_inside", lambda *_: True)
    assert is_refuted(widening_sum(100)) == "unsafe"


def test_an_aligned_access_at_an_odd_place_is_refuted(monkeypatch):
    monkeypatch.setattr(Congruence, "is_multiple_of", lambda *_: True)
    a, b, i = buffer("a", DType.int32, 40), buffer("b", DType.int32, 32), Var("i")
    assert is_refuted(Program("shift", (a, b), vector(i, 32, put(b, [i], at(a, ir.add(i, 1))))))


def test_a_proof_that_does_not_end_is_stopped_by_the_budget(monkeypatch):
    def spin(*_):
        while True:
            pass

    monkeypatch.setattr(emitted_c, "_proof", spin)
    stage = stage_of(widening_sum(256), budget=0.2)
    assert stage.state is State.UNPROVED and "budget of 0.2 s" in stage.message


@pytest.fixture
def check(cli, monkeypatch):
    """The status and the stage, with nothing compiled."""
    monkeypatch.setattr("nestproof.gate.pipeline.run_stages", lambda *_: ())
    monkeypatch.setattr(hexagon_backend, "check", lambda *_, **__: None)
    write(s_py=SPEC)

    def run(*flags):
        done = cli("check", "--json", "--c-budget", "60", *flags)
        return done.status, next(stage for stage in done.json["items"][0]["stages"] if stage["stage"] == "prove-c")

    return run


def test_a_proof_is_kept_for_the_same_c_only(check, monkeypatch):
    assert [(status, stage["cached"]) for status, stage in (check(), check())] == [(0, False), (0, True)]
    miswriting(monkeypatch, "< 4", "< 3")
    status, stage = check()
    assert (status, stage["verdict"], stage["cached"]) == (1, "different", False)


def test_a_shortage_is_not_kept(check, monkeypatch):
    def short(*_):
        raise acc.InputError("there is not enough memory")

    with monkeypatch.context() as patch:
        patch.setattr(emitted_c, "read_c", short)
        assert check()[1]["state"] == "not proved"
    assert check()[1]["state"] == "passed"


def test_unknown_is_told_and_fails_no_gate(check, cli, monkeypatch):
    monkeypatch.setattr(emitted_c, "_proof", lambda *_: Result(Verdict.UNKNOWN, (Finding("obstacle", "too hard"),)))
    status, stage = check("--strict")
    assert (status, stage["state"], stage["message"]) == (0, "not proved", "too hard")
    assert "emitted C that is not proved: s.py:" in cli("check").out
