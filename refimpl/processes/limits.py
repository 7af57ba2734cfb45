"""What a child process may use, and why it gave no answer."""

from __future__ import annotations

import time
from typing import Any, Literal

from refimpl.immutable import immutable

GRACE_SECONDS = 5  # for a child to clean up


class Deadline:
    """The moment that lies `seconds` after this is made. It keeps that figure, for messages."""

    def __init__(self, seconds: float, left: float | None = None) -> None:
        self.seconds = seconds
        self.moment = time.monotonic() + (seconds if left is None else left)

    @property
    def left(self) -> float:
        return max(self.moment - time.monotonic(), 0)

    def ran_out(self, activity: str) -> str:
        return f"the timeout of {self.seconds:g} s ran out while {activity}"

    @staticmethod
    def earliest(*deadlines: Deadline | None) -> Deadline | None:
        return min(filter(None, deadlines), key=lambda deadline: deadline.moment, default=None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Deadline, (self.seconds, self.left)  # Another machine has another clock.


@immutable
class Limits:
    """`cpu_seconds` begin again with each message. `memory` is in bytes, beyond what the child starts with.

    `quiet` discards what the child writes on standard error. With `cleans_up`, the child is ended by an exception and
    not at once, so that it can end programs that it started and remove their files.
    """

    cpu_seconds: float | None = None
    memory: int | None = None
    quiet: bool = False
    cleans_up: bool = False


@immutable
class Stopped:
    """Stands for an answer that never came. Native code that runs out of memory mostly crashes, which is a death."""

    cause: Literal["time", "memory", "death"]
    detail: str  # completes "the process ..."
