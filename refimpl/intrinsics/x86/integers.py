"""x86's integer arithmetic, comparisons, shifts and conversions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations
from operator import or_, xor

from refimpl.intrinsics.lanes.arithmetic import (
    absolute_difference,
    average,
    population,
    rounding_shift,
    saturated,
    saturating,
    shifted_left,
    shifted_right,
)
from refimpl.intrinsics.lanes.bitwise import bitwise, inverted
from refimpl.intrinsics.lanes.permutations import part, slid
from refimpl.intrinsics.lanes.scalars import (
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Lane,
    apply,
    as_lane,
    choose,
    integer,
    total,
    unsigned,
)
from refimpl.intrinsics.lanes.vectors import Vector, lanewise, vector
from refimpl.intrinsics.x86.rows import BYTE, LANES, WIDTHS, XMM, Width, horizontal, side_by_side, signs
from refimpl.ir import DType, Op


def define() -> None:
    for w in WIDTHS:
        for bits in (8, 16, 32, 64):
            _of_one_size(w, bits)
        for bits in (16, 32, 64):
            _shifts(w, bits)
        _products(w)
        _conversions(w)
        _whole_registers(w)
        w.add_alike("gf2p8affine_epi64", "epi8", 2, _affine, "gfni", BYTE)
    XMM.add_typed("minpos", "epu16", 1, _least_with_place, "sse4.1")
    XMM.add("popcnt_u32", "int", ("unsigned int",), lambda a: population(a).to(I32), "popcnt")
    XMM.add("popcnt_u64", "long long", ("unsigned long long",), lambda a: population(a).to(I64), "popcnt")


def _of_one_size(w: Width, bits: int) -> None:
    t, u = f"epi{bits}", f"epu{bits}"
    for word, op in (("add", Op.ADD), ("sub", Op.SUB)):
        w.add_each(word, t, 2, partial(apply, op), "sse2")
        for ending in (t, u) if bits <= 16 else ():
            w.add_each(f"{word}s", ending, 2, partial(saturating, op), "sse2")
        if bits in (16, 32):
            w.add_typed(f"h{word}", t, 2, partial(horizontal, partial(apply, op)), "ssse3")
        if bits == 16:
            w.add_typed(f"h{word}s", t, 2, partial(horizontal, partial(saturating, op)), "ssse3")
    w.add_each("cmpeq", t, 2, Lane.eq, "sse2" if bits < 64 else "sse4.1")
    w.add_each("cmpgt", t, 2, Lane.__gt__, "sse2" if bits < 64 else "sse4.2")
    if bits == 64:
        return
    if w is XMM:
        w.add_each("cmplt", t, 2, Lane.__lt__, "sse2")
    for ending in (t, u):
        for word, op in (("min", Op.MIN), ("max", Op.MAX)):
            w.add_each(word, ending, 2, partial(apply, op), "sse2" if ending in ("epu8", "epi16") else "sse4.1")
    w.add_each("abs", t, 1, abs, "ssse3")
    w.add_each("sign", t, 2, lambda a, b: choose(b < 0, -a, choose(b > 0, a, 0)), "ssse3")
    if bits <= 16:
        w.add_each("avg", u, 2, partial(average, rounds=True), "sse2")


def _shifts(w: Width, bits: int) -> None:
    """A count is unsigned, and one past the width shifts everything out."""
    t = f"epi{bits}"

    def by_scalar(shift: Callable[[Lane, Lane], Lane], dtype: DType, a: Vector, count: Vector | Lane) -> Vector:
        number = count.to(U32) if isinstance(count, Lane) else _low_count(count)
        is_logical = shift is shifted_left or dtype.is_unsigned
        if a.dtype.bits < bits and (by := number.known) is not None and by % a.dtype.bits == 0:
            if is_logical:
                return slid(a, dtype.bytes, by // 8 if shift is shifted_left else -by // 8)
            if by == bits - a.dtype.bits:  # how SSE2 extends a sign
                tops, each = a.view(integer(a.dtype.bits, True)), bits // a.dtype.bits
                return vector(a.count // each, lambda i: tops[each * i + (each - 1)].to(dtype))
        return lanewise(shift, a.view(dtype), number)

    def by_lanes(shift: Callable[[Lane, Lane], Lane], dtype: DType, a: Vector, counts: Vector) -> Vector:
        return lanewise(shift, a.view(dtype), counts.view(unsigned(dtype)))

    for word, shift, is_signed in (
        ("sll", shifted_left, True),
        ("srl", shifted_right, False),
        ("sra", shifted_right, True),
    ):
        dtype = integer(bits, is_signed)
        if (word, bits) != ("sra", 64):
            w.add_alike(f"{word}i", t, 1, partial(by_scalar, shift, dtype), "sse2", "int")
            w.add_alike(word, t, 1, partial(by_scalar, shift, dtype), "sse2", "__m128i")
            if bits > 16:
                w.add_alike(f"{word}v", t, 2, partial(by_lanes, shift, dtype), "avx2")


def _low_count(counts: Vector) -> Lane:
    """The low 64 bits, or as good a count."""
    if counts.dtype.bits == 64:
        return counts.view(U64)[0]
    words = counts.view(U32)
    return choose(words[1].eq(0), words[0], 64)


def _dot(terms: int, first: DType, second: DType, a: Vector, b: Vector) -> Vector:
    a, b = a.view(first), b.view(second)
    products = lanewise(lambda x, y: x.wide * y.wide, a, b)
    return vector(a.count // terms, lambda i: total(products[terms * i + k] for k in range(terms)))


def _products(w: Width) -> None:
    def even_words(dtype: DType, a: Vector, b: Vector) -> Vector:
        a, b, wide = a.view(dtype), b.view(dtype), integer(64, dtype.is_signed)
        return vector(a.count // 2, lambda i: a[2 * i].to(wide) * b[2 * i].to(wide))

    def differences(a: Vector, b: Vector) -> Vector:
        each = lanewise(absolute_difference, a, b)
        return vector(a.count // 8, lambda i: total(each[8 * i + k] for k in range(8)).to(I64))

    def accumulated(first: DType, second: DType, saturates: bool, sums: Vector, a: Vector, b: Vector) -> Vector:
        terms = 4 // first.bytes
        if not saturates:
            return lanewise(Lane.__add__, sums.view(I32), _dot(terms, first, second, a, b))
        products = lanewise(lambda x, y: (x.wide * y.wide).wide, a.view(first), b.view(second))
        exact = vector(w.size // 4, lambda i: total(products[terms * i + k] for k in range(terms)))
        return lanewise(lambda sum, more: saturated(sum.wide + more, I32), sums.view(I32), exact)

    w.add_each("mullo", "epi16", 2, Lane.__mul__, "sse2")
    w.add_each("mullo", "epi32", 2, Lane.__mul__, "sse4.1")
    w.add_each("mulhi", "epi16", 2, lambda a, b: (a.wide * b.wide >> 16).to(I16), "sse2")
    w.add_each("mulhi", "epu16", 2, lambda a, b: (a.to(U32) * b.to(U32) >> 16).to(U16), "sse2")
    w.add_each("mulhrs", "epi16", 2, lambda a, b: rounding_shift(a.wide * b.wide, 15).to(I16), "ssse3")
    w.add_alike("mul", "epu32", 2, partial(even_words, U32), "sse2")
    w.add_alike("mul", "epi32", 2, partial(even_words, I32), "sse4.1")
    w.add_alike("madd", "epi16", 2, partial(_dot, 2, I16, I16), "sse2")
    w.add_alike(
        "maddubs", "epi16", 2, lambda a, b: lanewise(partial(saturated, dtype=I16), _dot(2, U8, I8, a, b)), "ssse3"
    )
    w.add_typed("sad", "epu8", 2, differences, "sse2")
    w.add_typed("mpsadbw", "epu8", 2, _sliding_differences, "sse4.1", BYTE)
    for ending in ("", "s"):
        for word, first, second in (("dpbusd", U8, I8), ("dpwssd", I16, I16)):
            function = partial(accumulated, first, second, bool(ending))
            w.add_alike(f"{word}{ending}_avx", "epi32", 3, function, "avxvnni")
            w.add_alike(f"{word}{ending}", "epi32", 3, function, "avxvnni")
        for word, first, second in (("dpbssd", I8, I8), ("dpbsud", I8, U8)):
            w.add_alike(word + ending, "epi32", 3, partial(accumulated, first, second, bool(ending)), "avxvnniint8")


def _conversions(w: Width) -> None:
    def packed(dtype: DType, *operands: Vector) -> Vector:
        return side_by_side(*(lanewise(partial(saturated, dtype=dtype), operand) for operand in operands))

    def extended(source: DType, to: DType, a: Vector) -> Vector:
        return lanewise(lambda x: x.to(to), part(a, 0, w.size // to.bytes * source.bytes).view(source))

    for t, narrow in (("epi16", I8), ("epi32", I16)):
        w.add_typed("packs", t, 2, partial(packed, narrow), "sse2")
        w.add_typed("packus", t, 2, partial(packed, unsigned(narrow)), "sse2" if narrow is I8 else "sse4.1")
    for small, large in combinations((8, 16, 32, 64), 2):
        for t in (f"epi{small}", f"epu{small}"):
            function = partial(extended, LANES[t], LANES[f"epi{large}"])
            w.add(f"cvt{t}_epi{large}", w.register(t), ("__m128i",), function, "sse4.1")


def _is_clear(a: Vector, floats: DType | None) -> Lane:
    """Of all its bits, or of the signs of its floats."""
    flags = signs(a, floats.bytes) if floats else lanewise(Lane.ne, a.view(unsigned(a.dtype)), 0)
    return ~reduce(or_, (flags[n] for n in range(flags.count)))


def _tested(word: str, floats: DType | None, a: Vector, b: Vector) -> Lane:
    zero, carry = (_is_clear(bitwise(Op.AND, b, first), floats) for first in (a, inverted(a)))
    return {"z": zero, "c": carry, "nzc": ~(zero | carry)}[word].to(I32)


def _least_with_place(a: Vector) -> Vector:
    least = reduce(Lane.min, (a[n].wide * 8 + n for n in range(a.count)))
    return vector(a.count, lambda i: choose(i.eq(0), least >> 3, choose(i.eq(1), least & 7, 0)).to(U16))


def _affine(a: Vector, matrices: Vector, offset: int) -> Vector:
    """Each byte times a matrix of bits, whose rows are the bytes of its 64-bit lane, last first."""

    def lane_at(i: Lane) -> Lane:
        byte, matrix = a.view(U8)[i], matrices.view(U64)[i // 8]
        # The product gathers one bit of each row in its top byte, with no carries.
        columns = (((matrix >> n & 0x0101010101010101) * 0x8040201008040201 >> 56).to(U8) for n in range(8))
        terms = ((byte >> n & 1) * column for n, column in enumerate(columns) if column.known != 0)
        return reduce(xor, terms, as_lane(offset, U8))

    return vector(a.view(U8).count, lane_at)


def _sliding_differences(a: Vector, b: Vector, control: int) -> Vector:
    """Of four bytes of `b` and eight windows of `a`. Each block has three bits of `control`, which say where."""

    def lane_at(i: Lane) -> Lane:
        block, bits = i // 8 * 16, as_lane(control) >> i // 8 * 3
        window, group = block + (bits & 4) + i % 8, block + bits % 4 * 4
        return total(absolute_difference(a[window + k], b[group + k]) for k in range(4)).to(U16)

    return vector(a.count // 2, lane_at)


def _whole_registers(w: Width) -> None:
    def sign_bits(unit: int, a: Vector) -> Lane:
        flags = signs(a, unit).stretched(w.size // unit)
        return reduce(or_, (choose(flags[n], as_lane(1 << n, U32), 0) for n in range(flags.count))).to(I32)

    for t, feature in (("ps", "sse"), ("pd", "sse2"), (w.whole, "sse2")):
        for word, op in (("and", Op.AND), ("or", Op.OR), ("xor", Op.XOR)):
            w.add_alike(word, t, 2, partial(bitwise, op), feature)
        w.add_alike("andnot", t, 2, lambda a, b: bitwise(Op.AND, b, inverted(a)), feature)
    for t, feature in (("ps", "sse"), ("pd", "sse2"), ("epi8", "sse2")):
        w.add(f"movemask_{t}", "int", (w.register(t),), partial(sign_bits, LANES[t].bytes), feature)
    for t, feature in ((w.whole, "sse4.1"), ("ps", "avx"), ("pd", "avx")):
        for word in ("z", "c", "nzc"):
            w.add(f"test{word}_{t}", "int", [w.register(t)] * 2, partial(_tested, word, LANES.get(t)), feature)
    if w is XMM:
        w.add("test_all_zeros", "int", ["__m128i"] * 2, partial(_tested, "z", None), "sse4.1")
        w.add("test_mix_ones_zeros", "int", ["__m128i"] * 2, partial(_tested, "nzc", None), "sse4.1")
        w.add("test_all_ones", "int", ["__m128i"], lambda a: _is_clear(inverted(a), None).to(I32), "sse4.1")
