"""Schedules against their plain form, each with a near miss."""

from contextlib import nullcontext

import numpy as np
import pytest

import nestproof
from refimpl.errors import InputError
from refimpl.interpreter import bind, execute
from refimpl.readers.halide import read_halide
from tests.refimpl.readers.halide.texts import LINES, ROWS, covers, read, statement, verdict

INVERT = """
for (y, 0, res.extent.1) {
 let row = ((y + res.min.1)*img.stride.1) - ((img.min.1*img.stride.1) + img.min.0)
 for (x, res.min.0, res.extent.0) {
  res[(y*res.stride.1) + (x - res.min.0)] = (uint8)255 - img[row + x]
 }
}"""
INVERT_WITH_TAIL = """
for (y, 0, res.extent.1) {
 let row = (((y + res.min.1) - img.min.1)*img.stride.1) + (res.min.0 - img.min.0)
 for (x, 0, (res.extent.0 + 7)/8) {
  predicate (int8x8(ramp(0, 1, 8)) <= x8((int8)saturating_cast(saturating_sub(res.extent.0, (x*8) + 1))))
   res[ramp((y*res.stride.1) + (x*8), 1, 8)] =
     let v = img[ramp(row + (x*8), 1, 8)] if (ramp(x*8, 1, 8) < x8(res.extent.0)) in
     (uint8x8)bitwise_not(v)
 }
}"""
BOTH = (covers(0), covers(1))
NEXT = "for (x, 0, res.extent.0) {\n res[x] = img[(x + res.min.0) - img.min.0] + 1\n}"
NEXT_SHIFTED_INWARDS = """
for (x, 0, (res.extent.0 + 3)/4) {
 let base = min(x*4, res.extent.0 + -4)
 res[ramp(base, 1, 4)] = img[ramp((base + res.min.0) - img.min.0, 1, 4)] + x4(1)
}"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "equivalent"),
        ("(x*8) + 1))))", "(x*8) + 2))))", "different"),
        ("(x*8) + 1))))", "x*8))))", "unsafe"),
        ("< x8(res.extent.0)", "<= x8(res.extent.0)", "unsafe"),
        (" if (ramp(x*8, 1, 8) < x8(res.extent.0))", "", "unsafe"),
    ],
)
def test_a_predicated_tail_at_any_mins_extents_and_strides(old, new, expected):
    assert verdict(read(INVERT, ROWS, BOTH), read(INVERT_WITH_TAIL.replace(old, new), ROWS, BOTH)) == expected


def test_a_min_may_be_negative():
    halved = "for (x, res.min.0, res.extent.0) {\n res[x - res.min.0] = x/2\n}"
    before, after = (
        read(text, {"res": ("int32", 1)}) for text in (halved, halved.replace("x/2", "div_round_to_zero(x, 2)"))
    )
    assert nestproof.prove(before, after, timeout=None).counterexample.sizes["res.min.0"] < 0
    assert verdict(before, after, assume="res.min.0 >= 0") == "equivalent"


def test_text_without_assertions_takes_its_types_from_the_other_side(tmp_path):
    (plain := tmp_path / "plain.stmt").write_text(statement(NEXT, LINES, [covers(0)]))
    (bare := tmp_path / "bare.stmt").write_text(statement(NEXT_SHIFTED_INWARDS, LINES, checked=False))
    assert verdict(plain, bare) == "unsafe"
    assert verdict(plain, bare, assume="res.extent.0 >= 4") == "equivalent"
    with pytest.raises(nestproof.InputError, match="the type and rank of 'img' are not given"):
        nestproof.prove(bare)


def test_inputs_and_scalars_pair_by_name_and_outputs_by_place():
    buffers = {"img": ("int32", 0), "other": ("int32", 0), "res": ("int32", 0)}
    before = read("res[0] = img[0] + gain", buffers)
    renamed = statement("res[0] = gain + img[0]", buffers).replace("res", "res$1")
    assert verdict(before, read_halide(renamed, "p.stmt")) == "equivalent"
    assert verdict(before, read("res[0] = img[0] + bias", buffers)) == "different"
    del buffers["img"]
    assert verdict(before, read("res[0] = other[0] + gain", buffers)) == "different"


def test_a_specialised_stride_is_known_in_its_branch_alone():
    general = "for (x, 0, res.extent.0) {\n res[x] = img[((x + res.min.0) - img.min.0)*img.stride.0] + 1\n}"
    special = f"if (img.stride.0 == 1) {{\n{NEXT}\n}} else {{\n{general}\n}}"
    before, after = (read(text, LINES, [covers(0)], first_strides={"img": None}) for text in (general, special))
    assert verdict(before, after) == "equivalent"
    with pytest.raises(nestproof.InputError, match="not a sum of coordinates times its strides"):
        read(special.replace("== 1", "<= 1"), LINES, first_strides={"img": None})


@pytest.mark.parametrize(("lanes", "expected"), [(3, "equivalent"), (4, "unsafe")])
def test_a_dense_load_may_cross_the_gaps_between_elements_but_not_the_end(lanes, expected):
    demands, strides = ["img.extent.0 == 2", "res.extent.0 == 2"], {"img": 2}
    before = read("res[ramp(0, 1, 2)] = img[ramp(0, 2, 2)]", LINES, demands, first_strides=strides)
    dense = f"res[ramp(0, 1, 2)] = slice_vectors(img[ramp(0, 1, {lanes})], 0, 2, 2)"
    assert verdict(before, read(dense, LINES, demands, first_strides=strides)) == expected


def test_an_interleaved_buffer_compares_with_one_of_any_strides():
    buffers = {"img": ("int32", 2), "res": ("int32", 0)}
    sizes, strides = ["img.extent.0 == 2", "img.extent.1 == 2"], ["img.stride.0 == 2", "img.stride.1 == 1"]
    before = read("res[0] = img[img.stride.0]", buffers, sizes, first_strides={"img": None})
    right, wrong = (read(f"res[0] = img[{n}]", buffers, sizes + strides, first_strides={"img": None}) for n in (2, 1))
    assert verdict(before, right) == "unsafe"
    assert verdict(before, right, assume=strides) == "equivalent"
    assert verdict(before, wrong, assume=strides) == "different"


@pytest.mark.parametrize(("index", "expected"), [("64 + img.extent.0", "equivalent"), ("img.extent.0", "different")])
def test_a_fixed_stride_may_be_larger_than_one_that_an_extent_gives(index, expected):
    buffers = {"img": ("int32", 3), "res": ("int32", 0)}
    sizes = ["1 <= img.extent.0", "img.extent.0 <= 4", "img.extent.1 == 2", "img.extent.2 == 2"]
    strides = ["img.stride.1 == img.extent.0", "img.stride.2 == 64"]
    before = read("res[0] = img[img.stride.1 + img.stride.2]", buffers, sizes)
    assert verdict(before, read(f"res[0] = img[{index}]", buffers, sizes + strides), assume=strides) == expected


def test_all_channels_of_a_row_end_before_the_next_row():
    demands = ["img.stride.1 == 16", "img.stride.2 == 1", "1 <= img.extent.0", "img.extent.1 == 1", "img.extent.2 == 3"]
    last = "res[0] = img[((img.extent.0 - 1)*3) + 2]"
    program = read(last, {"img": ("int32", 3), "res": ("int32", 0)}, demands, first_strides={"img": 3})
    assert verdict(program) == "equivalent"


COUNT = """
for (bin, 0, 4) {
 res[bin] = 0
}
parallel (x, 0, img.extent.0) {
 atomic (res) {
  res[img[x] % 4] = res[img[x] % 4] + 1
 }
}"""


def test_atomic_updates_that_commute_are_no_race():
    before = read(COUNT.replace("parallel", "for"), LINES, ["res.extent.0 == 4"])
    assert verdict(before, read(COUNT, LINES, ["res.extent.0 == 4"])) == "equivalent"
    assert verdict(before, read(COUNT.replace("atomic (res)", "produce res"), LINES, ["res.extent.0 == 4"])) == "unsafe"
    with pytest.raises(nestproof.InputError, match="atomic update with one of"):
        read(COUNT.replace("] + 1", "]*2 + 1"))


def test_the_lanes_of_an_atomic_update_all_count():
    update = "res[img[ramp(0, 1, 3)]] = res[img[ramp(0, 1, 3)]] + x3(1)"
    for text, expected in ((f"atomic (res) {{\n{update}\n}}", [1, 2]), (update, [1, 1])):
        nestproof.run(read(text), np.int32([1, 0, 1]), counts := np.zeros(2, np.int32))
        assert counts.tolist() == expected


OUTLINED = """module name=next, target=x86-64-linux
internal func next_par_for_x (__user_context, x, closure_arg) {
let closure_prototype = (void *)make_struct(reinterpret<(void *)>((uint64)0), reinterpret<(void *)>((uint64)0), 0)
let res = (void *)load_typed_struct_member((void *)closure_arg, closure_prototype, 0)
let img = (void *)load_typed_struct_member((void *)closure_arg, closure_prototype, 1)
let skip = load_typed_struct_member((void *)closure_arg, closure_prototype, 2)
res[x] = img[x + skip] + 1
}

