"""Block-level scratch and software pipelines."""

import numpy as np
import pytest

from refimpl.errors import InputError
from refimpl.ir import Allocate, find
from tests.refimpl.readers.programs import INTEGERS, output, results, script, verdict

RUNNING_SUM = "B[0] = A[0]\nfor i in range(1, 8): B[i] = B[i - 1] + A[i]"
CARRIED = """
    S = T.{allocation}((1,), "int32")
    for i in range(8):
        with T.sblock("total"):
            v = T.axis.{kind}(8, i)
            {lists}
            if v == 0:
                S[0] = 0
            S[0] = S[0] + A[v]
        B[i] = S[0]
"""


@pytest.mark.parametrize(
    ("allocation", "kind", "lists", "expected"),
    [
        ("sblock_alloc_buffer", "spatial", "", "poison"),
        ("sblock_alloc_buffer", "reduce", "", "equivalent"),
        ("sblock_alloc_buffer", "opaque", "", "equivalent"),
        ("sblock_alloc_buffer", "reduce", "T.writes(S[0])", "equivalent"),
        ("sblock_alloc_buffer", "reduce", "T.writes()", "poison"),
        ("alloc_buffer", "spatial", "", "equivalent"),
    ],
)
def test_it_is_new_in_each_iteration_unless_an_axis_carries_it(allocation, kind, lists, expected):
    assert verdict(RUNNING_SUM, CARRIED.format(allocation=allocation, kind=kind, lists=lists)) == expected


def test_a_use_outside_the_loop_keeps_it_outside():
    body = 'S = T.sblock_alloc_buffer((9,), "int32")\n{}for i in range(8):\n    {}\n'
    body += "    S[i + 1] = S[i] + A[i]\n    B[i] = S[i + 1]"
    assert verdict(RUNNING_SUM, body.format("S[0] = 0\n", "pass")) == "equivalent"
    assert verdict(RUNNING_SUM, body.format("", "if i == 0: S[0] = 0")) == "poison"


def test_it_shrinks_but_keeps_its_bounds():
    body = """
        S = T.sblock_alloc_buffer((100000, 100000), "int32")
        for i in range(4):
            for j in range(2):
                S[i * {}, i * 2 + j] = A[i * 2 + j]
            for j in range(2):
                B[i * 2 + j] = S[i * {}, i * 2 + 1 - j]
    """
    program = script(body.format(33333, 33333), INTEGERS)
    assert [[extent.value for extent in node.buffer.shape] for node in find(Allocate, program)] == [[1, 2]]
    assert output(program) == [1, 0, 3, 2, 5, 4, 7, 6]
    assert verdict(body.format(33334, 33334)) == "out-of-bounds"


PIPELINE = """
    S = T.sblock_alloc_buffer((1,), "int32")
    for i in T.serial(1, 8, annotations={{"software_pipeline_stage": {}, "software_pipeline_order": {}}}):
        S[0] = {}[i - 1] * 2
        B[i] = S[0] + 1
"""
PLAIN = "for i in range(1, 8): B[i] = {}[i - 1] * 2 + 1"


@pytest.mark.parametrize(
    ("stages", "order", "source", "expected"),
    [
        ([0, 1], [0, 1], "A", "equivalent"),
        ([0, 3], [0, 1], "A", "equivalent"),
        ([0, 0], [0, 1], "B", "equivalent"),
        ([0, 1], [1, 0], "B", "equivalent"),
        ([0, 1], [0, 1], "B", "different"),
        ([0, 2], [1, 0], "B", "different"),
    ],
)
def test_a_pipeline_runs_its_stages_early(stages, order, source, expected):
    assert verdict(PLAIN.format(source), PIPELINE.format(stages, order, source)) == expected


NESTED = """
    S = T.sblock_alloc_buffer((8,), "int32", scope="shared")
    R = T.sblock_alloc_buffer((8,), "int32")
    for i in T.serial(2, annotations={{"software_pipeline_stage": {}, "software_pipeline_order": {}}}):
        for j in range(4):
            with T.sblock("fill"):
                T.sblock_attr({{"tirx.manifest_shared_memory_local_stage": 1}})
                S[i * 4 + j] = A[i * 4 + j]
        for j in T.serial(4, annotations={{"software_pipeline_stage": [0, 1], "software_pipeline_order": [0, 1]}}):
            R[i * 4 + j] = S[i * 4 + j]
            B[i * 4 + j] = R[i * 4 + j]
"""


