"""Room for recursive walks. Each declaration nests the rest of its block, so ordinary programs outgrow Python's limit.

That limit and the stack's are raised only while a walk runs, because they are the caller's: Hypothesis, for one, warns
if a test changes the first. Iterative walks could not replace this, since users' subclasses of `Mutator` recurse too.
A thread's stack cannot grow, so a reader must refuse what is beyond `limits` before it recurses through native code.
"""

from __future__ import annotations

import os
import resource
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

__tracebackhide__ = True  # pytest leaves the wrapper out of a user's failure

_FRAMES = 150_000  # 15 for each level of the deepest program within the limits
_STACK_BYTES = 120 << 20  # Linux leaves 128 MB free below the main stack
_NATIVE_FRAMES = 10_000  # which fit a thread's stack of 8 MB

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class _Loan:
    """All threads share the limit, so the last walk to end is the one that puts it back."""

    limit_before: int
    stack_before: int
    walks: int = 0


_loans: list[_Loan] = []  # several if code that a walk calls, such as Hypothesis, lowers the limit again
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def deep_recursion() -> Iterator[None]:
    with _lock:
        if (limit := sys.getrecursionlimit()) < _FRAMES or not _loans:
            _loans.append(_Loan(limit, stack := resource.getrlimit(resource.RLIMIT_STACK)[0]))
            _limit_stack(stack if stack == resource.RLIM_INFINITY else max(stack, _STACK_BYTES))
            sys.setrecursionlimit(max(limit, _FRAMES))
        loan = _loans[-1]
        loan.walks += 1
    try:
        yield
    finally:
        with _lock:
            loan.walks -= 1
            while _loans and not _loans[-1].walks:
                _limit_stack(_loans[-1].stack_before)
                sys.setrecursionlimit(_loans.pop().limit_before)


def recurses_deeply(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def with_room(*args: P.args, **keywords: P.kwargs) -> R:
        with deep_recursion():
            return function(*args, **keywords)

    return with_room


def _limit_stack(size: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    with suppress(ValueError, OSError):  # macOS refuses.
        resource.setrlimit(resource.RLIMIT_STACK, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))


def parse_natively(parse: Callable[[str], R], text: str) -> R:
    """For `json.loads` and `ast.parse`, which go as deep as the recursion limit allows, and would overflow the stack.

    Other threads may need the raised limit, so most of it is used up by Python frames, which live on the heap.
    """
    if len(text) <= 2 * _NATIVE_FRAMES:
        return parse(text)

    def descend(frames: int) -> R | Exception:
        if frames > 0:
            return descend(frames - 1)
        try:
            return parse(text)
        except Exception as error:  # Raised from here, it would list every frame.
            return error.with_traceback(None)

    depth = sum(1 for _ in traceback.walk_stack(sys._getframe()))
    if isinstance(result := descend(sys.getrecursionlimit() - depth - _NATIVE_FRAMES), Exception):
        raise result
    return result
