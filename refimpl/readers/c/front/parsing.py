"""Having clang parse a file with its headers, each read as `read_text` reads it."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from clang import cindex

from refimpl.errors import InputError, Position
from refimpl.immutable import immutable
from refimpl.intrinsics import table_of
from refimpl.readers.c.front import libclang, pragmas
from refimpl.readers.c.front.pragmas import Pragma
from refimpl.readers.c.options import TARGETS, CompilerOptions, OtherTarget, Target
from refimpl.readers.source import read_text

BUILT_IN = str(Path(__file__).with_name("include"))
_PRELUDE = os.path.join(BUILT_IN, "<command line>")
_INTRINSICS = os.path.join(BUILT_IN, "intrinsics.h")
MARK = "__nestproof_vector_"  # stands before builtins that clang's interface does not tell from a conversion
_MARKED = ("shufflevector", "convertvector")
_FLAGS = (
    *("-xc", "-nostdinc", "-ferror-limit=0", "-fno-spell-checking", "-D_OPENMP=201511"),
    # With the other warnings go the errors that gcc 12 only warns of, such as a call without a prototype.
    *("-Wno-everything", "-Wsystem-headers", "-W#pragma-messages"),
    *("-Wunknown-pragmas", "-Wsource-uses-openmp", "-Wunknown-attributes", "-Wimplicit-function-declaration"),
    "-Wno-error=implicit-function-declaration",
    *("-Wdeprecated-pragma", "-Wdate-time"),
)
# So that clang warns of each use. Their values show in no file that is read.
_WATCHED = "#pragma clang deprecated(__has_include)\n#pragma clang deprecated(__has_include_next)\n"
# What the C library's headers hold once gcc has preprocessed them.
_OF_GCC = {
    "_Float32": "float",
    "_Float64": "double",
    "_Float32x": "double",
    "_Float64x": "long double",
    "_Float128": "long double",
}


@immutable
class Parsed:
    """`sources` holds the text of each of the user's files.

    Under the same options, two parses with one `digest` are the same. There is one only if programs are kept.
    """

    unit: Any
    target: Target
    pragmas: dict[int, Pragma]
    sources: dict[str, str]
    has_intrinsics: bool
    digest: str | None

    @property
    def errors(self) -> list[Any]:
        return _errors(self.unit)


def parse(text: str, path: Path, options: CompilerOptions, standard: str) -> Parsed:
    for folder in options.include:
        if not os.path.isdir(folder):
            raise InputError("-I names this, but it is not a folder", Position(folder))
    target = TARGETS[options.target or "x86_64"]
    file = os.path.join(".", path) if str(path).startswith("-") else str(path)
    arguments = [*target.flags, f"-std={standard}", *_FLAGS, "-include", _PRELUDE, "-isystem", BUILT_IN]
    arguments += [word for folder in options.include for word in ("-I", os.path.join(".", folder))]
    index, sources, definitions = cindex.Index.create(), {file: text}, _definitions(text, options)

    def run(prelude: str) -> Any:
        files = [(name, pragmas.exposed(source)) for name, source in sources.items()]
        try:
            return index.parse(
                file, arguments, [*files, *vendors.items(), (_PRELUDE, _WATCHED + prelude + definitions)]
            )
        except cindex.TranslationUnitLoadError:  # clang has crashed, and has caught that itself
            raise MemoryError from None
        except UnicodeError:
            raise InputError("clang cannot parse this file", Position(str(path))) from None

    vendors: dict[str, str] = {}
    keeps = options.kept_in is not None
    _serve_intrinsics(target, sources, vendors)
    unit = run(pragmas.REPORTING)
    while _read_headers(unit, sources, keeps) | _serve_intrinsics(target, sources, vendors):
        unit = run(pragmas.REPORTING)
    for header in filter(None, map(_missing_header, _errors(unit))) if options.target is None else ():
        if (other := _vendor_of(header)) not in (None, target.name):
            raise OtherTarget(str(other))
    found = _reported_pragmas(unit)
    if any(pragma.expansion(number) for number, pragma in found.items()):
        unit = run(pragmas.expanding(found))
    has_intrinsics = any(each.include.name == _INTRINSICS for each in unit.get_includes())
    return Parsed(unit, target, found, sources, has_intrinsics, _digest(unit, sources, standard) if keeps else None)


def _digest(unit: Any, sources: dict[str, str], standard: str) -> str | None:
    """Of each file's text, and of which file each `#include` led to. None if that does not settle the tokens."""
    if any(diagnostic.option in ("-Wdeprecated-pragma", "-Wdate-time") for diagnostic in unit.diagnostics):
        return None
    entered = [(each.include.name, each.depth, each.location.offset) for each in unit.get_includes()]
    searched = [os.environ.get(name) for name in ("CPATH", "C_INCLUDE_PATH")]  # The second makes system headers.
    return hashlib.sha256(ascii((standard, sources, entered, searched)).encode()).hexdigest()


