"""One run of a built kernel: the runner's end of the conversation with runtime/harness.c."""

from __future__ import annotations

import math
import signal
import struct
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hexagon_backend.c.scratch import ALIGNMENT
from hexagon_backend.c.types import HALVES
from hexagon_backend.run.executable import Kernel
from hexagon_backend.run.library import ANSWER_BYTES, CALL_BYTES, answers_to, result_of
from hexagon_backend.run.report import Counters, RunFailure, Status
from hexagon_backend.run.toolchain import MissingToolchain, raise_if_short
from refimpl.errors import InputError, shortage
from refimpl.ir import Buffer, Var

_DONE, _LIBRARY_CALL, _FAULT, _FAILURE = range(1, 5)
_INTACT = -(1 << 31)
_LARGEST_BUFFER = 1 << 30
_CALLS_BEFORE_A_SURVEY = 200
_MOST_SURVEYED_BYTES = 1 << 28

Arguments = Mapping[Var | Buffer, Any]


class Placement(IntEnum):
    """A buffer touches the guard page before it or the one after it, or else has no more than its alignment."""

    AT_START = 0
    AT_END = 1
    SKEWED = 2


@dataclass(frozen=True)
class Outcome:
    arrays: dict[Buffer, NDArray[Any]]
    counters: Counters
    library_calls: int


def run_once(
    command: Sequence[str], kernel: Kernel, arguments: Arguments, *, placement: Placement, timeout: float
) -> Outcome:
    """Raises RunFailure."""

    def attempt(**library: Any) -> Outcome:
        return _run(command, _Conversation(kernel, arguments, placement, **library), timeout)

    with suppress(_TooManyCalls):
        return attempt(patience=_CALLS_BEFORE_A_SURVEY)
    # Waiting for each library result is slow. A survey lists the calls, so that most can be answered in advance.
    calls = bytearray()
    with suppress(RunFailure, _TooManyCalls):
        attempt(survey=calls, patience=_MOST_SURVEYED_BYTES // ANSWER_BYTES)
    return attempt(answers=answers_to(calls))


class _TooManyCalls(Exception):
    pass


def _run(command: Sequence[str], conversation: _Conversation, timeout: float) -> Outcome:
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        except OSError as error:
            raise shortage(error) or MissingToolchain(f"cannot run {command[0]}: {error.strerror}") from None
        expired = threading.Event()

        def stop() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), stop)
        timer.daemon = True
        assert process.stdin and process.stdout
        try:
            timer.start()
            return conversation.hold(process.stdin, process.stdout)
        except (EOFError, BrokenPipeError):
            status = process.wait()
            if expired.is_set():
                raise RunFailure(Status.HANG, f"the kernel did not finish in {timeout:g} s") from None
            log.seek(0)
            raise_if_short(command[0], told := log.read(2000).decode(errors="replace"))
            raise RunFailure(Status.CRASH, _death(status, told)) from None
        finally:
            timer.cancel()
            process.kill()
            process.wait()
            process.stdout.close()
            with suppress(BrokenPipeError):
                process.stdin.close()


def _death(status: int, log: str) -> str:
    if "ERROR:" in log:
        return f"qemu itself failed, as it does on an instruction it cannot decode: {' '.join(log.split())}"
    cause = f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"
    return f"the kernel {cause}" + (f" ({' '.join(log.split())})" if log.strip() else "")


class _Conversation:
    """`patience` bounds the library calls that reach the runner. A `survey` gathers them without answering."""

    def __init__(
        self,
        kernel: Kernel,
        arguments: Arguments,
        placement: Placement,
        *,
        patience: float = math.inf,
        survey: bytearray | None = None,
        answers: bytes = b"",
    ) -> None:
        self.kernel, self.placement = kernel, placement
        self.patience, self.survey, self.answers = patience, survey, answers
        self.nodes = kernel.interface.nodes
        # A pointer that is never used may have no argument.
        self.values = [self._memory(node, arguments.get(node, ())) for node in self.nodes]

    @staticmethod
    def _memory(node: Var | Buffer, value: Any) -> NDArray[Any]:
        array = np.asarray(value, node.dtype.numpy)
        if array.nbytes > _LARGEST_BUFFER:
            raise InputError(f"'{node.name}' takes {array.nbytes} bytes, which is too large to run", node.position)
        return array.astype(np.float32) if isinstance(node, Var) and node.dtype in HALVES else array

    def _take(self, count: int) -> bytes:
        data = self.replies.read(count)
        if len(data) < count:
            raise EOFError
        return data

    def _words(self, count: int, code: str = "I") -> tuple[int, ...]:
        return struct.unpack(f"<{count}{code}", self._take(4 * count))

    def hold(self, requests: IO[bytes], replies: IO[bytes]) -> Outcome:
        self.replies = replies
        settings = (len(self.nodes), self.placement, self.survey is not None, len(self.answers) // ANSWER_BYTES)
        requests.write(struct.pack("<4I", *settings) + self.answers)
        for node, value in zip(self.nodes, self.values, strict=True):
            alignment = ALIGNMENT if node in self.kernel.aligned else value.itemsize
            alignment = max(alignment, self.kernel.promised.get(node.name, 1))
            requests.write(struct.pack("<2I", value.nbytes, alignment) + value.tobytes())
        requests.flush()
        while (tag := self._words(1)[0]) == _LIBRARY_CALL:
            self.patience -= 1
            if self.patience < 0:
                raise _TooManyCalls
            if self.survey is not None:
                self.survey += self._take(CALL_BYTES)
            else:
                requests.write(result_of(self._take(CALL_BYTES)))
                requests.flush()
        if tag == _FAULT:
            region, offset = self._words(2, "i")
            where = "memory outside every buffer" if region < 0 else self._outside(region, offset)
            raise RunFailure(Status.CRASH, f"the kernel accessed {where}")
        if tag == _FAILURE:
            raise RunFailure(Status.CRASH, self._take(self._words(1)[0]).decode(errors="replace"))
        if tag != _DONE:
            raise RunFailure(Status.CRASH, "the kernel corrupted the harness")
        return self._results()

    def _results(self) -> Outcome:
        *counts, calls, regions = self._words(5)
        for region, offset in enumerate(self._words(regions, "i")):
            if offset != _INTACT:
                raise RunFailure(Status.CRASH, f"the kernel wrote {self._outside(region, offset)}")
        after = [np.frombuffer(self._take(value.nbytes), value.dtype).reshape(value.shape) for value in self.values]
        arrays = {node: array for node, array in zip(self.nodes, after, strict=True) if isinstance(node, Buffer)}
        arrays = {buffer: array for buffer, array in arrays.items() if buffer.shape is not None}
        return Outcome(arrays, Counters(*counts), calls)

    def _outside(self, region: int, offset: int) -> str:
        if region >= len(self.nodes) and self.kernel.has_tables:
            return f"outside a table of pointers or what an entry points to, at byte {offset}"
        if region >= len(self.nodes):
            has_chunks = len(self.nodes) > len(self.kernel.interface.parameters)
            return f"outside {'a chunk or ' * has_chunks}its scratch, at byte {offset}"
        return f"outside '{self.nodes[region].name}', at byte {offset} of {self.values[region].nbytes}"
