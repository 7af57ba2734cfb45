"""Declarations of buffers: parameters, scratch, aliases and windows."""

from __future__ import annotations

import ast

from refimpl.errors import InputError
from refimpl.ir import Const, DType, Expr, build
from refimpl.readers.tvm import attributes, memory
from refimpl.readers.tvm.function import Symbol
from refimpl.readers.tvm.memory import Description
from refimpl.readers.tvm.numbers import Element
from refimpl.readers.tvm.tensors import Storage, Tensor
from refimpl.readers.tvmscript import syntax
from refimpl.readers.tvmscript.expressions import Expressions, element_type
from refimpl.recursion import parse_natively
from refimpl.simplifier.linear import linear, same_value
from refimpl.views import dense_strides, wide, widened

_FIELDS = "shape dtype? data? strides? elem_offset?"
# Alignment and the grouping of dimensions say where elements lie, not what they hold. The others are checked.
_NOTES = "* scope? align? offset_factor? buffer_type? type? axis_separators? annotations? byte_offset? layout?"
_SCOPES = {"alloc_local": "local", "alloc_shared": "shared"}
_ALLOCATIONS = frozenset({"alloc_buffer", "sblock_alloc_buffer", *_SCOPES})
_ALIASES = frozenset({"decl_buffer", "Buffer", "buffer_decl", "buffer"})
_DECLARATIONS = _ALLOCATIONS | _ALIASES | {"match_buffer", "allocate", "allocate_const"}

Arguments = dict[str, ast.expr]


def is_declaration(node: ast.expr) -> bool:
    is_view = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "view"
    return is_view or syntax.callee(node) in _DECLARATIONS


