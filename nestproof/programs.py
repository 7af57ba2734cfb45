"""`load`, `run`, `prove` and `recheck`, with the command line's flags as Python values."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Protocol, TypeAlias, TypedDict

import verify
from nestproof.oracle.claims import is_accepted
from nestproof.oracle.in_place import load_in_place
from refimpl import readers
from refimpl.axis_order import logical_by_name
from refimpl.errors import InputError
from refimpl.expectations import as_path, as_texts, expect
from refimpl.ir import Program
from refimpl.layout import Layout
from refimpl.recursion import recurses_deeply
from verify.options import Options
from verify.result import Result


class HalidePipeline(Protocol):
    """A `halide.Func` or a `halide.Pipeline`."""

    def compile_to_lowered_stmt(self, *arguments: Any, **keywords: Any) -> None: ...


Source: TypeAlias = Program | str | os.PathLike[str] | HalidePipeline
Shapes: TypeAlias = Mapping[str, str | int | Sequence[str | int]]
Folders: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Macros: TypeAlias = str | Iterable[str] | Mapping[str, str | int]


class ProofKeywords(TypedDict, total=False):
    """The keywords of `prove`, for functions that pass them on."""

    assume: str | Iterable[str]
    shapes: Shapes | None
    layouts: Mapping[str, str | Layout] | None
    aligned: Mapping[str, int] | None
    outputs: str | Iterable[str]
    allow_algebra: bool
    timeout: float | None
    certificate: str | os.PathLike[str] | None
    include: Folders
    define: Macros
    target: str | None


class _Answer(Result):
    """Any object is true by default, so `assert prove(...)` would pass on a refutation."""

    def __bool__(self) -> bool:
        raise TypeError("a Result is neither true nor false; compare its verdict, or use testing.assert_equivalent")


def load(
    path: str | os.PathLike[str],
    *,
    shapes: Shapes | None = None,
    include: Folders = (),
    define: Macros = (),
    target: str | None = None,
) -> Program:
    """Reads a PROGRAM as the command line does. `shapes` gives the extents of C pointers: `{"A": "M,K"}`.

    `include`, `define` and `target` are `-I`, `-D` and `--target`.
    """
    program = readers.load(as_path(path, "what is loaded"), _compiler(include, define, target))
    if shapes:
        from refimpl.conditions import with_shapes

        return with_shapes(program, _spelled(shapes))
    return program


def _compiler(include: Folders, define: Macros, target: str | None) -> readers.CompilerOptions:
    expect(target, str | None, "target", "a name such as 'aarch64'")
    folders = include if isinstance(include, Iterable) and not isinstance(include, str) else [include]
    macros = [f"{name}={value}" for name, value in define.items()] if isinstance(define, Mapping) else define
    return readers.CompilerOptions(
        tuple(str(as_path(f, "include")) for f in folders), as_texts(macros, "define"), target
    )


def _for_target(source: Source, compiler: readers.CompilerOptions) -> Program:
    is_path = isinstance(source, str | os.PathLike)
    return readers.load_for(as_path(source, "what is loaded"), compiler) if is_path else as_program(source)


def as_program(source: Source) -> Program:
    if isinstance(source, str | os.PathLike):
        return readers.load(as_path(source, "what is loaded"))
    if isinstance(source, Program):
        return source
    from refimpl.readers.halide.objects import is_pipeline, read_pipeline

    if not is_pipeline(source):
        raise InputError(f"expected a path, or a program from load or Package.add, not a {type(source).__name__}")
    return read_pipeline(source)


@recurses_deeply
def run(program: Source, *arrays: Any) -> None:
    """Interprets `program` in place. Sizes that the arrays' shapes determine may be left out.

    A tensor of a `Pool` stands for a pool parameter and its table.
    """
    from refimpl import interpreter

    interpreter.run(as_program(program), *arrays)


@recurses_deeply
def prove(
    before: Source,
    after: Source | None = None,
    *,
    assume: str | Iterable[str] = (),
    shapes: Shapes | None = None,
    layouts: Mapping[str, str | Layout] | None = None,
    aligned: Mapping[str, int] | None = None,
    points_to: Mapping[str, str] | None = None,
    in_place: Mapping[str, str] | None = None,
    outputs: str | Iterable[str] = (),
    allow_algebra: bool = False,
    timeout: float | None = Options.timeout,
    certificate: str | os.PathLike[str] | None = None,
    include: Folders = (),
    define: Macros = (),
    target: str | None = None,
) -> Result:
    """Proves that `after` computes what `before` does, or finds a counterexample. With one program, proves it safe.

    The keywords are the flags of `nestproof prove`, and names in them are those of `before`.
    """
    _check_timeout(timeout)
    expect(layouts, Mapping | None, "layouts", "a dictionary such as {'x': 'NHWC8h8w32c'}")
    expect(aligned, Mapping | None, "aligned", "a dictionary such as {'x': 128}")
    expect(points_to, Mapping | None, "points_to", "a dictionary such as {'input': 'channels or zero'}")
    expect(in_place, Mapping | None, "in_place", "a dictionary such as {'y': 'x'}")
    expect(allow_algebra, bool, "allow_algebra", "True or False")
    folder = None if certificate is None else as_path(certificate, "certificate")
    options = Options(
        assume=as_texts(assume, "assume"),
        shapes=_spelled(shapes or {}),
        layouts={name: str(layout) for name, layout in (layouts or {}).items()},
        outputs=as_texts(outputs, "outputs"),
        timeout=timeout,
        certificate=certificate is not None,
        algebra=allow_algebra,
        aligned=dict(aligned or {}),
        in_place=dict(in_place or {}),
        points_to={name: str(extent) for name, extent in (points_to or {}).items()},
    )
    if folder is not None:
        from verify.certificate import discard, save

        discard(folder, keep=[source for source in (before, after) if isinstance(source, str | os.PathLike)])
    given = [before] if after is None else [before, after]
    paths = [as_path(source, "what is loaded") for source in given if isinstance(source, str | os.PathLike)]
    sources, read = (paths, None) if len(paths) == len(given) else (given, _for_target)
    first, *others = load_in_place(sources, _compiler(include, define, target), options.in_place, read)[0]
    second = next(iter(others), None)
    result = verify.prove(first, second, options)
    if witness := result.counterexample:  # Its inputs become what `run` takes.
        programs = {"before": first, "after": second or first}
        inputs = {side: logical_by_name(programs[side], stored) for side, stored in witness.inputs.items()}
        result = replace(result, counterexample=replace(witness, inputs=inputs))
    if folder is not None and is_accepted(result.verdict, allow_reassociation=True):
        save(result, folder, first, second, options)
    return _Answer(**vars(result))


@recurses_deeply
def recheck(folder: str | os.PathLike[str], *, solver: str = "z3", timeout: float | None = Options.timeout) -> Result:
    """Checks what `prove(certificate=folder)` saved. The verdict is `unknown` unless the certificate stands."""
    from verify.recheck import recheck

    _check_timeout(timeout)
    return _Answer(**vars(recheck(as_path(folder, "folder"), solver, timeout)))


def _check_timeout(timeout: object) -> None:
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"the timeout must be a positive number of seconds or None, not {timeout!r}")


def _spelled(shapes: Shapes) -> dict[str, str]:
    if not isinstance(shapes, Mapping):
        raise InputError(f"shapes must map names to extents, like {{'A': 'M,K'}}, not be {shapes!r}")
    return {
        name: ",".join(map(str, shape)) if isinstance(shape, Iterable) and not isinstance(shape, str) else str(shape)
        for name, shape in shapes.items()
    }
