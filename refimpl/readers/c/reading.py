"""Reading in a child process, since clang has no limit on what macros expand to, and its stack can overflow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

from refimpl import processes
from refimpl.errors import InputError, Position, exceeded
from refimpl.ir import Program
from refimpl.limits import MAX_DEPTH, check_limits
from refimpl.readers.c.front import libclang
from refimpl.readers.c.front.unit import digest_of, read_unit
from refimpl.readers.c.lower.program import lower_program
from refimpl.readers.c.options import CompilerOptions
from refimpl.recursion import recurses_deeply

Source: TypeAlias = tuple[str, Path, str | None]  # the text, its file and the function to read

MAX_SECONDS = 60  # of the processor
MAX_MEBIBYTES = 2_048


def read_apart(sources: Sequence[Source], options: CompilerOptions) -> list[Program]:
    """One child reads them all, since starting one costs more than a small file does."""
    libclang.load()  # once, for all children
    import_module("refimpl.semantics")  # likewise: nearly every file has a constant to fold, and this loads numpy
    limits = processes.Limits(MAX_SECONDS, MAX_MEBIBYTES << 20, quiet=True)
    with closing(processes.each(partial(_read_source, options), sources, limits)) as answers:
        return [_program(answer, Position(str(path))) for answer, (_, path, _) in zip(answers, sources, strict=True)]


def _read_source(options: CompilerOptions, source: Source) -> Program:
    return read_here(*source, options)


def _program(answer: Program | processes.Stopped, position: Position) -> Program:
    if isinstance(answer, Program):
        return answer
    if answer.cause == "time":
        raise exceeded("the time to read this file, in seconds,", MAX_SECONDS, position)
    cause = f"this file nests too deeply for clang, or reading it exceeds the limit of {MAX_MEBIBYTES:,} MiB"
    raise InputError(f"{cause} (the process {answer.detail})", position)


@recurses_deeply
def read_here(text: str, path: Path, name: str | None, options: CompilerOptions) -> Program:
    if digest := options.kept_in and digest_of(text, path, options):
        from refimpl.readers.c import kept

        if known := kept.get(entry := kept.entry_for(digest, name, options)):
            return known
    try:
        unit = read_unit(text, path, name, options)
        program = lower_program(replace(unit, in_place=options.in_place))
    except RecursionError:
        raise exceeded("the nesting", MAX_DEPTH, Position(str(path))) from None
    check_limits(program)
    if digest and unit.digest == digest:
        kept.put(entry, program)
    return program
