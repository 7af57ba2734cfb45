"""The programs that a manifest names: what its patterns match, with each read once."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.ir import Program
from refimpl.processes import Limits, Stopped, in_parallel
from refimpl.readers import CompilerOptions, load_for, load_together
from refimpl.readers.source import Incomplete, SeveralFunctions

_Request: TypeAlias = tuple[str, CompilerOptions]
_Answers: TypeAlias = dict[_Request, Program | InputError]


class Library:
    """Patterns and matches are relative to `folder`. `kept_in` is that of `CompilerOptions`."""

    def __init__(self, folder: Path, jobs: int = 1, kept_in: str | None = None) -> None:
        self.folder, self._jobs, self._kept_in = folder, jobs, kept_in
        self.answers: _Answers = {}

    def path(self, name: str) -> str:
        return os.path.normpath(self.folder / name)

    def load(self, path: str, compiler: CompilerOptions) -> Program:
        """As `load_for`."""
        if (path, compiler) not in self.answers:
            try:
                self.answers[path, compiler] = load_for(path, replace(compiler, kept_in=self._kept_in))
            except InputError as error:
                self.answers[path, compiler] = error
        if isinstance(answer := self.answers[path, compiler], InputError):
            raise answer
        return answer

    def read_ahead(self, names: Sequence[_Request]) -> None:
        """Only saves time: what a process fails to read is read again by `load`."""
        requests = dict.fromkeys((self.path(name), compiler) for name, compiler in names)
        if self._jobs > 1 and len(new := [request for request in requests if request not in self.answers]) > 1:
            with closing(in_parallel(partial(_read, self._kept_in), new, self._jobs, Limits())) as finished:
                for _, answers in finished:
                    self.answers |= {} if isinstance(answers, Stopped) else answers

    def matches(self, patterns: Sequence[str], excluded: Sequence[str], compiler: CompilerOptions) -> list[str]:
        def is_kept(name: str) -> bool:
            return not any(fnmatchcase(part, each) for each in excluded for part in (name, _split(name)[0]))

        found = []
        for pattern in patterns:
            files, function = _split(pattern)
            paths = sorted(glob.glob(files, root_dir=self.folder, recursive=True)) if "*" in files else [files]
            if not paths:
                raise InputError(f"no file matches '{files}'")
            if "*" in function:
                names = self._functions(list(filter(is_kept, paths)), function, compiler)
            else:
                names = [f"{path}:{function}" if function else path for path in paths]
            if not (kept := list(filter(is_kept, names))):
                raise InputError(f"'{pattern}' matches no function" + " that is not excluded" * bool(excluded))
            found += kept
        return list({os.path.normpath(name): name for name in found}.values())

    def _functions(self, files: Sequence[str], pattern: str, compiler: CompilerOptions) -> list[str]:
        """A file that cannot be read stands for its functions, so that it is reported."""
        self.read_ahead([(file, compiler) for file in files])
        found = []
        for file in files:
            try:
                (program,), _ = load_together([self.path(file)], compiler, self.load)
                found += [file] * fnmatchcase(program.name, pattern)
            except SeveralFunctions as several:
                found += [f"{file}:{name}" for name in several.names if fnmatchcase(name, pattern)]
            except Exception:
                found.append(file)
        return found


def _split(pattern: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.*?)(?::([\w.*]+))?", pattern, re.DOTALL)
    assert found
    return found[1], found[2] or ""


def _read(kept_in: str | None, request: _Request) -> _Answers:
    """An `Incomplete` holds a function, which cannot leave its process."""
    library = Library(Path(), 1, kept_in)
    with suppress(Exception):
        load_together([request[0]], request[1], library.load)
    return {key: answer for key, answer in library.answers.items() if not isinstance(answer, Incomplete)}
