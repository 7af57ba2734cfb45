"""Which member each item of an initialiser list is for: designators, braces left out, and later items that override."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Const
from refimpl.readers.c.syntax import nodes
from refimpl.readers.c.syntax.nodes import Expression
from refimpl.readers.c.syntax.types import ArrayType, CType, Path, RecordType, path_to


@immutable
class Item:
    """`type` is that of `content`, where it is an expression."""

    designators: tuple[str | int | range, ...]
    content: Expression | list[Item]
    type: CType | None = None


def spread(ctype: CType, item: Item) -> dict[Path, Expression]:
    """In the order of the members, in which compilers evaluate them."""
    return dict(_flattened(ctype, _take(ctype, None, deque([item])), ()))


def _flattened(ctype: CType, tree: _Tree | None, path: Path) -> list[tuple[Path, Expression]]:
    if not isinstance(tree, dict):
        return [] if tree is None else [(path, tree)]
    members: list[tuple[str | int, CType]]
    if isinstance(ctype, ArrayType):
        members = [(key, ctype.element) for key in sorted(tree)]
    else:
        assert isinstance(ctype, RecordType)
        members = [(key, member.type) for key, member in ctype.fields.items() if key in tree]
    return [entry for key, member in members for entry in _flattened(member, tree[key], (*path, key))]


_Tree = Expression | dict[str | int, "_Tree | None"]


def _take(ctype: CType, earlier: _Tree | None, items: deque[Item]) -> _Tree | None:
    """Initialises one object from the front of `items`."""
    item, has_members = items[0], isinstance(ctype, ArrayType | RecordType)
    if item.designators:
        return _fill(ctype, earlier, items, braced=False)
    if isinstance(item.content, list):
        items.popleft()
        inner = deque(item.content)
        whole = bool(inner) and not inner[0].designators and _is_text_for(ctype, inner[0])
        tree: _Tree | None
        if has_members and not whole:
            tree = _fill(ctype, None, inner, braced=True)
        else:
            tree = _take(ctype, None, inner) if inner else None
        if inner:
            raise InputError("this initialiser has too many elements")
        return tree
    if has_members and item.type is not ctype and not _is_text_for(ctype, item):
        return _fill(ctype, earlier, items, braced=False)
    items.popleft()
    if isinstance(text := item.content, nodes.Text) and isinstance(ctype, ArrayType):
        letters = enumerate(text.content[: _count(ctype)])
        return {k: nodes.Literal(text.position, Const(letter, text.dtype)) for k, letter in letters}
    return item.content


def _is_text_for(ctype: CType, item: Item) -> bool:
    is_text = isinstance(item.content, nodes.Text) and isinstance(item.type, ArrayType)
    return is_text and isinstance(ctype, ArrayType) and not isinstance(ctype.element, ArrayType | RecordType)


def _count(array: ArrayType) -> int:
    return int(array.extent.value) if isinstance(array.extent, Const) else 0


def _fill(ctype: CType, earlier: _Tree | None, items: deque[Item], *, braced: bool) -> _Tree:
    if isinstance(earlier, Expression):
        raise InputError("a part of a member that was initialised as a whole is initialised again")
    assert isinstance(ctype, ArrayType | RecordType)
    keys: list[str] | range = list(ctype.fields) if isinstance(ctype, RecordType) else range(_count(ctype))
    tree, place, first = {} if earlier is None else earlier, 0, True
    while items:
        chosen = range(place, place + 1)
        if items[0].designators:
            if not (braced or first):
                break
            key, *rest = items[0].designators
            if isinstance(ctype, RecordType):
                key, *nested = path_to(ctype, str(key))
                key, rest = keys.index(key), [*nested, *rest]  # type: ignore[arg-type]
            chosen = key if isinstance(key, range) else range(int(key), int(key) + 1)
            items[0] = replace(items[0], designators=tuple(rest))
        elif place >= len(keys):
            if first:
                raise InputError("this initialiser has too many elements")
            break
        for place in chosen:
            name = keys[place]
            member = ctype.element if isinstance(ctype, ArrayType) else ctype.fields[str(name)].type
            value = _take(member, tree.get(name), items if place == chosen[-1] else deque([items[0]]))
            if isinstance(ctype, RecordType) and ctype.is_union:
                tree.clear()
            tree[name] = value
        place, first = len(keys) if isinstance(ctype, RecordType) and ctype.is_union else place + 1, False
    return tree
