"""Printing, and one line of progress on a terminal."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from nestproof.reports import github
from nestproof.reports.characters import printable
from refimpl.errors import InputError

_QUIET_SECONDS = 0.5
_CLEAR = "\r\x1b[K"


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _clear_line() -> None:
    if _is_terminal():
        _draw("")


def _draw(line: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        os.write(sys.stderr.fileno(), (_CLEAR + printable(line)[: width - 1]).encode(errors="replace"))


def _discard(descriptor: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_RDWR)) != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)
    os.set_inheritable(descriptor, True)


def replace_closed_streams() -> None:
    """Otherwise the next file that is opened would get the number of one, and all that is printed on it."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _discard(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))


def print_annotations(report: Mapping[str, Any], on_error_stream: bool) -> None:
    """GitHub Actions reads both streams."""
    stream = sys.stderr if on_error_stream else sys.stdout
    try:
        for line in github.annotation_lines(report) if github.is_watching() else ():
            print(line, file=stream, flush=True)
    except OSError:
        _discard(stream.fileno())


def print_error(text: str) -> None:
    """If standard error cannot be written, the exit status is all that is left to tell."""
    try:
        print(github.harmless(text), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr.fileno())


def print_now(text: str) -> None:
    """Prints on standard output, in place of the progress, which comes back at its next tick."""
    _clear_line()
    try:
        print(github.harmless(text), flush=True)
    except OSError as error:
        _discard(sys.stdout.fileno())  # Or Python tries to flush again at exit.
        if not isinstance(error, BrokenPipeError):  # `| head` is no failure
            raise InputError(f"cannot write the report: {error.strerror}") from None


@contextmanager
def progress(activity: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that names the current activity. Quick work, and work without a terminal, shows nothing.

    A timer signal redraws the line: a thread could be holding a lock when the prover forks.
    """
    start, owner = time.monotonic(), os.getpid()

    def update(text: str) -> None:
        nonlocal activity
        activity = text

    def draw(*_: object) -> None:
        if os.getpid() == owner:
            _draw(" ".join(f"[{time.monotonic() - start:.0f} s] {activity}".split()))

    if not _is_terminal():
        yield update
        return
    previous = signal.signal(signal.SIGALRM, draw)
    signal.setitimer(signal.ITIMER_REAL, _QUIET_SECONDS, 0.25)
    try:
        yield update
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        _clear_line()
