"""A TOML list of file pairs with their flags."""

from __future__ import annotations

import difflib
import math
import os
import re
import reprlib
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nestproof.oracle.claims import Claim, Unreadable
from nestproof.oracle.in_place import load_in_place
from nestproof.oracle.library import Library
from refimpl.errors import InputError, Position
from refimpl.readers import CompilerOptions
from refimpl.readers.source import read_text
from verify.options import Options
from verify.result import Verdict

VERSIONS = (1, 2)  # the second only has more keys
PAIR_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*pair[ \t]*\]\]", re.MULTILINE)
_VARIANT_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*pair[ \t]*\.[ \t]*variant[ \t]*\]\]", re.MULTILINE)
_DEFAULTS_HEADER = re.compile(r"^[ \t]*\[[ \t]*defaults[ \t]*\]", re.MULTILINE)


@dataclass(frozen=True)
class _Kind:
    name: str
    admits: Callable[[Any], bool]


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _tables(header: str) -> _Kind:
    return _Kind(f"written {header}", lambda value: isinstance(value, list) and all(type(v) is dict for v in value))


_TEXT = _Kind("a string", lambda value: isinstance(value, str) and value != "")
_TEXTS = _Kind("a list of strings", _is_texts)
_TABLE = _Kind("a table of strings", lambda value: isinstance(value, dict) and _is_texts(list(value.values())))
_PATHS = _Kind("a string or a list of them", lambda value: all(map(_TEXT.admits, _listed(value) or [""])))
_FLAG = _Kind("true or false", lambda value: isinstance(value, bool))
_PAIR_KEYS = {
    **{"name": _TEXT, "before": _TEXT, "after": _PATHS, "assume": _TEXTS, "shapes": _TABLE, "layouts": _TABLE},
    **{"outputs": _TEXTS, "allow_reassociation": _FLAG, "allow_algebra": _FLAG, "run": _FLAG},
    "aligned": _Kind(
        "a table of whole numbers", lambda value: type(value) is dict and {*map(type, value.values())} <= {int}
    ),
    **{"include": _TEXTS, "define": _TEXTS, "target": _TEXT, "points_to": _TABLE, "in_place": _TABLE},
    "expect": _Kind(f"one of {', '.join(Verdict)}", lambda value: value in list(Verdict)),
    "timeout": _Kind("a positive number", lambda value: type(value) in (int, float) and 0 < value < math.inf),
}
_FAMILY_KEYS = _PAIR_KEYS | {"exclude": _PATHS, "variant": _tables("[[pair.variant]]")}
_VARIANT_KEYS = {key: kind for key, kind in _FAMILY_KEYS.items() if key not in ("name", "variant")}
_DEFAULT_KEYS = {key: kind for key, kind in _VARIANT_KEYS.items() if key not in ("before", "after")}
_ADDED_UP = ("assume", "include", "define", "exclude")
_TOP_KEYS = {
    "version": _Kind("1 or 2, which this nestproof reads", lambda value: type(value) is int and value in VERSIONS),
    "pair": _tables("[[pair]]"),
    "defaults": _Kind("written [defaults]", lambda value: type(value) is dict),
}


def _check_keys(table: Mapping[str, Any], kinds: Mapping[str, _Kind], required: str | None, position: Position) -> None:
    for key, value in table.items():
        if key not in kinds:
            near = difflib.get_close_matches(key.lower(), kinds, 1)
            advice = f"did you mean '{near[0]}'?" if near else f"the keys are {', '.join(kinds)}"
            raise InputError(f"unknown key '{key}'; {advice}", position)
        if not kinds[key].admits(value):
            raise InputError(f"'{key}' must be {kinds[key].name}, not {reprlib.repr(value)}", position)
    if required and required not in table:
        raise InputError(f"'{required}' is missing; it must be {kinds[required].name}", position)


@dataclass(frozen=True)
class _Table:
    keys: Mapping[str, Any]
    position: Position

    def within(self, outer: _Table) -> _Table:
        keys = {**outer.keys, **self.keys}
        for key in outer.keys.keys() & self.keys.keys():
            if key in _ADDED_UP:
                keys[key] = [*_listed(outer.keys[key]), *_listed(self.keys[key])]
            elif isinstance(keys[key], dict):
                keys[key] = outer.keys[key] | self.keys[key]
        return replace(self, keys=keys)


def _placed(tables: list[Any], header: re.Pattern[str], text: str, path: Path) -> list[_Table]:
    lines = [number for number, line in enumerate(text.split("\n"), 1) if header.match(line)]
    if len(lines) != len(tables):  # Some are written inline.
        lines = [0] * len(tables)
    return [_Table(keys, Position(str(path), line)) for keys, line in zip(tables, lines, strict=True)]


