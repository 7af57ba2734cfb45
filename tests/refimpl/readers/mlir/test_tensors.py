"""Tensors are values, though the reader overwrites them wherever nothing can tell."""

import numpy as np
import pytest

import nestproof
from refimpl.ir import Allocate, find
from refimpl.readers.mlir import read_mlir
from tests.refimpl.readers.mlir.texts import computed, function, judged, read, verdict

T = "tensor<4xindex>"
OWN = f"%t = tensor.insert %c0 into %x[%c0] : {T}"  # a parameter is never overwritten, but this may be


def values(body):
    return computed(read(f"(%x: {T}) -> {T}", f"{OWN}\n{body}\nreturn %r : {T}"), [9, 1, 2, 3])[1]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%u = tensor.insert %c7 into %t[%c1] : {T}\n%r = arith.addi %u, %t : {T}", [0, 8, 4, 6]),
        (
            f"%s = arith.addi %t, %t : {T}\n%u = tensor.insert %c7 into %t[%c1] : {T}\n%r = arith.addi %u, %s : {T}",
            [0, 9, 6, 9],
        ),
        (
            f"""%r = scf.for %i = %c1 to %c4 step %c1 iter_args(%u = %t) -> {T} {{
            %j = arith.subi %i, %c1 : index  %v = tensor.extract %t[%j] : {T}
            %w = tensor.insert %v into %u[%i] : {T}  scf.yield %w : {T} }}""",
            [0, 0, 1, 2],
        ),
        (
            f"""%r = scf.for %i = %c0 to %c4 step %c1 iter_args(%u = %x) -> {T} {{
            %w = tensor.insert %c8 into %t[%i] : {T}  scf.yield %w : {T} }}""",
            [0, 1, 2, 8],
        ),
        (
            f"""%r, %q = scf.for %i = %c0 to %c3 step %c1 iter_args(%u = %t, %v = %t) -> ({T}, {T}) {{
            %w = tensor.insert %c8 into %u[%i] : {T}  scf.yield %v, %w : {T}, {T} }}""",
            [0, 8, 2, 3],
        ),
        (
            f"""%s = tensor.extract_slice %t[0] [3] [1] : {T} to tensor<3xindex>
            %r = tensor.insert_slice %s into %t[1] [3] [1] : tensor<3xindex> into {T}""",
            [0, 0, 1, 2],
        ),
        (
            f"""%s = tensor.extract_slice %t[0] [2] [1] : {T} to tensor<2xindex>
            %u = tensor.insert %c7 into %s[%c0] : tensor<2xindex>
            %r = tensor.insert_slice %u into %t[2] [2] [1] : tensor<2xindex> into {T}""",
            [0, 1, 7, 1],
        ),
        (
            f"""%yes = arith.cmpi ne, %c0, %c1 : index
            %u = scf.if %yes -> {T} {{ %w = tensor.insert %c7 into %t[%c1] : {T}  scf.yield %w : {T} }}
            else {{ scf.yield %t : {T} }}
            %r = arith.subi %u, %t : {T}""",
            [0, 6, 0, 0],
        ),
        (
            f"""%r = linalg.generic {{indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>],
            iterator_types = ["parallel"]}} ins(%t : {T}) outs(%t : {T}) {{
            ^bb0(%a: index, %b: index): %s = arith.subi %a, %b : index  linalg.yield %s : index }} -> {T}""",
            [3, 1, -1, -3],
        ),
        (
            f"""%r = scf.forall (%i) in (4) shared_outs(%u = %t) -> {T} {{
            %s = tensor.extract_slice %u[%i] [1] [1] : {T} to tensor<1xindex>
            %dropped = tensor.insert %c7 into %s[%c0] : tensor<1xindex> }}""",
            [0, 1, 2, 3],
        ),
    ],
)
def test_an_update_leaves_the_old_value(body, expected):
    assert values(body) == expected


