"""The parts of clang's C interface that its Python module leaves out, or has only in part."""

from __future__ import annotations

import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_double, c_int, c_longlong, c_uint, c_ulonglong, c_void_p
from functools import cache
from typing import Any, TypeAlias

from clang import cindex

from refimpl.errors import Position
from refimpl.immutable import immutable

Cursor: TypeAlias = Any
Type: TypeAlias = Any

_TEXT: Any = cindex._CXString
_SIGNATURES: dict[str, tuple[list[Any], Any]] = {
    "clang_getCursorKindSpelling": ([c_uint], _TEXT),
    "clang_isDeclaration": ([c_uint], c_uint),
    "clang_isExpression": ([c_uint], c_uint),
    "clang_getTypeKindSpelling": ([c_uint], _TEXT),
    "clang_getCursorBinaryOperatorKind": ([cindex.Cursor], c_int),
    "clang_getCursorUnaryOperatorKind": ([cindex.Cursor], c_int),
    "clang_getBinaryOperatorKindSpelling": ([c_int], _TEXT),
    "clang_getUnaryOperatorKindSpelling": ([c_int], _TEXT),
    "clang_Cursor_Evaluate": ([cindex.Cursor], c_void_p),
    "clang_EvalResult_getKind": ([c_void_p], c_int),
    "clang_EvalResult_isUnsignedInt": ([c_void_p], c_uint),
    "clang_EvalResult_getAsUnsigned": ([c_void_p], c_ulonglong),
    "clang_EvalResult_getAsLongLong": ([c_void_p], c_longlong),
    "clang_EvalResult_getAsDouble": ([c_void_p], c_double),
    "clang_EvalResult_dispose": ([c_void_p], None),
    "clang_Cursor_getVarDeclInitializer": ([cindex.Cursor], cindex.Cursor),
    "clang_Cursor_hasVarDeclGlobalStorage": ([cindex.Cursor], c_int),
    "clang_Cursor_isFunctionInlined": ([cindex.Cursor], c_uint),
    "clang_getCursorPrettyPrinted": ([cindex.Cursor, c_void_p], _TEXT),
    "clang_getPresumedLocation": ([cindex.SourceLocation, POINTER(_TEXT), POINTER(c_uint), POINTER(c_uint)], None),
}
_INTEGER, _FLOAT = 1, 2  # CXEvalResultKind
_POSTFIX = (1, 2)  # CXUnaryOperatorKind
_RECURSE = 2  # CXChildVisitResult


@cache
def _library() -> Any:
    library = cindex.conf.get_cindex_library()  # a handle of our own, so that the module's signatures stay
    for name, (arguments, result) in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, result
        if result is _TEXT:
            function.errcheck = _TEXT.from_result
    return library


def load() -> None:
    _library()
    _ = cindex.conf.lib


@cache
def _spelling(function: str, number: int) -> str:
    return str(getattr(_library(), function)(number))


def kind(cursor: Cursor) -> str:
    """Such as `ForStmt`."""
    return _spelling("clang_getCursorKindSpelling", cursor._kind_id)


def type_kind(ctype: Type) -> str:
    """Such as `Float16`."""
    return _spelling("clang_getTypeKindSpelling", ctype._kind_id)


def is_expression(cursor: Cursor) -> bool:
    return bool(_library().clang_isExpression(cursor._kind_id))


def expressions_in(cursor: Cursor) -> list[Cursor]:
    return [child for child in cursor.get_children() if is_expression(child)]


def identity(cursor: Cursor) -> int:
    """The same for all declarations of one thing. For a statement or an expression, the address of its node."""
    return int(cursor.canonical.data[0] if _library().clang_isDeclaration(cursor._kind_id) else cursor.data[1])


def descendants(root: Cursor, kinds: tuple[str, ...]) -> Iterator[Cursor]:
    """In source order."""
    found = []

    def visit(child: Cursor, _parent: Cursor, _data: object) -> int:
        if kind(child) in kinds:
            child._tu = root._tu
            found.append(child)
        return _RECURSE

    cindex.conf.lib.clang_visitChildren(root, cindex.callbacks["cursor_visit"](visit), found)
    return iter(found)


def binary_symbol(cursor: Cursor) -> str:
    return _spelling("clang_getBinaryOperatorKindSpelling", _library().clang_getCursorBinaryOperatorKind(cursor))


def unary_symbol(cursor: Cursor) -> tuple[str, bool]:
    """Also whether it stands after its operand."""
    number = _library().clang_getCursorUnaryOperatorKind(cursor)
    return _spelling("clang_getUnaryOperatorKindSpelling", number), number in _POSTFIX


def constant(cursor: Cursor) -> int | float | None:
    library = _library()
    if not (result := library.clang_Cursor_Evaluate(cursor)):
        return None
    sort, value = library.clang_EvalResult_getKind(result), None
    if sort == _FLOAT:
        value = library.clang_EvalResult_getAsDouble(result)
    elif sort == _INTEGER and library.clang_EvalResult_isUnsignedInt(result):
        value = library.clang_EvalResult_getAsUnsigned(result)
    elif sort == _INTEGER:
        value = library.clang_EvalResult_getAsLongLong(result)
    library.clang_EvalResult_dispose(result)
    return value


def initialiser(variable: Cursor) -> Cursor | None:
    found = _library().clang_Cursor_getVarDeclInitializer(variable)
    found._tu = variable._tu
    return found if is_expression(found) else None


def has_static_storage(variable: Cursor) -> bool:
    return bool(_library().clang_Cursor_hasVarDeclGlobalStorage(variable) > 0)


def is_inline(function: Cursor) -> bool:
    return bool(_library().clang_Cursor_isFunctionInlined(function))


def is_in_main_file(cursor: Cursor) -> bool:
    file = cursor.location.file
    return file is not None and file.name == cursor._tu.spelling


def printed(declaration: Cursor) -> str:
    """Its text as clang would write it, with macros expanded."""
    return str(_library().clang_getCursorPrettyPrinted(declaration, None))


def position(location: Any) -> Position:
    """That of the use of a macro. Line markers count, as in the compiler's own messages."""
    name, line = _TEXT(), c_uint()
    _library().clang_getPresumedLocation(location, byref(name), byref(line), None)
    return Position(_tidy(_TEXT.from_result(name)), line.value)


@cache
def _tidy(path: str) -> str:
    return os.path.normpath(path) if path else path


@immutable
class Spot:
    """A location as plain data. clang's own points into its unit, and crashes once that is gone."""

    file: str | None
    offset: int
    position: Position

    @staticmethod
    def of(location: Any) -> Spot:
        return Spot(location.file and location.file.name, location.offset, position(location))

    def lies_in(self, cursor: Cursor) -> bool:
        start, end = cursor.extent.start, cursor.extent.end
        return bool(start.file and start.file.name == self.file and start.offset <= self.offset <= end.offset)
