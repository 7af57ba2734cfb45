"""`Buffer(pointer, type, [shape], [strides], ...)`. Its expressions are read only where the buffer is needed."""

from __future__ import annotations

from refimpl.immutable import immutable
from refimpl.readers.tir.tokens import Tokens

# Alignment and the grouping of dimensions say where elements lie, not what they hold. `type="auto"` lets a symbolic
# stride be 0.
_HARMLESS = frozenset({"align", "offset_factor", "type", "axis_separators"})


@immutable
class Declaration:
    """The extents, strides and offset are places among the tokens."""

    line: int
    pointer: str
    dtype: str
    shape: list[int]
    strides: list[int]
    offset: int | None
    scope: str


def read_declaration(tokens: Tokens) -> Declaration:
    def skipped() -> int:
        place = tokens.place
        tokens.skip_item()
        return place

    line, offset, scope = tokens.peek().line, None, ""
    tokens.expect("Buffer", "(")
    pointer = tokens.binder()[0]
    tokens.expect(",")
    dtype = tokens.type()
    tokens.expect(",")
    shape = tokens.listed("[", skipped, "]")
    tokens.expect(",")
    strides = tokens.listed("[", skipped, "]")
    while tokens.accept(","):
        if tokens.accept("elem_offset", "="):
            offset = skipped()
        elif tokens.accept("scope", "="):
            scope = tokens.skip_item().strip('"')
        elif tokens.peek().text in _HARMLESS:
            tokens.skip_item()
        else:
            raise tokens.error(f"the argument '{tokens.peek().text}' of a buffer is not supported")
    tokens.expect(")")
    return Declaration(line, pointer, dtype, shape, strides, offset, scope)
