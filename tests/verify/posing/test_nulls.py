"""Pointers that are tested for null."""

import json
import shlex

import pytest

from nestproof.cli import run_command
from refimpl import ir
from refimpl.errors import InputError
from refimpl.ir import Const, DType, Var, build
from refimpl.serialize import to_json
from tests.refimpl.interpreter.programs import buffer, load, loop, program, store
from tests.verify.building import op, prove, verdict
from tests.verify.pairs import prove_c

n, i = Var("n"), Var("i")
x, bias, y = buffer("x", n), buffer("bias", n), buffer("y", n)
X, ONE = load(x, i), Const(1, DType.float32)
BIASED, PLAIN = store(y, [i], op("add", X, load(bias, i))), store(y, [i], X)


def marking(name, body, subject=None):
    flag = Var(f"{name}_is_null")
    return ir.Let(flag, Const(0), ir.Attribute("is_null", (flag,), body(op("ne", flag, 0)), subject))


def kernel(body):
    return program([n, x, bias, y], marking("bias", body, bias))


def unswitched(without):
    return kernel(lambda null: ir.If(null, loop(i, n, without), loop(i, n, BIASED)))


OPTIONAL = kernel(lambda null: loop(i, n, ir.If(null, PLAIN, BIASED)))
ALWAYS = program([n, x, bias, y], loop(i, n, BIASED))


def test_both_cases_are_proved():
    assert verdict(OPTIONAL, unswitched(PLAIN)) == "equivalent"
    result = prove(OPTIONAL, unswitched(store(y, [i], ONE)))
    assert (result.verdict, result.counterexample.null) == ("different", ("bias",))


def test_a_null_pointer_has_no_elements():
    result = prove(OPTIONAL, ALWAYS)
    assert (result.verdict, result.findings[0].side, result.counterexample.null) == ("unsafe", "after", ("bias",))


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        ("bias != NULL", "equivalent"),
        ("0 != bias", "equivalent"),
        ("bias == NULL", "unsafe"),
        ("bias != 0 || n == 0", "equivalent"),
    ],
)
def test_a_fact_rules_a_case_out(fact, expected):
    assert verdict(OPTIONAL, ALWAYS, assume=(fact,)) == expected


def test_an_assertion_rules_a_case_out_only_in_before():
    asserting = kernel(lambda null: ir.Assert(op("not", null), "given", loop(i, n, BIASED)))
    result = prove(asserting, ALWAYS)
    assert result.verdict == "equivalent" and "these pointers are not null: x, y, bias" in result.assumptions
    assert prove(OPTIONAL, asserting).findings[0].kind == "assertion"
    with pytest.raises(InputError, match="neither null nor non-null"):
        prove(asserting, assume=("bias == NULL",))


def test_a_pointer_that_only_after_tests_is_a_case_unless_before_uses_it():
    assert verdict(ALWAYS, unswitched(store(y, [i], ONE))) == "equivalent"
    ignoring = program([n, x, bias, y], loop(i, n, PLAIN))
    result = prove(ignoring, kernel(lambda null: ir.If(null, ir.Block(), loop(i, n, PLAIN))))
    assert (result.verdict, result.counterexample.null) == ("different", ("bias",))


def test_an_optional_output_is_compared_where_it_is_given():
    def copying(value):
        return kernel(lambda null: loop(i, n, PLAIN, ir.If(null, ir.Block(), store(bias, [i], value))))

    assert verdict(copying(X), copying(load(y, i)), outputs=("bias",)) == "equivalent"
    assert prove(copying(X), copying(ONE), outputs=("bias",)).counterexample.null == ()


def test_a_stride_that_depends_on_null_becomes_plain():
    stride = Var("stride")

    def strided(null):
        value = ir.Select(null, X, op("add", X, load(bias, build.mul(i, stride))))
        return ir.Let(stride, ir.Select(null, Const(0), Const(1)), loop(i, n, store(y, [i], value)))

    assert verdict(OPTIONAL, kernel(strided)) == "equivalent"


def test_a_struct_that_after_never_tests():
    def scaling(name, tests, default=ONE):
        scale = Var(f"{name}->scale", DType.float32)

        def body(null):
            return loop(i, n, store(y, [i], op("mul", X, ir.Select(null, default, scale))))

        return program([n, scale, x, y], marking(name, body) if tests else body(build.FALSE))

    assert verdict(scaling("p", True), scaling("q", True)) == "equivalent"
    assert prove(scaling("p", True), scaling("q", True, X)).counterexample.inputs["after"]["q_is_null"]
    result = prove(scaling("p", True), scaling("q", False))
    assert result.verdict == "unknown" and "BEFORE allows p to be null" in result.findings[0].message
    assert verdict(scaling("p", True), scaling("q", False), assume=("p != NULL",)) == "equivalent"


def test_the_saved_inputs_replay_the_null_case(tmp_path, capsys):
    files = [tmp_path / "optional.json", tmp_path / "always.json"]
    for file, source in zip(files, (OPTIONAL, ALWAYS), strict=True):
        file.write_text(to_json(source))
    assert (
        run_command(["prove", *map(str, files), "--counterexample", str(tmp_path), "--aligned", "x=64", "--json"]) == 1
    )
    witness = json.loads(capsys.readouterr().out)["counterexample"]
    assert witness["null"] == ["bias"]
    assert [run_command(shlex.split(command)[1:]) for command in witness["replay"]] == [0, 1]
    assert "reads bias[0], past its 0 elements" in capsys.readouterr().out


def test_an_output_that_no_case_writes_is_bad_input():
    with pytest.raises(InputError, match="nothing that is written; the programs write y"):
        prove(OPTIONAL, ALWAYS, outputs=("x",))


def test_what_is_taken_for_granted_of_pointers_is_listed():
    table = prove_c(
        "const float **in, float y[1]", "y[0] = in[0] ? in[0][0] : 0;", shapes={"in": "1"}, points_to={"in": "1"}
    )
    assert "no entry of a table of pointers is null" in table.assumptions
    each = "for (int i = 0; i < 2; i++) { float *p = malloc(64); y[i] = (uintptr_t)p & 31; free(p); }"
    assert "if a loop allocates 'p', it has the same address each time" in prove_c("int y[2]", each).assumptions
