"""Calls of functions that the file does not define."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.ir import AssertKind, Const, DType, Expr, Op
from refimpl.ir.build import FALSE
from refimpl.readers.c.library import bits, maths
from refimpl.readers.c.memory import addresses, bulk, heap, places
from refimpl.readers.c.model import arithmetic
from refimpl.readers.c.model.effects import is_stable
from refimpl.readers.c.model.state import State
from refimpl.readers.c.model.values import NOTHING, Pointer, Reference, Storage, Unusable, Value, regions_of
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.types import unsigned

Handler: TypeAlias = Callable[[State, nodes.Call, str, Sequence[Value]], Value]

_ONLY_AS_BUILTINS = frozenset(
    (
        "unreachable",
        "trap",
        "assume",
        "expect",
        "expect_with_probability",
        "unpredictable",
        "prefetch",
        "assume_aligned",
    )
).union(bits.NAMES - {"ffs"}, maths.ONLY_AS_BUILTINS)


def check_known(spelling: str) -> None:
    if _handler(spelling) is None:
        raise InputError(f"the function '{spelling}' is neither defined in this file nor a supported library function")


def call(state: State, node: nodes.Call, spelling: str, values: Sequence[Value]) -> Value:
    found = _handler(spelling)
    assert found
    (least, handler), name = found, spelling.removeprefix("__builtin_")
    if len(values) < least:
        raise InputError(f"'{spelling}' takes {least} argument(s), not {len(values)}")
    return handler(state, node, name, values)


def _handler(spelling: str) -> tuple[int, Handler] | None:
    name = spelling.removeprefix("__builtin_")
    if spelling in _ONLY_AS_BUILTINS:
        return None
    if name in maths.ARITY:
        return maths.ARITY[name], lambda state, _, name, values: maths.call(state, name, values)
    if name in bits.NAMES:
        return 1, lambda state, _, name, values: bits.call(state, name, values)
    return _OTHERS.get(name)


def _text(argument: nodes.Expression) -> str | None:
    while isinstance(argument, nodes.Cast):
        argument = argument.operand
    return argument.content[:-1].decode(errors="replace") if isinstance(argument, nodes.Text) else None


def _assertion(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    if name == "assume" and any(isinstance(part, nodes.Assignment) for part in survey.walk(*node.arguments)):
        raise InputError("an assignment in __builtin_assume is not supported, since compilers leave it out")
    condition, message = places.condition(state, values[0]), _text(node.arguments[-1]) or f"what {name}() is given"
    state.require(condition, message, AssertKind.WRITTEN)
    if state.statements is state.first_statements:
        state.not_null.update(
            f for f in state.null_flags.values() if condition == arithmetic.folded(Op.EQ, f, Const(0))
        )
    return NOTHING


def end(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    state.require(FALSE, f"{name}() is not reached", AssertKind.WRITTEN)
    return NOTHING


def _first(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    for value in values[1:]:
        state.discard(value)
    return values[0]


def _nothing(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    for value in values:
        state.discard(value)
    return NOTHING


def _assume_aligned(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    if len(values) > 2 or not isinstance(alignment := values[1], Const):
        raise InputError("__builtin_assume_aligned is supported with a constant alignment and no offset")
    promise_aligned(state, values[0], int(alignment.value))
    return values[0]


def promise_aligned(state: State, value: Value, alignment: int) -> None:
    """A compiler then uses aligned instructions. Only of a parameter can BEFORE make it a precondition."""
    if isinstance(value, Pointer) and alignment > 0:
        is_given = all(region.storage is Storage.PARAMETER for region in regions_of(value.region))
        addresses.require_aligned(state, value, alignment, AssertKind.WRITTEN if is_given else AssertKind.IMPLIED)


def _unknown(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    """Code generators ask for it whether they need it or not."""
    return Unusable(f"using the result of {name}() is not supported")


def _print(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    texts = [_text(argument) for argument in arguments_of(node, name)]
    is_plain = None not in texts[:1] and all(
        isinstance(v, Expr) for v, text in zip(values, texts, strict=True) if text is None
    )
    kinds = re.findall("%[^a-zA-Z%]*[hlzjt]*([a-zA-Z%])", texts[0] or "") if texts else []
    if not is_plain or "n" in kinds or kinds.count("s") > sum(text is not None for text in texts[1:]):
        raise InputError(f"{name}() is supported with literal texts and numbers")
    state.assume("what is printed is not compared")
    _nothing(state, node, name, values)
    return _unknown(state, node, name, values)


def arguments_of(node: nodes.Call, spelling: str) -> Sequence[nodes.Expression]:
    """Without a standard stream, which has no value here."""
    names = [variable.name for variable in survey.named(*node.arguments[:1])]
    return node.arguments[spelling in ("fprintf", "fflush") and names in (["stdout"], ["stderr"]) :]


def _size(state: State, value: Value) -> Expr:
    size = places.number(value)
    if not is_stable(size):  # the call may overwrite what it is read from
        size = state.named("size", size)
    return arithmetic.convert(size, unsigned(state.unit.target.pointer_bits // 8))


def _set(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    target = state.settle("target", values[0])
    byte = Const(0) if name == "bzero" else places.number(values[1])
    bulk.fill(state, target, byte, _size(state, values[-1]))
    return target


def _copy(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    target = state.settle("target", values[0])
    bulk.copy(state, target, values[1], _size(state, values[2]), may_overlap=name == "memmove")
    return target


def _allocate(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    size = _size(state, values[-1])
    if name == "calloc":
        size = arithmetic.binary("*", _size(state, values[0]), size)
    alignment = state.unit.target.pointer_bits // 4
    if "align" in name and isinstance(asked := values[-2], Const) and int(asked.value).bit_count() == 1:
        alignment = max(alignment, int(asked.value))
    allocate = partial(heap.allocate, state, node, size, alignment=alignment)
    if name != "posix_memalign":
        return allocate(zeroed=name == "calloc", on_heap=name != "alloca")
    if not isinstance(values[0], Reference):
        raise InputError("posix_memalign needs the address of a pointer variable")
    state.destination = getattr(values[0].place, "name", "memory"), getattr(values[0].place.type, "target", None)
    places.assign(state, values[0].place, allocate(zeroed=False, on_heap=True))
    state.assume("allocation never fails")
    return Const(0, DType.int32)


def _free(state: State, node: nodes.Call, name: str, values: Sequence[Value]) -> Value:
    heap.free(state, places.pointer(state, values[0]))
    return NOTHING


# With the least number of arguments, which clang does not check where there is no prototype.
_OTHERS: dict[str, tuple[int, Handler]] = {
    **dict.fromkeys(("__nestproof_assert", "assert", "assume"), (1, _assertion)),
    **dict.fromkeys(("abort", "exit", "unreachable", "trap", "__assert_fail", "__assert_rtn"), (0, end)),
    **dict.fromkeys(("expect", "expect_with_probability", "unpredictable"), (1, _first)),
    **dict.fromkeys(("omp_get_thread_num", "omp_get_num_threads", "omp_get_max_threads"), (0, _unknown)),
    **dict.fromkeys(("omp_get_num_procs", "omp_get_wtime", "omp_set_num_threads"), (0, _unknown)),
    **dict.fromkeys(("malloc", "alloca"), (1, _allocate)),
    **dict.fromkeys(("calloc", "aligned_alloc", "memalign"), (2, _allocate)),
    **dict.fromkeys(("memcpy", "memcpy_inline", "memmove"), (3, _copy)),
    **{"posix_memalign": (3, _allocate), "free": (1, _free), "memset": (3, _set), "bzero": (2, _set)},
    **{"printf": (1, _print), "fprintf": (1, _print), "puts": (1, _print), "fflush": (0, _print)},
    **{"prefetch": (1, _nothing), "assume_aligned": (2, _assume_aligned)},
}
