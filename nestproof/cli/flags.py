"""Flags that several commands share."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

from nestproof.oracle.in_place import load_in_place
from nestproof.programs import load
from refimpl.conditions import with_shapes
from refimpl.files import keep_if_source
from refimpl.in_place import in_one_buffer
from refimpl.ir import Program
from refimpl.readers.c.options import TARGETS, CompilerOptions
from verify.options import Options

_MOST_DIGITS = 100


def seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not '{text}'")


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if len(text) > _MOST_DIGITS:
            raise argparse.ArgumentTypeError(f"expected a whole number of at most {_MOST_DIGITS} digits")
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, not '{text}'")
        return int(text)

    return convert


def _named(text: str) -> str:
    """An empty name, as from a shell variable that is not set, would stand for the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return text


def output_file(text: str) -> str:
    """Refused before any work is done."""
    keep_if_source(_named(text))
    if os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"expected a file's name, but '{text}' is a folder")
    return text


def folder(text: str) -> str:
    if os.path.exists(_named(text)) and not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"expected a folder, but '{text}' is a file")
    return text


def _add_mapping(parser: argparse.ArgumentParser, flag: str, example: str, convert: Any, summary: str) -> None:
    """A repeatable NAME=VALUE flag, gathered in a dictionary."""

    class Gather(argparse.Action):
        def __call__(self, _: Any, namespace: Any, text: str | Sequence[Any] | None, option: Any = None) -> None:
            name, _, value = (part.strip() for part in str(text).partition("="))
            known = getattr(namespace, self.dest)
            if not name or not value:
                raise argparse.ArgumentError(self, f"expected something like {example}, not '{text}'")
            if name in known:
                raise argparse.ArgumentError(self, f"'{name}' is given twice")
            try:
                setattr(namespace, self.dest, {**known, name: convert(value)})
            except argparse.ArgumentTypeError as error:
                raise argparse.ArgumentError(self, str(error)) from None

    parser.add_argument(f"--{flag}", dest=f"{flag}s", action=Gather, default={}, metavar=example, help=summary)


def add_c_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-I", dest="include", action="append", default=[], metavar="DIR", help="a folder of C headers")
    add("-D", dest="define", action="append", default=[], metavar="NAME[=VALUE]", help="a C macro")
    add("--target", choices=TARGETS, help="whose C types and predefined macros apply (default: x86_64)")
    _add_mapping(parser, "shape", "A=M,K", str, "the extents of a C pointer")


def compiler_options(arguments: argparse.Namespace) -> CompilerOptions:
    return CompilerOptions(tuple(arguments.include), tuple(arguments.define), arguments.target)


def load_all(paths: Sequence[str], arguments: argparse.Namespace) -> list[Program]:
    """It sets `--target`, if one program's headers call for one."""
    programs, compiler = load_in_place(paths, compiler_options(arguments), getattr(arguments, "in-places", {}))
    arguments.target = compiler.target
    return programs


def load_shaped(path: str, arguments: argparse.Namespace) -> Program:
    """Under the flags of `add_c_flags` and `add_in_place`."""
    if in_place := getattr(arguments, "in-places", {}):
        return in_one_buffer(with_shapes(load_all([path], arguments)[0], arguments.shapes), in_place)
    return load(
        path, shapes=arguments.shapes, include=arguments.include, define=arguments.define, target=arguments.target
    )


def add_layout(parser: argparse.ArgumentParser, summary: str) -> None:
    _add_mapping(parser, "layout", "x=NHWC8h8w32c", str, summary)


def add_in_place(parser: argparse.ArgumentParser) -> None:
    _add_mapping(parser, "in-place", "y=x", str, "the two parameters are one buffer")


def add_call_flags(parser: argparse.ArgumentParser) -> None:
    _add_mapping(parser, "aligned", "x=128", whole_number(1), "the caller aligns x to so many bytes")
    add_in_place(parser)
    summary = "compare only these buffers"
    parser.add_argument("--output", dest="outputs", action="append", default=[], metavar="NAME", help=summary)


def add_size(parser: argparse.ArgumentParser, summary: str) -> None:
    _add_mapping(parser, "size", "n=8", whole_number(0), summary)


def add_timeout(parser: argparse.ArgumentParser, default: float | None) -> None:
    otherwise = f"{default:g}" if default else f"{Options.timeout:g} for each proof"
    summary = f"seconds for the whole call, ending in 'unknown' (default: {otherwise})"
    parser.add_argument("--timeout", type=seconds, default=default, metavar="S", help=summary)


def add_require_vectors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--require-vectors", action="store_true", help="fail if a vector loop stays scalar")


def add_runner_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="fail if a stage was modelled or could not run")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="S", help="for the inputs (default: 0)")


def add_contract_flags(parser: argparse.ArgumentParser, layout_summary: str) -> None:
    """What a kernel's callers promise."""
    parser.add_argument(
        "--assume",
        action="append",
        default=[],
        metavar="FACT",
        help="a fact about sizes, data or null pointers, such as 'N %% 8 == 0' or '0 <= idx[i] < n'",
    )
    add_c_flags(parser)
    add_layout(parser, layout_summary)
    _add_mapping(parser, "points-to", "'x=EXTENT [or zero]'", str, "what each entry of the table of pointers x reaches")
    add_call_flags(parser)


def add_proof_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_contract_flags(parser, "AFTER holds x in this layout")
    add("--allow-reassociation", action="store_true", help="accept float sums in another order or grouping")
    add("--allow-algebra", action="store_true", help="look for, and accept, outputs that are equal as real numbers")
    add("--counterexample", type=folder, metavar="DIR", help="save the inputs of a counterexample, for 'nestproof run'")


def proof_options(arguments: argparse.Namespace, timeout: float | None, certificate: bool = False) -> Options:
    assume, outputs = tuple(arguments.assume), tuple(arguments.outputs)
    promises = {"aligned": arguments.aligneds, "points_to": getattr(arguments, "points-tos")}
    return Options(
        assume,
        arguments.shapes,
        arguments.layouts,
        outputs,
        timeout,
        certificate,
        in_place=getattr(arguments, "in-places"),
        algebra=arguments.allow_algebra,
        **promises,
    )
