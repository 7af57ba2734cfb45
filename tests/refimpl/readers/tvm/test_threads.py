"""GPU programs: whose memory is whose, barriers, shuffles and reductions."""

import textwrap

import pytest

import nestproof
from refimpl.errors import InputError
from refimpl.ir.scoping import check_scoping
from tests.refimpl.readers.programs import EIGHT, INTEGERS, output, primfn, script, verdict

COPY, MIRROR = "for i in range(8): B[i] = A[i]", "for i in range(8): B[i] = A[7 - i]"
SYNC, LOWERED = 'T.tvm_storage_sync("shared")', 'T.func_attr({"tirx.is_entry_func": True})\n'


def over(tag, extent=8, name="t"):
    return f'for {name} in T.thread_binding({extent}, thread="{tag}"):'


def kernel(*lines):
    return "\n".join([over("blockIdx.x", 1, "b"), *(textwrap.indent(line, "  ") for line in lines)])


def launched(*lines, threads=8):
    return "\n".join(['b = T.launch_thread("blockIdx.x", 1)', f't = T.launch_thread("threadIdx.x", {threads})', *lines])


def scratch(scope, size=8):
    return f'S = T.sblock_alloc_buffer(({size},), "int32", scope="{scope}")\n'


THREADS = over("threadIdx.x")
FILL = f"{THREADS} S[t] = A[t]"


@pytest.mark.parametrize(
    ("scope", "source", "expected"),
    [
        ("shared", "7 - t", "equivalent"),
        ("shared.dyn", "7 - t", "equivalent"),
        ("local", "7 - t", "poison"),
        ("global", "7 - t", "race"),
        ("local", "t", "equivalent"),
        ("global", "t", "equivalent"),
    ],
)
def test_only_shared_memory_passes_values_between_threads(scope, source, expected):
    after = scratch(scope) + kernel(FILL, f"{THREADS} B[t] = S[{source}]")
    assert verdict(COPY if source == "t" else MIRROR, after) == expected


@pytest.mark.parametrize(("scope", "expected"), [("global", "equivalent"), ("shared", "poison"), ("local", "poison")])
def test_only_global_memory_outlasts_a_kernel(scope, expected):
    assert verdict(COPY, scratch(scope) + kernel(FILL) + "\n" + kernel(f"{THREADS} B[t] = S[t]")) == expected


@pytest.mark.parametrize(("block", "expected"), [("b", "equivalent"), ("1 - b", "poison")])
def test_shared_memory_is_one_block_s(block, expected):
    four = over("threadIdx.x", 4)
    after = f"{over('blockIdx.x', 2, 'b')}\n  {four} S[b * 4 + t] = A[b * 4 + t]"
    after += f"\n  {four} B[({block}) * 4 + t] = S[({block}) * 4 + t]"
    assert verdict(COPY, scratch("shared") + after) == expected


def test_loops_on_one_axis_are_one_variable():
    nested = f"{over('threadIdx.x', 2, 'i')}\n  {over('{}', 2, 'j')} B[i * 2 + j] = 9"
    assert output(script(nested.format("threadIdx.x")))[:4] == [9, 0, 0, 9]
    assert output(script(nested.format("threadIdx.y")))[:4] == [9, 9, 9, 9]
    uneven = kernel(f"{over('threadIdx.x', 2)} B[t] = 1", f"{over('threadIdx.x', 4)} B[4 + t] = 2")
    assert output(script(uneven)) == [1, 1, 0, 0, 2, 2, 0, 0]


@pytest.mark.parametrize(("value", "expected"), [("5", "equivalent"), ("B[0] + 5", "race")])
def test_every_thread_runs_what_is_outside_its_loop(value, expected):
    rest = f"{over('threadIdx.x', 7)} B[t + 1] = A[t]"
    before = f"B[0] = {value}\nfor i in range(7): B[i + 1] = A[i]"
    split = f"{over('threadIdx.x', 7)} A[t] = A[t]"
    assert verdict(f"B[0] = {value}", kernel(f"B[0] = {value}", split)) == expected
    assert verdict(before, kernel(f"{over('threadIdx.x', 7)}\n  if t == 0: B[0] = {value}", rest)) == "equivalent"


def test_no_barrier_is_inserted_between_two_writes():
    read = f"{THREADS} B[t] = S[t]"
    assert (
        verdict(MIRROR, scratch("shared") + kernel(f"{THREADS} S[7 - t] = 0", f"{THREADS} S[7 - t] = A[t]", read))
        == "equivalent"
    )
    assert (
        verdict(MIRROR, scratch("shared") + kernel(f"{THREADS} S[t] = 0", f"{THREADS} S[7 - t] = A[t]", read)) == "race"
    )


