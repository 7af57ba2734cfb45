"""The reader for C kernels. `docs/c-input.md` states the subset."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from refimpl.readers.c.options import CompilerOptions

if TYPE_CHECKING:
    from refimpl.ir import Program

__all__ = ["CompilerOptions", "read_c"]


def read_c(text: str, path: Path, name: str | None = None, options: CompilerOptions | None = None) -> Program:
    """The function `name`, or else the one that nothing calls."""
    from refimpl.readers.c.reading import read_apart

    return read_apart([(text, path, name)], options or CompilerOptions())[0]
