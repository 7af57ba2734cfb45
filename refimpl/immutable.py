"""Dataclasses that are quick to define, for the readers and the prover.

`dataclass(frozen=True)` compiles six methods for each class, which took a sixth of a short proof. Here it compiles
only `__init__`, and mypy is what refuses an assignment. Classes that users meet stay frozen dataclasses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def immutable(kind: type[T], /) -> type[T]: ...
@overload
def immutable(*, eq: bool = True, kw_only: bool = False) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(kind: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """Instances of one class are equal if their fields are; or, without `eq`, only to themselves."""
    if kind is None:
        return lambda kind: _define(kind, eq, kw_only)
    return _define(kind, eq, kw_only)


def _define(kind: Any, eq: bool, kw_only: bool) -> Any:
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` would write one from the signature
    dataclass(kind, repr=False, eq=False, kw_only=kw_only)
    compared = _tuple_of([each.name for each in fields(kind) if each.compare])

    def equals(self: object, other: object) -> bool:
        return compared(self) == compared(other) if other.__class__ is self.__class__ else NotImplemented

    methods: dict[str, Any] = {"__repr__": _spelled}
    if eq:
        methods |= {"__eq__": equals, "__hash__": lambda self: hash(compared(self))}
    for name, method in methods.items():
        if vars(kind).get(name) is None:
            setattr(kind, name, method)
    return kind


def _tuple_of(names: list[str]) -> Callable[[object], tuple[Any, ...]]:
    return attrgetter(*names) if len(names) > 1 else lambda self: tuple([getattr(self, name) for name in names])


def _spelled(self: Any) -> str:
    shown = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"
