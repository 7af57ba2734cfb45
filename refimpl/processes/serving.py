"""The child's side."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from refimpl.errors import InputError, shortage
from refimpl.immutable import immutable
from refimpl.processes.limits import GRACE_SECONDS, Limits, Stopped

Send: TypeAlias = Callable[[Any], None]

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1


@immutable
class Answer:
    """A child's last message."""

    value: Any = None
    error: Exception | None = None


def _clean_up(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(GRACE_SECONDS)  # The parent may be gone, and cleaning up may hang.
    raise SystemExit(1)


def _raise_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops what is raised in a finaliser, and Z3's objects have many."""
    if lost.exc_type is SystemExit:
        signal.signal(signal.SIGALRM, _clean_up)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
    else:
        sys.__unraisablehook__(lost)


def _take_own_signals(limits: Limits) -> None:
    """The parent hears the terminal's signals too, and then ends the child."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGALRM, signal.SIGPROF, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    if limits.cleans_up:
        signal.signal(signal.SIGTERM, _clean_up)
        sys.unraisablehook = _raise_again
        for number in (signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, lambda *_: None)  # The programs that it starts would inherit SIG_IGN.
    # Ignoring them is not enough: Z3 sets a handler of its own, and would answer `unknown`.
    signal.pthread_sigmask(signal.SIG_SETMASK, () if limits.cleans_up else (signal.SIGINT, signal.SIGHUP))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM if limits.cleans_up else signal.SIGKILL)


def _take_limits(limits: Limits) -> None:
    if limits.memory is not None and sys.platform == "linux":
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or used + limits.memory < soft:
            resource.setrlimit(resource.RLIMIT_AS, (used + limits.memory, hard))
    if limits.quiet:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def serve(work: Callable[[Send], Any], limits: Limits, pipe: Connection, parent: int) -> NoReturn:
    def send(message: Any) -> None:
        pipe.send(message)
        signal.setitimer(signal.ITIMER_PROF, limits.cpu_seconds or 0)

    try:
        gc.freeze()  # The parent's garbage is the parent's to finalise.
        gc.set_threshold(250_000)  # Readers and proofs make many objects and little garbage.
        _take_own_signals(limits)
        _take_limits(limits)
        signal.setitimer(signal.ITIMER_PROF, limits.cpu_seconds or 0)
        if os.getppid() == parent:
            pipe.send(Answer(work(send)))
    except InputError as error:
        error.__traceback__ = error.__context__ = error.__cause__ = None  # Dask makes them pickle, however deep.
        pipe.send(Answer(error=error))
    except MemoryError:
        pipe.send(Answer(Stopped("memory", "ran out of memory")))
    except Exception as error:
        pipe.send(Answer(error=shortage(error) or RuntimeError(f"a child process failed:\n{traceback.format_exc()}")))
    finally:
        os._exit(0)


def serve_from_input() -> NoReturn:
    """What a new interpreter runs. Standard input holds the other arguments of `serve`, and then the work."""
    limits, descriptor, parent = pickle.load(sys.stdin.buffer)
    os.set_inheritable(descriptor, False)
    serve(lambda send: pickle.load(sys.stdin.buffer)(send), limits, Connection(descriptor, readable=False), parent)
