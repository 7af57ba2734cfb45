"""The command line. Each command is a module here with `add_arguments(parser)` and `execute(arguments) -> Outcome`.

Only the module of the command that was asked for is imported.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
import resource
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.terminal import print_annotations, print_error, print_now, replace_closed_streams
from refimpl.errors import InputError, shortage
from refimpl.recursion import recurses_deeply

COMMANDS = {
    "check": "interpret, prove, emit, compile, run and compare each kernel of specs and manifests",
    "prove": "prove two programs equivalent or find a counterexample; with one program, prove it safe",
    "recheck": "check a saved proof again, with the checker alone",
    "run": "interpret a program on the arrays of an .npz file",
    "emit": "write a program as C for Hexagon HVX",
    "compare": "run your own C on Hexagon HVX and compare it with a reference program",
    "fuzz": "turn the interpreter, the prover, the readers and the emitter on each other, with random programs",
    "bisect": "find the first step of a pass pipeline that breaks",
    "show": "print a program as it was read, with its scratch memory and copies",
    "init": "write a starter spec",
}

_LEAST_MEBIBYTES = 240
_EPILOG = """\
A PROGRAM is a .c, .mlir, .stmt, .tvm.py, .tir or .json file, or spec.py:NAME. FILE:NAME picks one of several functions.
Exit status: 0 proved, 1 refuted or not accepted, 2 bad input, 3 unknown, 70 a bug in nestproof.
Run 'nestproof COMMAND --help' for a command's flags."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")

    def print_help(self, file: object = None) -> None:
        print_now(self.format_help().rstrip())


def _parser() -> _Parser:
    listing = "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        "nestproof",
        usage="nestproof COMMAND [ARGUMENT ...]",
        description=f"Prove that an optimised loop nest computes what the plain one does.\n\ncommands:\n{listing}",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    return parser


def _require_address_space() -> None:
    """With less, a native library fails as it loads, and may exit with the status that means refuted."""
    if 0 <= (limit := resource.getrlimit(resource.RLIMIT_AS)[0] >> 20) < _LEAST_MEBIBYTES:
        raise InputError(f"there is not enough memory: the limit is {limit} MiB, which is under {_LEAST_MEBIBYTES}")


def _dispatch(words: Sequence[str]) -> Outcome:
    if words and words[0] == "--json" and len(words) > 1:
        words = [*words[1:], "--json"]
    first = _parser().parse_args(words[:1])
    if first.version:
        version = import_module("nestproof").__version__
        return Outcome(Status.OK, {"version": version}, f"nestproof {version}")
    if first.command is None:
        raise InputError(f"expected a command: {', '.join(COMMANDS)} (see 'nestproof --help')")
    _require_address_space()
    command = import_module(f"{__name__}.{first.command}")
    parser = _Parser(f"nestproof {first.command}", description=COMMANDS[first.command], allow_abbrev=False)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object on standard output")
    arguments = parser.parse_intermixed_args(words[1:])
    outcome: Outcome = command.execute(arguments)
    return outcome


def _attempt(words: Sequence[str]) -> Outcome:
    try:
        return _dispatch(words)
    except InputError as error:
        return Outcome.error(Status.BAD_INPUT, error.cause, error.position)
    except KeyboardInterrupt:
        return Outcome.error(Status.INTERRUPTED, "interrupted")
    except Exception as error:
        if lack := shortage(error):
            return Outcome.error(Status.BAD_INPUT, lack.cause, lack.position)
        import traceback

        print_error(traceback.format_exc().rstrip())
        return Outcome.error(Status.INTERNAL_ERROR, f"internal error, not a verdict: {type(error).__name__}: {error}")


@recurses_deeply
def run_command(words: Sequence[str]) -> int:
    """Runs one command line, prints its report and returns its exit status."""
    outcome = _attempt(words)
    failed = "error" in outcome.report
    if failed:
        print_error(f"nestproof: {outcome.text}")
    try:
        if "--json" in words:
            print_now(json.dumps(outcome.report, indent=2))
        elif not failed:
            print_now(outcome.text)
    except InputError as error:
        print_error(f"nestproof: {error}")
        return Status.BAD_INPUT
    print_annotations(outcome.report, on_error_stream="--json" in words)
    return outcome.status


def main() -> int:
    replace_closed_streams()
    # Unwinding, as for Ctrl-C, ends the child processes and removes partial files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is inherited as ignored, every compiler seems to succeed.
    # Nothing here calls BLAS, and starting its threads is a good part of importing numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(250_000)  # The imports alone make half as many objects, and no garbage.
    status = run_command(sys.argv[1:])
    gc.freeze()  # Skips a last collection of everything that was imported.
    return int(status)
