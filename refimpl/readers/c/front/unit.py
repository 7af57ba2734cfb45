"""From a file to its kernel and all that the kernel reaches. The rest of the file only has to parse."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from refimpl.errors import InputError
from refimpl.readers.c.front import attributes, libclang, statics
from refimpl.readers.c.front.libclang import Cursor, Spot
from refimpl.readers.c.front.parsing import Parsed, as_input_error, parse
from refimpl.readers.c.front.statements import Converter
from refimpl.readers.c.options import CompilerOptions, OtherTarget
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.nodes import Function, Unit, Variable
from refimpl.readers.source import choose_function

_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b(.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif)\b(.*)", re.MULTILINE)
_MAX_MACROS_NAMED = 8


def digest_of(text: str, path: Path, options: CompilerOptions) -> str | None:
    """The one that `read_unit` gives a file in C17, for the cost of the parse alone."""
    try:
        return parse(text, path, options, "gnu17").digest
    except OtherTarget:
        raise
    except InputError:
        return None


def read_unit(text: str, path: Path, name: str | None, options: CompilerOptions) -> Unit:
    """As C17, which compilers default to, or else as C23."""
    try:
        return _Reader(parse(text, path, options, "gnu17"), str(path)).unit(name)
    except OtherTarget:
        raise
    except InputError as error:
        try:
            return _Reader(parse(text, path, options, "gnu2x"), str(path)).unit(name)
        except InputError:
            raise error from None


class _Reader:
    def __init__(self, parsed: Parsed, file: str) -> None:
        self.parsed, self.file, self.converter = parsed, file, Converter(parsed)
        self.declarations = [c for c in parsed.unit.cursor.get_children() if libclang.kind(c) == "FunctionDecl"]
        self.definitions = [cursor for cursor in self.declarations if cursor.is_definition()]

    def unit(self, wanted: str | None) -> Unit:
        errors = [(error, self._owner(Spot.of(error.location))) for error in self.parsed.errors]
        self._refuse(error for error, owner in errors if not _may_be_local(error, owner))
        entry = self._entry(wanted)
        functions, variables = self._reached(entry)
        reached = [self.converter.cursors[function] for function in functions]
        words = {token.spelling for cursor in reached for token in cursor.get_tokens()} if errors else set()
        self._refuse(error for error, owner in errors if self._is_needed(error, owner, reached, words))
        self._check_pragmas_and_attributes(reached, functions)
        code = [*variables, *(function.body for function in functions)]
        statics.examine(self.parsed.unit.cursor, self.converter.cursors, functions, variables)
        parts = (part for part in survey.walk(*code) if isinstance(part, nodes.Expression))
        taken = [self.converter.assumptions[part] for part in parts if part in self.converter.assumptions]
        assumptions = tuple(dict.fromkeys([self._compiler(), *taken]))
        return Unit(entry, variables, self.parsed.target, assumptions, self.parsed.has_intrinsics, self.parsed.digest)

    def _refuse(self, errors: Iterable[Any]) -> None:
        for error in errors:
            self._refuse_undeclared(self._owner(Spot.of(error.location)))
            raise as_input_error(error, self.file)

    def _refuse_undeclared(self, function: Cursor | None) -> None:
        """clang takes a missing intrinsic to return an `int`, and then finds fault with that."""
        for warning in self.parsed.unit.diagnostics if function is not None and self.parsed.has_intrinsics else ():
            found = re.match(r"call to undeclared function '(\w+)'", warning.spelling)
            if found and Spot.of(warning.location).lies_in(function):
                cause = f"'{found[1]}' is neither declared nor a supported intrinsic of {self.parsed.target.name}"
                raise InputError(cause + _hidden_by(found[1], self.parsed.sources), libclang.position(warning.location))

    def _owner(self, spot: Spot) -> Cursor | None:
        starts = self._starts.get(spot.file, [])
        place = bisect_right(starts, spot.offset, key=itemgetter(0))
        return starts[place - 1][1] if place and spot.lies_in(starts[place - 1][1]) else None

    @cached_property
    def _starts(self) -> dict[str | None, list[tuple[int, Cursor]]]:
        """Each file's functions by their offsets. Preprocessed headers have thousands, and many errors."""
        found = defaultdict(list)
        for cursor in self.definitions:
            start = cursor.extent.start
            found[start.file and start.file.name].append((start.offset, cursor))
        return {file: sorted(starts, key=itemgetter(0)) for file, starts in found.items()}

    def _is_needed(self, error: Any, function: Cursor, reached: list[Cursor], words: set[str]) -> bool:
        """clang drops calls of a function whose heading it rejects, so in a system header the name counts too."""
        if function.location.is_in_system_header:
            return function in reached or function.spelling in words
        return any(map(Spot.of(error.location).lies_in, reached))

    def _function(self, cursor: Cursor) -> Function:
        function = self.converter.function(cursor)
        assert function
        self.converter.define(function)
        return function

    def _entry(self, wanted: str | None) -> Function:
        own = [cursor for cursor in self.definitions if not cursor.location.is_in_system_header]
        if wanted is None:
            own = self._likely_kernels([c for c in own if libclang.is_in_main_file(c) or _is_external(c)] or own)
        return self._function(own[choose_function([cursor.spelling for cursor in own], wanted, self.file)])

    def _likely_kernels(self, cursors: list[Cursor]) -> list[Cursor]:
        if len(cursors) < 2:
            return cursors
        functions = map(self._function, cursors)
        called = {callee.name for each in functions for callee in survey.callees(each.body) if callee is not each}
        roots = _preferring(
            [cursor for cursor in cursors if cursor.spelling not in called],
            *(_is_external, lambda cursor: not libclang.is_inline(cursor), lambda cursor: cursor.spelling != "main"),
        )
        if [cursor.spelling for cursor in roots] == ["main"]:  # a test driver
            marks = [pragma.spot for pragma in self.parsed.pragmas.values() if pragma.text == "scop"]
            others = [cursor for cursor in cursors if cursor.spelling != "main"]
            roots = _preferring(others, lambda cursor: any(mark.lies_in(cursor) for mark in marks), _is_external)
        return roots or cursors

    def _reached(self, entry: Function) -> tuple[list[Function], list[Variable]]:
        """A variable comes after those that its initialiser names."""
        found: dict[Function | Variable, None] = {entry: None}
        pending: list[Function | Variable] = [entry]
        while pending:
            if isinstance(user := pending.pop(), Function):
                self.converter.define(user)
            roots = [user.body, *user.parameters] if isinstance(user, Function) else [user]
            outside = (variable for variable in survey.named(*roots) if variable in self.converter.cursors)
            for used in list[Function | Variable](survey.callees(*roots)) + list(outside):
                if used not in found:
                    found[used] = None
                    pending.append(used)
        order = {libclang.identity(c): place for place, c in enumerate(self.parsed.unit.cursor.get_children())}
        variables = [each for each in found if isinstance(each, Variable)]
        variables.sort(key=lambda variable: order.get(libclang.identity(self.converter.cursors[variable]), 0))
        return [each for each in found if isinstance(each, Function)], variables

    def _check_pragmas_and_attributes(self, reached: list[Cursor], functions: list[Function]) -> None:
        for pragma in self.parsed.pragmas.values():
            # Functions that one macro defines all lie at the same spot.
            if not pragma.is_known and (self._owner(pragma.spot) is None or any(map(pragma.spot.lies_in, reached))):
                raise InputError(f"'#pragma {pragma.text}' is not supported", pragma.spot.position)
        names = {function.name for function in functions}
        for diagnostic in self.parsed.unit.diagnostics:
            found = re.match(r"unknown attribute '_*(\w+?)_*' ignored", diagnostic.spelling)
            if found and found[1] not in attributes.HARMLESS and not diagnostic.location.is_in_system_header:
                owners = {c.spelling for c in self.declarations if Spot.of(diagnostic.location).lies_in(c)}
                if not owners or owners & names:
                    raise InputError(attributes.unsupported(found[1]).cause, libclang.position(diagnostic.location))

    def _compiler(self) -> str:
        """Also the compiler's own macros that the kernel's file tests, since other flags would pick other code."""
        source = self.parsed.sources[self.parsed.unit.spelling]
        words = (word for test in _CONDITIONAL.findall(source) for word in re.findall(r"\b_[_A-Z]\w*", test))
        tested = [word for word in dict.fromkeys(words) if not re.search(rf"define[ \t]+{word}\b", source)]
        macros = ", ".join(tested[:_MAX_MACROS_NAMED]) + (", ..." if len(tested) > _MAX_MACROS_NAMED else "")
        which = f" ({macros} as it has them with no other flags than -fopenmp and -D)" if tested else ""
        return f"C has the types and predefined macros of clang 18 for {self.parsed.target.name}{which}"


