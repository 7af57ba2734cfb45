"""Facts on scalars that are data, the names that facts use, and what a verdict says that it leans on."""

from dataclasses import replace

import pytest

import nestproof
from refimpl import ir
from refimpl.errors import InputError
from refimpl.ir import Const, DType, Var, build
from tests.refimpl.interpreter.programs import buffer, load, loop, program, store
from tests.verify.building import bitcast, op, prove, verdict
from tests.verify.pairs import prove_c

F32, I32 = DType.float32, DType.int32
n, i = Var("in->h"), Var("i")
low, high = Var("p->scalar.min", F32), Var("p->scalar.max", F32)
shift, bias, zero = Var("p->scalar.shift", I32), Var("w.strides[0]", I32), Var("zero", DType.int8)
x, y, k = buffer("x", n), buffer("y", n), buffer("k", n, dtype=I32)
X, K = load(x, i), load(k, i)
METHODS = [((), "auto"), (("in->h == 2",), "bounded")]


def writing(value):
    return program(
        [n, low, high, shift, bias, zero, x, y, k], loop(i, n, store(y if value.dtype is F32 else k, [i], value))
    )


def scalars(result):
    return {name: value.item() for name, value in result.counterexample.inputs["before"].items() if not value.ndim}


@pytest.mark.parametrize(("sizes", "method"), METHODS)
def test_a_fact_on_floats_serves_the_proof_and_binds_the_witness(sizes, method):
    before, after = (
        writing(op(a, op(b, X, c), d)) for a, b, c, d in (("min", "max", low, high), ("max", "min", high, low))
    )
    ordered = "0.5f < p->scalar.min <= p -> scalar.max"
    after = writing(ir.Select(op("eq", X, X), after.body.body.value, low))
    result = prove(before, after, assume=(ordered, *sizes), method=method)
    assert result.verdict == "equivalent" and ordered in result.assumptions
    found = scalars(prove(before, after, assume=("0x1p-1 < p->scalar.min < 0.6", *sizes), method=method))
    assert 0.5 < found["p->scalar.min"] < 0.6 and not found["p->scalar.min"] <= found["p->scalar.max"]


def test_a_float_that_equals_itself_is_no_nan():
    before, after = writing(low), writing(ir.Select(op("ne", low, low), X, low))
    assert verdict(before, after) == "different"
    assert verdict(before, after, assume=("p->scalar.min == p->scalar.min",)) == "equivalent"


@pytest.mark.parametrize(("sizes", "method"), METHODS)
def test_a_fact_may_define_one_integer_by_others(sizes, method):
    facts = ("1 <= p->scalar.shift <= 30", "w.strides[0] == (1 << (p->scalar.shift - 1)) - 3 * zero", *sizes)
    half, offset = op("shl", Const(1, I32), op("sub", shift, 1)), op("mul", build.cast(zero, I32), 3)
    before = writing(op("shr", op("add", K, bias), shift))
    after = writing(op("shr", op("add", op("sub", K, offset), half), shift))
    assert verdict(before, after, assume=facts, method=method) == "equivalent"
    assert verdict(before, after, assume=sizes, method=method) == "unsafe"
    found = scalars(prove(before, writing(op("shr", op("add", K, half), shift)), assume=facts, method=method))
    assert found["zero"] and found["w.strides[0]"] == (1 << found["p->scalar.shift"] - 1) - 3 * found["zero"]


def test_a_fact_decides_a_branch():
    guarded = program([n, shift, x, y], loop(i, n, ir.If(op("gt", shift, 4), store(y, [n], 0.0), store(y, [i], X))))
    assert [verdict(guarded, assume=(f"p->scalar.shift < {most}",)) for most in (5, 6)] == ["equivalent", "unsafe"]


def test_an_assertion_on_data_at_the_top_is_a_precondition():
    plain = writing(op("shl", K, shift))
    in_range = op("lt", build.cast(shift, DType.uint32), 32)
    assert verdict(plain) == "unsafe"
    assert verdict(replace(plain, body=ir.Assert(in_range, "in range", plain.body))) == "equivalent"
    assert verdict(writing(K), replace(writing(K), body=ir.Assert(in_range, "in range"))) == "unsafe"


def test_another_member_of_a_union_names_the_same_value():
    kernel, other = writing(build.cast(bitcast(bias, F32), I32)), Var("w.scale", F32)
    alias = ir.Attribute("alias", (bitcast(bias, F32),), kernel.body, other)
    kernel = replace(kernel, body=ir.Let(other, bitcast(bias, F32), alias))
    assert [verdict(kernel, assume=(f"abs(w.scale) < {most}",)) for most in ("1e9", "1e10")] == ["equivalent", "unsafe"]


def test_an_extent_can_name_a_member():
    bare = ir.Buffer("y", F32, None)
    kernel = program([n, bias, bare], loop(i, n, store(bare, [build.add(i, build.cast(bias, DType.index))], 0.0)))
    assert verdict(kernel, shapes={"y": "in->h + w.strides[0]"}) == "equivalent"


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (["p->scalar.min < p->scalar.max", "p->scalar.max <= p->scalar.min"], "no values meet"),
        (["zero > 127"], "no values meet"),
        (["zero > 5", "zero < 3"], "no values meet"),
        (["p->scalar.min < in->h"], "a float with a size"),
        (["w.strides[0] < 1 << p->scalar.shift"], "may overflow"),
    ],
)
def test_facts_that_cannot_be_used_are_bad_input(facts, cause):
    with pytest.raises(InputError, match=cause):
        prove(writing(X), assume=tuple(facts))


def test_an_alignment_that_nobody_promised_is_an_assumption():
    aligned = ir.substitute(writing(X), {}, {x: replace(x, alignment=128)})

    def said(**promised):
        return [
            text for text in nestproof.prove(writing(X), aligned, aligned=promised).assumptions if "aligned" in text
        ]

    assert said() == said(x=64) == ["x is aligned to 128 bytes, which the code relies on but no --aligned promises"]
    assert said(x=256) == ["x is aligned to 256 bytes"]
    for promised, cause in (({"x": 96}, "power of two"), ({"z": 8}, "not a buffer")):
        with pytest.raises(InputError, match=cause):
            said(**promised)


@pytest.mark.parametrize(
    ("value", "words"), [(op("fmax", X, low), "zeros of unlike sign"), (op("mul", build.cast(i, I32), 9), "wraps")]
)
def test_what_the_language_leaves_open_is_said(value, words):
    for promised in (False, True):
        kernel = replace(writing(value), signed_wraps=promised)
        assert any(words in text for text in prove(kernel, kernel).assumptions) is not promised


def test_an_assertion_on_data_wraps_as_its_program_does():
    signature, before = "long k, long y[1]", "assert((int)k == 3); y[0] = k;"
    assert prove_c(signature, before, "y[0] = 3;").verdict == "different"
    assert prove_c(signature, before.replace("(int)", ""), "y[0] = 3;").verdict == "equivalent"