class Buffers:
    def __init__(self, expressions: Expressions) -> None:
        self.function, self.expressions = expressions.function, expressions

    def declare(self, name: str, call: ast.Call) -> Tensor | Storage:
        callee = syntax.callee(call)
        if callee == "match_buffer":
            return self._match(name, call)
        if callee == "allocate":
            return self._allocate(name, call)
        if callee == "allocate_const":
            given = _checked(syntax.arguments(call, "data dtype extents annotations?"))
            items = [self.expressions.operand(node) for node in syntax.elements(given["data"])]
            return memory.table(self.function, name, _element(given), self._integers(given["extents"]), items)
        if callee not in _DECLARATIONS:
            return self._reshaped(name, call)
        given = _arguments(call, _FIELDS)
        if "data" not in given:
            if callee in _ALIASES - {"decl_buffer"}:
                return Storage(name)  # the printer so declares one that only an annotation names; it cannot be used
            scope = syntax.string(given["scope"]) if "scope" in given else _SCOPES.get(callee or "", "global")
            movable = callee == "sblock_alloc_buffer" or (callee == "alloc_buffer" and self.function.older)
            if callee in _ALLOCATIONS:
                given.pop("strides", None)  # lowering discards them, and cache_index prints one whatever the rank
            described = self._description(name, given)
            if wide(described.offset) != Const(0):
                raise InputError("scratch with an offset is not supported, as TVM allocates no room for it")
            return memory.scratch(self.function, described, memory.parse_scope(scope), movable=movable)
        if callee in _ALLOCATIONS:
            raise InputError("an allocation that is given its data is not supported")
        storage = self.expressions.storage(given["data"])
        if storage.buffer is None:
            return self._parameter(name, storage, given)
        return memory.alias(self.function, storage, self._description(name, given))

    def parameter(self, name: str, call: ast.Call) -> Tensor:
        given = _arguments(call, _FIELDS)
        if "data" in given:
            raise InputError("a parameter that is given its data is not supported")
        return self._parameter(name, Storage(name), given)

    def _parameter(self, name: str, storage: Storage, given: Arguments) -> Tensor:
        for extent in syntax.elements(given["shape"]):
            for node in ast.walk(_unquoted(extent)):
                if isinstance(node, ast.Name) and (size := self._unbound(node.id, isinstance(extent, ast.Constant))):
                    self.function.add_size(size)
        memory.settle_as_dense(self.function, name, self._integers(given["shape"]), self._geometry_symbols(given))
        return memory.describe(self.function, storage, self._description(name, given))

    def _unbound(self, name: str, quoted: bool) -> Symbol | None:
        meaning = self.function.find(name)
        if isinstance(meaning, Symbol):
            return meaning
        return Symbol(name, DType.int32) if meaning is None and quoted and name != "T" else None

    def _symbol(self, node: ast.expr | None) -> Symbol | None:
        target = node and _unquoted(node)
        return self._unbound(target.id, target is not node) if isinstance(target, ast.Name) else None

    def _geometry_symbols(self, given: Arguments) -> list[Symbol | None]:
        strides = syntax.elements(given["strides"]) if "strides" in given else []
        return [self._symbol(node) for node in (given.get("elem_offset"), *strides)]

    def _description(self, name: str, given: Arguments) -> Description:
        element, shape = _element(given), self._integers(given["shape"])
        strides = self._integers(given["strides"]) if "strides" in given else ()
        offset = self._integer(given["elem_offset"]) if "elem_offset" in given else Const(0)
        if "byte_offset" in given:
            offset = build.floordiv(wide(self._integer(given["byte_offset"])), element.bytes)
        return Description(name, element, shape, strides, offset)

    def _integers(self, node: ast.expr) -> tuple[Expr, ...]:
        return tuple(self._integer(item) for item in syntax.elements(node))

    def _integer(self, node: ast.expr) -> Expr:
        return memory.extent(self.function, self.expressions.operand(_unquoted(node)))

    def _reshaped(self, name: str, call: ast.Call) -> Tensor:
        """`A.view(2, 8)` or `A.view("uint32")`."""
        assert isinstance(call.func, ast.Attribute)
        source = self.expressions.tensor(call.func.value)
        if call.keywords:
            raise InputError(f"the argument '{call.keywords[0].arg}' of a view is not supported")
        offset, element, shape = source.geometry()[0], source.element, source.shape
        if not all(map(same_value, source.view.geometry()[1], dense_strides(source.view.array.extents))):
            raise InputError(f"a view of the strided buffer '{source.name}' is not supported")
        match call.args:
            case [ast.Constant(value=str()) as dtype] if shape:
                element, old = element_type(dtype), source.element.bytes
                offset, last = (build.floordiv(build.mul(wide(n), old), element.bytes) for n in (offset, shape[-1]))
                shape = (*shape[:-1], last)
            case _:
                shape = tuple(extent for node in call.args for extent in self._integers(node))
                if len(known := [extent for extent in shape if wide(extent) != Const(-1)]) == len(shape) - 1:
                    rest = build.floordiv(build.element_count(source.shape), build.element_count(known))
                    shape = tuple(extent if extent in known else rest for extent in shape)
        return memory.alias(self.function, source.storage, Description(name, element, shape, offset=offset))

    def _match(self, name: str, call: ast.Call) -> Tensor:
        given = _arguments(call, "param " + _FIELDS.replace("shape", "shape?"))
        source = given["param"]
        if isinstance(source, ast.Subscript):
            return self._window(name, self.expressions.tensor(source.value), syntax.elements(source.slice), given)
        meaning = self.expressions.meaning(source)
        if isinstance(meaning, Tensor):
            return self._window(name, meaning, [ast.Slice() for _ in meaning.shape], given)
        if not (isinstance(meaning, Storage) and meaning.buffer is None and "shape" in given):
            raise InputError("T.match_buffer takes a region, or a shape for a handle that has none yet")
        if isinstance(data := given.get("data"), ast.Name):
            self.function.bind(data.id, meaning)
        return self._parameter(name, meaning, given)

    def _window(self, name: str, parent: Tensor, region: list[ast.expr], given: Arguments) -> Tensor:
        if len(region) != len(parent.shape):
            raise InputError(f"'{parent.name}' has {len(parent.shape)} dimension(s) but {len(region)} subscript(s)")
        if "dtype" in given and _element(given) != parent.element:
            raise InputError(f"'{name}' must have the type of '{parent.name}'")
        starts, lengths = zip(*map(self.span, region, parent.shape), strict=True) if region else ((), ())
        shape = lengths
        if "shape" in given:
            memory.settle(self.function, [*map(self._symbol, syntax.elements(given["shape"]))][::-1], lengths[::-1])
            shape = self._integers(given["shape"])
        window = memory.window(name, parent, starts, lengths, shape)
        offset, strides = window.geometry()
        window = memory.settle_region(self.function, window, self._geometry_symbols(given))
        if "strides" in given and any(map(memory.differ, self._integers(given["strides"]), strides)):
            raise InputError(f"the strides of '{name}' are not those of '{parent.name}'")
        if "elem_offset" in given and memory.differ(self._integer(given["elem_offset"]), offset):
            raise InputError(f"the offset of '{name}' is not that of its region of '{parent.name}'")
        return window

    def span(self, node: ast.expr, extent: Expr) -> tuple[Expr, Expr]:
        """The start and the length of one dimension of a region."""
        if not isinstance(node, ast.Slice):
            return self._integer(node), Const(1)
        if node.step:
            raise InputError("a region cannot have a step")
        start = self._integer(node.lower) if node.lower else Const(0)
        stop = self._integer(node.upper) if node.upper else extent
        length = linear(stop) - linear(start)
        return start, build.sub(widened(stop), widened(start)) if length.terms else Const(length.constant)

    def _allocate(self, name: str, call: ast.Call) -> Storage:
        given = _checked(syntax.arguments(call, "extents dtype scope? condition? annotations?"))
        if "condition" in given and self.expressions.condition(given["condition"]) != build.TRUE:
            raise InputError("a conditional allocation is not supported")
        scope = memory.parse_scope(syntax.string(given["scope"]) if "scope" in given else "global")
        return memory.allocation(self.function, name, _element(given), self._integers(given["extents"]), scope)


def _arguments(call: ast.Call, fields: str) -> Arguments:
    given = _checked(syntax.arguments(call, f"{fields} {_NOTES}"))
    if "layout" in given and getattr(given["layout"], "value", None) != "default":
        raise InputError("a buffer with a tile layout is not supported")
    return given


def _checked(given: Arguments) -> Arguments:
    if "scope" in given:
        memory.parse_scope(syntax.string(given["scope"]))
    attributes.check(syntax.dictionary(given.get("annotations")), "buffer")
    return given


def _element(given: Arguments) -> Element:
    return element_type(given["dtype"]) if "dtype" in given else Element(DType.float32)


def _unquoted(node: ast.expr) -> ast.expr:
    """A size that is not yet declared is printed in quotes."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return node
    try:
        inner = parse_natively(lambda text: ast.parse(text, mode="eval"), node.value.strip()).body
    except (SyntaxError, ValueError, MemoryError):
        raise InputError(f"{syntax.describe(node)} is not an extent") from None
    for part in ast.walk(inner):
        ast.copy_location(part, node)
    return inner
