"""The state of reading one TVM function."""

from __future__ import annotations

from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import DType, Var
from refimpl.ir.vectors import Value
from refimpl.readers.builder import Builder, accesses
from refimpl.readers.tvm import intrinsics, numbers
from refimpl.readers.tvm.numbers import Operand
from refimpl.readers.tvm.tensors import Storage, Tensor


@immutable
class Symbol:
    """A variable that nothing has given a value yet, as after `n = T.int32()`."""

    name: str
    dtype: DType


@immutable
class Mutable:
    """A local scalar that is assigned again, held in scratch of one element."""

    cell: Tensor


@immutable
class Thread:
    tag: str


Meaning: TypeAlias = Operand | Tensor | Storage | Symbol | Mutable | Thread


class Function(Builder[Meaning]):
    def __init__(self, file: str, *, older: bool) -> None:
        super().__init__(file)
        self.older = older  # TIR text, or the TVMScript from before `T.sblock`
        self.intrinsics = intrinsics.OLDER_FUNCTIONS if older else intrinsics.FUNCTIONS
        self.sizes: list[Var] = []
        self.scratch: list[Storage] = []
        self.thread_tags: dict[Var, str] = {}
        self.substituted: set[Var] = set()  # TVM evaluates their definitions anew at each use
        self.variables: set[Var] = set()  # definitions of which TVM keeps one for all the lanes of a loop
        self.lets: set[Var] = set()  # those of `T.let`
        self.layouts: set[Var] = set()  # offsets and strides that only lowering decides
        self.is_entry = False  # TVM marks it so just before it inserts barriers
        self.has_pipeline = False  # so far
        self.has_native_bfloat16 = False
        self.reorders = False

    def meaning(self, name: str) -> Meaning:
        found = self.find(name)
        if found is None:
            raise InputError(f"'{name}' is not defined")
        return found

    def operand(self, meaning: Meaning) -> Operand:
        match meaning:
            case Mutable():
                return accesses.load(self, meaning.cell.view, meaning.cell.scalar_indices([numbers.typed(0)]))
            case Symbol():
                raise InputError(f"'{meaning.name}' is declared, but no parameter or shape gives its value")
            case Thread():
                raise InputError(f"{meaning.tag} is declared, but not launched")
            case Tensor() | Storage():
                raise InputError(f"'{meaning.name}' is memory, not a value; it needs a subscript")
        return meaning

    def add_size(self, symbol: Symbol) -> None:
        self.sizes.append(size := Var(symbol.name, symbol.dtype, position=self.position))
        self.scopes[0][symbol.name] = Value(size)

    def define(self, name: str, value: Value) -> Value:
        """An immutable name. TVM's simplifier puts a constant in its place."""
        self.bind(name, held := value if numbers.known(value) is not None else accesses.snapshot(self, name, value))
        return held
