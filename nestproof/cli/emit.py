"""`nestproof emit`."""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path

import hexagon_backend
from nestproof.cli import flags
from nestproof.cli.outcome import Outcome, Status
from nestproof.cli.terminal import progress
from nestproof.gate.backend_stages import emit_stage
from refimpl.errors import InputError, Position


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM")
    summary = "where NAME.c and NAME.h go"
    parser.add_argument("-o", "--folder", type=flags.folder, metavar="FOLDER", required=True, help=summary)
    parser.add_argument("--name", help="the C function's name (default: the program's)")
    flags.add_c_flags(parser)
    flags.add_require_vectors(parser)


def _keep_if_foreign(path: Path) -> None:
    """NAME is the program's by default, so NAME.c may well be the user's own source."""
    if not path.is_file():
        return
    with suppress(OSError), path.open("rb") as file:
        if b"emitted by nestproof" not in file.readline().lower():
            cause = "nestproof did not emit this file, and leaves it as it is; choose another folder or --name"
            raise InputError(cause, Position(str(path)))


def execute(arguments: argparse.Namespace) -> Outcome:
    with progress("emitting"):
        emitted = hexagon_backend.emit(flags.load_shaped(arguments.program, arguments), arguments.name)
    for suffix in ("c", "h"):
        _keep_if_foreign(Path(arguments.folder, f"{emitted.name}.{suffix}"))
    stage = emit_stage(emitted, arguments.require_vectors)
    files = [str(path) for path in emitted.write(arguments.folder)] if stage.state.passes else []
    done = f"wrote {' and '.join(files)}" if files else "nothing was written"
    report = {"name": emitted.name, "files": files} | stage.data
    text = "\n".join([*stage.details, f"{done}: {stage.message}"])
    return Outcome(Status.OK if files else Status.FAILED, report, text)