def test_a_local_stage_and_the_three_parts_of_an_inner_pipeline_are_statements():
    plain, stages = "for i in range(8): B[i] = A[i]", [0, 0, 0, 1, 1]
    assert verdict(plain, NESTED.format(stages, [0, 2, 3, 1, 4])) == "equivalent"
    assert verdict(plain, NESTED.format(stages, [0, 3, 2, 1, 4])) == "poison"
    with pytest.raises(InputError, match="does not come before"):
        script(NESTED.format(stages, [2, 0, 3, 1, 4]), INTEGERS)
    with pytest.raises(InputError, match="what no block writes"):
        script(NESTED.format(stages, [0, 2, 3, 1, 4]).replace("= A[", "= B["), INTEGERS)


def test_a_pipeline_s_values_are_those_of_the_new_order():
    program = script(PIPELINE.format([0, 1], [0, 1], "B"), INTEGERS)
    assert results(program, np.zeros(8, "int32"), np.arange(8, dtype="int32"))[1] == [0, 1, 3, 5, 7, 9, 11, 13]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (PIPELINE.format([0, 1, 1], [0, 1, 2], "A"), "2 statement"),
        (PIPELINE.format([0, 1], [0, 0], "A"), "a place of its own"),
        (
            PIPELINE.format([0, 0, 1], [1, 2, 0], "A")
            .replace("S[0] + 1", "S[0]\n        S[0] = 5")
            .replace("[1, 2, 0]", "[0, 2, 1]"),
            "overlap in 'S'",
        ),
        (
            PIPELINE.format([0, 1], [0, 1], "A").replace(
                "B[i] = S[0] + 1", 'with T.sblock(""): T.reads(); B[i] = S[0]'
            ),
            "leaves out 'S'",
        ),
    ],
)
def test_a_pipeline_that_tvm_would_count_otherwise_is_refused(body, cause):
    with pytest.raises(InputError, match=cause):
        script(body, INTEGERS)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = A[i]; B[i] = x * x", "assertion"),
        ("x: T.let = A[i]; B[i] = x * x", "equivalent"),
        ("x: T.let = A[i] if A[i] > 0 else 1; B[i] = x", "assertion"),
        ("x: T.let = A[i] if A[0] > 0 else 1; B[i] = x", "equivalent"),
        ("x: T.let = T.isnan(T.float32(A[i])); B[i] = x", "assertion"),
        ("x = A[i]; B[i] = A[i]", "equivalent"),
        ("x = A[0]; B[i] = x * x", "equivalent"),
        ("S[i] = A[i]; B[i] = S[i]", "assertion"),
        ("if i < 7: S[i] = A[i]; B[i] = S[i]", "equivalent"),
        ("if i < 8: S[i] = A[i]; B[i] = S[i]", "assertion"),
        ("if i < 7: S[i] = A[i]\n    if i < 7: B[i] = S[i]", "assertion"),
    ],
)
def test_the_lanes_of_a_vectorised_loop_have_one_copy_between_them(body, expected):
    text = f'S = T.sblock_alloc_buffer((8,), "int32")\nfor i in T.vectorized(8):\n    {body}'
    assert verdict(text) == expected
    assert verdict(text.replace("vectorized", "parallel")) == "equivalent"


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        ('V = T.decl_buffer((8,), "int32", data=S.data); B[i] = V[i]', "a view of the block-level scratch"),
        ('W = T.match_buffer(S[i : i + 1], (1,), "int32"); B[i] = W[0] + W.elem_offset - i', "the offset or a stride"),
    ],
)
def test_the_layout_of_scratch_that_tvm_shrinks_is_not_known(use, cause):
    text = f'S = T.{{}}((8,), "int32")\nfor i in range(8):\n  S[i] = A[i]\n  with T.sblock(""): {use}'
    assert verdict("for i in range(8): B[i] = A[i]", text.format("alloc_buffer")) == "equivalent"
    with pytest.raises(InputError, match=cause):
        script(text.format("sblock_alloc_buffer"), INTEGERS)


@pytest.mark.parametrize("wrong", [("S[1]", "S[0]"), ("S[0]", "S[1:2]")])
def test_a_pipeline_s_blocks_list_the_elements_that_they_use(wrong):
    def pipeline(written, read):
        return f"""
        S = T.sblock_alloc_buffer((2,), "int32")
        for i in T.serial(8, annotations={{"software_pipeline_stage": [0, 1], "software_pipeline_order": [0, 1]}}):
            with T.sblock(""): T.writes({written}); S[0] = A[i]
            with T.sblock(""): T.reads({read}); B[i] = S[0]"""

    assert verdict("for i in range(8): B[i] = A[i]", pipeline("S[0:2]", "S[0]")) == "equivalent"
    with pytest.raises(InputError, match="may miss a part of 'S'"):
        script(pipeline(*wrong), INTEGERS)
