"""Programs as versioned JSON: a table of nodes, each referring to earlier ones by their place in it.

Fields are found by reflection. One that has its default is left out, so a new field with a default changes no file.
"""

from __future__ import annotations

import base64
import hashlib
import inspect
import json
import math
import sys
import types
import typing
from dataclasses import MISSING, fields
from enum import Enum
from functools import cache
from typing import Any

from refimpl.errors import InputError, Position
from refimpl.expectations import expect
from refimpl.indirect.contract import check_pools
from refimpl.ir import nodes
from refimpl.ir.dtypes import DType
from refimpl.ir.nodes import Buffer, Const, Expr, Node, Program, Stmt, Var
from refimpl.ir.scoping import check_scoping
from refimpl.ir.traverse import children_first, field_names
from refimpl.layout import Layout
from refimpl.limits import check_limits
from refimpl.recursion import parse_natively, recurses_deeply

FORMAT = "nestproof-ir"
VERSION = 2  # version 1 is a subset


def to_json(program: Program) -> str:
    """One node a line; the program is the last."""
    expect(program, Program, "what is saved", "a program")
    table = ",\n".join(_table(program, canonical=False))
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "nodes": [\n{table}\n]}}\n'


def fingerprint(program: Program) -> str:
    """A hash of everything but positions, and of which equal nodes happen to be one object."""
    # Golden files store it, so it does not follow the format's version.
    return hashlib.sha256("\n".join([FORMAT, "1", *_table(program, canonical=True)]).encode()).hexdigest()


@recurses_deeply
def from_json(text: str, file: str) -> Program:
    """A node type defined elsewhere is read if its module has been imported. Nothing is imported by name."""
    kinds, table = _node_types(), list[Node]()
    for place, entry in enumerate(_entries(text, file)):
        try:
            table.append(_read_node(entry, kinds, table))
        except InputError as error:
            raise InputError(f"node {place}: {error.cause}", Position(file, _line_of(text, place))) from None
    program = table[-1] if table else None
    if not isinstance(program, Program):
        raise InputError("the last node must be a Program", Position(file))
    try:
        check_limits(program)
        check_scoping(program)
        check_pools(program)
    except InputError as error:
        where = f" (from {error.position})" if error.position else ""
        raise InputError(error.cause + where, Position(file)) from None
    return program


def _table(program: Program, canonical: bool) -> list[str]:
    lines: list[str] = []
    places: dict[int, int] = {}
    equal: dict[str, int] = {}
    for node in children_first(program):
        entry: dict[str, Any] = {"$type": _type_name(type(node))}
        kind: type = type(node)
        for name, default in _defaults(kind).items():
            value = getattr(node, name)
            if not (
                value is default
                or (isinstance(value, int | str | tuple) and type(value) is type(default) and value == default)
            ):
                entry[name] = _encode(value, places)
        if node.position and not canonical:
            entry["$at"] = [node.position.file, node.position.line]
        line = json.dumps(entry)
        shareable = canonical and not isinstance(node, Var | Buffer)
        places[id(node)] = equal.setdefault(line, len(lines)) if shareable else len(lines)
        if places[id(node)] == len(lines):
            lines.append(line)
    return lines


def _encode(value: Any, places: dict[int, int]) -> Any:
    match value:
        case Node():
            return {"node": places[id(value)]}
        case Enum():
            return value.name
        case float():
            return value if math.isfinite(value) else {"float": repr(float(value))}
        case None | int() | str():
            return value
        case tuple():
            return [_encode(item, places) for item in value]
        case Layout():
            return {"layout": str(value)}
    import numpy as np

    if not isinstance(value, np.ndarray):
        raise TypeError(f"a field that holds {type(value).__name__} cannot be saved")
    dtype = DType[value.dtype.name]
    raw = value.astype(dtype.numpy).view(f"u{dtype.bytes}").astype(f"<u{dtype.bytes}").tobytes()
    return {"array": base64.b64encode(raw).decode(), "dtype": dtype.name, "shape": list(value.shape)}


