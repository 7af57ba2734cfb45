"""Parameters that are tables of pointers to memory that is only read.

Such a table is two parameters. Row `k` of `*NAME` is what entry `k` points to. Rows that overlap in a real call are
just rows that agree in some elements, so a proof for all contents covers them. `NAME[k]` is 0, or else entry `k` is
the parameter that the program compares entries with. The reader marks this with
`Attribute("entries", that parameter's name or "", ..., table)`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from refimpl.errors import InputError
from refimpl.ir import (
    Apply,
    Attribute,
    Buffer,
    Expr,
    Let,
    Load,
    Mutator,
    Op,
    Program,
    Select,
    Var,
    build,
    find,
)
from refimpl.ir.analysis import written_buffers

ROWS = "*"


@dataclass(frozen=True)
class PointerTable:
    table: Buffer
    rows: Buffer
    compared: Buffer | None


def tables_of(program: Program) -> list[PointerTable]:
    named = {buffer.name: buffer for buffer in program.buffers}
    return [
        PointerTable(note.subject, named[ROWS + note.subject.name], named.get(str(note.value)))
        for note in find(Attribute, program)
        if note.key == "entries" and isinstance(note.subject, Buffer) and ROWS + note.subject.name in named
    ]


def with_entries_that_may_be(program: Program, found: PointerTable, other: Buffer | None) -> Program:
    """The program for calls in which each entry has a row of its own, or else is `other`."""
    if other is not None and other in written_buffers(program):
        raise InputError(f"the entries of '{found.table.name}' cannot be '{other.name}', which is written")
    if other is found.compared:
        return program
    if other is not None and (found.compared or other.dtype is not found.rows.dtype):
        cause = f"are compared with '{found.compared.name}'" if found.compared else f"point to {found.rows.dtype}"
        raise InputError(f"the entries of '{found.table.name}' {cause}, so they cannot be '{other.name}'")
    rewritten: Program = (_Redirecting(found, other) if other else _Untagging(found.table)).mutate(program)
    renamed: Program = _Renaming(found.table, other.name if other else "").mutate(rewritten)
    return renamed


class _Renaming(Mutator):
    """So that whoever builds the table for a run knows what an entry that is not 0 stands for."""

    def __init__(self, table: Buffer, other: str) -> None:
        super().__init__()
        self.table, self.other = table, other

    def mutate_Attribute(self, note: Attribute) -> Any:
        if note.key == "entries" and note.subject is self.table:
            return replace(note, value=self.other)
        return self.mutate_children(note)


class _Redirecting(Mutator):
    """For a program that never asks."""

    def __init__(self, found: PointerTable, other: Buffer) -> None:
        super().__init__()
        self.found, self.other = found, other

    def mutate_Load(self, load: Load) -> Expr:
        load = self.mutate_children(load)
        if load.buffer is not self.found.rows:
            return load
        entry, offset = load.indices
        is_other = build.apply(Op.NE, replace(load, buffer=self.found.table, indices=(entry,)), 0)
        return Select(is_other, replace(load, buffer=self.other, indices=(offset,)), load, position=load.position)


class _Untagging(Mutator):
    """Each entry is still read, which checks that the table has it."""

    def __init__(self, table: Buffer) -> None:
        super().__init__()
        self.table, self.false = table, set[Var]()

    def _is_tag_test(self, expr: Expr) -> bool:
        match expr:
            case Apply(op=Op.NE, operands=(Load() as load, _)):
                return load.buffer is self.table
        return False

    def mutate_Let(self, let: Let) -> Any:
        if not self._is_tag_test(let.value):
            return self.mutate_children(let)
        self.false.add(let.var)
        return replace(let, body=self.mutate(let.body))

    def mutate_Apply(self, node: Apply) -> Expr:
        return Select(node, build.FALSE, build.FALSE) if self._is_tag_test(node) else self.mutate_children(node)

    def mutate_Var(self, var: Var) -> Expr:
        return build.FALSE if var in self.false else var
