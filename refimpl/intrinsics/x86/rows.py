"""x86's table, and the two widths of register that most of its instructions come in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from refimpl.immutable import immutable
from refimpl.intrinsics.lanes.permutations import rearranged
from refimpl.intrinsics.lanes.rows import Function, Parameter, add_row
from refimpl.intrinsics.lanes.scalars import F32, F64, Lane, choose, integer
from refimpl.intrinsics.lanes.vectors import Vector, lanewise, mask, vector
from refimpl.intrinsics.table import Table
from refimpl.intrinsics.x86.preamble import PREAMBLE
from refimpl.ir import DType

_HEADERS = ("mm", "xmm", "emm", "pmm", "tmm", "smm", "nmm", "wmm", "imm", "x86")
TABLE = Table(tuple(f"{name}intrin.h" for name in _HEADERS), PREAMBLE)

BLOCK = 16  # most instructions treat each 16 bytes of a register alone
BYTE = range(256)
LANES = {"ps": F32, "pd": F64} | {f"ep{s}{n}": integer(n, s == "i") for s in "iu" for n in (8, 16, 32, 64)}
SCALARS = {"ps": "float", "pd": "double", "epi8": "char", "epi16": "short", "epi32": "int", "epi64": "long long"}


@immutable
class Width:
    prefix: str
    size: int

    @property
    def whole(self) -> str:
        """The ending of names that take an integer register as one."""
        return f"si{8 * self.size}"

    def register(self, ending: str) -> str:
        return f"__m{8 * self.size}{'' if ending == 'ps' else 'd' if ending == 'pd' else 'i'}"

    def add(self, name: str, result: str, parameters: Sequence[Parameter], function: Function, feature: str) -> None:
        """`feature` is the 128-bit form's, on doubles. Integer arithmetic grew with AVX2, and the rest with AVX."""
        if self.size > BLOCK and "sse" in feature:
            is_integral = result[-1] in "it" and not re.search("set|load|store|lddqu|cast|undef|test|p[sd]", name)
            feature = "avx2" if is_integral else "avx"
        elif feature == "sse2" and re.fullmatch("(?!cast|cvt).*_(ps1?|ss|pi)|sfence", name):
            feature = "sse"
        add_row(TABLE, f"{self.prefix}_{name}", result, parameters, function, feature)

    def add_alike(self, word: str, t: str, count: int, function: Function, feature: str, *more: Parameter) -> None:
        """On `count` registers of the result's type, in whichever lanes they have."""
        self.add(f"{word}_{t}", self.register(t), (*[self.register(t)] * count, *more), function, feature)

    def add_typed(self, word: str, t: str, count: int, function: Function, feature: str, *more: Parameter) -> None:
        """The same, in the lanes that `t` names."""

        def meaning(*operands: Vector) -> Vector:
            result: Vector = function(*(a.view(LANES[t]) for a in operands[:count]), *operands[count:])
            return mask(result, self.size) if result.dtype is DType.bool else result

        self.add_alike(word, t, count, meaning, feature, *more)

    def add_each(
        self, word: str, t: str, count: int, lane: Callable[..., Lane], feature: str, *more: Parameter
    ) -> None:
        """The same, a lane at a time. A condition gives a mask."""
        self.add_typed(word, t, count, lambda *operands: lanewise(lane, *operands), feature, *more)


XMM, YMM = WIDTHS = Width("_mm", 16), Width("_mm256", 32)


def in_blocks(sources: Sequence[Vector], unit: int, picks: Iterable[int | None]) -> Vector:
    """`rearranged`, for each block of the result from the same blocks of the sources."""
    chosen, each, count = list(picks), BLOCK // unit, sources[0].size // unit
    places = (
        k if k is None else k // each * count + start + k % each for start in range(0, count, each) for k in chosen
    )
    return rearranged(sources, unit, places)


def side_by_side(a: Vector, b: Vector) -> Vector:
    """Two half-size results, of which each block of the register has its share."""
    half = BLOCK // 2 // a.dtype.bytes

    def lane_at(i: Lane) -> Lane:
        if a.count == half:
            return choose(i < half, a[i], b[i - half])
        return choose(i % (2 * half) < half, a[(n := i // (2 * half) * half + i % half)], b[n])

    return vector(2 * a.count, lane_at)


def horizontal(function: Callable[[Lane, Lane], Lane], a: Vector, b: Vector) -> Vector:
    return side_by_side(*(of_neighbours(function, operand) for operand in (a, b)))


def of_neighbours(function: Callable[[Lane, Lane], Lane], a: Vector) -> Vector:
    return vector(a.count // 2, lambda i: function(a[2 * i], a[2 * i + 1]))


def signs(a: Vector, unit: int) -> Vector:
    """The top bit of each `unit` bytes, as flags. Those of a mask in wider lanes stay in them."""
    if a.dtype.bytes >= unit and a.flags:
        return a.flags
    return lanewise(Lane.__lt__, a.view(integer(8 * unit, True)), 0)
