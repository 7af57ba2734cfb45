"""Choices that are made where a thing is declared, but that only its later uses can get right.

A run over the program starts from the simplest choices. A use that contradicts one revises it and ends the run, and
the next run starts over. Each choice moves in one direction only, so the runs come to an end.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from refimpl.ir import DType
from refimpl.readers.c.model.values import Holding, Part
from refimpl.readers.c.syntax.types import RecordType


class Revised(Exception):
    """A decision has changed, so the present run is void."""


@dataclass
class Decisions:
    holdings: dict[Hashable, Holding] = field(default_factory=dict)
    in_memory: set[Hashable] = field(default_factory=set)  # variables and passed structs that are used as bytes
    shared: set[Hashable] = field(default_factory=set)  # a function's static numbers that a team of threads writes
    addresses: set[Hashable] = field(default_factory=set)  # integer variables that hold an address
    structs: dict[Hashable, RecordType] = field(default_factory=dict)  # what `void *` parameters point to
    written: set[Part] = field(default_factory=set)  # members of passed structs
    nullable: set[Hashable] = field(default_factory=set)  # passed structs whose pointer is tested
    unordered: set[Hashable] = field(default_factory=set)  # expressions whose operands affect each other
    compared: dict[Hashable, str] = field(default_factory=dict)  # the parameter that a table's entries may be
    lanes: dict[Hashable, tuple[DType, ...]] = field(default_factory=dict)  # of vector variables' homes; the last holds

    def move_to_memory(self, key: Hashable) -> None:
        self.in_memory.add(key)
        self.holdings.pop(key, None)  # that of a struct's copy