@pytest.mark.parametrize(
    ("fill", "source", "expected"),
    [
        ("if y == 0: S[t] = A[t]", "t", "race"),
        ("if y == 0: S[b * 4 + t] = A[t]", "t // 2 * 2 + t % 2", "race"),
        ("for u in range(1):\n      if y == 0: S[u + t] = A[t]", "t", "race"),
        ("if y * 4 + t < 4: S[y * 4 + t] = A[t]", "t", "race"),
        ("if y == 0: S[3 - t] = A[3 - t]", "t", "equivalent"),
    ],
)
def test_no_barrier_is_inserted_where_tvm_sees_one_subscript(fill, source, expected):
    rows = f"{over('threadIdx.y', 2, 'y')}\n  {over('threadIdx.x', 4)}\n    {fill}\n    B[y * 4 + t] = S[{source}]"
    assert verdict("for i in range(8): B[i] = A[i % 4]", scratch("shared") + kernel(rows)) == expected


@pytest.mark.parametrize(
    "use",
    [
        "B[t] = G[7 - t] + S[7 - t] * 0",
        "B[t] = G[7 - t] + S[7 - t] - S[7 - t]",
        "B[t] = T.if_then_else(t < 8, G[7 - t], S[7 - t])",
        "if t > 8: B[t] = S[7 - t]\n  B[t] = G[7 - t]",
        "for k in range(0): B[t] = S[7 - t]\n  B[t] = G[7 - t]",
        "S[7 - t] = S[7 - t]; B[t] = G[7 - t]",
        "T.evaluate(S[7 - t]); B[t] = G[7 - t]",
    ],
)
def test_no_barrier_rests_on_an_access_that_tvm_drops(use):
    def after(middle):
        buffers = scratch("shared") + scratch("global").replace("S =", "G =")
        return buffers + kernel(f"{THREADS}\n  S[t] = A[t]; G[t] = A[t]\n  {middle}\n  {use}")

    assert verdict(MIRROR, after(SYNC)) == "equivalent"
    with pytest.raises(InputError, match="rests on an access with no effect"):
        script(after(""), INTEGERS)


def pipelined(order, fill, use):
    notes = f'{{"software_pipeline_stage": [0, 1], "software_pipeline_order": {order}}}'
    loop = f"for i in T.serial(2, annotations={notes}):\n      {fill}\n      {use}"
    return scratch("shared") + kernel(f"{over('threadIdx.y', 2, 'y')}\n  {over('threadIdx.x', 2)}\n    {loop}")


@pytest.mark.parametrize(("order", "expected"), [([0, 1], "equivalent"), ([1, 0], "race")])
def test_a_pipeline_with_one_copy_has_one_subscript(order, expected):
    after = pipelined(order, "if y == 0: S[t] = A[i * 2 + t]", "B[i * 4 + y * 2 + t] = S[t]")
    assert verdict("for i in range(8): B[i] = A[i // 4 * 2 + i % 2]", after) == expected


def test_a_pipeline_gets_no_second_copy_for_what_other_threads_read():
    with pytest.raises(InputError, match="overlap in 'S'"):
        script(pipelined([0, 1], "if y == 0: S[t] = A[i * 2 + t]", "B[i * 4 + y * 2 + t] = S[1 - t]"), INTEGERS)


def test_virtual_threads_have_their_own_scratch():
    inner = f"{over('vthread.x', 2, 'v')}\n  {over('threadIdx.x', 4)} S[t] = A[v * 4 + t]"
    inner += f"\n  {over('threadIdx.x', 4)} B[7 - v * 4 - 3 + t] = S[{{}}]"
    assert verdict(MIRROR, scratch("shared", 4) + kernel(inner.format("3 - t"))) == "equivalent"
    assert verdict(MIRROR, scratch("shared", 4) + kernel(inner.format("t"))) == "different"


SHARED = 'S = T.alloc_shared((8,), "int32")'


@pytest.mark.parametrize(
    ("mark", "barrier", "expected", "assumption"),
    [
        (LOWERED, SYNC, "equivalent", "only the barriers"),
        (LOWERED, "pass", "unsafe", "only the barriers"),
        ("", "pass", "equivalent", "inserts a barrier"),
    ],
)
def test_a_lowered_kernel_gets_no_more_barriers(mark, barrier, expected, assumption):
    after = mark + launched(SHARED, "S[t] = A[t]", barrier, "B[t] = S[7 - t]")
    result = nestproof.prove(script(MIRROR, INTEGERS), script(after, INTEGERS))
    assert result.verdict == expected and any(assumption in text for text in result.assumptions)