ROWS = "tensor<?xf32>"
HEADER = f"(%x: {ROWS}, %y: {ROWS}) -> {ROWS}"
WHOLE = f"%r = linalg.add ins(%x, %y : {ROWS}, {ROWS}) outs(%y : {ROWS}) -> {ROWS}\nreturn %r : {ROWS}"
TILED = f"""
    %n = tensor.dim %x, %c0 : {ROWS}
    %r = scf.for %i = %c0 to %n step %c4 iter_args(%t = %y) -> {ROWS} {{
      %m = affine.min affine_map<(i)[n] -> (n - i, 4)>(%i)[%n]
      %a = tensor.extract_slice %x[%i] [%m] [1] : {ROWS} to {ROWS}
      %b = tensor.extract_slice %t[%i] [%m] [1] : {ROWS} to {ROWS}
      %c = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]}} ins(%a : {ROWS}) outs(%b : {ROWS}) {{
        ^bb0(%p: f32, %q: f32): %s = arith.addf %p, %q : f32  linalg.yield %s : f32 }} -> {ROWS}
      %u = tensor.insert_slice %c into %t[%i] [%m] [1] : {ROWS} into {ROWS}
      scf.yield %u : {ROWS}
    }}
    return %r : {ROWS}"""
SAME = "y.shape[0] == x.shape[0]"


def test_tiles_are_updated_in_place_and_proved_for_all_sizes():
    assert len(find(Allocate, read(HEADER, TILED))) == 1
    assert verdict(HEADER, WHOLE, TILED, assume=SAME) == "equivalent"
    assert verdict(HEADER, WHOLE, TILED.replace("into %t", "into %y"), assume=SAME) == "different"


def test_shapes_must_agree():
    assert verdict(HEADER, WHOLE) == "assertion"


def test_an_empty_tensor_is_poison():
    body = f"%e = tensor.empty() : {T}\n%r = tensor.insert %c0 into %e[%c0] : {T}\nreturn %r : {T}"
    assert verdict(f"() -> {T}", body) == "poison"


M = "memref<?xf32>"


@pytest.mark.parametrize(("operation", "expected"), [("add", "equivalent"), ("mul", "different")])
@pytest.mark.parametrize(("result", "end"), [(f" -> {M}", f"return %y : {M}"), ("", "")])
def test_the_bufferised_form_may_overwrite_its_arguments(result, end, operation, expected):
    after = read(f"(%x: {M}, %y: {M}){result}", f"linalg.{operation} ins(%x, %y : {M}, {M}) outs(%y : {M})\n{end}")
    assert judged(read(HEADER, WHOLE), after, assume=SAME) == expected


def test_an_argument_that_is_not_writable_must_be_kept():
    after = read(f"(%x: {M}, %y: {M}) -> {M}", f"linalg.add ins(%x, %y : {M}, {M}) outs(%y : {M})\nreturn %y : {M}")
    kept = HEADER.replace(")", " {bufferization.writable = false})")
    assert judged(read(kept, WHOLE), after, assume=SAME) == "different"
    proved = nestproof.prove(read(HEADER, WHOLE), after, assume=SAME, timeout=None)
    assert "AFTER may overwrite y, which BEFORE takes by value" in proved.assumptions


@pytest.mark.parametrize(("extension", "expected"), [("cast_unsigned", "equivalent"), ("cast_signed", "different")])
def test_a_function_on_tensors_against_c(extension, expected, tmp_path):
    source = tmp_path / "widen.c"
    source.write_text("void f(int n, const unsigned char x[n], int y[n]) { for (int i = 0; i < n; i++) y[i] = x[i]; }")
    body = f"""
        %r = linalg.copy {{cast = #linalg.type_fn<{extension}>}} ins(%x : tensor<?xi8>) outs(%y : tensor<?xi32>)
          -> tensor<?xi32>
        return %r : tensor<?xi32>"""
    assert judged(source, read("(%x: tensor<?xi8>, %y: tensor<?xi32>) -> tensor<?xi32>", body)) == expected


