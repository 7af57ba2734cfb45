"""What a C compiler would be told: where headers are, which macros are defined, and the target."""

from __future__ import annotations

import re

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import DType


@immutable
class Target:
    name: str
    flags: tuple[str, ...]
    pointer_bits: int
    has_half_arithmetic: bool  # otherwise `_Float16` expressions are evaluated in `float`
    headers: str  # a pattern for the names of the vendor's
    array_alignment: int = 1  # what the ABI gives a variable that is an array of 16 bytes or more

    def computes_in_float(self, dtype: DType) -> bool:
        return dtype is DType.bfloat16 or (dtype is DType.float16 and not self.has_half_arithmetic)


_HVX = ("--target=hexagon-unknown-linux-musl", "-mv68", "-mhvx", "-mhvx-length=128b")
TARGETS = {
    target.name: target
    for target in (
        Target("x86_64", ("--target=x86_64-linux-gnu",), 64, False, r"\w+intrin\.h", 16),
        Target("aarch64", ("--target=aarch64-linux-gnu",), 64, True, r"arm_\w+\.h"),
        Target("hexagon", _HVX, 32, True, r"(?:hvx_)?hexagon_\w+\.h"),
    )
}
_DEFINITION = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?(=[^\n\r\0]*)?")


class OtherTarget(InputError):
    """No target was given, and the file includes a header of the one that `cause` names."""


@immutable
class CompilerOptions:
    """`-I`, `-D` and `--target`; and `--in-place`, in the names of the one function that is read.

    `kept_in` is a folder for programs that were read, which no other version of this code or of clang may use.
    """

    include: tuple[str, ...] = ()
    define: tuple[str, ...] = ()
    target: str | None = None
    in_place: tuple[tuple[str, str], ...] = ()
    kept_in: str | None = None

    def as_flags(self) -> list[str]:
        given = [*(("-I", folder) for folder in self.include), *(("-D", macro) for macro in self.define)]
        return [word for pair in given for word in pair] + (["--target", self.target] if self.target else [])

    def __post_init__(self) -> None:
        if self.target is not None and self.target not in TARGETS:
            raise InputError(f"there is no target '{self.target}'; expected one of {', '.join(TARGETS)}")
        for definition in self.define:
            if not _DEFINITION.fullmatch(definition):
                raise InputError(f"a macro is defined as NAME or NAME=VALUE, not as '{definition}'")