ROUNDS = "for i in range(8): B[i] = A[7 - i] * 6"


def rounds(*lines, size=8, start="0"):
    head = [f'S = T.alloc_shared(({size},), "int32")', f"x = {start}", "for k in range(1, 4):"]
    return launched(*head, *(f"  {line}" for line in lines), "B[t] = x")


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]", SYNC), "equivalent"),
        (rounds(SYNC, "S[t] = A[t] * k", SYNC, "x = x + S[7 - t]"), "equivalent"),
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]"), "race"),
        (rounds("S[k % 2 * 8 + t] = A[t] * k", SYNC, "x = x + S[k % 2 * 8 + 7 - t]", size=16), "equivalent"),
        (rounds("S[k // 2 * 8 + t] = A[t] * k", SYNC, "x = x + S[k // 2 * 8 + 7 - t]", size=16), "race"),
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]", f"if k < 3: {SYNC}"), "equivalent"),
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]", f"if k < 2: {SYNC}"), "race"),
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]", f"if t < 8: {SYNC}"), "equivalent"),
        (rounds("S[t] = A[t] * k", SYNC, "x = x + S[7 - t]", f"if t < 7: {SYNC}"), "assertion"),
    ],
)
def test_one_iteration_s_end_races_with_the_next_one_s_start(after, expected):
    check_scoping(script(after, INTEGERS))
    assert verdict(ROUNDS, after) == expected


@pytest.mark.parametrize(("trips", "expected"), [(1, "equivalent"), (0, "race")])
def test_a_loop_that_does_not_run_holds_no_barrier(trips, expected):
    after = launched(SHARED, "S[t] = A[t]", f"for k in range({trips}): {SYNC}", "B[t] = S[7 - t]")
    assert verdict(MIRROR, after) == expected


def test_a_name_keeps_each_thread_s_value_across_a_barrier():
    after = launched("x: T.let = B[t]", SYNC, "B[7 - t] = x")
    assert verdict("for i in range(4):\n  x = B[i]\n  B[i] = B[7 - i]\n  B[7 - i] = x", after) == "equivalent"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("_down({}, A[t], 1, 4, 32)", [1, 2, 3, 3, 5, 6, 7, 7]),
        ("_up({}, A[t], 2, 32, 32)", [0, 1, 0, 1, 2, 3, 4, 5]),
        ("_xor({}, A[t], 3, 32, 32)", [3, 2, 1, 0, 7, 6, 5, 4]),
        ("({}, A[t], 5, 4, 32)", [1, 1, 1, 1, 5, 5, 5, 5]),
    ],
)
def test_shuffles(call, expected):
    assert output(script(launched(f"B[t] = T.tvm_warp_shuffle{call.format('T.tvm_warp_activemask()')}"))) == expected


def test_a_shuffle_stays_within_its_warp():
    text = launched(
        "x = T.tvm_warp_shuffle_xor(T.tvm_warp_activemask(), t, 32, {}, 32)", "if t >= 56: B[t - 56] = x", threads=64
    )
    assert output(script(text.format(32))) == [*range(56, 64)]
    with pytest.raises(InputError, match="at most the size of a warp"):
        script(text.format(64))


def test_a_shuffle_is_no_barrier_and_a_missing_thread_gives_poison():
    shuffle = "x = T.tvm_warp_shuffle_down(T.tvm_warp_activemask(), A[t], 1, 32, 32)"
    assert verdict(LOWERED + launched(SHARED, "S[t] = A[t]", shuffle, "B[t] = S[7 - t]")) == "race"
    assert verdict(launched(shuffle, "B[t] = x")) == "poison"
    assert verdict(launched(shuffle, "if t < 7: B[t] = x")) == "equivalent"


@pytest.mark.parametrize(("partner", "expected"), [("t // 32 * 32 + 31 - t % 32", "equivalent"), ("63 - t", "race")])
def test_a_warp_s_barrier_orders_only_that_warp(partner, expected):
    lines = [
        'S = T.alloc_shared((64,), "int32")',
        "S[t] = t",
        'T.tvm_storage_sync("warp")',
        f"if t < 8: B[t] = S[{partner}]",
    ]
    assert verdict(launched(*lines, threads=64)) == expected


