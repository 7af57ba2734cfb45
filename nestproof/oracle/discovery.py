"""Finding the specs and manifests under some paths, and the claims in them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from nestproof.oracle.cache import ProofCache
from nestproof.oracle.claims import Claim, Unreadable
from nestproof.oracle.manifest import PAIR_HEADER, read_manifest
from refimpl.errors import InputError, Position
from refimpl.readers import is_tvmscript
from refimpl.readers.source import read_text
from verify.options import Options

_IMPORTS_NESTPROOF = re.compile(r"^[ \t]*(?:from[ \t]+|import[ \t]+(?:[\w. ]+,[ \t]*)*)nestproof\b", re.MULTILINE)
_NEVER_A_SPEC = ("_*", ".*", "test_*.py", "*_test.py", "conftest.py", "*.tvm.py")


def _is_toml(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".toml"


def _split(source: str) -> tuple[str, str]:
    """`FILE:NAME`. The name of a manifest's item may hold paths, and colons."""
    found = re.fullmatch(r"(.*?\.(?:py|toml)):(.*)", source, re.IGNORECASE | re.DOTALL)
    return (found[1], found[2]) if found and not os.path.exists(source) else (source, "")


def _may_be_spec(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not any(map(Path(path.name.lower()).match, _NEVER_A_SPEC))


def holds_claims(path: Path) -> bool:
    """Whether a file that was found, rather than named, is taken. Python that is no spec must never be executed."""
    if not _may_be_spec(path) and not _is_toml(path):
        return False
    if os.path.exists(path) and not os.path.isfile(path):  # Reading a FIFO would wait for ever.
        return False
    try:
        text = read_text(path)
    except InputError:
        return True  # It may be one, so the gate must report it.
    if _is_toml(path):
        return path.name == "nestproof.toml" or PAIR_HEADER.search(text) is not None
    return _IMPORTS_NESTPROOF.search(text) is not None and not is_tvmscript(text)


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read: {error.strerror}", Position(error.filename))

    for parent, folders, files in os.walk(folder, onerror=refuse):
        environments = [name for name in folders if Path(parent, name, "pyvenv.cfg").exists()]
        folders[:] = sorted(name for name in folders if not name.startswith((".", "_")) and name not in environments)
        yield from (Path(parent, name) for name in sorted(files))


def find_sources(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files to read, and the Python files in the folders that were passed over."""
    taken: list[str] = []
    ignored: list[str] = []
    for path in paths:
        if not os.path.isdir(path):
            named, wanted = _split(path)
            taken.append(os.path.normpath(named) + f":{wanted}" * bool(wanted))
            continue
        files = list(_files_under(Path(path)))
        found = [file for file in files if holds_claims(file)]
        if not found:
            cause = "this folder holds no spec and no manifest; 'nestproof init' writes a starter spec"
            if any(file.suffix in (".c", ".mlir", ".stmt", ".tir", ".py") for file in files):
                cause += ", and other programs go to 'nestproof prove' or into a manifest"
            raise InputError(cause, Position(path))
        taken += map(os.path.normpath, found)
        ignored += [str(file) for file in files if _may_be_spec(file) and file not in found and file.is_file()]
    return list(dict.fromkeys(taken)), ignored


def _read_spec(file: str, wanted: str, timeout: float | None) -> Iterator[Claim]:
    from refimpl.readers.spec import load_kernels

    if is_tvmscript(read_text(file)) or not file.lower().endswith(".py") or file.lower().endswith(".tvm.py"):
        cause = "this is no spec or manifest; give it to 'nestproof prove', or list it in a manifest"
        raise InputError(cause, Position(file))
    kernels = load_kernels(file)
    if not kernels:
        cause = "the spec adds no function to a package (start its name with _ if it only serves other specs)"
        raise InputError(cause, Position(file))
    counts = Counter(kernel.base_name for kernel in kernels)
    chosen = [kernel for kernel in kernels if wanted in ("", kernel.name, kernel.base_name)]
    if not chosen:
        raise InputError(f"there is no function '{wanted}'; the spec has {', '.join(counts)}", Position(file))
    for kernel in chosen:
        name = kernel.base_name if counts[kernel.base_name] == 1 else kernel.name
        options = Options(assume=kernel.assume, timeout=timeout, aligned=kernel.aligned, algebra=kernel.allow_algebra)
        sources = f"{file}:{name}.reference", f"{file}:{name}"
        yield Claim(file, name, sources, kernel.reference, kernel.program, options, kernel.allow_reassociation)


def read_claims(
    source: str, timeout: float | None = Options.timeout, jobs: int = 1, cache: ProofCache | None = None
) -> list[Claim | Unreadable]:
    """`source` is a manifest or a spec. `:NAME` picks a family, an item or a kernel."""
    file, wanted = _split(source)
    try:
        if _is_toml(file):
            return list(read_manifest(Path(file), wanted, timeout, jobs, cache.programs_folder() if cache else None))
        return list(_read_spec(file, wanted, timeout))
    except Exception as error:
        return [Unreadable(source, "", error)]
