"""The dialects scf and affine."""

import pytest

from refimpl.errors import InputError
from tests.refimpl.readers.mlir.texts import computed, read, verdict

ROW = "(%x: memref<?xi32>) -> i32"
SUM = """
    %n = memref.dim %x, %c0 : memref<?xi32>
    %zero = arith.constant 0 : i32
    {}
    return %r : i32"""
PLAIN = SUM.format("""%r = affine.for %i = 0 to %n iter_args(%s = %zero) -> i32 {
    %v = affine.load %x[%i] : memref<?xi32>  %t = arith.addi %s, %v : i32  affine.yield %t : i32 }""")
RESPELLED = {
    "carried": """%j, %r = scf.for %i = %c0 to %n step %c1 iter_args(%k = FIRST, %s = %zero) -> (index, i32) {
        %v = memref.load %x[%k] : memref<?xi32>  %t = arith.addi %s, %v : i32  %l = arith.addi %k, %c1 : index
        scf.yield %l, %t : index, i32 }""",
    "while": """%j, %r = scf.while (%i = FIRST, %s = %zero) : (index, i32) -> (index, i32) {
        %more = arith.cmpi slt, %i, %n : index  scf.condition(%more) %i, %s : index, i32
        } do { ^bb0(%i: index, %s: i32):
        %v = memref.load %x[%i] : memref<?xi32>  %t = arith.addi %s, %v : i32  %l = arith.addi %i, %c1 : index
        scf.yield %l, %t : index, i32 }""",
    "scf.parallel": """%r = scf.parallel (%i) = (FIRST) to (%n) step (%c1) init (%zero) -> i32 {
        %v = memref.load %x[%i] : memref<?xi32>
        scf.reduce(%v : i32) { ^bb0(%a: i32, %b: i32): %t = arith.addi %a, %b : i32  scf.reduce.return %t : i32 } }""",
    "affine.parallel": """%r = affine.parallel (%i) = (symbol(FIRST)) to (symbol(%n)) reduce ("addi") -> i32 {
        %v = affine.load %x[symbol(%n) - %i - 1] : memref<?xi32>  affine.yield %v : i32 }""",
}


@pytest.mark.parametrize("name", RESPELLED)
def test_a_sum_in_each_kind_of_loop(name):
    right, wrong = (SUM.format(RESPELLED[name].replace("FIRST", first)) for first in ("%c0", "%c1"))
    assert verdict(ROW, PLAIN, right) == "equivalent"
    assert verdict(ROW, PLAIN, wrong) in ("different", "out-of-bounds")


@pytest.mark.parametrize(
    ("step", "has_any_order"),
    [
        ("%t = arith.subi %a, %b : i32", False),
        ("%s = arith.muli %b, %b : i32  %t = arith.addi %a, %s : i32", False),
        ("%s = arith.addi %a, %b : i32  %t = arith.addi %s, %s : i32", False),
        ("%s = arith.subi %zero, %b : i32  %t = arith.subi %a, %s : i32", True),
        ("%s = arith.cmpi slt, %a, %b : i32  %t = arith.select %s, %a, %b : i32", True),
    ],
)
def test_a_reducer_whose_order_matters_is_refused(step, has_any_order):
    text = SUM.format(RESPELLED["scf.parallel"].replace("FIRST", "%c0").replace("%t = arith.addi %a, %b : i32", step))
    if has_any_order:
        assert "associative" in " ".join(read(ROW, text).assumptions)
    else:
        with pytest.raises(InputError, match="not associative and commutative"):
            read(ROW, text)


def test_carried_values_are_assigned_at_once():
    body = """
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> (i32, i32) {
          %s = arith.addi %a, %b : i32
          scf.yield %s, %a : i32, i32
        }
        return %r#0, %r#1 : i32, i32"""
    program = read("(%n: index, %x: i32, %y: i32) -> (i32, i32)", body)
    assert computed(program, 6, 1, 0) == [13, 8]
    assert computed(program, 0, 1, 0) == [1, 0]


