"""Memrefs, their views, and vectors that are moved to and from them."""

import numpy as np
import pytest

import nestproof
from tests.refimpl.readers.mlir.texts import computed, judged, read, verdict

GRID = np.arange(24).reshape(4, 6)
HEADER = "(%a: memref<4x6xi32>, %i: index, %j: index) -> i32"


def element(view, kind, subscripts="%i, %j"):
    return read(HEADER, f"{view} {kind}\n%r = memref.load %v[{subscripts}] : {kind}\nreturn %r : i32")


def test_views_compose():
    views = """
        %u = memref.subview %a[1, 1] [3, 3] [1, 2] : memref<4x6xi32> to memref<3x3xi32, strided<[6, 2], offset: 7>>
        %v = memref.subview %u[1, 1] [2, 1] [1, 1] : memref<3x3xi32, strided<[6, 2], offset: 7>> to"""
    assert computed(element(views, "memref<2xi32, strided<[6], offset: 15>>", "%i"), GRID, 1, 0)[1] == GRID[3, 3]


def test_a_view_has_bounds_of_its_own():
    program = element(
        "%v = memref.subview %a[0, 0] [2, 2] [1, 1] : memref<4x6xi32> to", "memref<2x2xi32, strided<[6, 1]>>"
    )
    assert judged(program, assume=["i <= 1", "j <= 1"]) == "equivalent"
    assert judged(program, assume=["i <= 1", "j <= 2"]) == "out-of-bounds"


def test_the_type_of_a_view_must_tell_the_truth():
    program = element(
        "%v = memref.subview %a[1, 0] [2, 2] [1, 1] : memref<4x6xi32> to", "memref<2x2xi32, strided<[6, 1]>>"
    )
    assert judged(program, assume=["i <= 1", "j <= 1"]) == "assertion"


def test_reinterpret_cast_counts_from_the_buffer():
    views = """
        %u = memref.subview %a[2, 0] [2, 6] [1, 1] : memref<4x6xi32> to memref<2x6xi32, strided<[6, 1], offset: 12>>
        %v = memref.reinterpret_cast %u to offset: [1], sizes: [2, 2], strides: [2, 7]
            : memref<2x6xi32, strided<[6, 1], offset: 12>> to"""
    assert computed(element(views, "memref<2x2xi32, strided<[2, 7], offset: 1>>"), GRID, 1, 1)[1] == 10


def test_a_layout_map_may_fold_elements_together():
    kind = "memref<8xindex, affine_map<(d) -> (d mod 4)>>"
    body = f"""
        %m = memref.alloca() : {kind}
        memref.store %c1, %m[%c1] : {kind}
        memref.store %c5, %m[%c5] : {kind}
        %r = memref.load %m[%c1] : {kind}
        return %r : index"""
    assert computed(read("() -> index", body)) == [5]


@pytest.mark.parametrize(("offset", "expected"), [(4, "equivalent"), (0, "equivalent"), (1, "race")])
def test_a_copy_may_not_overlap_in_part(offset, expected):
    kinds = [f"memref<4xf32, strided<[1], offset: {start}>>" for start in (0, offset)]
    body = f"""
        %u = memref.subview %a[0] [4] [1] : memref<8xf32> to {kinds[0]}
        %v = memref.subview %a[{offset}] [4] [1] : memref<8xf32> to {kinds[1]}
        memref.copy %u, %v : {kinds[0]} to {kinds[1]}"""
    assert verdict("(%a: memref<8xf32>)", body) == expected


def test_use_after_dealloc():
    body = (
        "%m = memref.alloc() : memref<index>\nmemref.dealloc %m : memref<index>\nmemref.store %c0, %m[] : memref<index>"
    )
    assert verdict("()", body) == "use-after-free"


def transferred(attributes, shape="2x3", mask=""):
    body = f"""
        %pad = arith.constant -1 : i32
        %mask = vector.create_mask %c1, %c2 : vector<3x2xi1>
        %v = vector.transfer_read %a[%c2, %c4], %pad{mask} {{{attributes}}} : memref<4x6xi32>, vector<{shape}xi32>
        return %v : vector<{shape}xi32>"""
    return read(f"(%a: memref<4x6xi32>) -> vector<{shape}xi32>", body)


TRANSPOSED = "permutation_map = affine_map<(i, j) -> (j, i)>"


@pytest.mark.parametrize(
    ("attributes", "mask", "expected"),
    [
        ("", "", [[16, 17, -1], [22, 23, -1]]),
        (TRANSPOSED, "", [[16, 22, -1], [17, 23, -1]]),
        (TRANSPOSED, ", %mask", [[16, -1, -1], [17, -1, -1]]),
        (f"{TRANSPOSED}, in_bounds = [true, true]", ", %mask", [[16, -1, -1], [17, -1, -1]]),
        ("permutation_map = affine_map<(i, j) -> (i, 0)>, in_bounds = [false, true]", "", [[16] * 3, [22] * 3]),
    ],
)
def test_transfers_pad_permute_and_mask(attributes, mask, expected):
    assert computed(transferred(attributes, mask=mask), GRID)[1] == expected


