"""The dialects func and cf. A call is read as the body of the function that it calls."""

from __future__ import annotations

from collections.abc import Sequence

from refimpl.errors import InputError, exceeded
from refimpl.ir import Apply, AssertKind, DType, Expr, Free, Op, build
from refimpl.ir.operators import LIBRARY_FUNCTIONS
from refimpl.readers.mlir.dialects.table import check_attributes, check_type, handles
from refimpl.readers.mlir.model.arrays import Value
from refimpl.readers.mlir.model.memrefs import MemRef
from refimpl.readers.mlir.model.reader import Reader, Results
from refimpl.readers.mlir.syntax.nodes import Operation

MAX_CALLS = 10_000

_ON_FUNCTIONS = ("sym_name", "function_type", "arg_attrs", "res_attrs")
_ON_ARGUMENTS = ("llvm.noalias", "llvm.readonly", "llvm.nocapture", "llvm.noundef", "llvm.align")
_EXACT = (Op.FLOOR, Op.CEIL, Op.TRUNC, Op.ROUND, Op.SQRT, Op.FMA)
_LIBRARY = {
    op.label + ending: (op, dtype)
    for op in (*LIBRARY_FUNCTIONS, *_EXACT)
    for ending, dtype in (("", DType.float64), ("f", DType.float32))
}


def call(reader: Reader, function: Operation, arguments: Sequence[Value]) -> list[Value]:
    if function.unread:
        raise function.unread
    with reader.at(function.line):
        check_attributes(function.name, function.attributes, _ON_FUNCTIONS)
        for attributes in (*function.get("arg_attrs", []), *function.get("res_attrs", [])):
            check_attributes("an argument or a result", attributes, _ON_ARGUMENTS)
        (body,), (inputs, outputs) = function.regions, function.get("function_type")
        if len(arguments) != len(inputs) or len(body.arguments) != len(inputs):
            raise InputError(f"@{function.get('sym_name')} takes {len(inputs)} argument(s)")
        for argument in zip(body.arguments, arguments, inputs, strict=True):
            check_type(*argument)
        if (last := body.operations[-1]).name != "func.return" or len(last.operands) != len(outputs):
            raise InputError(f"@{function.get('sym_name')} must end by returning {len(outputs)} value(s)")
        reader.calls.append(function)
        outer, reader.stack = reader.stack, []
        results = reader.evaluate(body, arguments)
        own, reader.stack = reader.stack, outer
        reader.calls.pop()
    with reader.at(last.line):
        for buffer in own:
            if any(isinstance(result, MemRef) and result.storage is buffer for result in results):
                reader.emit(Free(buffer, position=reader.position))
        for result in zip(last.operands, results, outputs, strict=True):
            check_type(*result)
    return results


def has_body(function: Operation) -> bool:
    return function.unread is not None or any(region.operations for region in function.regions)


@handles("func.call")
def _call(reader: Reader, operation: Operation) -> Results:
    name = operation.get("callee")
    if (function := reader.symbols.get(name)) is None or function.name != "func.func":
        raise InputError(f"there is no function @{name}")
    if function in reader.calls:
        raise InputError(f"the recursive call of @{name} is not supported")
    if not has_body(function):
        return _library(name, [reader.scalar(operand) for operand in operation.operands if name in _LIBRARY])
    reader.call_count += 1
    if reader.call_count > MAX_CALLS:
        raise exceeded("the number of calls", MAX_CALLS, None)
    return call(reader, function, [reader.values[operand] for operand in operation.operands])


def _library(name: str, operands: list[Expr]) -> Expr:
    if name not in _LIBRARY:
        raise InputError(f"@{name} has no body, and is not a function of the maths library")
    op, dtype = _LIBRARY[name]
    if op is Op.LDEXP:
        operands[1] = build.cast(operands[1], dtype)
    if operands[0].dtype is not dtype:
        raise InputError(f"the maths library's {name} takes {dtype}")
    return Apply(op, tuple(operands))


@handles("cf.assert")
def _assert(reader: Reader, operation: Operation) -> Results:
    reader.require(reader.scalar(*operation.operands), operation.get("msg"), AssertKind.WRITTEN)
    return None