external_plus_metadata func next (img, res) {
BODY}
"""
LAUNCH = """let parallel_closure = (void *)make_struct(res, img, res.min.0 - img.min.0)
let closure_result = halide_do_par_for((halide_task_t)::next_par_for_x, 0, res.extent.0, (uint8_t *)(parallel_closure))
assert(closure_result == 0, closure_result)"""


@pytest.mark.parametrize(("old", "new", "expected"), [("", "", "equivalent"), ("res[x] =", "res[0] =", "unsafe")])
def test_an_outlined_loop_is_a_parallel_one(old, new, expected):
    text = OUTLINED.replace("BODY", statement(LAUNCH, LINES, [covers(0)])).replace(old, new)
    assert verdict(read(NEXT, LINES, [covers(0)]), read_halide(text, "p.stmt")) == expected


def test_a_refusal_inside_an_outlined_loop_is_an_input_error():
    text = OUTLINED.replace("BODY", statement(LAUNCH, LINES, [covers(0)])).replace("res[x] =", "res[nowhere[x]] =")
    with pytest.raises(InputError, match="'nowhere' is not a buffer"):
        read_halide(text, "p.stmt")


@pytest.mark.parametrize(("value", "expected"), [("~img[y][x]", "equivalent"), ("-img[y][x]", "different")])
def test_a_pipeline_compares_with_c_in_either_order(tmp_path, value, expected):
    (c := tmp_path / "invert.c").write_text(f"""