def test_a_loop_with_no_count():
    body = """
        %r:2 = scf.while (%v = %start, %k = %c0) : (index, index) -> (index, index) {
          %half = arith.shrui %v, %c1 : index
          %more = arith.cmpi ne, %half, %c0 : index
          scf.condition(%more) %half, %k : index, index
        } do {
        ^bb0(%v: index, %k: index):
          %l = arith.addi %k, %c1 : index
          scf.yield %v, %l : index, index
        }
        return %r#1 : index"""
    assert computed(read("(%start: index) -> index", body), 40) == [5]


def test_affine_division_rounds_down_and_up():
    body = """
        %a = affine.apply affine_map<(d) -> ((d - 9) floordiv 4)>(%i)
        %b = affine.apply affine_map<(d)[s] -> ((d - 9) ceildiv s)>(%i)[%c4]
        %m = affine.apply affine_map<(d) -> (-d mod 4)>(%i)
        return %a, %b, %m : index, index, index"""
    assert computed(read("(%i: index) -> (index, index, index)", body), 3) == [-2, -1, 1]


@pytest.mark.parametrize(("fact", "expected"), [("step >= 1", "equivalent"), ("step >= 0", "assertion")])
def test_a_step_must_be_positive(fact, expected):
    assert verdict("(%step: index)", "scf.for %i = %c0 to %c8 step %step { }", assume=fact) == expected


@pytest.mark.parametrize(("cell", "expected"), [("%i", "equivalent"), ("%c0", "race")])
@pytest.mark.parametrize(
    "loop",
    ["scf.forall (%i) in (8)", "scf.parallel (%i) = (%c0) to (%c8) step (%c1)", "affine.parallel (%i) = (0) to (8)"],
)
def test_parallel_loops_may_not_race(loop, cell, expected):
    assert verdict("(%a: memref<8xindex>)", f"{loop} {{ memref.store %i, %a[{cell}] : memref<8xindex> }}") == expected


def test_a_load_keeps_its_value_past_a_store():
    body = """
        %p = memref.load %a[%c0] : memref<2xi32>
        %q = memref.load %a[%c1] : memref<2xi32>
        memref.store %q, %a[%c0] : memref<2xi32>
        memref.store %p, %a[%c1] : memref<2xi32>"""
    assert computed(read("(%a: memref<2xi32>)", body), [4, 5]) == [[5, 4]]


def test_a_load_is_evaluated_though_only_a_branch_uses_it():
    body = """
        %v = memref.load %a[%c2] : memref<2xi32>
        %never = arith.cmpi slt, %n, %n : index
        %r = scf.if %never -> i32 { scf.yield %v : i32 } else { scf.yield %z : i32 }
        memref.store %r, %a[%c0] : memref<2xi32>"""
    assert verdict("(%a: memref<2xi32>, %n: index, %z: i32)", body) == "out-of-bounds"


def test_switch():
    body = """
        %r = scf.index_switch %k -> index
        case 2 { scf.yield %c5 : index }
        case 7 { scf.yield %c6 : index }
        default { scf.yield %c0 : index }
        return %r : index"""
    program = read("(%k: index) -> index", body)
    assert [computed(program, key) for key in (7, 2, 3)] == [[6], [5], [0]]


@pytest.mark.parametrize(
    ("operation", "start", "expected"),
    [
        ("maximumf", "0xFF800000", "equivalent"),
        ("maximumf", "0xFF7FFFFF", "reassociated"),
        ("maxnumf", "0xFF800000", "reassociated"),
    ],
)
def test_only_an_exact_maximum_may_run_backwards(operation, start, expected):
    def peak(first, subscript):
        return f"""
            %n = memref.dim %x, %c0 : memref<?xf32>  %first = arith.constant {first} : f32
            %r = affine.for %i = 0 to %n iter_args(%m = %first) -> f32 {{
              %v = affine.load %x[{subscript}] : memref<?xf32>
              %t = arith.{operation} %m, %v : f32  affine.yield %t : f32
            }}
            return %r : f32"""

    before, after = peak("0xFF800000", "%i"), peak(start, "symbol(%n) - 1 - %i")
    assert verdict("(%x: memref<?xf32>) -> f32", before, after, assume="x.shape[0] >= 1") == expected
