"""The programs in the log of a pass pipeline: that of `mlir-opt`, or of one of TVM's pass instruments."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from refimpl.errors import InputError, Position
from refimpl.immutable import immutable
from refimpl.ir import Program
from refimpl.readers import is_mlir, is_tvmscript, load, split_name, within_limits
from refimpl.readers.source import read_text

_MLIR_HEADER = re.compile(
    r"^// -----// IR Dump (?P<when>Before|After) (?P<name>.*?)(?P<failed> Failed)?(?: \((?P<flag>[\w-]*)\))?"
    r"(?: \('.*\))? //----- //[ \t]*\n",
    re.MULTILINE,
)
_TVM_HEADER = re.compile(
    r'^(?P<when>Before|After) Running Pass: .*?(?:name="|pass name: )(?P<name>[^",]*)(?P<failed>)(?P<flag>).*\n',
    re.MULTILINE,
)
# A dump ends where its one operation, or its class, does. Warnings and the final output may follow it.
_MLIR_DUMP = re.compile(r"(?:[#!].*\n|\s*\n)*.*\n(?:[ \t^].*\n|\n)*(?:\}.*\n)?")
_TVM_DUMP = re.compile(r"(?:(?:[ \t#@]|class |def |\w+ = ).*\n|\n)*")
_DUMPED_FILE = re.compile(r"(\d+)_(.*)\.py")


@immutable
class Stage:
    """The program after the pass `made_by`, if that is known. `read` may raise an InputError."""

    made_by: str | None
    position: Position
    read: Callable[[], Program]


@immutable
class _Dump:
    text: str
    position: Position  # of its header
    name: str | None = None
    is_before: bool = False
    failed: bool = False


def is_log(argument: str) -> bool:
    """A pipe can be read only once, so it is taken for a program."""
    text = read_text(file) if os.path.isfile(file := split_name(argument)[0]) else ""
    return os.path.isdir(file) or any(header.search(text) for header in (_MLIR_HEADER, _TVM_HEADER))


def stages(arguments: Sequence[str]) -> list[Stage]:
    """Each argument is a log, the folder of TVM's `DumpIR`, or a program. `:NAME` on any picks the function."""
    files, names = zip(*map(split_name, arguments), strict=True)
    dumps, name = [dump for file in files for dump in _dumps(file)], next(filter(None, names), None)
    logged = [dump for dump in dumps if dump.name is not None]
    on_mlir = any(is_mlir(dump.text, "") for dump in logged)
    found, pending = [], None
    for dump, read in _mlir_readings(dumps, name) if on_mlir else _tvm_readings(dumps, name):
        if dump.failed:
            read = partial(_refuse, InputError("this pass failed", dump.position))
        found.append(
            Stage(
                pending if dump.is_before else dump.name,
                dump.position,
                partial(within_limits, read, dump.position.file),
            )
        )
        pending = dump.name if dump.is_before else None
    return found


def _dumps(file: str) -> list[_Dump]:
    if Path(file).is_dir():
        named = [
            (int(m[1]), m[2], str(path)) for path in Path(file).iterdir() if (m := _DUMPED_FILE.fullmatch(path.name))
        ]
        if not named:
            raise InputError("this folder holds no files of TVM's DumpIR, such as 000_Simplify.py", Position(file))
        return [_Dump(read_text(path), Position(path), name) for _, name, path in sorted(named)]
    text, dumps, line, counted = read_text(file) + "\n", [], 1, 0
    header, extent = (_MLIR_HEADER, _MLIR_DUMP) if _MLIR_HEADER.search(text) else (_TVM_HEADER, _TVM_DUMP)
    for found in header.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        body = extent.match(text, found.end())
        dump = _Dump(body[0] if body else "", Position(file, line), found["flag"] or found["name"])
        dumps.append(replace(dump, is_before=found["when"] == "Before", failed=bool(found["failed"])))
    return dumps or [_Dump(text, Position(file))]


def _refuse(error: InputError) -> Program:
    raise error


def _loading(dump: _Dump, name: str | None) -> Callable[[], Program]:
    return partial(load, f"{dump.position.file}:{name}" if name else dump.position.file)


def _tvm_readings(dumps: Sequence[_Dump], name: str | None) -> Iterator[tuple[_Dump, Callable[[], Program]]]:
    from refimpl.readers.tvmscript import read_tvmscript

    for dump in dumps:
        if dump.name is None and not is_tvmscript(dump.text):
            yield dump, _loading(dump, None)
        else:
            yield dump, partial(read_tvmscript, "\n" * dump.position.line + dump.text, dump.position.file, name)


def _mlir_readings(dumps: Sequence[_Dump], wanted: str | None) -> Iterator[tuple[_Dump, Callable[[], Program]]]:
    """A pass on functions prints only one, so what that uses comes from earlier dumps. So do the arguments' names."""
    from refimpl.readers import mlir
    from refimpl.readers.mlir.syntax.nodes import Operation

    parsed: dict[_Dump, dict[str, Operation] | Callable[[], Program]] = {}
    for dump in dumps:
        try:
            is_other = dump.name is None and not is_mlir(dump.text, dump.position.file)
            parsed[dump] = (
                _loading(dump, None)
                if is_other
                else mlir.symbols_of(dump.text, dump.position.file, dump.position.line + 1)
            )
        except InputError as error:
            parsed[dump] = partial(_refuse, error)
    tables = [table for table in parsed.values() if isinstance(table, dict)]
    earliest = {name: symbol for table in reversed(tables) for name, symbol in table.items()}
    name = mlir.chosen_name(earliest, wanted, dumps[-1].position.file)
    arguments = [argument.text for region in earliest[name].regions for argument in region.arguments]
    symbols: dict[str, Operation] = {}
    for dump, table in parsed.items():
        if not isinstance(table, dict):
            yield dump, table
        elif name in (symbols := symbols | table) and (name in table or mlir.uses_any(name, symbols, table)):
            yield dump, partial(mlir.read_function, name, symbols, dump.position.file, arguments)
