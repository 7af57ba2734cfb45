"""The parameters and the result of a C function, whatever its body holds."""

from __future__ import annotations

from pathlib import Path

from refimpl import processes
from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.readers.c.front import libclang
from refimpl.readers.c.front.unit import read_unit
from refimpl.readers.c.options import CompilerOptions
from refimpl.readers.c.reading import MAX_MEBIBYTES, MAX_SECONDS
from refimpl.readers.c.syntax.nodes import VariableArray
from refimpl.readers.c.syntax.types import VOID, ArrayType, CType, PointerType
from refimpl.readers.source import read_text
from refimpl.recursion import recurses_deeply


@immutable
class Signature:
    parameters: tuple[CType, ...]
    result: CType


def read_signature(path: Path, name: str, options: CompilerOptions) -> Signature | None:
    """None if clang cannot parse the file, or it has no such function."""
    libclang.load()
    limits = processes.Limits(MAX_SECONDS, MAX_MEBIBYTES << 20, quiet=True)
    answer = processes.call(_read, read_text(path), path, name, options, limits=limits)
    return answer if isinstance(answer, Signature) else None


@recurses_deeply
def _read(text: str, path: Path, name: str, options: CompilerOptions) -> Signature | None:
    try:
        function = read_unit(text, path, name, options).entry
    except InputError:
        return None
    return Signature(tuple(_decayed(parameter.type) for parameter in function.parameters), function.result)


def _decayed(ctype: CType) -> CType:
    if isinstance(ctype, VariableArray):
        return PointerType(VOID)
    return PointerType(_decayed(ctype.element)) if isinstance(ctype, ArrayType) else ctype