@pytest.mark.parametrize(("padding", "expected"), [(0, "equivalent"), (1, "different")])
def test_sums_in_padded_tiles(padding, expected):
    """The rows past the edge start afresh in each tile of columns, and the others go on."""
    grid, row = "tensor<?x?xi32>", "tensor<?xi32>"
    pad = "{ ^bb0(INDICES): tensor.yield %pad : i32 }"
    before = (
        f"%r = linalg.reduce {{ arith.addi }} ins(%x : {grid}) outs(%y : {row}) dimensions = [1]\nreturn %r : {row}"
    )
    after = f"""
        %pad = arith.constant {padding} : i32
        %m = tensor.dim %x, %c0 : {grid}  %n = tensor.dim %x, %c1 : {grid}
        %r = scf.for %i = %c0 to %m step %c2 iter_args(%s = %y) -> {row} {{
          %u = scf.for %j = %c0 to %n step %c2 iter_args(%t = %s) -> {row} {{
            %h = affine.min affine_map<(i)[n] -> (n - i, 2)>(%i)[%m]  %dh = arith.subi %c2, %h : index
            %w = affine.min affine_map<(i)[n] -> (n - i, 2)>(%j)[%n]  %dw = arith.subi %c2, %w : index
            %a = tensor.extract_slice %x[%i, %j] [%h, %w] [1, 1] : {grid} to {grid}
            %b = tensor.extract_slice %t[%i] [%h] [1] : {row} to {row}
            %pa = tensor.pad %a low[0, 0] high[%dh, %dw] {pad.replace("INDICES", "%k: index, %l: index")}
              : {grid} to tensor<2x2xi32>
            %pb = tensor.pad %b low[0] high[%dh] {pad.replace("INDICES", "%k: index")} : {row} to tensor<2xi32>
            %c = linalg.reduce {{ arith.addi }} ins(%pa : tensor<2x2xi32>) outs(%pb : tensor<2xi32>) dimensions = [1]
            %d = tensor.extract_slice %c[0] [%h] [1] : tensor<2xi32> to {row}
            %e = tensor.insert_slice %d into %t[%i] [%h] [1] : {row} into {row}
            scf.yield %e : {row}
          }}
          scf.yield %u : {row}
        }}
        return %r : {row}"""
    assert verdict(f"(%x: {grid}, %y: {row}) -> {row}", before, after, assume=SAME) == expected


def test_a_bitcast_of_a_transposed_bitcast():
    body = """
        %a = vector.bitcast %x : vector<4x4xi8> to vector<4x2xi16>
        %t = vector.transpose %a, [1, 0] : vector<4x2xi16> to vector<2x4xi16>
        %b = vector.bitcast %t : vector<2x4xi16> to vector<2x2xi32>
        return %b : vector<2x2xi32>"""
    x = np.arange(16, dtype="i1").reshape(4, 4)
    found = computed(read("(%x: vector<4x4xi8>) -> vector<2x2xi32>", body), x)[-1]
    assert found == x.view("i2").T.copy().view("i4").tolist()


def test_each_call_pads_with_its_own_value():
    helper = """func.func @pack(%x: tensor<1xi32>, %v: i32) -> tensor<1x2xi32> {
        %e = tensor.empty() : tensor<1x2xi32>
        %r = tensor.pack %x padding_value(%v : i32) inner_dims_pos = [0] inner_tiles = [2] into %e
            : tensor<1xi32> -> tensor<1x2xi32>
        return %r : tensor<1x2xi32> }"""
    body = """
        %0 = call @pack(%x, %a) : (tensor<1xi32>, i32) -> tensor<1x2xi32>
        %1 = call @pack(%x, %b) : (tensor<1xi32>, i32) -> tensor<1x2xi32>
        return %0, %1 : tensor<1x2xi32>, tensor<1x2xi32>"""
    text = helper + function("(%x: tensor<1xi32>, %a: i32, %b: i32) -> (tensor<1x2xi32>, tensor<1x2xi32>)", body)
    assert computed(read_mlir(text, "f.mlir"), [1], 7, 9)[1:] == [[[1, 7]], [[1, 9]]]