def _parse(path: Path) -> tuple[_Table, list[tuple[_Table, list[_Table]]]]:
    """The defaults, and each pair with its variants."""
    text, whole = read_text(path), Position(str(path))
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(f"not TOML: {error}", Position(str(path), int(line[1]) if line else 0)) from None
    except (RecursionError, ValueError):
        raise InputError("its values are nested too deeply, or its numbers too long", whole) from None
    _check_keys(document, _TOP_KEYS, "version", whole)
    if not (pairs := document.get("pair", [])):
        raise InputError("the manifest has no [[pair]]", whole)
    (defaults,) = _placed([document.get("defaults", {})], _DEFAULTS_HEADER, text, path)
    _check_keys(defaults.keys, _DEFAULT_KEYS, None, defaults.position)
    own = [_listed(pair.get("variant", [])) for pair in pairs]
    variants = iter(_placed([keys for each in own for keys in each], _VARIANT_HEADER, text, path))
    return defaults, [
        (pair, [next(variants) for _ in each])
        for pair, each in zip(_placed(pairs, PAIR_HEADER, text, path), own, strict=True)
    ]


def _compiler(pair: Mapping[str, Any], folder: Path) -> CompilerOptions:
    folders = tuple(os.path.normpath(folder / each) for each in pair.get("include", ()))
    return CompilerOptions(folders, tuple(pair.get("define", ())), pair.get("target"))


def _matches(table: _Table, library: Library) -> list[str]:
    try:
        compiler, excluded = _compiler(table.keys, library.folder), _listed(table.keys.get("exclude", []))
        return library.matches(_listed(table.keys.get("after", "")), excluded, compiler)
    except InputError as error:
        raise InputError(error.cause, error.position or table.position) from None


def _members(pair: _Table, variants: list[_Table], defaults: _Table, library: Library) -> list[tuple[_Table, str]]:
    """Each AFTER with its flags. What a variant names is no longer one of the pair's own."""
    _check_keys(pair.keys, _FAMILY_KEYS, "before", pair.position)
    pair, special = pair.within(defaults), []
    for variant in variants:
        _check_keys(variant.keys, _VARIANT_KEYS, "after", variant.position)
        merged = variant.within(pair)
        special += [(merged, after) for after in _matches(merged, library)]
    taken = {os.path.normpath(after) for _, after in special}
    own = _matches(pair, library) if "after" in pair.keys or not variants else []
    return [(pair, after) for after in own if os.path.normpath(after) not in taken] + special


def _claim(path: Path, name: str, pair: Mapping[str, Any], after: str, library: Library) -> Claim:
    assume, outputs = tuple(pair.get("assume", ())), tuple(pair.get("outputs", ()))
    shapes, layouts = pair.get("shapes", {}), pair.get("layouts", {})
    options = Options(
        assume,
        shapes,
        layouts,
        outputs,
        pair["timeout"],
        aligned=pair.get("aligned", {}),
        points_to=pair.get("points_to", {}),
        in_place=pair.get("in_place", {}),
        algebra=pair.get("allow_algebra", False),
    )
    expect = Verdict(pair["expect"]) if "expect" in pair else None
    sources = tuple(library.path(file) for file in (pair["before"], after) if file)
    (first, *rest), own = load_in_place(sources, _compiler(pair, path.parent), options.in_place, library.load)
    reassociates, run = pair.get("allow_reassociation", False), pair.get("run", False)
    return Claim(str(path), name, sources, first, next(iter(rest), None), options, reassociates, expect, run, own)


def _is_family(pair: Mapping[str, Any]) -> bool:
    after = pair.get("after", "")
    return "variant" in pair or not isinstance(after, str) or "*" in after


def _placed_error(error: Exception, table: _Table) -> Exception:
    """A file that is not there is a mistake in the manifest."""
    if isinstance(error, InputError) and not (
        error.position and (error.position.line or os.path.exists(error.position.file))
    ):
        return InputError(str(error), table.position)
    return error


def read_manifest(
    path: Path, wanted: str, timeout: float | None, jobs: int, kept_in: str | None
) -> Iterator[Claim | Unreadable]:
    """All items, or the family or item that is `wanted`. A broken pair does not stop the rest.

    `timeout` is for the pairs that state none. `jobs` read at a time.
    """
    (defaults, pairs), library = _parse(path), Library(path.parent, jobs, kept_in)
    defaults = replace(defaults, keys={"timeout": timeout, **defaults.keys})
    names: set[str] = set()
    offered: dict[str, None] = {}
    for number, (pair, variants) in enumerate(pairs, 1):
        title = pair.keys.get("name")
        family = str(title or pair.keys.get("before", f"pair {number}")) if _is_family(pair.keys) else None
        try:
            members = _members(pair, variants, defaults, library)
        except InputError as error:
            name = str(title or f"pair {number}")
            offered[family or name] = None
            if wanted in ("", family, name):
                yield Unreadable(str(path), name, error, family)
            continue
        chosen = []
        for table, after in members:
            name = f"{title}[{after}]" if title and family else title or after or table.keys["before"]
            name = f"{name} (pair {number})" if name in names else name
            name = f"{name} ({len(names) + 1})" if name in names else name
            names.add(name)
            offered[family or name] = None
            chosen += [(table, after, name)] * (wanted in ("", family, name))
        library.read_ahead([(after, _compiler(table.keys, path.parent)) for table, after, _ in chosen if after])
        for table, after, name in chosen:
            try:
                yield replace(_claim(path, name, table.keys, after, library), family=family, line=table.position.line)
            except Exception as error:
                yield Unreadable(str(path), name, _placed_error(error, table), family)
    if wanted and wanted not in names and wanted not in offered:
        raise InputError(f"there is no family or item '{wanted}'; it has {', '.join(offered)}", Position(str(path)))