SUM = "B[0] = 0\nfor k in range(8): B[0] = B[0] + A[k]"
REDUCTION = """\
{}
  for j in range(2):
    with T.sblock("sum"):
      k = T.axis.reduce(8, j * 4 + t)
      {}
      B[0] = B[0] + A[k]"""
INIT = "with T.init(): B[0] = 0"


def test_a_block_reduces_across_threads_in_any_order():
    after = kernel(REDUCTION.format(over("threadIdx.x", 4), INIT))
    assert verdict(SUM, after) == "equivalent"
    assert verdict(SUM, after, EIGHT) == "reassociated"
    assert verdict(after, after, EIGHT) == "reassociated"
    assert verdict(SUM, after.replace("range(2)", "range(1)")) == "different"


def test_without_its_init_or_beside_another_writer_it_is_a_race():
    assert verdict(kernel(REDUCTION.format(over("threadIdx.x", 4), "pass"))) == "race"
    other = '\nwith T.sblock("more"): B[1] = 0'
    assert verdict(kernel(REDUCTION.format(over("threadIdx.x", 4), INIT)) + other) == "race"


@pytest.mark.parametrize(("condition", "expected"), [("True", "equivalent"), ("t < 7", "different")])
def test_allreduce(condition, expected):
    after = launched(
        'R = T.alloc_local((1,), "int32")',
        'with T.attr(T.comm_reducer(lambda x, y: x + y, [0]), "reduce_scope", 0):',
        f"  T.tvm_thread_allreduce(T.uint32(1), A[t], {condition}, R[0], t)",
        "if t == 3: B[0] = R[0]",
    )
    assert verdict(SUM, after) == expected


@pytest.mark.parametrize("reducer", ["x - y, [0]", "x + y, [1]", "x + y * 2, [0]", "T.max(x, y), [0]"])
def test_a_reducer_whose_order_matters_is_refused(reducer):
    scope = f'T.attr(T.comm_reducer(lambda x, y: {reducer}), "reduce_scope", 0)'
    with pytest.raises(InputError, match="a reducer must be"):
        script(launched(scope, "T.tvm_thread_allreduce(T.uint32(1), A[t], True, B[t], t)"), INTEGERS)


def test_an_argmax_across_threads_needs_its_tie_break():
    body = """\
        with T.sblock("argmax"):
          k = T.axis.reduce(8, t)
          with T.init():
            B[0] = -1
            S[0] = -2147483648
          keeps: T.let = S[0] > A[k]{}
          B[0] = T.Select(keeps, B[0], k)
          S[0] = T.Select(keeps, S[0], A[k])"""
    text = scratch("shared", 1) + kernel(THREADS, textwrap.indent(textwrap.dedent(body), "  "))
    assert output(script(text.format(" or S[0] == A[k] and B[0] < k"), INTEGERS), [1, 7, 3, 7, 0, 0, 0, 0])[0] == 1
    with pytest.raises(InputError, match="tie-break"):
        script(text.format(""), INTEGERS)


def test_tir_text_has_the_same_threads():
    text = """
        attr [IterVar(tx: int32, (nullptr), "ThreadIndex", "threadIdx.x")] "thread_extent" = 8 {{
        allocate(s: Pointer({0} float32), float32, [8]), storage_scope = {0};
        s[tx] = (float32*)a[tx]
        @tir.tvm_storage_sync("shared", dtype=int32)
        attr [IterVar(tx_1: int32, (nullptr), "ThreadIndex", "threadIdx.x")] "thread_extent" = 8;
        b[tx_1] = (float32*)s[(7 - tx_1)]
        }}
    """
    assert output(primfn(text.format("shared"))) == [*range(7, -1, -1)]
    assert nestproof.prove(primfn(text.format("local"))).verdict == "unsafe"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (launched(f"for k in range(t): {SYNC}"), "may differ between them"),
        (launched("B[t] = 1", f"if B[0] > 0: {SYNC}"), "may differ between them"),
        (launched('u = T.launch_thread("threadIdx.x", 4)'), "two extents"),
        (kernel(f"for k in range(4):\n  {over('threadIdx.x', 'k')} B[t] = 0"), "varies within the kernel"),
        (REDUCTION.format(over("blockIdx.x", 4), INIT), "across blockIdx.x"),
        (kernel(REDUCTION.format(THREADS, INIT).replace("B[0] + A[k]", "T.Select(B[0] < A[k], k, B[0])")), "compares"),
        (scratch("local") + kernel(f"{over('vthread.x')}\n  if t < 1: S[0] = 1\n  B[t] = S[0]"), "only a condition"),
        (kernel(f"{over('vthread.x')} B[0] = B[0] + 1"), "the same in all virtual threads"),
        (scratch("shared") + scratch("shared").replace("S", "R") + kernel(FILL, "R[0] = S[0] * 2"), "in place"),
        (rounds("S[B[t]] = 1", SYNC, "x = S[t]"), "depending on data"),
        ("B[0] = T.tvm_warp_shuffle(T.uint32(1), A[0], 0, 32, 32)", "no GPU threads"),
    ],
)
def test_what_is_not_modelled_is_refused(body, cause):
    with pytest.raises(InputError, match=cause) as caught:
        script(body, INTEGERS)
    assert caught.value.position.line