def _entries(text: str, file: str) -> list[Any]:
    try:
        document = parse_natively(json.loads, text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", Position(file, error.lineno)) from None
    except (ValueError, RecursionError):
        raise InputError("not valid JSON: a number is too long or the nesting too deep", Position(file)) from None
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise InputError(f'this JSON is not a program: it lacks "format": "{FORMAT}"', Position(file))
    if (version := document.get("version")) not in (1, VERSION):
        raise InputError(f"the format's version is {version!r:.20}; this release reads 1 and {VERSION}", Position(file))
    entries = document.get("nodes")
    if not isinstance(entries, list):
        raise InputError('"nodes" must be a list', Position(file))
    return entries


def _line_of(text: str, place: int) -> int:
    """The line of a node, if the file still has one node a line."""
    lines = [number for number, line in enumerate(text.split("\n"), 1) if '"$type"' in line]
    return lines[place] if len(lines) == len(json.loads(text)["nodes"]) else 0


def _read_node(entry: Any, kinds: dict[str, type[Node]], table: list[Node]) -> Node:
    name = entry.get("$type") if isinstance(entry, dict) else None
    if not (isinstance(name, str) and name in kinds):
        raise InputError(f"the node type {name!r:.80} is not known")
    kind: type = kinds[name]
    hints, arguments = _hints(kind), dict[str, Any]()
    for key, value in entry.items():
        match key, value:
            case "$type", _:
                pass
            case "$at", [str(file), int(line)]:
                arguments["position"] = Position(file, line)
            case _ if key in hints:
                arguments[key] = _decode(value, hints[key], table, f"{name}.{key}")
            case _:
                raise InputError(f"{name} has no such field as {key!r:.80}")
    try:
        node: Node = kind(**arguments)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(str(error).replace(".__init__()", "")) from None
    if isinstance(node, Const) and not node.dtype.is_float and node.value != arguments["value"]:
        raise InputError(f"the constant does not fit in {node.dtype}")
    return node


def _decode(value: Any, hint: Any, table: list[Node], field: str) -> Any:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    for option in typing.get_args(hint) if is_union else (hint,):
        kind, items = typing.get_origin(option) or option, typing.get_args(option)
        if isinstance(value, list):
            if kind is tuple or kind is Any:
                each = [items[0] if items else Any] * len(value) if not items or items[-1] is ... else list(items)
                if len(each) == len(value):
                    return tuple(_decode(v, item, table, field) for v, item in zip(value, each, strict=True))
        elif isinstance(kind, type) and issubclass(kind, Enum):
            if isinstance(value, str) and value in kind.__members__:
                return kind[value]
        else:
            decoded = _decode_item(value, table)
            if kind is _Array:
                if isinstance(value, dict) and "array" in value:
                    return decoded
            elif kind is typing.Literal:
                if decoded in items:
                    return decoded
            elif kind is Any or (isinstance(kind, type) and isinstance(decoded, kind)):
                return decoded
    raise InputError(f"{field} cannot be {json.dumps(value):.80}")


def _decode_item(value: Any, table: list[Node]) -> Any:
    match value:
        case {"node": int(place)}:
            if not 0 <= place < len(table):
                raise InputError(f"node {place} is not an earlier node")
            return table[place]
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"layout": str(text)}:
            return Layout.parse(text)
        case {"array": str(text), "dtype": str(name), "shape": list(shape)} if name in DType.__members__:
            return _decode_array(text, DType[name], shape)
        case dict():
            raise InputError(f"{json.dumps(value):.80} is not a value")
    return value


def _decode_array(text: str, dtype: DType, shape: list[Any]) -> Any:
    import numpy as np

    try:
        bits = np.frombuffer(base64.b64decode(text, validate=True), f"<u{dtype.bytes}").astype(f"u{dtype.bytes}")
        return (bits != 0 if dtype is DType.bool else bits.view(dtype.numpy)).reshape(shape)
    except (ValueError, TypeError, OverflowError):
        raise InputError("an array's data is not base64 of its shape and type") from None


class _Array:
    """Stands for numpy's array type in annotations, which saves importing numpy."""

    def __class_getitem__(cls, _: object) -> type[_Array]:
        return cls


@cache
def _hints(kind: type) -> dict[str, Any]:
    """An annotation that names something which exists only for type checkers accepts any value."""
    hints = {}
    for owner in reversed(kind.__mro__):
        names = {**vars(nodes), **getattr(sys.modules.get(owner.__module__), "__dict__", {})}
        for name, annotation in inspect.get_annotations(owner).items():
            holder = types.SimpleNamespace(__annotations__={name: annotation})
            try:
                hints.update(typing.get_type_hints(holder, names, {"Layout": Layout, "NDArray": _Array}))
            except (NameError, TypeError):
                hints[name] = Any
    return {name: hints.get(name, Any) for name in field_names(kind)}


@cache
def _defaults(kind: type) -> dict[str, Any]:
    declared = {field.name: field.default for field in fields(kind)}
    return {name: declared.get(name, MISSING) for name in field_names(kind)}


def _type_name(kind: type) -> str:
    return kind.__name__ if kind.__module__ == nodes.__name__ else f"{kind.__module__}.{kind.__qualname__}"


def _node_types() -> dict[str, type[Node]]:
    kinds = [Node]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return {_type_name(kind): kind for kind in kinds if kind not in (Node, Expr, Stmt)}