def as_input_error(diagnostic: Any, file: str) -> InputError:
    position, cause = libclang.position(diagnostic.location), diagnostic.spelling
    if (header := _missing_header(diagnostic)) and (vendor := _vendor_of(header)):
        cause = f"the header '{header}' is one of {vendor}'s, and is not supported for this target"
    elif header:
        cause = f"the header '{header}' is not found; name its folder with -I"
    elif diagnostic.category_name == "Parse Issue":
        cause = f"syntax error: {cause}"
    return InputError(cause, position if position.file and position.file != _PRELUDE else Position(file))


def _missing_header(diagnostic: Any) -> str | None:
    missing = re.fullmatch(r"'(.*)' file not found.*", diagnostic.spelling)
    return missing and missing[1]


def _vendor_of(header: str) -> str | None:
    return next((name for name, target in TARGETS.items() if re.fullmatch(target.headers, header)), None)


def _serve_intrinsics(target: Target, sources: dict[str, str], vendors: dict[str, str]) -> bool:
    """Once a file names one of the vendor's headers, they are all made from the table. Says whether that is news."""
    if vendors or not any(re.search(rf"[<\"]{target.headers}", source) for source in sources.values()):
        return False
    table = table_of(target.name)
    vendors.update({os.path.join(BUILT_IN, header): "#include <intrinsics.h>\n" for header in table.headers})
    vendors[_INTRINSICS] = f"#ifndef __INTRINSICS_H\n#define __INTRINSICS_H\n{table.declarations()}#endif\n"
    return True


def _errors(unit: Any) -> list[Any]:
    return [diagnostic for diagnostic in unit.diagnostics if diagnostic.severity >= cindex.Diagnostic.Error]


def _definitions(text: str, options: CompilerOptions) -> str:
    pairs = [(name, value if equals else "1") for name, equals, value in (d.partition("=") for d in options.define)]
    # clang's interface gives the type that is written in a cast, but not that in a sizeof.
    pairs.append(("sizeof(...)", "sizeof(*(__typeof__(__VA_ARGS__) *)0)"))
    pairs += [(f"__builtin_{name}(...)", f"({MARK}{name}(), __builtin_{name}(__VA_ARGS__))") for name in _MARKED]
    if re.match(r'# \d+ "', text):
        pairs.append(("__malloc__(...)", "__malloc__"))
        pairs += [pair for pair in _OF_GCC.items() if not re.search(rf"typedef [\w ]+ {pair[0]};", text)]
    marks = "".join(f"void {MARK}{name}(void);\n" for name in _MARKED)
    return marks + pragmas.exposed("".join(f"#define {name} {value}\n\n" for name, value in pairs))


def _read_headers(unit: Any, sources: dict[str, str], exactly: bool) -> bool:
    """Adds the user's headers that are new. Says whether clang has to see one in another form than it did.

    With `exactly` it always has to, since the file may have been edited in between.
    """
    names = [inclusion.include.name for inclusion in unit.get_includes()]
    names += [m[1] for e in _errors(unit) if (m := re.search("byte order mark detected in '(.*)', but", e.spelling))]
    changed = False
    for name in dict.fromkeys(names):
        if name not in sources and (not name.startswith(BUILT_IN) or ".." in name.removeprefix(BUILT_IN)):
            sources[name] = read_text(name)
            changed |= exactly or pragmas.exposed(sources[name]).encode() != Path(name).read_bytes()
    return changed


def _reported_pragmas(unit: Any) -> dict[int, Pragma]:
    found = {}
    for diagnostic in unit.diagnostics:
        location = diagnostic.location
        if diagnostic.spelling.startswith(pragmas.REPORT):
            number, _, text = diagnostic.spelling.removeprefix(pragmas.REPORT).partition(" ")
            found[int(number)] = pragmas.understand(text, libclang.Spot.of(location))
        elif diagnostic.option in ("-Wunknown-pragmas", "-Wsource-uses-openmp"):
            raise InputError("a pragma that is spelled in this way is not supported", libclang.position(location))
    return found
