"""Programs kept between runs, each under a digest of all that clang saw of its source.

clang still preprocesses the file on every run, so nothing here guesses where a header would be found. What is saved
is the lowering, which takes ten times as long.
"""

from __future__ import annotations

import gzip
import hashlib
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from refimpl.errors import InputError
from refimpl.files import write_whole
from refimpl.ir import Program
from refimpl.readers.c.options import CompilerOptions
from refimpl.serialize import from_json, to_json


def entry_for(digest: str, name: str | None, options: CompilerOptions) -> Path:
    assert options.kept_in is not None
    key = ascii((digest, name, replace(options, kept_in=None)))
    return Path(options.kept_in, f"{hashlib.sha256(key.encode()).hexdigest()}.gz")


def get(entry: Path) -> Program | None:
    """An entry that is damaged, or was renamed, is a miss."""
    try:
        name, _, text = gzip.decompress(entry.read_bytes()).decode().partition("\n")
        return from_json(text, str(entry)) if name == entry.name else None
    except (OSError, EOFError, ValueError, zlib.error, InputError):
        return None


def put(entry: Path, program: Program) -> None:
    with suppress(InputError):  # A folder that cannot be written only costs time.
        write_whole(entry, gzip.compress(f"{entry.name}\n{to_json(program)}".encode(), 1))
