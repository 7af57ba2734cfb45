"""What is assumed of unbounded sizes, and what counts as a precondition."""

import pytest

from refimpl import ir
from refimpl.ir import AssertKind, Const, DType, Var, build
from tests.refimpl.interpreter.programs import buffer, load, loop, program, store
from tests.verify.building import op, prove, verdict
from tests.verify.pairs import messages, prove_c

I16, I32, U16, U32, U64 = DType.int16, DType.int32, DType.uint16, DType.uint32, DType.uint64


def extent(size):
    return build.cast(size, DType.index)


def copying(dtype, subscript=lambda i: i, count=lambda n: n, counter=None):
    n, i = Var("n", dtype), Var("i", counter or dtype)
    x, y = buffer("x", extent(n)), buffer("y", extent(n))
    return program([n, x, y], loop(i, count(n), store(y, [i], load(x, subscript(i)))))


def fixed_point(bits):
    return lambda i: op("shr", op("mul", build.cast(i, I32), 1 << bits), bits)


@pytest.mark.parametrize("dtype", [I32, U64], ids=str)
@pytest.mark.parametrize("assume", [(), ("n <= 100000",)])
def test_overflow_at_an_ordinary_length_is_a_fault(dtype, assume):
    result = prove(copying(dtype), copying(dtype, fixed_point(16)), assume=assume)
    assert (result.verdict, result.findings[0].kind) == ("unsafe", "index-overflow")
    assert result.counterexample.sizes == {"n": 32769}
    assert verdict(copying(dtype), copying(dtype, fixed_point(4)), assume=assume) == "equivalent"


def test_a_fact_bounds_an_unsigned_size():
    assert not any("overflow" in text for text in prove(copying(U64), assume=("n <= 1000",)).assumptions)
    assert verdict(copying(U64, fixed_point(4)), assume=("n <= 2**30",)) == "unsafe"


def test_a_fact_on_wide_data_is_exact():
    seed, y = Var("seed", U64), buffer("y", 1)
    check = ir.Assert(op("lt", seed, 1 << 63), "small", kind=AssertKind.IMPLIED)
    assert verdict(program([seed, y], check), assume=("seed <= 5",)) == "equivalent"
    assert verdict(program([seed, y], check), assume=("seed >= 5",)) == "unsafe"


def test_a_narrow_type_is_never_assumed_to_be_enough():
    assert prove(copying(I32, counter=I16)).counterexample.sizes == {"n": 32768}
    wrapping = copying(I32, count=lambda n: build.cast(build.cast(n, U16), I16))
    result = prove(copying(I32), wrapping)
    assert (result.verdict, result.counterexample.sizes) == ("different", {"n": 32768})
    assert verdict(copying(I16)) == verdict(copying(I32), wrapping, assume=("n < 32768",)) == "equivalent"


def resampling(dtype, wide):
    n, m, i = Var("n", dtype), Var("m", dtype), Var("i", dtype)
    x, y = buffer("x", extent(m)), buffer("y", extent(n))
    scaled = op("mul", build.cast(i, wide), build.cast(m, wide))
    return program([n, m, x, y], loop(i, n, store(y, [i], load(x, op("truncdiv", scaled, build.cast(n, wide))))))


def test_a_product_of_two_ordinary_lengths_can_overflow():
    assert verdict(resampling(I32, DType.int64), assume=("m >= 1",)) == "equivalent"
    assert prove(resampling(I32, I32), assume=("m >= 1",)).findings[0].kind == "index-overflow"
    assert verdict(resampling(U32, U32), assume=("m >= 1",)) != "equivalent"


def test_a_subscript_of_a_buffer_of_ordinary_size_does_not():
    n, m, i, j = (Var(name, I32) for name in "nmij")
    for width in (m, Const(4096, I32)):
        y = buffer("y", extent(n), extent(width))
        fill = loop(i, n, loop(j, width, store(y, [op("add", op("mul", i, width), j)], 0.0)))
        assert verdict(program([n, m, y], fill)) == "equivalent"


def asserting(condition, kind=AssertKind.WRITTEN, first=lambda y: ir.Block()):
    n, y = Var("n", U64), buffer("y", 100)
    return program([n, y], first(y), ir.Assert(condition(n), "checked", kind=kind), store(y, [op("sub", n, 1)], 0.0))


def in_range(n):
    return op("lt", op("sub", n, 1), 100)


def test_an_assertion_on_an_unsigned_size_wraps_as_it_does_in_its_program():
    assert verdict(asserting(in_range)) == "equivalent"
    assert verdict(asserting(lambda n: op("le", n, 100))) == "unsafe"


def test_only_what_the_user_wrote_at_the_top_is_a_precondition():
    assert prove(asserting(in_range, AssertKind.IMPLIED)).findings[0].kind == "assertion"
    assert verdict(asserting(in_range, AssertKind.CLAIM)) == "unknown"
    after_work = asserting(in_range, first=lambda y: ir.Assert(build.TRUE, "holds", store(y, [0], 1.0)))
    assert verdict(after_work) == "unsafe"


@pytest.mark.parametrize(("rows", "is_fault"), [("h - 1", False), ("h - 2", True)])
def test_a_buffer_that_no_memory_holds_is_no_witness(rows, is_fault):
    body = """const size_t back = 1 - h / 2 * 2 * stride; const int8_t *p = x, *q = x + stride;
    for (size_t column = 0; column < w; column++) {
        for (size_t pair = 0; pair < h / 2; pair++, p += 2 * stride, q += 2 * stride) y[0] += *p + *q;
        p = (const int8_t *)((uintptr_t)p + back);
        q = (const int8_t *)((uintptr_t)p + stride);
    }"""
    shapes = {"x": f"({rows}) * stride + w", "y": "1"}
    signature = "size_t w, size_t h, size_t stride, const int8_t *x, int8_t *y"
    result = prove_c(signature, body, shapes=shapes, assume=("h >= 2", "stride >= w"), method="polyhedral")
    assert (result.verdict == "unsafe") is is_fault


@pytest.mark.parametrize(("least", "expected"), [(30_000_000, "equivalent"), (3_000_000_000, "unsafe")])
def test_facts_that_allow_no_ordinary_run(least, expected):
    bodies = (f"for ({counter} i = 0; i < n; i++) y[i] = 1;" for counter in ("long", "int"))
    result = prove_c("long n, float y[n]", *bodies, assume=(f"n >= {least}",))
    assert (result.verdict, messages(result, "established")) == (expected, [])


def test_what_still_holds_leaves_out_the_overflows_of_vast_sizes_too():
    bodies = (f"for (int i = 0; i < n; i++) y[{index}] = 1;" for index in ("i", "i * 65536 / 65536"))
    assert messages(prove_c("int n, float y[n]", *bodies), "established") == ["equivalent where n <= 32768"]


def test_an_unused_quotient_whose_divisor_wraps_to_zero():
    body = "int unused = 7 / (n * 65536 * 65536); y[0] = 1;"
    assert prove_c("int n, float y[n]", body, assume=("n >= 1",)).verdict == "unsafe"
