"""The calls on matrix fragments."""

from __future__ import annotations

import ast

from refimpl.errors import InputError
from refimpl.readers.tvm import fragments, numbers
from refimpl.readers.tvm.fragments import SIDE, Tile
from refimpl.readers.tvm.tensors import Tensor
from refimpl.readers.tvmscript import syntax
from refimpl.readers.tvmscript.expressions import Expressions, element_type

_READS, _WRITES = 1, 2
_MOVE = "fragment m n k index pointer stride layout"
SIGNATURES = {
    "tvm_fill_fragment": "fragment m n k index value",
    "tvm_load_matrix_sync": _MOVE,
    "tvm_store_matrix_sync": _MOVE,
    "tvm_mma_sync": "d d_index a a_index b b_index c c_index",
}


def read_call(expressions: Expressions, callee: str, call: ast.Call) -> None:
    function, given = expressions.function, syntax.arguments(call, f"{SIGNATURES[callee]} * dtype?")

    def fragment(name: str, index: str) -> Tile:
        return fragments.fragment(
            function, _owner(expressions, given[name]), expressions.integer(given[index], "a tile")
        )

    if callee == "tvm_mma_sync":
        total, a, b, start = (fragment(name, f"{name}_index") for name in "dabc")
        if any(ast.dump(given[f"d{part}"]) != ast.dump(given[f"c{part}"]) for part in ("", "_index")):
            fragments.copy(function, total, start)
        return fragments.multiply(function, total, a, b)
    if [numbers.known(expressions.operand(given[name])) for name in "mnk"] != [SIDE] * 3:
        raise InputError(f"a matrix fragment that is not {SIDE}x{SIDE}x{SIDE} is not supported")
    tile = fragment("fragment", "index")
    if callee == "tvm_fill_fragment":
        value = numbers.cast(expressions.operand(given["value"]), tile[0].array.dtype)
        if numbers.known(value) is None or value.lanes > 1:
            raise InputError("a fragment that is filled with no constant is not supported")
        return fragments.fill(function, tile, value.expr)
    if callee == "tvm_load_matrix_sync":
        return fragments.copy(function, tile, _pointed_at(expressions, given, _READS))
    return fragments.copy(function, _pointed_at(expressions, given, _WRITES), tile)


def _owner(expressions: Expressions, pointer: ast.expr) -> Tensor:
    if not (isinstance(pointer, ast.Attribute) and pointer.attr == "data"):
        raise InputError(f"a matrix at {syntax.describe(pointer)}, which is no buffer's data, is not supported")
    return expressions.tensor(pointer.value)


def _pointed_at(expressions: Expressions, given: dict[str, ast.expr], access: int) -> Tile:
    """TVM places barriers by the pointer's mask, so that must say what is done."""
    if not (isinstance(pointer := given["pointer"], ast.Call) and syntax.callee(pointer) == "tvm_access_ptr"):
        raise InputError("a matrix whose address is no T.tvm_access_ptr is not supported")
    parts = syntax.arguments(pointer, "type data offset extent mask * dtype?")
    tensor, note = _owner(expressions, parts["data"]), parts["type"]
    if isinstance(note, ast.Call) and syntax.callee(note) == "type_annotation":
        note = syntax.arguments(note, "dtype")["dtype"]
    if element_type(note) != tensor.element:
        raise InputError(f"a pointer to '{tensor.name}' in another type is not supported")
    if not numbers.integer_constant(expressions.operand(parts["mask"]), "a mask") & access:
        raise InputError(f"a pointer to '{tensor.name}' whose mask leaves out its access is not supported")
    offset, stride = (expressions.integer(node, "an offset or a stride") for node in (parts["offset"], given["stride"]))
    return fragments.in_memory(expressions.function, tensor, offset, stride, syntax.string(given["layout"]))