@pytest.mark.parametrize("between", ["pass", "x = T.tvm_warp_shuffle(T.uint32(255), t, 0, 32, 32)"])
@pytest.mark.parametrize("first", ["A[0] = 1", "B[0] = A[0]"])
def test_a_store_that_all_threads_make_hides_no_other_race(first, between):
    assert verdict(launched(first, between, "if t == 0: A[0] = 2")) == "race"
    assert verdict(launched(first, SYNC, "if t == 0: A[0] = 2")) == "equivalent"


@pytest.mark.parametrize(("more", "expected"), [("pass", "equivalent"), ("if t == 3: S[0] = A[0]", "race")])
def test_a_store_of_a_cell_s_own_value_races_only_with_a_true_write(more, expected):
    lines = 'S = T.alloc_shared((1,), "int32")', "if t == 0: S[0] = A[0]", SYNC, "S[0] = S[0]", more, "B[t] = S[0]"
    assert verdict("for i in range(8): B[i] = A[0]", launched(*lines)) == expected


def test_a_launch_whose_axis_was_not_printed_goes_by_its_name():
    launch = (
        'threadIdx_x = T.int32()\nT.attr(threadIdx_x, "pragma_unroll_explicit", 1)\nT.launch_thread(threadIdx_x, 8)'
    )
    program = script(launch + "\nB[threadIdx_x] = A[7 - threadIdx_x]", INTEGERS)
    assert output(program) == [7, 6, 5, 4, 3, 2, 1, 0]
    assert "the variable threadIdx_x is bound to threadIdx.x" in program.assumptions


@pytest.mark.parametrize(("scope", "expected"), [("local", "equivalent"), ("shared", "out-of-bounds")])
def test_threads_beyond_the_shape_write_back_a_reduction_too(scope, expected):
    rows = f"""{over("threadIdx.y", 4, "y")}
  {over("threadIdx.x", 2)}
    with T.sblock("sum"):
      i = T.axis.spatial(3, y)
      k = T.axis.reduce(2, t)
      T.where(y < 3)
      with T.init(): S[i] = 0
      S[i] = S[i] + A[2 * i + k]
  {over("threadIdx.x", 2)}
    if y < 3 and t == 0: B[y] = S[y]"""
    assert verdict("for i in range(3): B[i] = A[2 * i] + A[2 * i + 1]", scratch(scope, 3) + kernel(rows)) == expected


def asynchronous(source):
    notes = {
        "software_pipeline_stage": [0, 2],
        "software_pipeline_order": [0, 1],
        "software_pipeline_async_stages": [0],
    }
    return scratch("global", 1) + f"for i in T.serial(8, annotations={notes}):\n  S[0] = {source}[i]\n  B[i] = S[0]"


def test_an_asynchronous_stage_may_only_fetch_what_the_loop_does_not_write():
    assert verdict(COPY, asynchronous("A")) == "equivalent"
    with pytest.raises(InputError, match="an asynchronous stage is supported only where"):
        script(asynchronous("B"), INTEGERS)


@pytest.mark.parametrize(
    ("square", "expected"), [("T.float32({0}) * T.float32({0})", "reassociated"), ("{0} * {0}", "different")]
)
def test_a_square_in_half_precision_is_no_reordering(square, expected):
    def norm(loop, term):
        total = f"S = T.alloc_buffer((1,))\nS[0] = 0\nfor k in range(64): S[0] = S[0] + T.float32({term.format(loop)})"
        return total + "\nB[0] = T.float16(T.float32(A[0]) * T.rsqrt(S[0]))"

    parameters = 'A: T.Buffer((64,), "float16"), B: T.Buffer((1,), "float16")'
    assert verdict(norm("A[k]", "T.float32({0}) * T.float32({0})"), norm("A[63 - k]", square), parameters) == expected
