"""Reading a program from a file of any supported format. Each reader is imported when it is first needed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from refimpl.errors import InputError, Position, exceeded
from refimpl.in_place import in_one_buffer, noted_in_place
from refimpl.ir import Program
from refimpl.limits import MAX_DEPTH, check_limits
from refimpl.readers.c.options import CompilerOptions, OtherTarget
from refimpl.readers.source import Incomplete, choose_function, read_text
from refimpl.recursion import recurses_deeply

__all__ = [
    "CompilerOptions",
    "is_mlir",
    "is_tvmscript",
    "load",
    "load_for",
    "load_together",
    "split_name",
    "within_limits",
]

_C_SUFFIXES = (".c", ".h", ".i")
_TVM_DECORATOR = re.compile(r"^[ \t]*@[ \t]*(?:[\w.]*\b(?:prim_func|ir_module)|tvm\.script\.tir)\b", re.MULTILINE)
_TRIPLE_QUOTED = re.compile(r"#.*|\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''")
_MLIR_FUNCTION = re.compile(r'^[ \t]*"?func\.func\b', re.MULTILINE)
_TIR_HEADER = re.compile(r"^[ \t]*(?:@[\w.]+ *= *)?primfn *\(", re.MULTILINE)


def load(path: str | Path, compiler: CompilerOptions | None = None) -> Program:
    """Reads a program in any of the formats. `FILE:NAME` picks one of several functions."""
    return load_together([path], compiler or CompilerOptions())[0][0]


def load_together(
    paths: Sequence[Any], compiler: CompilerOptions, read: Callable[..., Program] | None = None
) -> tuple[list[Program], CompilerOptions]:
    """For one target. If none is given, it is the one whose intrinsics a file includes."""
    try:
        if read is None and len(paths) > 1 and not compiler.in_place and (programs := _all_in_c(paths, compiler)):
            return programs, compiler
        return _completed([partial(read or load_for, path, compiler) for path in paths]), compiler
    except OtherTarget as wanted:
        return load_together(paths, replace(compiler, target=wanted.cause), read)


def _all_in_c(paths: Sequence[str | Path], compiler: CompilerOptions) -> list[Program] | None:
    named = [split_name(str(path)) for path in paths]
    if not all(Path(file).suffix.lower() in _C_SUFFIXES for file, _ in named):
        return None
    from refimpl.readers.c.reading import read_apart

    return read_apart([(_text_of(file), Path(file), name) for file, name in named], compiler)


@recurses_deeply
def _completed(readings: Sequence[Callable[[], Program]]) -> list[Program]:
    """A text that does not stand alone is read beside the first that does."""
    found: list[Program | Incomplete] = []
    for reading in readings:
        try:
            found.append(reading())
        except Incomplete as incomplete:
            found.append(incomplete)
    whole = next((program for program in found if isinstance(program, Program)), found[0] if found else None)
    if isinstance(whole, Incomplete):
        raise InputError(whole.cause, whole.position)
    return [each if isinstance(each, Program) else each.complete(whole) for each in found if whole]


def load_for(path: str | Path, compiler: CompilerOptions) -> Program:
    """May raise `OtherTarget`."""
    file, name = split_name(str(path))
    program = within_limits(partial(_read, file, name, compiler), file)
    unshared = {y: x for y, x in compiler.in_place if noted_in_place(program).get(y) != x}
    return in_one_buffer(program, unshared) if unshared else program


@recurses_deeply
def within_limits(read: Callable[[], Program], file: str) -> Program:
    try:
        program = read()
    except RecursionError:
        raise exceeded("the nesting", MAX_DEPTH, Position(file)) from None
    check_limits(program)
    return program


def is_tvmscript(text: str) -> bool:
    """Whether Python text is TVMScript, which is parsed, rather than a spec, which is run."""
    return _TVM_DECORATOR.search(_TRIPLE_QUOTED.sub("", text)) is not None


def is_mlir(text: str, file: str) -> bool:
    suffix = Path(file).suffix.lower()
    return suffix == ".mlir" or (suffix != ".py" and _MLIR_FUNCTION.search(text) is not None)


def split_name(argument: str) -> tuple[str, str | None]:
    file, _, name = argument.rpartition(":")
    if os.path.exists(argument) or not file or not re.fullmatch(r"[^/\\]+", name):
        return argument, None
    return file, name


def _text_of(file: str) -> str:
    if not (text := read_text(file)).strip():
        raise InputError("the file is empty", Position(file))
    return text


def _read(file: str, name: str | None, compiler: CompilerOptions | None) -> Program:
    text, suffix = _text_of(file), Path(file).suffix.lower()
    if suffix in _C_SUFFIXES:
        from refimpl.readers.c import read_c

        return read_c(text, Path(file), name, compiler)
    if suffix == ".stmt" or (suffix != ".py" and "_halide_buffer_get_host(" in text):
        from refimpl.readers.halide import read_halide

        return read_halide(text, file, name)
    if suffix == ".json":
        from refimpl.serialize import from_json

        program = from_json(text, file)
        choose_function([program.name], name, file)
        return program
    if is_mlir(text, file):
        from refimpl.readers.mlir import read_mlir

        return read_mlir(text, file, name)
    if is_tvmscript(text) or (file.lower().endswith(".tvm.py") and not _TIR_HEADER.search(text)):
        from refimpl.readers.tvmscript import read_tvmscript

        return read_tvmscript(text, file, name)
    if suffix == ".tir" or _TIR_HEADER.search(_TRIPLE_QUOTED.sub("", text)):
        from refimpl.readers.tir import read_tir

        return read_tir(text, file, name)
    if suffix == ".py":
        from refimpl.readers.spec import read_spec

        return read_spec(Path(file), name)
    known = ".tir, .tvm.py, .c, .mlir, .stmt, .json or .py"
    raise InputError(f"the format is not known; expected a {known} file", Position(file))
