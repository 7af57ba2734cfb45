"""The limits on input."""

from __future__ import annotations

from refimpl.errors import Position, exceeded
from refimpl.ir import Buffer, Expr, For, Node, While, children

MAX_FILE_BYTES = 32 << 20
MAX_DEPTH = 10_000  # a Let or an Allocate is one level, and the Block below it another
MAX_EXPRESSION_DEPTH = 2_500
MAX_LOOP_DEPTH = 100
MAX_RANK = 64
MAX_NODES = 5_000_000  # with shared nodes counted at each use, as a recursive walk meets them


def check_limits(root: Node, position: Position | None = None) -> None:
    """Refuses a program, or a part of one, that is too deep or too large. It does not recurse."""
    measured: dict[int, tuple[int, int, int]] = {}  # depth, loop depth, nodes
    stack: list[tuple[Node, list[Node] | None, Position | None]] = [(root, None, root.position or position)]
    while stack:
        node, below, position = stack.pop()
        if below is None:
            if id(node) not in measured:
                below, position = children(node), node.position or position
                stack.append((node, below, position))
                stack.extend((child, None, position) for child in below)
            continue
        depth = loops = count = 0
        for child in below:
            child_depth, child_loops, child_count = measured[id(child)]
            depth, loops, count = max(depth, child_depth), max(loops, child_loops), count + child_count
        depth, loops, count = depth + 1, loops + isinstance(node, For | While), count + 1
        if isinstance(node, Expr) and depth > MAX_EXPRESSION_DEPTH:
            raise exceeded("the nesting of this expression", MAX_EXPRESSION_DEPTH, position)
        if depth > MAX_DEPTH:
            raise exceeded("the nesting of statements and definitions", MAX_DEPTH, position)
        if loops > MAX_LOOP_DEPTH:
            raise exceeded("the nesting of loops", MAX_LOOP_DEPTH, position)
        if count > MAX_NODES:
            raise exceeded("the number of operations", MAX_NODES, position)
        measured[id(node)] = (depth, loops, 1 if isinstance(node, Buffer) else count)