def test_in_bounds_is_a_promise():
    assert judged(transferred("in_bounds = [true, false]")) == "equivalent"
    assert judged(transferred("in_bounds = [false, true]")) == "out-of-bounds"


def test_a_vector_is_read_before_any_lane_is_written():
    body = """
        %v = vector.load %a[%c0] : memref<4xi32>, vector<3xi32>
        vector.store %v, %a[%c1] : memref<4xi32>, vector<3xi32>"""
    assert computed(read("(%a: memref<4xi32>)", body), [1, 2, 3, 4]) == [[1, 1, 2, 3]]


def test_a_carried_vector_may_be_shuffled():
    body = """
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%u = %v) -> vector<3xi32> {
          %w = vector.shuffle %u, %u [2, 0, 1] : vector<3xi32>, vector<3xi32>
          scf.yield %w : vector<3xi32>
        }
        return %r : vector<3xi32>"""
    assert computed(read("(%v: vector<3xi32>) -> vector<3xi32>", body), [1, 2, 3])[1] == [2, 3, 1]


@pytest.mark.parametrize(("kind", "add", "expected"), [("i32", "addi", "equivalent"), ("f32", "addf", "reassociated")])
def test_a_reduction_fixes_no_order(kind, add, expected):
    lanes = f"%a, %b = vector.to_elements %v : vector<2x{kind}>"
    before = f"{lanes}\n%t = arith.{add} %s, %a : {kind}\n%r = arith.{add} %t, %b : {kind}\nreturn %r : {kind}"
    after = f"%r = vector.reduction <add>, %v, %s : vector<2x{kind}> into {kind}\nreturn %r : {kind}"
    header = f"(%v: vector<2x{kind}>, %s: {kind}) -> {kind}"
    assert verdict(header, before, after) == expected
    assert verdict(header, before, after.replace("<add>", "<mul>")) == "different"


@pytest.mark.parametrize(("operation", "expected"), [("alloc", "equivalent"), ("alloca", "use-after-free")])
def test_the_stack_ends_with_its_function(operation, expected):
    body = "%r = memref.{}() : T memref.copy %x, %r : T to T return %r : T".replace("T", "memref<4xi32>")
    assert verdict("(%x: memref<4xi32>) -> memref<4xi32>", body.format("alloc"), body.format(operation)) == expected


@pytest.mark.parametrize(
    "body",
    [
        "%a = memref.cast %x : ROWS to memref<4x?xi32, strided<[?, 1]>> "
        "%b = memref.cast %a : memref<4x?xi32, strided<[?, 1]>> to memref<4x?xi32>",
        "%a = memref.collapse_shape %x [[0, 1]] : ROWS into memref<?xi32, strided<[?]>>",
    ],
)
def test_padded_rows_are_not_taken_for_dense_ones(body):
    rows = "memref<4x?xi32, strided<[16, 1]>>"
    with pytest.raises(nestproof.InputError, match="no plain view of dense memory"):
        read(f"(%x: {rows})", body.replace("ROWS", rows))


MASKED = """%s = memref.subview %x[0][4][STEP] : memref<8xi32> to VIEW
    %r = vector.maskedload %s[%c0], %m, %v : VIEW, vector<4xi1>, vector<4xi32> into vector<4xi32>"""


def test_a_masked_load_needs_a_last_stride_of_1():
    def load(step, stride):
        body = MASKED.replace("STEP", step).replace("VIEW", f"memref<4xi32, strided<[{stride}]>>")
        return read("(%x: memref<8xi32>, %m: vector<4xi1>, %v: vector<4xi32>)", body)

    assert [judged(load(*view)) for view in (("1", 1), ("%c1", "?"), ("%c2", "?"))] == [
        *["equivalent"] * 2,
        "assertion",
    ]
    with pytest.raises(nestproof.InputError, match="whose last stride is 1"):
        load("2", 2)


@pytest.mark.parametrize(
    ("body", "dense", "other", "cause"),
    [
        ("%v = vector.load %x[%c0, %c0] : memref<T>, vector<T>", "2x4xi8", "2x4xi1", "as bits"),
        ("%v = vector.type_cast %x : memref<T> to memref<vector<T>>", "3x2xi8", "2x3xi8", "densely"),
    ],
)
def test_a_vector_that_llvm_lays_out_otherwise_is_refused(body, dense, other, cause):
    assert verdict(f"(%x: memref<{dense}>)", body.replace("T", dense)) == "equivalent"
    with pytest.raises(nestproof.InputError, match=cause):
        read(f"(%x: memref<{other}>)", body.replace("T", other))