void invert(int w, int h, unsigned char res[h][w], const unsigned char img[h][w]) {{
  for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) res[y][x] = {value};
}}""")
    pipeline = read(INVERT_WITH_TAIL, ROWS, BOTH)
    assert verdict(c, pipeline) == expected
    assert verdict(pipeline, c, assume=[f"img.extent.{d} == res.extent.{d}" for d in (0, 1)]) == expected


@pytest.mark.parametrize(("pitch", "expected"), [("pitch", "equivalent"), ("w", "different")])
def test_facts_say_what_the_sizes_of_a_kernel_on_bare_pointers_are(tmp_path, pitch, expected):
    (c := tmp_path / "invert.c").write_text(f"""
void invert(const unsigned char *from, int pitch, unsigned char *to, int w, long h) {{
  for (long y = 0; y < h; y++) for (int x = 0; x < w; x++) to[y * w + x] = ~from[y * {pitch} + x];
}}""")
    facts = ["w == res.extent.0", "h == res.extent.1", "pitch == img.extent.0", "img.extent.1 == h", "w >= 2"]
    assert verdict(read(INVERT, ROWS, BOTH), c, assume=facts) == expected


def test_a_verdict_says_what_the_text_cannot_show():
    scale = read("res[0] = (float32)exp_f32(img[0])*0.142857f", {"img": ("float32", 0), "res": ("float32", 0)})
    said = " ".join(nestproof.prove(scale, scale, timeout=None).assumptions)
    assert all(words in said for words in ("six decimals", "without strict_float", "approximation of its own"))


def test_what_after_asks_for_is_said_as_the_facts_to_add():
    demands = [covers(0), "4 <= res.extent.0", "(2 <= res.extent.0) || (res.min.0 < 0)", "(uint8)step < (uint8)9"]
    before, after = read(NEXT, LINES, [covers(0)]), read(NEXT_SHIFTED_INWARDS, LINES, demands)
    (advice,) = (f.message for f in nestproof.prove(before, after, timeout=None).findings if f.kind == "advice")
    assert advice.endswith("add --assume 'step < 9' --assume '4 <= res.extent.0'")
    assert verdict(before, after, assume=["step < 9", "4 <= res.extent.0"]) == "equivalent"


OVERLAPPING = NEXT_SHIFTED_INWARDS.replace("for", "parallel")


@pytest.mark.parametrize("facts", ["res.extent.0 >= 4", "res.extent.0 == 6 and img.extent.0 == 6 and res.min.0 == 0"])
def test_threads_that_store_one_value_get_a_warning(facts):
    before, after = read(NEXT, LINES, [covers(0)]), read(OVERLAPPING, LINES, [covers(0)])
    result = nestproof.prove(before, after, assume=facts, timeout=None)
    assert result.verdict == "equivalent" and result.checked
    assert ["same value" in finding.message for finding in result.findings] == [True]


@pytest.mark.parametrize("term", ["x4(x)", "res[ramp(base, 1, 4)]"])
def test_threads_that_store_other_values_or_read_what_another_stores_race(term):
    program = read(OVERLAPPING.replace("x4(1)", term), LINES, [covers(0), "4 <= res.extent.0"])
    assert nestproof.prove(program, timeout=None).findings[0].kind == "race"


@pytest.mark.parametrize(("value", "races"), [("0.000000f", False), ("float32(x - 1)*0.000000f", True)])
def test_a_run_takes_a_repeated_store_for_a_race_only_if_its_bits_differ(value, races):
    program = read(f"parallel (x, 0, 3) {{\n res[0] = {value}\n}}", {"res": ("float32", 0)})
    with pytest.raises(nestproof.Fault, match="iteration x=0") if races else nullcontext():
        execute(program, bind(program, {}), check_races=True)


SQUARES = """
allocate square[int32 * 256]
for (v, 0, 32) {
 square[ramp(v*8, 1, 8)] = ramp(v*8, 1, 8)*ramp(v*8, 1, 8)
}
for (x, 0, img.extent.0) {
 res[x] = square[int32(img[x])]
}"""


@pytest.mark.parametrize(("old", "new", "expected"), [("", "", "equivalent"), ("0, 32", "0, 31", "unsafe")])
def test_a_table_that_is_filled_by_vectors_is_its_formula(old, new, expected):
    buffers, demands = {"img": ("uint8", 1), "res": ("int32", 1)}, ["res.extent.0 == img.extent.0"]
    before = read("for (x, 0, img.extent.0) {\n res[x] = int32(img[x])*int32(img[x])\n}", buffers, demands)
    assert verdict(before, read(SQUARES.replace(old, new), buffers, demands)) == expected


@pytest.mark.parametrize(("width", "expected"), [(256, "equivalent"), (1, "unsafe")])
def test_threads_may_count_into_rows_of_their_own(width, expected):
    body = f"parallel (y, 0, img.extent.0) {{\n let t = (y*{width}) + int32(img[y])\n res[t] = res[t] + 1\n}}"
    program = read(body, {"img": ("uint8", 1), "res": ("int32", 1)}, ["(img.extent.0*256) <= res.extent.0"])
    assert verdict(program) == expected


@pytest.mark.parametrize(("multiple", "expected"), [(16, "equivalent"), (8, "unsafe")])
def test_an_alignment_may_rest_on_a_stride(multiple, expected):
    body = "for (y, 0, res.extent.1) {\n res[ramp(y*res.stride.1, 1, 4) aligned(16, 0)] = x4((uint8)0)\n}"
    assert verdict(read(body, ROWS, ["4 <= res.extent.0", f"(res.stride.1 % {multiple}) == 0"])) == expected


FUSED = """
parallel (t, 0, res.extent.0*res.extent.1) {
 let x = t % res.extent.0
 let y = t/res.extent.0
 let row = (((y + res.min.1) - img.min.1)*img.stride.1) + (res.min.0 - img.min.0)
 res[(y*res.stride.1) + x] = (uint8)255 - img[row + x]
}"""


@pytest.mark.parametrize(
    ("old", "new", "expected"), [("", "", "equivalent"), ("t/res.extent.0", "t/res.extent.1", "unsafe")]
)
def test_a_fused_loop_divides_by_an_extent(old, new, expected):
    assert verdict(read(INVERT, ROWS, BOTH), read(FUSED.replace(old, new), ROWS, BOTH)) == expected


NARROWING_TILES = """
for (t, 0, (res.extent.0 + 3)/4) {
 let width = min((t*4) + 4, res.extent.0) - (t*4)
 allocate two[int32 * width * (img.extent.0 + 2)]
 for (row, 0, 2) {
  for (x, 0, width) {
   two[(row*width) + x] = img[((t*4) + x) + (res.min.0 - img.min.0)] + row
  }
 }
 for (x, 0, width) {
  res[(t*4) + x] = two[width + x]
 }
}"""


@pytest.mark.parametrize(("old", "new", "expected"), [("", "", "equivalent"), ("[width + x]", "[x]", "different")])
def test_scratch_may_be_as_wide_as_its_tile(old, new, expected):
    before, after = (read(text, LINES, [covers(0)]) for text in (NEXT, NARROWING_TILES.replace(old, new)))
    assert verdict(before, after) == expected
