"""What takes the place of one pool and its table in a reduced program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable

from refimpl.immutable import immutable
from refimpl.ir import Buffer, Stmt


@immutable
class Extra:
    """A further parameter of both programs, for memory of the pool that holds no element of the tensor.

    With a `mirror` it is compared: that is what the other program does to it, to state what it must hold on exit.
    Two indirect tensors that are paired share the extras whose `kind` is equal.
    """

    buffer: Buffer
    kind: Hashable
    mirror: Callable[[Buffer], Stmt] | None = None


class PoolModel(ABC):
    """`tensor` is the plain parameter. `first` and `last` run around the body."""

    def __init__(self, pool: Buffer, is_written: bool) -> None:
        assert pool.indirect
        self.pool, self.held, self.is_written = pool, pool.indirect, is_written
        self.tensor = Buffer(pool.name, pool.dtype, self.held.shape, position=pool.position)
        self.extras: list[Extra] = []
        self.first: list[Stmt] = []
        self.last: list[Stmt] = []

    @abstractmethod
    def rewrite(self, body: Stmt) -> Stmt:
        """`body` without the pool and the table."""