def _hidden_by(function: str, sources: Mapping[str, str]) -> str:
    """Advice, if a file has the function under a test of a macro that a compiler's flags would define."""
    heading = re.compile(rf"^(?:#[ \t]*define |\w[^=(\n]*)?\b{function}\(", re.MULTILINE)
    for file, source in sources.items():
        found, tests = heading.search(source), list[str]()
        for word, test in _DIRECTIVE.findall(source, 0, found.start() if found else 0):
            tests = tests[: None if word.startswith("if") else -1] + [test] * (word != "endif")
        if macros := [macro for test in reversed(tests) for macro in re.findall(r"\b__[A-Z]\w*", test)]:
            return f"; {file} has it under a test of {macros[0]}, so try -D {macros[0]}"
    return ""


def _may_be_local(error: Any, owner: Cursor | None) -> bool:
    """Whether the error can have spoilt nothing but the function `owner`."""
    if owner is None or error.severity > error.Error:
        return False
    if owner.location.is_in_system_header:
        return True
    return error.category_name == "Semantic Issue" and Spot.of(error.location).lies_in([*owner.get_children()][-1])


def _is_external(function: Cursor) -> bool:
    return bool(function.linkage.name == "EXTERNAL")


def _preferring(cursors: list[Cursor], *tests: Callable[[Cursor], bool]) -> list[Cursor]:
    for test in tests:
        cursors = list(filter(test, cursors)) or cursors
    return cursors
